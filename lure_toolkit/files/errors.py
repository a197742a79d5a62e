"""One-line errors that name the file, the cause and the next thing to try."""

import math
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

MAX_VALUES = 2**30
MAX_SCENE_VALUES = 2**34
NO_DATA = "every pixel is nodata; check its nodata value, mask and alpha"
CUT_SHORT = "is cut short, and pixels are missing; copy or export it again"

_EXTRA_OF_MODULE = {"SimpleITK": "volumes"} | dict.fromkeys(
    ("xarray", "h5netcdf", "h5py", "zarr"), "xarray"
)


class RefusalError(ValueError):
    """A cause and its remedy, to which `reading` and `writing` add the file's name."""


def check_size(*shape: int, in_tiles: bool = False) -> None:
    """Refuse a header's claim before any memory or time is taken for it."""
    limit, name = (MAX_SCENE_VALUES, "2**34") if in_tiles else (MAX_VALUES, "2**30")
    if math.prod(shape) > limit:
        raise RefusalError(
            f"claims {math.prod(shape):,} values, and the limit is {name}; cut it into parts"
        )


def reading(path: Path) -> AbstractContextManager[None]:
    """Return the context in which a failure becomes one line on this input."""
    remedy = "it is cut short, damaged or no image, so copy or export it again"
    return _explained(path, "cannot be read", remedy, ValueError)


def writing(path: Path) -> AbstractContextManager[None]:
    """Return the context in which a failure becomes one line on this output."""
    remedy = "check the free space, or try a float .tif or .npy file"
    return _explained(path, "cannot be written", remedy, OSError)


@contextmanager
def _explained(path: Path, failure: str, remedy: str, kind: type[Exception]) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # the caller may have made them errors
            yield
    except RefusalError as refusal:
        raise ValueError(f"{path}: {refusal}") from None
    except MemoryError as error:
        raise MemoryError(f"{path}: {failure} (no memory is left); cut it into parts") from error
    except ModuleNotFoundError as error:
        extra = _EXTRA_OF_MODULE.get((error.name or "").partition(".")[0])
        package = f"'lure_toolkit[{extra}]'" if extra else "lure_toolkit"
        raise ImportError(f"{path}: needs {error.name or error}; pip install {package}") from error
    except Exception as error:  # decoders raise every kind of exception on a damaged file
        if isinstance(error, OSError) and error.errno and not isinstance(error, FileNotFoundError):
            advice = "check the name, the permissions and the free space"
            raise type(error)(f"{path}: {failure} ({error.strerror}); {advice}") from error
        cause = " ".join(str(error.__cause__ or error).split()) or type(error).__name__
        if "not recognized as being in a supported file format" in cause:  # GDAL's words
            cause = "it is no image of a known format"
            remedy = "export it as TIFF or, if it is ENVI, copy its .hdr file with it"
        elif isinstance(error, NotImplementedError) or "missing codec" in cause:
            remedy = "no installed library decodes it, so export it without compression"
        raise kind(f"{path}: {failure} ({cause}); {remedy}") from error

"""One-line errors that name the file, the cause and the next thing to try."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MAX_VALUES = 2**30
NO_DATA = "every pixel is nodata; check its nodata value, mask and alpha"


class RefusalError(ValueError):
    """A cause and its remedy, to which `explained` adds the file's name."""


def check_size(*shape: int) -> None:
    """Refuse a header's claim before any memory is taken for it."""
    if math.prod(shape) > MAX_VALUES:
        raise RefusalError(
            f"claims {math.prod(shape):,} values, and the limit is 2**30; cut it into parts"
        )


@contextmanager
def explained(path: Path, failure: str, remedy: str) -> Iterator[None]:
    """Silence the libraries' warnings, and turn whatever they raise into one line on `path`."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            warnings.simplefilter("ignore", DeprecationWarning)  # pydicom's, under Python 3.15
            yield
    except RefusalError as refusal:
        raise ValueError(f"{path}: {refusal}") from None
    except Exception as error:  # decoders raise every kind of exception on a damaged file
        if isinstance(error, OSError) and error.errno:
            advice = "check the name, the permissions and the free space"
            raise type(error)(f"{path}: {failure} ({error.strerror}); {advice}") from error
        cause = " ".join(str(error.__cause__ or error).split()) or type(error).__name__
        raise ValueError(f"{path}: {failure} ({cause}); {remedy}") from error

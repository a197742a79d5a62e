"""A user's plain function as a `Denoiser`."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numba.extending import is_jitted

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.compiled_loop import compiled_responses
from lure_toolkit.denoisers.parameters import Parameter
from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.images import Image
from lure_toolkit.images.gaps import fill_missing
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.signatures import keywords_of, name_of

# Number types that a function may insist on, each with the conversion to suggest.
_CONVERSIONS: dict[str, tuple[Callable[[Array], Array], str]] = {
    "float32": (lambda image: image.astype("float32"), 'image.astype("float32")'),
    "uint8": (
        lambda image: image.round().clip(0, 255).astype("uint8"),
        'image.round().clip(0, 255).astype("uint8")',
    ),
}


class DenoiserError(ValueError):
    """A user's function raised, or returned something that is no denoised image."""


class Function(Denoiser):
    """Any ``function(image, **params)``. It gets the image as it is, except that gaps are filled.

    Parameters
    ----------
    function : callable
        Its attribute ``reach``, if it has one, says how many pixels away an input can affect an
        output.
    reach : int, optional
        The same, for a function without that attribute.
    """

    def __init__(self, function: Callable[..., Any], /, *, reach: int | None = None) -> None:
        if not callable(function):
            raise TypeError(f"A denoiser must be callable, and {type(function).__name__} is not.")
        self.function, self.parameters = function, parameters_of(function, skipped=1)
        self._declared_reach = getattr(function, "reach", None) if reach is None else reach
        if self._declared_reach is not None and self._declared_reach < 0:
            raise ValueError(f"reach must be zero or more pixels, not {self._declared_reach}.")
        super().__init__()

    @property
    def name(self) -> str:
        """The function's name."""
        return name_of(self.function)

    @property
    def filter_reach(self) -> int | None:
        """The reach that was declared."""
        return self._declared_reach

    @property
    def traits(self) -> Traits:
        """It sees the whole image, unprepared. One under ``@numba.njit`` gets a compiled loop."""
        loop = partial(compiled_responses, self.function, self.given)
        return Traits(
            is_prepared=False,
            needs_whole=True,
            is_thread_safe=False,
            pixel_loop=loop if is_jitted(self.function) else None,
        )

    def apply(self, planes: Array, image: Image) -> Array:
        """Call the function."""
        denoised = call_safely(self.function, (), self.given, fill_missing(planes), image)
        denoised[np.isnan(planes)] = np.nan
        return denoised


def parameters_of(function: Callable[..., Any], *, skipped: int) -> dict[str, Parameter]:
    """Return a function's keywords after the first few, and leave any other for it to refuse."""
    keywords = [*keywords_of(function).values()][skipped:]
    return {Parameter.ANY_NAME: Parameter(Parameter.REQUIRED)} | {
        keyword.name: Parameter(
            keyword.default, is_real=bool(re.search(r"\bfloat", str(keyword.annotation)))
        )
        for keyword in keywords
        if keyword.kind not in (keyword.VAR_POSITIONAL, keyword.VAR_KEYWORD)
    }


def call_safely(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: Mapping[str, Any],
    planes: Array,
    image: Image,
) -> Array:
    """Give a function a private copy of the planes with the caller's axes, and check its answer.

    Bands without noise are left out, unless it fails without them, as a colour method would. If it
    fails on a stack, it is given one plane at a time.
    """
    name = name_of(function)

    def call(array: Array) -> Array:
        try:
            output = np.array(function(array.copy(), *arguments, **keywords), dtype=float)
        except Exception as error:
            raise DenoiserError(f"{name} raised {type(error).__name__}: {error}") from error
        if output.shape != array.shape:
            raise DenoiserError(f"{name} returned the shape {output.shape}, not {array.shape}.")
        return output

    def on_arrays(planes: Array, image: Image) -> Array:
        return image.map_arrays(call, planes)

    attempts = [partial(image.map_noisy_bands, on_arrays)]
    if not all(band.has_noise for band in image.bands):
        attempts.append(partial(on_arrays, image=image))
    if len(image.axes.labels) > 2:
        attempts.append(partial(image.map_planes, call))
    for attempt in attempts:
        try:
            denoised = attempt(planes)
            break
        except DenoiserError as error:
            if attempt is attempts[-1]:
                _explain_number_type(name, call, planes[0], image.source.dtype.name, error)
                raise
    if not np.isfinite(denoised).all():
        raise DenoiserError(f"{name} returned NaN or infinity for a finite image.")
    return np.require(denoised, requirements=["C", "W"])


def _explain_number_type(
    name: str, call: Callable[[Array], Array], plane: Array, own: str, failure: DenoiserError
) -> None:
    """If the function works on another number type, raise an error that shows the wrapper."""
    for dtype in sorted(_CONVERSIONS, key=lambda dtype: dtype != own):  # the image's own is first
        convert, code = _CONVERSIONS[dtype]
        if _works(call, convert(plane)) and not _works(call, plane):
            raise DenoiserError(
                f"{name} takes {dtype} and not float64, which is what it is given. Wrap it: "
                f"lambda image, **params: {name}({code}, **params)"
            ) from failure


def _works(call: Callable[[Array], Array], plane: Array) -> bool:
    try:
        call(plane)
    except DenoiserError:
        return False
    return True

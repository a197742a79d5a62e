"""A user's plain function as a `Denoiser`."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lure_toolkit.arrays import Array, Layout
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.registry import find_denoiser, is_torch_module, networks
from lure_toolkit.missing import fill_missing


class DenoiserError(ValueError):
    """A user's function raised, or returned something that is no denoised image."""


def call_safely(
    function: Callable[..., Any], planes: Array, layout: Layout, *args: Any, **kwargs: Any
) -> Array:
    """Hand `function` a private copy of the image in the user's layout, and check its answer."""
    name = name_of(function)
    try:
        output = np.asarray(function(layout.join(planes).copy(), *args, **kwargs), dtype=float)
    except Exception as error:
        raise DenoiserError(f"{name} raised {type(error).__name__}: {error}") from error
    if output.shape != layout.shape:
        raise DenoiserError(f"{name} returned the shape {output.shape}, not {layout.shape}.")
    if not np.isfinite(output).all():
        raise DenoiserError(f"{name} returned NaN or infinity for a finite image.")
    return layout.split(output).copy()  # the function may reuse its buffer


def name_of(function: Callable[..., Any]) -> str:
    """Return the name of a function, a partial or a callable object."""
    function = getattr(function, "func", function)
    return getattr(function, "__name__", type(function).__name__)


def keywords_of(function: Any) -> Mapping[str, inspect.Parameter]:
    """Return the parameters of `function`, as far as it tells."""
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def defaults_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the keywords of `function` that have a default."""
    return {
        name: p.default for name, p in keywords_of(function).items() if p.default is not p.empty
    }


class Function(Denoiser):
    """Any ``function(image, **params)``, seen as it is but for NaN, which are filled in for it.

    Parameters
    ----------
    function : callable
        Its attribute ``reach``, if it has one, says how many pixels away an input can affect an
        output.
    reach : int, optional
        The same, for a function without that attribute.
    **params
        Its keywords, and those of `Denoiser`.
    """

    sees_whole_image = True

    def __init__(
        self, function: Callable[..., Any], /, *, reach: int | None = None, **params: Any
    ) -> None:
        if not callable(function):
            raise TypeError(f"A denoiser must be callable, and {type(function).__name__} is not.")
        self.function = function
        self._reach = getattr(function, "reach", None) if reach is None else reach
        if self._reach is not None and self._reach < 0:
            raise ValueError(f"reach must be zero or more pixels, not {self._reach}.")
        super().__init__(**params)

    def _check(self, name: str, value: Any) -> None:
        """Leave the keywords to the function."""

    @property
    def name(self) -> str:
        """The function's name."""
        return name_of(self.function)

    @property
    def params(self) -> dict[str, Any]:
        """The function's defaults and the keywords given."""
        return defaults_of(self.function) | dict(self.given)

    @property
    def filter_reach(self) -> int | None:
        """The reach that was declared."""
        return self._reach

    def apply_on_device(self, planes: Array, layout: Layout) -> Array:
        """Call the function."""
        denoised = call_safely(self.function, fill_missing(planes), layout, **self.given)
        denoised[np.isnan(planes)] = np.nan
        return denoised

    def reach(self, planes: Array) -> int | None:
        """Return the declared reach, and more where gaps are filled."""
        return self._reach and self._reach * (3 if np.isnan(planes).any() else 1)


def as_denoiser(denoiser: Any, *, reach: int | None = None) -> Denoiser:
    """Return a `Denoiser` for one of its instances, classes or names, a function or a module."""
    if is_torch_module(denoiser):
        return networks().Network(denoiser)
    if isinstance(denoiser, str):
        denoiser = find_denoiser(denoiser)
    if isinstance(denoiser, type) and issubclass(denoiser, Denoiser):
        return denoiser()
    return denoiser if isinstance(denoiser, Denoiser) else Function(denoiser, reach=reach)

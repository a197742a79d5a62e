"""Any Gaussian denoiser as a despeckler."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from lure_toolkit.arrays import Array, Layout
from lure_toolkit.backends import AnyArray
from lure_toolkit.denoisers.function import call_safely, defaults_of, name_of
from lure_toolkit.denoisers.homomorphic import Homomorphic
from lure_toolkit.denoisers.parameters import POSITIVE, Parameter, Range
from lure_toolkit.denoisers.registry import is_torch_module, networks


@runtime_checkable
class OnDevice(Protocol):
    """A Gaussian denoiser that takes and returns (planes, rows, columns) on its own device."""

    def to_device(self, planes: Array) -> AnyArray:
        """Move the planes there."""

    def denoise_planes(self, planes: AnyArray, layout: Layout, sigma: float) -> AnyArray:
        """Denoise them."""


class LogDomain(Homomorphic):
    """Apply a Gaussian denoiser to the logarithm of the image, with the bias of the log put right.

    Parameters
    ----------
    function : callable
        ``function(image, sigma, **keywords)``. It gets the whole image, with its channels. A torch
        module runs as a `networks.GaussianNetwork`, on the best device, and so do these steps.
    strength : float
        The factor on the σ that `function` is told.
    **params
        Those of `Homomorphic` and `Denoiser`. Any other goes to `function`, and can be tuned.

    Examples
    --------
    >>> from scipy import ndimage
    >>> from lure_toolkit import Lognormal
    >>> def blur(image, sigma):
    ...     return ndimage.gaussian_filter(image, 5 * sigma)
    >>> LogDomain(blur, noise=Lognormal(0.3)).name
    'LogDomain[blur]'
    """

    sees_whole_image = True

    strength = Parameter(1.0, Range(0.1, 20.0), POSITIVE)

    def __init__(self, function: Callable[..., Any], /, **params: Any) -> None:
        if not callable(function):
            raise TypeError("LogDomain needs a function of (image, sigma).")
        self.function = (
            networks().GaussianNetwork(function) if is_torch_module(function) else function
        )
        super().__init__(**params)

    def _check(self, name: str, value: Any) -> None:
        if name in self._parameters():
            super()._check(name, value)

    @property
    def name(self) -> str:
        """The function's name in brackets."""
        return f"LogDomain[{name_of(self.function)}]"

    @property
    def params(self) -> dict[str, Any]:
        """The function's keywords and this class's parameters."""
        return defaults_of(self.function) | dict(self.given) | super().params

    @property
    def additive_reach(self) -> int | None:
        """The function's attribute ``reach``, if it has one."""
        return getattr(self.function, "reach", None)

    def _to_device(self, planes: Array) -> AnyArray:
        return self.function.to_device(planes) if isinstance(self.function, OnDevice) else planes

    def _filter_additive_planes(self, planes: Array, layout: Layout) -> Array:
        keywords = {k: value for k, value in self.given.items() if k not in self._parameters()}
        sigma = self.strength * self.additive_noise.sigma
        if isinstance(self.function, OnDevice):
            return self.function.denoise_planes(planes, layout, sigma, **keywords)
        return call_safely(self.function, planes, layout, sigma, **keywords)

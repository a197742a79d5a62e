"""Any Gaussian denoiser as a despeckler."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, runtime_checkable

from lure_toolkit.denoisers.function import call_safely, parameters_of
from lure_toolkit.denoisers.homomorphic import Homomorphic
from lure_toolkit.denoisers.parameters import POSITIVE, Parameter, Range
from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.images import Image
from lure_toolkit.runtime.backends import AnyArray, Array
from lure_toolkit.runtime.signatures import name_of


@runtime_checkable
class OnDevice(Protocol):
    """A Gaussian denoiser that takes and returns (planes, rows, columns) on its own device."""

    def to_device(self, planes: Array) -> AnyArray:
        """Move the planes there."""

    def denoise_planes(self, planes: AnyArray, image: Image, sigma: float) -> AnyArray:
        """Denoise them."""


class HomomorphicFunction(Homomorphic):
    """A function of (image, sigma) on the logarithm. `LogDomain` also takes torch modules."""

    strength = Parameter(1.0, Range(0.1, 20.0), POSITIVE)

    def __init__(self, function: Callable[..., Any], /, **params: Any) -> None:
        if not callable(function):
            raise TypeError("LogDomain needs a function of (image, sigma).")
        self.function = function
        self.parameters = parameters_of(function, skipped=2) | dict(type(self).parameters)
        super().__init__(**params)

    @property
    def name(self) -> str:
        """The function's name in brackets."""
        return f"LogDomain[{name_of(self.function)}]"

    @property
    def filter_reach(self) -> int | None:
        """The function's attribute ``reach``, if it has one."""
        return getattr(self.function, "reach", None)

    @property
    def traits(self) -> Traits:
        """The function sees the whole image, on one thread."""
        return replace(super().traits, needs_whole=True, mixes_bands=True, is_thread_safe=False)

    def filter_stack(self, planes: Array, image: Image) -> AnyArray:
        """Hand the function all the planes, on its device if it has one."""
        keywords = {k: value for k, value in self.given.items() if k not in type(self).parameters}
        function, sigma = self.function, self.strength * self.additive_noise.sigma
        if isinstance(function, OnDevice):
            on_device = partial(function.denoise_planes, image=image, sigma=sigma, **keywords)
            return self._through_additive(on_device, function.to_device(planes))
        call = partial(call_safely, function, (sigma,), keywords, image=image)
        return self._through_additive(call, planes)

"""The one interface behind which every denoiser stands."""

import copy
from collections import ChainMap
from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np

from lure_toolkit.denoisers import bands
from lure_toolkit.denoisers.dropouts import lift_dropouts
from lure_toolkit.denoisers.parameters import Domain, Parameter
from lure_toolkit.denoisers.running import denoise_image, run_on_planes
from lure_toolkit.denoisers.smoothing import check_smoothing
from lure_toolkit.denoisers.traits import Traits, is_builtin
from lure_toolkit.images import Image, Scale
from lure_toolkit.images.axes import Layout
from lure_toolkit.images.gaps import fill_missing
from lure_toolkit.images.inputs import transform
from lure_toolkit.images.scales import check_scale
from lure_toolkit.noise import NoiseModel, check_noise
from lure_toolkit.noise.families import is_multiplicative
from lure_toolkit.runtime.backends import AnyArray, Array, namespace, to_device_of


class Denoiser:
    """A function from a noisy image to an estimate of the clean one, with tunable parameters.

    A subclass declares its `Parameter` attributes, and writes `filter` for one 2-D plane or
    `filter_stack` for all planes together. This class deals with channels, scales, missing pixels,
    constant regions, dropouts and clipped pixels.

    Parameters
    ----------
    noise : NoiseModel, optional
        Needed before the denoiser is called. `tune` and `estimate_risk` supply it.
    scale : {"intensity", "amplitude", "db", "display"}, optional
        What the values stand for. Complex values and calibrated dB are recognised.
    **params
        The subclass's parameters. Those given stay fixed in tuning, and are kept in ``given``.

    Examples
    --------
    >>> from scipy import ndimage
    >>> from lure_toolkit import Parameter, Range
    >>> class Blur(Denoiser):
    ...     width = Parameter(1.0, Range(0.3, 10.0))
    ...
    ...     def filter(self, image):
    ...         return ndimage.gaussian_filter(image, self.width) / self.noise.mean
    >>> list(Blur().space), list(Blur(width=2.0).space)
    (['width'], [])
    """

    parameters: Mapping[str, Parameter] = {}
    """The declared parameters by name."""

    smoothing_amount = 1.0
    """Set by `with_smoothing`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        members = ChainMap(*(dict(vars(base)) for base in cls.__mro__))
        cls.parameters = {
            k: member for k, member in members.items() if isinstance(member, Parameter)
        }

    def __init__(
        self, /, *, noise: NoiseModel | None = None, scale: Scale | None = None, **params: Any
    ) -> None:
        self.stated_noise: NoiseModel | None = None
        self.scale: Scale | None = None
        self.given: Mapping[str, Any] = {}
        _configure(self, noise, scale, params)

    def replace(
        self,
        params: Mapping[str, Any] | None = None,
        /,
        *,
        noise: NoiseModel | None = None,
        scale: Scale | None = None,
        **keywords: Any,
    ) -> Self:
        """Return a copy with another noise model, scale or parameters.

        A function's own keywords named ``noise`` or ``scale`` are given in the mapping `params`.
        """
        _configure(other := copy.copy(self), noise, scale, {**(params or {}), **keywords})
        return other

    __replace__ = replace

    def with_smoothing(self, amount: float) -> Self:
        """Return a copy that gives its input at 0, its own result at 1, and at 2 denoises twice."""
        other = copy.copy(self)
        other.smoothing_amount = check_smoothing(amount)
        return other

    @property
    def name(self) -> str:
        """The name in messages and tables."""
        return type(self).__name__

    @property
    def noise(self) -> NoiseModel:
        """The noise model, with the mean that the scale calls for. In `filter`, the plane's own."""
        if self._noise is None:
            raise ValueError(
                f"{self.name} has no noise model: give noise=estimate_noise(image), or call "
                "tune or denoise, which estimate it."
            )
        return self._noise

    _noise: NoiseModel | None

    @property
    def params(self) -> dict[str, Any]:
        """Every parameter's value."""
        declared = self.parameters.items()
        return {k: p.default for k, p in declared if p.default is not p.REQUIRED} | dict(self.given)

    @property
    def space(self) -> dict[str, Domain]:
        """The parameters that tuning searches, each with its range or its choices."""
        return {
            name: parameter.domain
            for name, parameter in self.parameters.items()
            if parameter.domain is not None and name not in self.given
        }

    def __repr__(self) -> str:
        settings = [*self.given.items(), ("noise", self._noise), ("scale", self.scale)]
        listed = ", ".join(f"{k}={v!r}" for k, v in settings if v is not None)
        return f"{self.name}({listed}){_smoothing_suffix(self)}"

    # What a subclass writes.

    def filter(self, image: Array) -> Array:
        """Denoise one 2-D float64 plane, which is positive if the noise is multiplicative."""
        raise NotImplementedError(f"{self.name} must define filter(self, image).")

    def filter_stack(self, planes: Array, image: Image) -> AnyArray:
        """Denoise all the planes of `image`, by default one by one. See `Image.planes`."""
        return image.map_planes(self.filter, planes)

    @property
    def filter_reach(self) -> int | None:
        """How many pixels away an input can affect the subclass's filter; None if any can."""
        return None

    def filter_response(self, image: Array, replacement: Array) -> Array | None:
        """Return each pixel's output of `filter` when it alone takes its `replacement` value.

        A subclass that can do so cheaply makes its exact risk cheap. The default is None.
        """
        return None

    @property
    def traits(self) -> Traits:
        """How tuning, tiling and the exact risk are to run it."""
        return Traits()

    # What follows from it.

    def __call__(
        self,
        image: Any,
        *,
        channel_axis: int | str | None = None,
        axes: str | None = None,
        stack: bool | None = None,
        nodata: float | None = None,
    ) -> Any:
        """Return the denoised image, in the shape, units and container of `image`.

        Parameters
        ----------
        image : array_like, Scene or xarray object
            A signal, an image or a stack of slices. NaN or a mask means no data. A Dask array
            gives a lazy result.
        channel_axis : int or str, optional
            The number or the name of the axis of colours or bands. By default it is found by its
            name, or is the last axis if that has at most four.
        axes, stack
            As in `denoise`. A denoiser for single planes takes them one by one in any case.
        nodata : float, optional
            A value that marks missing pixels.
        """
        kind = is_multiplicative(self._noise)
        work = partial(denoise_image, self, run=run_on_planes)
        layout = Layout(channel_axis, axes, stack)
        return transform(
            image, work, scale=self.scale, layout=layout, nodata=nodata, multiplicative=kind
        )

    def apply(self, planes: Array, image: Image) -> AnyArray:
        """Denoise the planes of `image`, or a shifted copy of them. Calls and risks both use this.

        A denoiser that runs on a device leaves the result there.
        """
        if len((noise := self.noise).parts) > 1 or noise.floor:
            noise.check_bands(image)
            mixes = self.traits.mixes_bands or not is_builtin(type(self).filter_stack)
            several = bands.evened_out if mixes else bands.band_by_band
            split = several if len(noise.parts) > 1 else bands.over_floor
            return split(partial(_apply_under, self), noise, planes, image)
        prepared = lift_dropouts(np.where(image.noisy, planes, np.nan), noise)
        if (gaps := np.isnan(prepared)).all():
            return planes.copy()
        if not gaps.any():
            return self.filter_stack(prepared, image)
        traits = self.traits
        filled = prepared if traits.takes_gaps else fill_missing(prepared)
        if traits.needs_whole:
            denoised = self.filter_stack(filled, image)
        else:
            denoised = image.map_noisy_bands(self.filter_stack, filled)
        xp, to_device = namespace(denoised), partial(to_device_of, other=denoised)
        is_left = to_device(~image.noisy) | (xp.isnan(denoised) & to_device(gaps))
        return xp.where(is_left, to_device(planes), denoised)


def _apply_under(denoiser: Denoiser, noise: NoiseModel, planes: Array, image: Image) -> AnyArray:
    other = copy.copy(denoiser)
    other.stated_noise = other._noise = noise
    return Denoiser.apply(other, planes, image)


def _configure(
    denoiser: Denoiser, noise: NoiseModel | None, scale: Scale | None, params: Mapping[str, Any]
) -> None:
    """Check and set what was given. The model as stated is kept, for a later change of scale."""
    if noise is not None or scale is not None or denoiser.stated_noise is None:
        stated = denoiser.stated_noise = (
            denoiser.stated_noise if noise is None else check_noise(noise)
        )
        denoiser.scale = scale or denoiser.scale
        check_scale(denoiser.scale, multiplicative=is_multiplicative(stated))
        denoiser._noise = stated and stated.for_scale(denoiser.scale)
    declared = denoiser.parameters
    for name, value in params.items():
        if (parameter := declared.get(name, declared.get(Parameter.ANY_NAME))) is None:
            raise TypeError(
                f"{denoiser.name} has no parameter {name!r}; it has {', '.join(declared)}."
            )
        parameter.check(value)
    denoiser.given = {**denoiser.given, **params}


def describe(denoiser: Denoiser) -> str:
    """Return the name with the parameters that were given."""
    listed = ", ".join(f"{k}={value}" for k, value in denoiser.given.items())
    return f"{denoiser.name}({listed}){_smoothing_suffix(denoiser)}"


def _smoothing_suffix(denoiser: Denoiser) -> str:
    return "" if (amount := denoiser.smoothing_amount) == 1 else f".with_smoothing({amount:.3g})"

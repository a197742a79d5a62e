"""The one interface behind which every denoiser stands."""

import copy
from collections import ChainMap
from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np

from lure_toolkit.arrays import Array, Layout, as_image, is_lazy, like, output_type, stacked
from lure_toolkit.backends import AnyArray, beside, namespace, to_host
from lure_toolkit.denoisers.dropouts import lift_dropouts, near_dropouts
from lure_toolkit.denoisers.flat_field import flat_field
from lure_toolkit.denoisers.lazy import denoise_lazily
from lure_toolkit.denoisers.parameters import Domain, Parameter
from lure_toolkit.denoisers.registry import builtin_name
from lure_toolkit.missing import fill_missing, find_blank
from lure_toolkit.noise import NoiseModel, check_noise
from lure_toolkit.noise.scale import (
    Scale,
    check_scale,
    from_linear,
    keeping_intensity,
    scale_of,
    to_linear,
)
from lure_toolkit.tiling import TILE, apply_tiled, is_large, round_up

_UNKNOWN_MARGIN = 64
_WIDE_MARGIN = 128


class Denoiser:
    """A function from a noisy image to an estimate of the clean one, with tunable parameters.

    A subclass declares its `Parameter` attributes and writes `filter` for one 2-D plane. This
    class deals with channels, scales, missing pixels, constant regions and dropouts.

    Parameters
    ----------
    noise : NoiseModel, optional
        Needed before the denoiser is called. `tune` and `estimate_risk` supply it.
    scale : {"intensity", "amplitude", "db", "display"}, optional
        What the values stand for. Complex values and calibrated dB are recognised.
    **params
        The subclass's parameters. Those given stay fixed in tuning.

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

    skips_missing: ClassVar[bool] = False
    """Whether `filter` takes NaN for missing pixels. If not, they are filled in for it."""

    sees_whole_image: ClassVar[bool] = False
    """Whether it must get all planes at their full size. If not, tuning may sample windows."""

    calibrates_mean: ClassVar[bool] = False
    """Whether the output is scaled by the constant that keeps the mean of flat speckle."""

    def __init__(
        self, *, noise: NoiseModel | None = None, scale: Scale | None = None, **params: Any
    ) -> None:
        self._noise: NoiseModel | None = None
        self.scale: Scale | None = None
        self._given: dict[str, Any] = {}
        self._configure(noise, scale, params)

    def _configure(self, noise: NoiseModel | None, scale: Scale | None, params: Any) -> None:
        check_scale(scale)
        self.scale = scale or self.scale
        self._noise = self._noise if noise is None else check_noise(noise)
        if self._noise is not None:
            self._noise = keeping_intensity(self._noise, self.scale)
        self._given = self._given | params
        for name, value in params.items():
            self._check(name, value)

    def _check(self, name: str, value: Any) -> None:
        declared = self._parameters()
        if name not in declared:
            raise TypeError(f"{self.name} has no parameter {name!r}; it has {', '.join(declared)}.")
        declared[name].check(value)

    @classmethod
    def _parameters(cls) -> dict[str, Parameter]:
        members = ChainMap(*(dict(vars(base)) for base in cls.__mro__))
        return {name: member for name, member in members.items() if isinstance(member, Parameter)}

    def replace(
        self, *, noise: NoiseModel | None = None, scale: Scale | None = None, **params: Any
    ) -> Self:
        """Return a copy with another noise model, scale or parameters."""
        other = copy.copy(self)
        other._configure(noise, scale, params)
        return other

    @property
    def name(self) -> str:
        """The name in messages and tables."""
        return type(self).__name__

    @property
    def has_noise(self) -> bool:
        """Whether a noise model has been given."""
        return self._noise is not None

    @property
    def noise(self) -> NoiseModel:
        """The noise model."""
        if self._noise is None:
            raise ValueError(
                f"{self.name} has no noise model: give noise=estimate_noise(image), or call "
                "tune or denoise, which estimate it."
            )
        return self._noise

    @property
    def given(self) -> Mapping[str, Any]:
        """The parameters that were given, and so stay fixed."""
        return MappingProxyType(self._given)

    @property
    def params(self) -> dict[str, Any]:
        """Every parameter's value."""
        return {name: getattr(self, name) for name in self._parameters()}

    @property
    def space(self) -> dict[str, Domain]:
        """The parameters that tuning searches, each with its range or its choices."""
        return {
            name: parameter.domain
            for name, parameter in self._parameters().items()
            if parameter.domain is not None and name not in self.given
        }

    @property
    def settings(self) -> str:
        """The name with the parameters that were given."""
        return f"{self.name}({', '.join(f'{k}={value}' for k, value in self.given.items())})"

    def __repr__(self) -> str:
        settings = {**self.given, "noise": self._noise, "scale": self.scale}
        listed = ", ".join(
            f"{key}={value!r}" for key, value in settings.items() if value is not None
        )
        return f"{self.name}({listed})"

    # What a subclass writes.

    def filter(self, image: Array) -> Array:
        """Denoise one 2-D float64 plane, which is positive if the noise is multiplicative."""
        raise NotImplementedError(f"{self.name} must define filter(self, image).")

    @property
    def filter_reach(self) -> int | None:
        """How many pixels away an input can still affect an output of `filter`; None if any."""
        return None

    def filter_response(self, image: Array, replacement: Array) -> Array | None:
        """Return each pixel's output of `filter` when it alone takes its `replacement` value.

        A subclass that can do so cheaply makes its exact risk cheap. The default is None.
        """
        return None

    def for_ranking(self) -> "Denoiser":
        """Return a cheaper stand-in that wants the same parameters, for tuning on large images."""
        return self

    @property
    def is_thread_safe(self) -> bool:
        """Whether several threads may call it at once. Only built-in ones are taken to be."""
        return builtin_name(self) is not None

    @property
    def margin(self) -> int:
        """The context that a tile of a large image gets, in pixels."""
        if (reach := self.filter_reach) is None:
            return _UNKNOWN_MARGIN
        # Filling gaps triples the reach, and constant regions take 17 pixels to recognise.
        return min(round_up(max(min(3 * reach, _WIDE_MARGIN), reach) + 17, 32), TILE // 2)

    # What follows from it.

    def __call__(self, image: Any, *, channel_axis: int | None = None) -> Array:
        """Return the denoised image, in the shape and units of `image`.

        Parameters
        ----------
        image : array_like
            A signal, an image or a stack of slices. NaN or a mask means no data. A Dask array
            gives a lazy result.
        channel_axis : int, optional
            The axis of colours or bands. By default the last one, if it has at most four.
        """
        layout = Layout.of(image, channel_axis)
        if is_lazy(image):
            return denoise_lazily(self, image, layout)
        scaled = self.replace(scale=scale_of(image, self.scale, self._noise))
        planes = layout.split(to_linear(as_image(image), scaled.scale))

        def apply(planes: Array, layout: Layout | None = None) -> Array:
            return scaled.apply(planes.astype(float, copy=False), layout or Layout(planes.shape))

        if is_large(layout.plane_shape) and self.is_thread_safe:
            denoised = apply_tiled(apply, planes, margin=self.margin, threads=None)
        else:
            denoised = apply(planes, layout)
        return scaled.as_output(denoised, image, layout)

    def settled_on(self, sample: Any) -> Self:
        """Return a copy for the tiles of an image, on the scale that this sample of it shows.

        By itself, a bright tile of dB might pass for linear.
        """
        return self.replace(scale=scale_of(sample, self.scale, self._noise) or "intensity")

    def as_output(self, planes: Array, image: Any, layout: Layout) -> Array:
        """Give the result of `apply` the scale, precision, shape and container of `image`."""
        dtype = output_type(np.asarray(image).dtype)
        return like(image, layout.join(from_linear(planes, self.scale).astype(dtype, copy=False)))

    def apply(self, planes: Array, layout: Layout) -> Array:
        """Denoise float64 planes on a linear scale. This is what risk estimators evaluate."""
        return to_host(self.apply_on_device(planes, layout))

    def apply_on_device(self, planes: Array, layout: Layout) -> AnyArray:
        """Do the work of `apply`. A denoiser that runs on a device leaves the result there."""
        untouched = np.isnan(planes) | find_blank(planes)
        prepared = lift_dropouts(np.where(untouched, np.nan, planes), self.noise)
        if (gaps := np.isnan(prepared)).all():
            return planes.copy()
        if not self.skips_missing:
            prepared = fill_missing(prepared)
        denoised = self._gain * self._filter_planes(self._to_device(prepared), layout)
        if not gaps.any():
            return denoised
        xp = namespace(denoised)
        unfilled = xp.isnan(denoised) & beside(gaps, denoised)
        return xp.where(beside(untouched, denoised) | unfilled, beside(planes, denoised), denoised)

    def _to_device(self, planes: Array) -> AnyArray:
        return planes

    def _filter_planes(self, planes: Array, layout: Layout) -> Array:
        return stacked([self.filter(plane) for plane in planes])

    @property
    def _gain(self) -> float:
        if not (self.calibrates_mean and self.noise.multiplicative):
            return 1.0
        settings = tuple((k, tuple(v) if np.ndim(v) else v) for k, v in self.given.items())
        return _flat_gain(type(self), settings, self.noise)  # type: ignore[arg-type]

    def reach(self, planes: Array) -> int | None:
        """Return how many pixels away an input can affect an output of `apply`, or None."""
        if self.filter_reach is None:
            return None
        fills = not self.skips_missing and (np.isnan(planes) | find_blank(planes)).any()
        return self.filter_reach * (3 if fills else 1) + self.noise.multiplicative

    def response(self, planes: Array, layout: Layout, replacements: Array) -> Array:
        """Return each pixel's output of `apply` when it alone takes its replacement value.

        The result is NaN wherever no shortcut holds.
        """
        planes = np.where(find_blank(planes), np.nan, planes)
        unknown = near_dropouts(planes, replacements, self.noise)
        prepared = lift_dropouts(planes, self.noise)
        if not self.skips_missing and (gaps := np.isnan(prepared)).any():
            numbered = np.where(gaps, np.nan, np.arange(gaps.size).reshape(gaps.shape))
            unknown.flat[fill_missing(numbered)[gaps].astype(int) % gaps.size] = True
            prepared = fill_missing(prepared)
        replacements = np.where(unknown | np.isnan(planes), prepared, replacements)
        responses = np.full(planes.shape, np.nan)
        for index, plane in enumerate(prepared):
            if (response := self.filter_response(plane, replacements[index])) is not None:
                responses[index] = self._gain * response
        responses[unknown] = np.nan
        return responses


@lru_cache(maxsize=256)
def _flat_gain(kind: type[Denoiser], settings: tuple[Any, ...], noise: NoiseModel) -> float:
    flat = flat_field(noise)
    denoised = kind(noise=noise, **dict(settings))._filter_planes(flat, Layout(flat.shape))
    return float(flat.mean() / noise.mean / denoised.mean())

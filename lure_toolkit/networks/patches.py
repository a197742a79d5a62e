"""Batches of patches for training, and the pixels that are held out from it."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from lure_toolkit.arrays import Array, Layout
from lure_toolkit.denoisers.dropouts import lift_dropouts
from lure_toolkit.files import Scene
from lure_toolkit.networks.renoising import clipped_share, find_hazard, find_teacher
from lure_toolkit.networks.sources import PART_SIDE, Sources, varies
from lure_toolkit.networks.views import symmetries
from lure_toolkit.noise import NoiseModel, estimate_noise
from lure_toolkit.noise.scale import (
    Scale,
    from_linear,
    keeping_intensity,
    scale_remarks,
    shared_scale,
    to_linear,
)
from lure_toolkit.risk.observation import Observation, apply_weights
from lure_toolkit.seeds import stream

VALIDATION_PIXELS = 400_000
RESIDENT_PIXELS = 2**25

_TEACHING_PARTS = 8
_ATTEMPTS = 1000
_WEAK_CORRELATION = 0.1


class Batch(NamedTuple):
    """NCHW tensors. `noisy` is NaN where there is no data."""

    noisy: Tensor
    weights: Tensor
    clean: Tensor | None = None


class Patches:
    """The training data. A survey of some parts settles their scale, noise and weighting.

    Parts stay on the device once they are read. If they do not all fit, the patches come from a
    set of them that moves on as training does.

    Attributes
    ----------
    noise : NoiseModel
    scale : str or None
    weighting : {"plain", "relative"}
    remarks : list of str
        What was made of the input.
    hazard : str or None
        Why a network could exploit LURE on them.
    validation : Observation or None
        Windows in which only the held-out pixels have a weight.
    unit : float
        The weighted error of the noisy data, which makes a loss independent of their brightness.
    """

    def __init__(
        self,
        noisy: Any,
        clean: Any,
        *,
        channels: int,
        side: int,
        noise: NoiseModel | None,
        scale: Scale | None,
        weights: Any,
        held_out: float,
        channel_axis: int | None,
        device: torch.device,
        seed: int,
    ) -> None:
        if not (weights is None or isinstance(weights, str)):
            raise ValueError("For training, weights must be auto, plain or relative.")
        part_side = max(PART_SIDE, 2 * side)
        self._noisy = Sources(noisy, channels, part_side, channel_axis)
        self._clean = None if clean is None else Sources(clean, channels, part_side, channel_axis)
        if self._clean is not None and self._clean.shapes != self._noisy.shapes:
            raise ValueError("The clean images must match the noisy ones in order and in shape.")
        parts = self._noisy.parts
        self._device, self._seed = device, seed
        self._shape = np.minimum(side, np.max([part.shape for part in parts], axis=0)).tolist()
        self._order = self._noisy.order(seed)
        self._areas = np.array([math.prod(part.shape) for part in parts])
        self._resident = max(RESIDENT_PIXELS // (channels * int(self._areas.max())), 1)
        self._tensors = lru_cache(2 * self._resident)(self._load)

        self._teacher: Callable[[Array], Array] | None = None
        self._surveyed = survey = self._survey(noise, scale, weights)
        self._symmetries = symmetries(self.noise.lags, is_square=len(set(self._shape)) == 1)
        self._held_out: dict[int, Array] = {}
        self.validation = self._hold_out(survey, held_out) if held_out else None

    def _survey(self, noise: NoiseModel | None, scale: Scale | None, weights: Any) -> list[int]:
        """Read the first parts that hold noise, and return their numbers."""
        scenes = self._noisy.survey(self._seed)
        by_image = defaultdict(list)
        for index, scene in scenes.items():
            by_image[self._noisy.parts[index].image].append(scene)
        images = [
            Scene(np.concatenate([s.pixels.ravel() for s in same]), scale=same[0].scale)
            for same in by_image.values()
        ]
        self.scale = shared_scale(images, scale, noise)
        noise = noise or estimate_noise([*scenes.values()], scale=self.scale)
        self.noise = keeping_intensity(noise, self.scale)
        self.remarks = [*scale_remarks(images[0], scale, noise), *noise.doubts]
        parts = [Observation.of(scene, self.scale, None) for scene in scenes.values()]
        self.hazard = find_hazard(self.noise, clipped_share(parts))
        (pooled,), self.weighting = apply_weights([_joined(parts)], weights, self.noise)
        errors = pooled.weights * self.noise.input_error(pooled.planes)
        self.unit = float(errors[pooled.weights > 0].mean())
        return [*scenes]

    def make_up_clean(self) -> None:
        """Let a teacher's results stand in for the clean images, unless there are some."""
        if self._clean is None:
            parts = filter(None, map(self._observe, self._surveyed[:_TEACHING_PARTS]))
            samples = [part.planes[part.noisy.sum((1, 2)).argmax()] for part in parts]
            self._teacher = find_teacher(samples, self.noise, self.weighting)
            self._tensors.cache_clear()

    def _observe(self, index: int) -> Observation | None:
        """Return a part as the network is to see it, or None if it holds no noise."""
        scene = self._noisy.read(self._noisy.parts[index])
        if not varies(scene):
            return None
        found = Observation.of(scene, self.scale, None)
        found = found.relative(self.noise) if self.weighting == "relative" else found
        planes = lift_dropouts(np.where(found.noisy, found.planes, np.nan), self.noise)
        dither = stream(self._seed + index, "dither").uniform(-0.5, 0.5, planes.shape)
        # Rounded values would give the shifts away, so spread them over their step.
        levels = np.unique(from_linear(found.planes[found.noisy], self.scale))
        dither *= np.median(np.diff(levels)) if levels.size > 1 else 0
        dithered = to_linear(from_linear(planes, self.scale) + dither, self.scale)
        planes = np.where(dithered > 0, dithered, planes) if self.noise.multiplicative else dithered
        valid = ~np.isnan(planes)
        return Observation(planes, Layout(planes.shape), valid, found.weights * valid)

    def _hold_out(self, survey: list[int], share: float) -> Observation | None:
        """Take a share of the pixels in one window of each surveyed part out of the loss."""
        rng, windows = stream(self._seed, "held out"), []
        lags = np.argwhere(np.abs(self.noise.lags) > _WEAK_CORRELATION)
        reach = int(np.ptp(lags, axis=0).max()) // 2
        for index in survey:
            whole = self._observe(index)
            assert whole is not None
            side = max(math.isqrt(VALIDATION_PIXELS // len(survey) // len(whole.planes)), 1)
            corner = [rng.integers(max(n - side, 0) + 1) for n in whole.planes.shape[1:]]
            window = (slice(None), *(slice(start, start + side) for start in corner))
            held = np.zeros(whole.planes.shape[1:], bool)
            held[window[1:]] = _blocks(held[window[1:]].shape, max(8 * reach, 1), share, rng)
            # Their neighbours share their noise, so those are left out of the loss as well.
            self._held_out[index] = ndimage.maximum_filter(held, 2 * reach + 1)
            scored = Observation(whole.planes, whole.layout, whole.noisy, whole.weights * held)
            windows.append(scored.crop(window))
        joined = _joined(windows)
        if not joined.weights.any():
            raise ValueError("There are too few pixels to hold some out; give a larger image.")
        return joined

    def _load(self, index: int) -> Tensor | None:
        """Return a part's noisy values, weights and clean values, stacked on the device."""
        if (observation := self._observe(index)) is None:
            return None
        weights = observation.weights * ~self._held_out.get(index, np.False_)
        if not weights.any():
            return None
        layers = [observation.planes, weights / self.unit]
        if self._clean is not None:
            pixels = to_linear(self._clean.read(self._noisy.parts[index]).pixels, self.scale)
            usable = np.where(pixels > 0, pixels, np.nan) if self.noise.multiplicative else pixels
            layers.append(np.moveaxis(usable, -1, 0))
        elif self._teacher is not None:
            layers.append(self._teacher(observation.planes))
        stacked = torch.as_tensor(np.stack(layers), dtype=torch.float32, device=self._device)
        rows, columns = np.maximum(np.subtract(self._shape, stacked.shape[2:]), 0).tolist()
        return functional.pad(stacked, (0, columns, 0, rows), value=math.nan)

    def batch(self, size: int, step: int, rng: np.random.Generator) -> Batch:
        """Return the patches of this step, at random places and turned as the noise allows."""
        count, chosen = len(self._order), self._order
        if count > self._resident:  # new parts come in as fast as patches use them up
            first = step * size * math.prod(self._shape) // int(self._areas.max())
            chosen = self._order[(first + np.arange(self._resident)) % count]
        patches: list[Tensor] = []
        for attempt in range(_ATTEMPTS):
            areas = self._areas[chosen]
            for index in rng.choice(chosen, size - len(patches), p=areas / areas.sum()):
                if (part := self._tensors(int(index))) is not None:
                    patches.append(self._cut(part, rng))
            if len(patches) == size:
                return Batch(*torch.stack(patches, 1))
            chosen = chosen if attempt < _ATTEMPTS // 2 else self._order
        raise ValueError("There are too few pixels to train on; give a larger image.")

    def _cut(self, part: Tensor, rng: np.random.Generator) -> Tensor:
        rows, columns = self._shape
        top, left = rng.integers(np.subtract(part.shape[2:], self._shape) + 1)
        flips, transposes = self._symmetries[rng.integers(len(self._symmetries))]
        patch = part[..., top : top + rows, left : left + columns].flip(flips)
        return patch.mT if transposes else patch


def _blocks(shape: tuple[int, ...], side: int, share: float, rng: np.random.Generator) -> Array:
    """Mark a share of square blocks, and at least one."""
    side = min(side, max(max(shape) // 4, 1))
    rows, columns = (np.arange(length) // side for length in shape)
    ranks = rng.permutation((rows[-1] + 1) * (columns[-1] + 1)).reshape(rows[-1] + 1, -1)
    return (ranks < share * ranks.size)[np.ix_(rows, columns)]


def _joined(observations: list[Observation]) -> Observation:
    """Return them as one NCHW stack, the smaller ones padded with missing pixels."""
    shape = np.max([observation.planes.shape for observation in observations], axis=0)
    layout = Layout((len(observations), *shape.tolist()), channel_axis=1)

    def join(name: str, padding: Any) -> Array:
        arrays = (getattr(observation, name) for observation in observations)
        return layout.split(
            np.stack(
                [
                    np.pad(a, [(0, n) for n in shape - a.shape], constant_values=padding)
                    for a in arrays
                ]
            )
        )

    return Observation(join("planes", np.nan), layout, join("noisy", False), join("weights", 0))

"""Batches of patches for training, and the pixels that are held out from it."""

import itertools
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from lure_toolkit.denoisers.dropouts import lift_dropouts
from lure_toolkit.images import Image, ImageSet
from lure_toolkit.images.axes import Window
from lure_toolkit.images.sampling import Place, sample_windows, spread_windows
from lure_toolkit.networks.losses import check_one_model
from lure_toolkit.networks.renoising import clipped_share, find_teacher, why_unsafe
from lure_toolkit.networks.views import symmetries
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.estimate import fit_noise
from lure_toolkit.risk.observation import Observation, apply_weights
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.seeds import stream

VALIDATION_PIXELS = 400_000
RESIDENT_PIXELS = 2**25

_PART_SIDE = 256
_SURVEYED_PARTS = 48
_TEACHING_PARTS = 8
_ATTEMPTS = 1000
_WEAK_CORRELATION = 0.1


class Batch(NamedTuple):
    """NCHW tensors. `noisy` is NaN where there is no data."""

    noisy: Tensor
    weights: Tensor
    clean: Tensor | None = None


class Patches:
    """The training data, cut into parts. A few of the parts settle the noise and the weighting.

    Parts stay on the device once they are read. If they do not all fit, the patches come from a
    set of them that moves on as training does.

    Attributes
    ----------
    noise : NoiseModel
    weighting : {"plain", "relative"}
    notes : list of str
        What was made of the input.
    why_unsafe : str or None
        Why a network could exploit LURE on them.
    validation : Observation or None
        Windows in which only the held-out pixels have a weight.
    unit : float
        The weighted error of the noisy data, which makes a loss independent of their brightness.
    """

    def __init__(
        self,
        noisy: ImageSet,
        clean: list[Image] | None,
        *,
        channels: int,
        side: int,
        noise: NoiseModel | None,
        weights: Any,
        held_out: float,
        device: torch.device,
        seed: int,
    ) -> None:
        if np.ndim(weights) or weights == "given":
            raise ValueError("For training, weights must be auto, plain or relative.")
        self._noisy, self._clean, self._device, self._seed = noisy.images, clean, device, seed
        self._parts = spread_windows(self._noisy, max(_PART_SIDE, 2 * side), channels)
        shapes = [[s.stop - s.start for s in part.window[3:]] for part in self._parts]
        self._shape = np.minimum(side, np.max(shapes, axis=0)).tolist()
        self._areas = np.prod(shapes, axis=1)
        self._resident = max(RESIDENT_PIXELS // (channels * int(self._areas.max())), 1)
        self._tensors = lru_cache(2 * self._resident)(self._load)
        self._teacher: Callable[[Array], Array] | None = None

        surveyed = survey(self._noisy, self._parts)
        numbers = {part: number for number, part in enumerate(self._parts)}
        self._surveyed, images = [numbers[part] for part in surveyed], [*surveyed.values()]
        self.noise = (noise or fit_noise(images, shared=True)).for_scale(noisy.scale)
        check_one_model(self.noise)
        self.notes = [*noisy.notes, *self.noise.doubts]
        self.why_unsafe = why_unsafe(self.noise, clipped_share(images))
        pooled = _joined([Observation.of(image).away_from_saturation() for image in images])
        (pooled,), self.weighting = apply_weights([pooled], weights, self.noise)
        errors = pooled.weights * self.noise.input_error(pooled.planes)
        self.unit = float(errors[pooled.weights > 0].mean())

        self._symmetries = symmetries(self.noise.lags, is_square=len(set(self._shape)) == 1)
        self._held_out: dict[int, Array] = {}
        self.validation = self._hold_out(self._surveyed, held_out) if held_out else None

    def make_up_clean(self) -> None:
        """Let a teacher's results stand in for the clean images, unless there are some."""
        if self._clean is None:
            parts = filter(None, map(self._observe, self._surveyed[:_TEACHING_PARTS]))
            samples = [part.planes[part.noisy.sum((1, 2)).argmax()] for part in parts]
            self._teacher = find_teacher(samples, self.noise, self.weighting)
            self._tensors.cache_clear()

    def _observe(self, index: int) -> Observation | None:
        """Return a part as the network is to see it, or None if it holds no noise."""
        number, window = self._parts[index]
        if not (image := self._noisy[number].crop(window)).noisy.any():
            return None
        found = Observation.of(image).away_from_saturation()
        found = found.relative(self.noise) if self.weighting == "relative" else found
        planes = lift_dropouts(image.noisy_planes, self.noise)
        # Rounded values would give the shifts away.
        dithered = image.dither(planes, stream(self._seed + index, "dither"))
        planes = np.where(self._is_possible(dithered), dithered, planes)
        pixels = planes.reshape(image.shape)
        valid = ~np.isnan(pixels)
        return Observation(Image.from_pixels(pixels, valid), found.weights * valid[0, 0])

    def _is_possible(self, values: Array) -> Array:
        """Mark the values that the noise model can take the logarithm of, if it takes one."""
        return (values > -self.noise.floor) | (not self.noise.multiplicative)

    def _hold_out(self, surveyed: list[int], share: float) -> Observation | None:
        """Take a share of the pixels in one window of each surveyed part out of the loss."""
        rng, windows = stream(self._seed, "held out"), []
        lags = np.argwhere(np.abs(self.noise.lags) > _WEAK_CORRELATION)
        reach = int(np.ptp(lags, axis=0).max()) // 2
        for index in surveyed:
            whole = self._observe(index)
            assert whole is not None
            side = max(math.isqrt(VALIDATION_PIXELS // len(surveyed) // len(whole.planes)), 1)
            corner = [rng.integers(max(n - side, 0) + 1) for n in whole.planes.shape[1:]]
            rows, columns = (slice(start, start + side) for start in corner)
            held = np.zeros(whole.planes.shape[1:], bool)
            held[rows, columns] = _blocks(held[rows, columns].shape, max(8 * reach, 1), share, rng)
            # Their neighbours share their noise, so those are left out of the loss as well.
            self._held_out[index] = ndimage.maximum_filter(held, 2 * reach + 1)
            scored = Observation(whole.image, whole.weights * held)
            windows.append(scored.crop(Window(rows=rows, columns=columns)))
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
            number, window = self._parts[index]
            clean = self._clean[number].crop(window).planes
            layers.append(np.where(self._is_possible(clean), clean, np.nan))
        elif self._teacher is not None:
            layers.append(self._teacher(observation.planes))
        stacked = torch.as_tensor(np.stack(layers), dtype=torch.float32, device=self._device)
        rows, columns = np.maximum(np.subtract(self._shape, stacked.shape[2:]), 0).tolist()
        return functional.pad(stacked, (0, columns, 0, rows), value=math.nan)

    def batch(self, size: int, step: int, rng: np.random.Generator) -> Batch:
        """Return the patches of this step, at random places and turned as the noise allows."""
        count = len(self._parts)
        chosen = every = np.arange(count)
        if count > self._resident:  # new parts come in as fast as patches use them up
            first = step * size * math.prod(self._shape) // int(self._areas.max())
            chosen = (first + np.arange(self._resident)) % count
        patches: list[Tensor] = []
        for attempt in range(_ATTEMPTS):
            areas = self._areas[chosen]
            for index in rng.choice(chosen, size - len(patches), p=areas / areas.sum()):
                if (part := self._tensors(int(index))) is not None:
                    patches.append(self._cut(part, rng))
            if len(patches) == size:
                return Batch(*torch.stack(patches, 1))
            chosen = chosen if attempt < _ATTEMPTS // 2 else every
        raise ValueError("There are too few pixels to train on; give a larger image.")

    def _cut(self, part: Tensor, rng: np.random.Generator) -> Tensor:
        rows, columns = self._shape
        top, left = rng.integers(np.subtract(part.shape[2:], self._shape) + 1)
        flips, transposes = self._symmetries[rng.integers(len(self._symmetries))]
        patch = part[..., top : top + rows, left : left + columns].flip(flips)
        return patch.mT if transposes else patch


def survey(images: list[Image], parts: list[Place] | None = None) -> dict[Place, Image]:
    """Return the first few parts of the images that hold noise."""
    parts = parts or spread_windows(images, _PART_SIDE, 1)
    if not (found := dict(itertools.islice(sample_windows(images, parts), _SURVEYED_PARTS))):
        raise ValueError("There is nothing to train on: every pixel is missing or constant.")
    return found


def _blocks(shape: tuple[int, ...], side: int, share: float, rng: np.random.Generator) -> Array:
    """Mark a share of square blocks, and at least one."""
    side = min(side, max(max(shape) // 4, 1))
    rows, columns = (np.arange(length) // side for length in shape)
    ranks = rng.permutation((rows[-1] + 1) * (columns[-1] + 1)).reshape(rows[-1] + 1, -1)
    return (ranks < share * ranks.size)[np.ix_(rows, columns)]


def _joined(observations: list[Observation]) -> Observation:
    """Return them as the frames of one image, the smaller ones padded with missing pixels."""
    shape = np.max([observation.planes.shape for observation in observations], axis=0)

    def join(name: str, padding: Any) -> Array:
        arrays = (getattr(observation, name) for observation in observations)
        padded = [
            np.pad(a, [(0, n) for n in shape - a.shape], constant_values=padding) for a in arrays
        ]
        return np.stack(padded)[:, None]

    image = Image.from_pixels(join("planes", np.nan), join("noisy", False))
    return Observation(image, join("weights", 0).reshape(image.planes.shape))

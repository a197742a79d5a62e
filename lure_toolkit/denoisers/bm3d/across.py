"""BM3D across the planes of one scene, joined with the ratio method.

1. The planes are turned into principal components, which are thresholded with shared matches.
2. The ratio method: that pilot guides the smoothing of what changes from plane to plane. With the
   changes taken out, the planes' mean is denoised by BM3D.
3. The mean of both results is the pilot for Wiener gains on the components.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lure_toolkit.denoisers import dark_tail
from lure_toolkit.denoisers.bm3d.core import Profile, stage
from lure_toolkit.denoisers.stacks.changes import guided_mean
from lure_toolkit.denoisers.stacks.layers import Layers, series_in
from lure_toolkit.images.local_means import box_mean
from lure_toolkit.noise.correlation import gaussian_field
from lure_toolkit.noise.targets import TargetDetector
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.seeds import stream

_LEAST_VARIANCE = 1e-4  # of a component in which copies of a plane cancel
_TARGET_ODDS, _TARGET_CONTRAST, _TARGET_WINDOW = 1e-5, 8, 11
_TOLERANCE = 1.7  # in deviations of the noise: pixels whose changes differ more are kept apart
_LONGEST_STEP = 2.0  # in the logarithm of the intensity; see `_linearised`


@dataclass
class JointFilter:
    """The filter of one group. Inside it, planes are aligned and in units of their noise."""

    layers: Layers
    threshold: float
    wiener: float
    profile: Profile
    shortens_tail: bool

    def __post_init__(self) -> None:
        planes, valid, models, group = self.layers
        rates, offsets, sigmas = np.transpose([model.additive_tilt for model in models])
        self._sigmas = _column(sigmas)
        self._rate = float(np.min(rates * sigmas))
        self._offsets = _column(offsets * self._rate / np.where(rates, rates * sigmas**2, 1))
        additive = np.array([m.to_additive(p) for m, p in zip(models, planes, strict=True)])
        self._levels = additive.mean(axis=(1, 2), keepdims=True)  # float32 has no room for them
        noisy = group.aligned(((additive - self._levels) / self._sigmas).astype(np.float32))
        self._noisy = self._without_transients(self._filled(noisy, group.aligned(valid, False)))

    def result(self, ratio_share: float) -> Array:
        """Return the estimate as `to_additive` planes, with this share from the ratio method."""
        first = self._thresholded()
        by_ratio = self._by_ratio(first)
        pilot = (first + by_ratio) / 2
        joint = self._stage(self._linearised(pilot), pilot, self.wiener)
        joint += ratio_share * (by_ratio - joint)
        return self.layers.group.unaligned(joint) * self._sigmas + self._levels

    def _thresholded(self) -> Array:
        noisy, factors = self._noisy.copy(), np.ones_like(self._sigmas)
        for index, model in enumerate(self.layers.models):
            sigma, left = self._sigmas[index], model.additive_sigma
            if self.shortens_tail and dark_tail.has_dark_tail(model):
                noisy[index] = dark_tail.shorten_tail(sigma * noisy[index], model) / sigma
                left = dark_tail.shortened_noise(model)[1].sigma
            factors[index] = left / sigma
        return self._stage(noisy / factors, None, self.threshold**2) * factors

    def _by_ratio(self, pilot: Array) -> Array:
        group, common = self.layers.group, np.empty_like(pilot)
        # A change of brightness is the same in all the planes' own units, not in their noise's.
        shapes = [(rows, _unit(1 / self._sigmas[rows].ravel())) for rows in series_in(group)]
        for rows, shape in shapes:
            common[rows] = _column(shape) * _mixed(shape, pilot[rows])
        ratios = self._tilted(self._noisy - common)
        area = float(np.abs(self.profile.correlation).sum())  # over which the pilot's noise spreads
        guide = (pilot - common) / (_TOLERANCE * area**0.25)
        changes = self._untilted(guided_mean(ratios, guide))
        left = self._tilted(self._noisy - common - changes)
        for rows, shape in shapes:
            mean = self._untilted(_mixed(shape / shape.sum(), left[rows])) * shape.sum()
            mean += _mixed(shape, common[rows])
            variance = float(shape @ group.sharing[rows][:, rows] @ shape)
            changes[rows] += _column(shape) * self._denoised(mean, variance)
        return changes

    def _tilted(self, residuals: Array) -> Array:
        """Return values whose plain mean, untilted, is the best estimate of a common residual."""
        return np.exp(self._rate * (residuals + self._offsets)) if self._rate else residuals

    def _untilted(self, means: Array) -> Array:
        return np.log(means.clip(min=1e-30)) / self._rate if self._rate else means

    def _linearised(self, pilot: Array) -> Array:
        """Return the pilot plus Y / pilot − 1, which has less noise than ln Y under few looks.

        Far above the pilot, where it is the pilot that is wrong, the logarithm takes over again.
        """
        if not self._rate:
            return self._noisy
        steps = self._rate * (self._noisy - pilot + self._offsets)
        near = steps.clip(max=_LONGEST_STEP)
        return pilot + (np.expm1(near) + steps - near) / self._rate

    @cached_property
    def _basis(self) -> tuple[Array, Array]:
        """The matrix that gives principal components with noise of variance 1, and its inverse."""
        coarse = box_mean(self._noisy, 3)[:, ::3, ::3].reshape(len(self._noisy), -1)
        coarse -= coarse.mean(axis=1, keepdims=True)
        basis = np.linalg.eigh(np.einsum("ip,jp", coarse, coarse)).eigenvectors.T[::-1]
        variances = np.einsum("ki,ij,kj->k", basis, self.layers.group.sharing, basis)
        sigmas = np.sqrt(variances.clip(min=_LEAST_VARIANCE))
        return (basis / sigmas[:, None]).astype(np.float32), (basis.T * sigmas).astype(np.float32)

    def _stage(self, noisy: Array, pilot: Array | None, strength: float) -> Array:
        forward, inverse = self._basis
        pilot = None if pilot is None else _mixed(forward, pilot)
        components = stage(_mixed(forward, noisy), pilot, strength, self.profile)
        return _mixed(inverse, components)

    def _denoised(self, plane: Array, variance: float) -> Array:
        noisy = plane[None] / (sigma := float(variance) ** 0.5)
        pilot = stage(noisy, None, self.threshold**2, self.profile)
        return sigma * stage(noisy, pilot, self.wiener, self.profile)[0]

    def _filled(self, noisy: Array, valid: Array) -> Array:
        """Fill each plane's gaps with what the others show there, under fresh noise."""
        counts = valid.sum(axis=0)
        if not (gaps := ~valid & (counts > 0)).any():
            return noisy
        mean, offsets = noisy[0], np.zeros_like(self._sigmas)
        is_known = valid | (counts == 0)
        for chosen in (counts == counts.max(), counts > 1, counts > 1):
            mean = np.mean(noisy - offsets, axis=0, where=is_known)
            shared = valid & chosen
            totals = np.sum(noisy - mean, axis=(1, 2), where=shared, dtype=float)
            offsets = _column(totals / shared.sum(axis=(1, 2)).clip(min=1))
        estimate = self._denoised(mean, 1 / np.median(counts[gaps.any(axis=0)]))
        fresh = gaussian_field(noisy.shape, self.profile.correlation, stream(0, "gaps"))
        return np.where(gaps, estimate + offsets + fresh, noisy).astype(np.float32)

    def _without_transients(self, noisy: Array) -> Array:
        """Take out the point targets that only one plane has, so that no other gets their ghosts.

        They are put back with all the other targets, since they are far brighter than the result.
        """
        if not all(model.multiplicative for model in self.layers.models):
            return noisy
        contrasts = (noisy - box_mean(noisy, _TARGET_WINDOW)).astype(np.float32) * self._sigmas
        others = (contrasts.sum(axis=0) - contrasts) / (len(noisy) - 1)
        excess = contrasts - others.clip(min=0)
        limits = [
            np.log(TargetDetector(model, _TARGET_ODDS, _TARGET_CONTRAST).contrast)
            for model in self.layers.models
        ]
        return np.where(
            excess > _column(limits) - self._offsets * self._sigmas,
            noisy - excess / self._sigmas,
            noisy,
        )


def _column(values: Any) -> Array:
    return np.asarray(values, np.float32)[:, None, None]


def _unit(vector: Array) -> Array:
    return vector / np.linalg.norm(vector)


def _mixed(matrix: Array, planes: Array) -> Array:
    """Return weighted sums of planes. BLAS would start threads of its own for so little work."""
    return np.einsum("...k,kyx->...yx", matrix.astype(np.float32), planes)

"""Training where the risk identity may not hold: on a teacher's results under simulated noise.

A model that is a little wrong still ranks filters well. But a network learns just where it is
wrong, and its estimated risk falls below zero while its error grows.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lure_toolkit.denoisers.bm3d.denoiser import BM3D
from lure_toolkit.images import Image, open_images
from lure_toolkit.networks.architectures.base import local_mean
from lure_toolkit.networks.losses import Loss, Model
from lure_toolkit.noise import Gaussian, NoiseModel
from lure_toolkit.noise.families import is_multiplicative
from lure_toolkit.runtime.backends import Array, to_device_of, to_host
from lure_toolkit.runtime.seeds import stream
from lure_toolkit.tuning.tuner import tune_images

_WEAK_CORRELATION = 0.05
_FEW_CLIPPED = 0.002
_KEPT_RESIDUAL = 0.25
_CONTRASTS = 0.7, 1.0, 1.5
_FIELD_SIDE = 1536


def why_unsafe(noise: NoiseModel, clipped: float) -> str | None:
    """Say what a network could exploit in LURE, given the share of pixels that are clipped."""
    is_correlated = np.count_nonzero(np.abs(noise.lags) > _WEAK_CORRELATION) > 1
    reasons = {
        f"{clipped:.1%} of the pixels are clipped": clipped > _FEW_CLIPPED,
        "the noise model is in doubt": bool(noise.doubts),
        f"the shift for correlated {noise.family} noise is only approximate": is_correlated
        and not noise.has_exact_shift,
        "the correlation of the noise is only estimated": is_correlated and noise.stderr > 0,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def clipped_share(images: list[Image]) -> float:
    """Return the share of the noisy pixels that lie at a clipping limit."""
    clipped = sum(np.count_nonzero(i.clipped("low") | i.clipped("high")) for i in images)
    return float(clipped / sum(np.count_nonzero(image.noisy) for image in images))


def find_teacher(samples: list[Array], noise: NoiseModel, weights: Any) -> Callable[[Array], Array]:
    """Return a function from noisy planes to stand-ins for clean ones, after tuning BM3D by LURE.

    They keep a quarter of what BM3D removed, since texture that the network never sees it will
    later smooth away.
    """
    opened = open_images(samples, multiplicative=is_multiplicative(noise))
    denoiser = tune_images(BM3D(noise=noise), opened, weights=weights, progress=False).denoiser

    def teach(planes: Array) -> Array:
        denoised = np.stack([p if np.isnan(p).all() else denoiser(p) for p in planes])
        if not noise.multiplicative:
            return denoised + _KEPT_RESIDUAL * (planes - denoised)
        factors = np.exp(_KEPT_RESIDUAL * (noise.to_additive(planes) - noise.to_additive(denoised)))
        return (denoised + noise.floor) * factors / np.nanmean(factors) - noise.floor

    return teach


class RenoiseLoss(Loss):
    """The squared error on clean images, or stand-ins for them, under fresh simulated noise.

    It is the safe loss where the noise model is not exact. Given no clean images, `train` takes the
    results of BM3D, tuned by LURE. Under speckle each patch's contrast is varied, so that calm
    scenes also teach what to do in busy ones.
    """

    needs_clean = needs_teacher = True

    def errors(self, module: Model, noisy: Tensor, clean: Any) -> Tensor:
        """Corrupt `clean` anew; `noisy` is not used."""
        noise = self.noise
        if not (noise.multiplicative or isinstance(noise, Gaussian)):  # no one field serves it
            fresh = to_device_of(noise.corrupt_planes(to_host(clean), self.rng), clean)
            return (noise.in_risk_units(module(fresh)) - noise.in_risk_units(clean)) ** 2
        field = self._windows(clean)
        if not noise.multiplicative:
            return (module(clean + field) - clean) ** 2
        brightness = local_mean(clean := clean + noise.floor)
        contrasts = to_device_of(self.rng.choice(_CONTRASTS, (len(clean), 1, 1, 1)), clean)
        varied = (clean / brightness) ** contrasts
        varied = varied * brightness / local_mean(varied)
        return (module(varied * field - noise.floor) + noise.floor - varied) ** 2

    @cached_property
    def _field(self) -> Tensor:
        """One large draw of the noise, since drawing it correlated costs more than a step."""
        flat = np.full((_FIELD_SIDE, _FIELD_SIDE), float(self.noise.multiplicative))
        field = self.noise.without_floor.corrupt_planes(flat, stream(0, "field"))
        return torch.tensor(field, dtype=torch.float32)

    def _windows(self, batch: Tensor) -> Tensor:
        self._field = self._field.to(batch.device)
        tops, lefts = self.rng.integers(_FIELD_SIDE, size=(2, *batch.shape[:2], 1, 1))
        rows, columns = np.ogrid[: batch.shape[2], : batch.shape[3]]
        places = (tops + rows) % _FIELD_SIDE, (lefts + columns) % _FIELD_SIDE
        return self._field[tuple(to_device_of(place, batch) for place in places)]

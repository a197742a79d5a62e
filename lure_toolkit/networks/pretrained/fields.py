"""Random fields of noise, from white to strongly correlated along any direction."""

import math

import torch
from torch import Tensor

from lure_toolkit.networks.pretrained.draws import chance, log_uniform, uniform

_WHITE = 0.5
_FEW_LOOKS, _MANY_LOOKS = 4, 60


def gaussian_fields(batch: Tensor, count: int = 1) -> Tensor:
    """Return so many independent fields of variance 1 for each image, with one random spectrum."""
    side = batch.shape[-1]
    down = torch.fft.fftfreq(side, device=batch.device)[:, None]
    across = torch.fft.fftfreq(side, device=batch.device)
    angle = uniform(batch, 0, math.pi) * chance(batch, 0.2)
    u, v = down * angle.cos() + across * angle.sin(), across * angle.cos() - down * angle.sin()
    width = torch.where(chance(batch, 0.7), uniform(batch, 0.2, 1), log_uniform(batch, 0.7, 3))
    stretch = log_uniform(batch, 0.5, 2) ** uniform(batch, 0, 1.3)
    tail = log_uniform(batch, 1, 30)  # from an exponential's spectrum to a bell's
    squares = (2 * math.pi * width) ** 2 * ((u * stretch) ** 2 + (v / stretch) ** 2)
    power = (1 + squares / tail) ** -tail
    power = torch.where(chance(batch, 0.05), 1.5 - power, power)  # as after sharpening
    is_in_band = (down.abs() < uniform(batch, 0.3, 0.5)) & (across.abs() < uniform(batch, 0.3, 0.5))
    power = power * (is_in_band | chance(batch, 0.8))
    power = _normalised(_normalised(power) + log_uniform(batch, 0.001, 0.5))
    power = torch.where(chance(batch, _WHITE), 1, power)[..., : side // 2 + 1]
    white = torch.randn(len(batch), count, side, side, device=batch.device)
    return torch.fft.irfft2(torch.fft.rfft2(white) * power.sqrt(), (side, side))


def log_speckle(batch: Tensor) -> Tensor:
    """Return the logarithm of the intensity of fully developed speckle, of one look or more."""
    fields = gaussian_fields(batch, 2 * _FEW_LOOKS)
    # Each look is two squared fields; the last may count in part.
    looks = log_uniform(batch, 0.55, 1.3 * _FEW_LOOKS).clamp(1, _FEW_LOOKS)
    shares = (2 * looks - torch.arange(2 * _FEW_LOOKS, device=batch.device)[:, None, None]).clamp(
        0, 1
    )
    few = (shares * fields**2).sum(1, keepdim=True)
    # The cube root of many looks is nearly normal (Wilson and Hilferty).
    spread = (9 * log_uniform(batch, _FEW_LOOKS, _MANY_LOOKS)) ** -0.5
    many = (1 - spread**2 + spread * fields[:, :1]).clamp(min=0.1) ** 3
    return torch.where(chance(batch, 0.25), many, few).clamp(min=1e-7).log()


def _normalised(power: Tensor) -> Tensor:
    return power / power.mean((-2, -1), keepdim=True)

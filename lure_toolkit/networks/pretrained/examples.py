"""Training examples: patches with their contrast stretched, point targets and fresh noise."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lure_toolkit.networks.pretrained import conditions
from lure_toolkit.networks.pretrained.draws import chance, log_normal, log_uniform, uniform
from lure_toolkit.networks.pretrained.fields import gaussian_fields, log_speckle

SMALLEST_BATCH = 8

_TABLE_ROOT, _TABLE_ROWS, _MOST_COUNTS, _READ_NODES = 5, 64, 56, 15


class Examples(NamedTuple):
    """A batch in which the noise is evened out, in units of its deviation."""

    clean: Tensor
    noise: Tensor
    told: Tensor


def make_examples(patches: Tensor) -> Examples:
    """Give eighths of a batch their noise: three lognormal, three gamma, Gaussian and photons."""
    scenes = _with_targets(_stretched(patches))
    eighths = [len(scenes) * k // 8 for k in (3, 6, 7)]
    kinds = _lognormal, _gamma, _gaussian, _photons
    parts = (kind(part) for kind, part in zip(kinds, scenes.tensor_split(eighths), strict=True))
    return Examples(*map(torch.cat, zip(*parts, strict=True)))


def _stretched(patches: Tensor) -> Tensor:
    """Return positive scenes, half of them with another contrast, some with a far higher one."""
    patches = torch.where(chance(patches, 0.1), 1 - patches, patches)
    power = torch.where(chance(patches, 0.5), 1, log_uniform(patches, 0.5, 2.5))
    return (patches + log_uniform(patches, 0.004, 0.1)) ** power


def _with_targets(scenes: Tensor) -> Tensor:
    """Add scatterers to some scenes, most of them faint, and more where the scene is bright."""
    density = log_uniform(scenes, 1e-4, 0.05) * chance(scenes, 0.15) * _relative(scenes**2)
    contrast = torch.rand_like(scenes).clamp(min=1e-3) ** -uniform(scenes, 0.5, 1.2)
    points = (torch.rand_like(scenes) < density) * contrast * scenes
    for axis in (-2, -1):
        points = points + uniform(scenes, 0, 0.7) ** 2 * (
            points.roll(1, axis) + points.roll(-1, axis)
        )
    return scenes + points


def _lognormal(scenes: Tensor) -> Examples:
    sigma = log_normal(scenes, 0.25, 0.9).clamp(0.01, conditions.HIGHEST_LEVEL)
    return _examples(scenes.log() / sigma, gaussian_fields(scenes), sigma)


def _gamma(scenes: Tensor) -> Examples:
    """Intensities, amplitudes and other powers; some are kept as logarithms, and so additive."""
    logs = log_speckle(scenes)
    power = torch.where(chance(scenes, 0.45), 1, 0.5)
    power = torch.where(chance(scenes, 0.15), log_uniform(scenes, 0.15, 1), power)
    sigma = power * logs.std((-2, -1), keepdim=True)
    return _examples(scenes.log() / sigma, logs, sigma * chance(scenes, 0.88))


def _gaussian(scenes: Tensor) -> Examples:
    sigma = log_normal(scenes, 0.17, 1.1).clamp(max=1.5)
    return _examples(_relative(scenes) / sigma, gaussian_fields(scenes), torch.zeros_like(sigma))


def _photons(scenes: Tensor) -> Examples:
    """Return counts with read noise, after the generalised Anscombe transform.

    The clean image is the transform's mean, which is what an unbiased inverse expects. The network
    is told of white Gaussian noise, and must itself see where counts are too low for that.
    """
    counts = (_relative(scenes) * log_uniform(scenes, 0.2, 200)).clamp(max=1e6)
    read, read_noise = log_uniform(scenes, 0.1, 4) * chance(scenes, 0.7), torch.randn_like(scenes)
    noisy = _anscombe(torch.poisson(counts) + read * read_noise, read)
    clean = _anscombe(counts, read) + _anscombe_bias(counts, read)
    return Examples(clean, noisy - clean, conditions.measured(read_noise, torch.zeros_like(read)))


def _anscombe(counts: Tensor, read: Tensor) -> Tensor:
    return 2 * (counts + 3 / 8 + read**2).clamp(min=0).sqrt()


def _anscombe_bias(counts: Tensor, read: Tensor) -> Tensor:
    """Return the transform's mean less the transform of the mean; a table holds low counts."""
    device = counts.device
    means = torch.linspace(0, _TABLE_ROOT, _TABLE_ROWS, device=device)[:, None] ** 2
    k = torch.arange(_MOST_COUNTS, dtype=torch.float32, device=device)
    odds = (torch.xlogy(k, means) - means - torch.lgamma(k + 1)).exp()
    z = torch.linspace(-3.5, 3.5, _READ_NODES, device=device)[:, None]
    given_k = (_anscombe(k + read * z, read) * (-(z**2) / 2).softmax(0)).sum(-2, keepdim=True)
    table = (odds * given_k).sum(-1, keepdim=True) - _anscombe(means, read)
    row = counts[:, 0].sqrt() * (2 / _TABLE_ROOT) - 1
    grid = torch.stack([torch.zeros_like(row), row], -1)
    low = functional.grid_sample(table, grid, "bilinear", "border", True)
    return torch.where(counts < _TABLE_ROOT**2, low, -0.5 / _anscombe(counts, read))


def _examples(clean: Tensor, field: Tensor, level: Tensor) -> Examples:
    deviation, mean = torch.std_mean(field, (-2, -1), keepdim=True)
    noise = (field - mean) / deviation
    return Examples(clean, noise, conditions.measured(noise, level))


def _relative(scenes: Tensor) -> Tensor:
    return scenes / scenes.mean((-2, -1), keepdim=True)

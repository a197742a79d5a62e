"""A loss that weighs all kinds and levels of noise alike."""

import torch
from torch import Tensor

from lure_toolkit.networks.pretrained.examples import Examples

_LEAST_LEVEL = 0.01  # below it the divergence is the square, to within rounding
_STEEPEST = 3
_GOOD_ENOUGH = 0.02  # of the noise's variance


def divergence(excess: Tensor, level: Tensor) -> Tensor:
    """Return each pixel's error, where the truth lies so many deviations above the estimate.

    Under speckle it is Itakura and Saito's divergence, which is least at the mean of the clean
    value; a squared error of logarithms would be least at its geometric mean. As the level goes to
    zero, it becomes the squared error.
    """
    level = level.clamp(min=_LEAST_LEVEL)
    shortfall = level * excess
    bounded = shortfall.clamp(max=_STEEPEST)
    return 2 * (bounded.expm1() + bounded.exp() * (shortfall - bounded) - shortfall) / level**2


def decibels(predicted: Tensor, examples: Examples) -> Tensor:
    """Return each image's error over its noise, in dB. Bright parts count more, as in PSNR."""
    level, excess = examples.told[:, -1, None, None, None], predicted - examples.noise
    with torch.no_grad():  # weights that depend on the noisy image alone leave the optimum as it is
        logs = level.clamp(min=_LEAST_LEVEL) * (examples.clean - excess)
        weights = (logs - logs.mean((-2, -1), keepdim=True)).clamp(-1, 1).exp()
    mean = (weights * divergence(excess, level)).sum((1, 2, 3)) / weights.sum((1, 2, 3))
    return 10 * (mean + _GOOD_ENOUGH).log10()

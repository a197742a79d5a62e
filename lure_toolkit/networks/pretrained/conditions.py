"""What the shipped network is told about the noise: correlations, skewness and level."""

import numpy as np
import torch
from torch import Tensor

from lure_toolkit.runtime.backends import Array

LAGS = (1, 0), (0, 1), (1, 1), (1, -1), (2, 0), (0, 2), (3, 0), (0, 3)
COUNT = len(LAGS) + 2

# The network has seen nothing beyond these.
_SKEWNESS = -1.2, 0.05
HIGHEST_LEVEL = 1.6


def stated(covariance: Array, skewness: float, level: float) -> Tensor:
    """Return one row of conditions for a noise model's covariance by lag and skewness.

    The level is the deviation of ln N for speckle, and zero for any other noise.
    """
    padded = np.pad(covariance, np.max(LAGS))
    row, column = (side // 2 for side in padded.shape)
    lags = [padded[row + down, column + across] / padded[row, column] for down, across in LAGS]
    values = [*lags, np.clip(skewness, *_SKEWNESS), min(level, HIGHEST_LEVEL)]
    return torch.tensor([values], dtype=torch.float32)


def measured(noise: Tensor, levels: Tensor) -> Tensor:
    """Return a row for each periodic field of mean 0 and variance 1, with an estimate's errors."""
    products = [*(noise * noise.roll(lag, (-2, -1)) for lag in LAGS), noise**3]
    return torch.cat([torch.cat(products, 1).mean((-2, -1)), levels.flatten(1)], 1)

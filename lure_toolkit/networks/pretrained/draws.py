"""One random number for each image of a batch, from torch's generator on the batch's device."""

import math

import torch
from torch import Tensor


def uniform(batch: Tensor, low: float = 0.0, high: float = 1.0) -> Tensor:
    """Return (N, 1, 1, 1) numbers between the bounds."""
    return torch.empty(len(batch), 1, 1, 1, device=batch.device).uniform_(low, high)


def log_uniform(batch: Tensor, low: float, high: float) -> Tensor:
    """Return numbers whose logarithms are uniform."""
    return uniform(batch, math.log(low), math.log(high)).exp()


def log_normal(batch: Tensor, median: float, spread: float) -> Tensor:
    """Return numbers whose logarithms have the deviation `spread`."""
    return median * (spread * torch.randn(len(batch), 1, 1, 1, device=batch.device)).exp()


def chance(batch: Tensor, probability: float) -> Tensor:
    """Return flags that are true with this probability."""
    return uniform(batch) < probability

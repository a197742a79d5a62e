"""Muon (Jordan et al., 2024): momentum whose singular values are all brought near 1.

torch's own always works in bfloat16, which on a CPU without it costs as much as the network.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from lure_toolkit.networks.devices import has_bfloat16

_MOMENTUM = 0.9
_DECAY = 0.3  # without it, a noisy gradient lets the weights drift ever further
_ITERATIONS = 5
_QUINTIC = 3.4445, -4.7750, 2.0315
_SIZE_OF_ADAMS = 0.2  # the root mean square of an update, so that both can share a rate


class Muon(torch.optim.Optimizer):
    """For the weights of convolutions, each seen as a matrix of outputs by inputs."""

    def __init__(self, weights: Iterable[Tensor], lr: float) -> None:
        super().__init__(weights, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update the weights that have a gradient."""
        (group,) = self.param_groups
        for weights in group["params"]:
            if weights.grad is not None:
                mean = self.state[weights].setdefault("mean", torch.zeros_like(weights))
                ahead = weights.grad.lerp(mean.lerp_(weights.grad, 1 - _MOMENTUM), _MOMENTUM)
                update = _orthogonal(ahead.flatten(1))
                rate = group["lr"] * _SIZE_OF_ADAMS * math.sqrt(max(update.shape))
                weights.mul_(1 - group["lr"] * _DECAY).sub_(
                    update.reshape(weights.shape), alpha=rate
                )


def _orthogonal(matrix: Tensor) -> Tensor:
    """Apply an odd polynomial to the singular values, a few times over (Newton and Schulz)."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    matrix = matrix.bfloat16() if has_bfloat16(matrix.device) else matrix
    linear, cubic, quintic = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = linear * matrix + (cubic * gram + quintic * gram @ gram) @ matrix
    return matrix

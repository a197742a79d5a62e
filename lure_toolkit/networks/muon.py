"""Muon (Jordan et al., 2024): momentum whose singular values are all brought near 1.

torch's own always works in bfloat16, which on a CPU without it costs as much as the network.
"""

import math
from collections import defaultdict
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
    """For the weights of convolutions, each seen as a matrix of outputs by inputs.

    A rate that is a tensor can be changed between the replays of a CUDA graph.
    """

    def __init__(
        self, weights: Iterable[Tensor], lr: float | Tensor, decay: float = _DECAY
    ) -> None:
        super().__init__(weights, {"lr": lr})
        self._decay = decay

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update the weights that have a gradient."""
        (group,) = self.param_groups
        by_shape = defaultdict(list)  # a GPU takes no longer for a stack of matrices than for one
        for weights in group["params"]:
            if weights.grad is not None:
                by_shape[weights.shape].append(weights)
        for alike in by_shape.values():
            updates = _orthogonal(torch.stack([*map(self._looking_ahead, alike)]).flatten(2))
            rate = group["lr"] * _SIZE_OF_ADAMS * math.sqrt(max(updates.shape[1:]))
            kept = 1 - group["lr"] * self._decay
            for weights, update in zip(alike, rate * updates.float(), strict=True):
                weights.mul_(kept).sub_(update.reshape(weights.shape))

    def _looking_ahead(self, weights: Any) -> Tensor:
        """Update the momentum, and return Nesterov's."""
        if "mean" not in (state := self.state[weights]):
            state["mean"] = torch.zeros_like(weights)
        return weights.grad.lerp(state["mean"].lerp_(weights.grad, 1 - _MOMENTUM), _MOMENTUM)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Apply an odd polynomial to the singular values, a few times over (Newton and Schulz)."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    matrices = matrices.bfloat16() if has_bfloat16(matrices.device) else matrices
    linear, cubic, quintic = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrices = torch.baddbmm(matrices, factor, matrices, beta=linear)
    return matrices

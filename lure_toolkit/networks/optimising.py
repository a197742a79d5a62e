"""From gradients to weights. Nothing depends on a run's length: a longer one only adds steps."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from lure_toolkit.networks.devices import without_tf32
from lure_toolkit.networks.muon import Muon

_WARM_UP = 30
_DECAY_FROM = 200
_AVERAGED_SHARE = 1 / 9  # of the steps so far
_LEAST_FEATURES = 16


class Optimiser:
    """Muon for the hidden convolutions and Adam for the rest, and a running average of the result.

    The rate warms up and then falls as 1/√step. If `plain`, it is Adam alone at a constant rate.

    Attributes
    ----------
    average : torch.nn.Module
        The weights to judge and to keep.
    """

    def __init__(self, module: nn.Module, lr: float, *, plain: bool) -> None:
        self._module, self._lr, self._plain = module, lr, plain
        self.average = copy.deepcopy(module).eval()
        self._weights = [weights for weights in module.parameters() if weights.requires_grad]
        if not self._weights:
            raise ValueError(f"{type(module).__name__} has no weights to train.")
        hidden = [weights for weights in self._weights if not plain and _is_hidden(weights)]
        others = [weights for weights in self._weights if plain or not _is_hidden(weights)]
        self._parts: list[torch.optim.Optimizer] = [torch.optim.Adam([{"params": others}], lr)]
        self._parts += [Muon(hidden, lr)] if hidden else []

    def backward(self, loss: Tensor) -> Tensor:
        """Find the gradient, and return its norm."""
        self._module.zero_grad()
        with without_tf32(loss.device):
            loss.backward()
        return nn.utils.clip_grad_norm_(self._weights, torch.inf if self._plain else 1.0)

    @torch.no_grad()
    def step(self, number: int) -> None:
        """Take the step of this number, counted from 1."""
        factor = 1 if self._plain else min(number / _WARM_UP, 1, (_DECAY_FROM / number) ** 0.5)
        for part in self._parts:
            part.param_groups[0]["lr"] = self._lr * factor
            part.step()
        share = 1 if self._plain else 1 / (1 + _AVERAGED_SHARE * (number - 1))
        means, news = (_tensors(module) for module in (self.average, self._module))
        get_ema_multi_avg_fn(1 - share)(means, news, number)

    @property
    def _stateful(self) -> list[Any]:
        return [self._module, self.average, *self._parts]

    def state_dict(self) -> list[dict[str, Any]]:
        """Return all that a later run needs to go on."""
        return [part.state_dict() for part in self._stateful]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        """Undo `state_dict`."""
        for part, state in zip(self._stateful, states, strict=True):
            part.load_state_dict(state)


def _is_hidden(weights: Tensor) -> bool:
    return weights.ndim == 4 and min(weights.shape[:2]) >= _LEAST_FEATURES


def _tensors(module: nn.Module) -> list[Tensor]:
    return [t for t in (*module.parameters(), *module.buffers()) if t.is_floating_point()]

"""One step of the shipped network's training, which a GPU replays as a CUDA graph."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from lure_toolkit.networks.devices import convolutions_in
from lure_toolkit.networks.muon import Muon
from lure_toolkit.networks.pretrained.architecture import NoisePredictor
from lure_toolkit.networks.pretrained.examples import Examples
from lure_toolkit.networks.pretrained.loss import decibels

_DECAY = 0.05
_LARGEST_GRADIENT = 10.0
_LEAST_FEATURES = 16
_REHEARSALS = 3


class Trainer:
    """Muon for the hidden convolutions, and Adam for the rest.

    Parameters
    ----------
    network : NoisePredictor
        On its device.
    draw : callable
        Returns fresh examples there, without waiting for the device or copying to it.
    """

    records_steps = True

    def __init__(self, network: NoisePredictor, draw: Callable[[], Any]) -> None:
        self.network, self._draw, weights = network, draw, list(network.parameters())
        self._device = weights[0].device
        rate, is_cuda = torch.zeros((), device=self._device), self._device.type == "cuda"
        others = [w for w in weights if not _is_hidden(w)]
        self._optimisers = [
            Muon(filter(_is_hidden, weights), rate, _DECAY),
            torch.optim.Adam(others, rate, (0.9, 0.99), fused=is_cuda, capturable=is_cuda),
        ]
        self._graph: torch.cuda.CUDAGraph | None = None

    def step(self, rate: float) -> None:
        """Take one step at this learning rate."""
        if self.records_steps and self._device.type == "cuda" and self._graph is None:
            self._graph = self._recorded()
        self._set_rate(rate)
        (self._step if self._graph is None else self._graph.replay)()

    def loss(self, examples: Examples) -> Tensor:
        """Return the mean error over the noise, in dB."""
        with convolutions_in(self._device, "auto"):
            predicted = self.network(examples.clean + examples.noise, examples.told)
        return decibels(predicted, examples).mean()

    def _step(self) -> None:
        self.network.zero_grad()
        self.loss(self._draw()).backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), _LARGEST_GRADIENT)
        for weights in self.network.parameters():
            if weights.grad is not None:
                weights.grad.nan_to_num_(0, 0, 0)  # one freak batch must not end a long run
        for optimiser in self._optimisers:
            optimiser.step()

    def _set_rate(self, rate: float) -> None:
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"].fill_(rate)

    def _recorded(self) -> torch.cuda.CUDAGraph:
        """Record a step: its kernels are too many and too short to be launched one by one."""
        self._set_rate(0)
        graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(_REHEARSALS):  # libraries choose their kernels, optimisers make state
                self._step()
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(graph, stream=side):
            self._step()
        return graph

    def state_dict(self) -> list[dict[str, Any]]:
        """Return the weights, and each optimiser's state."""
        return [self.network.state_dict(), *(o.state_dict()["state"] for o in self._optimisers)]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        """Undo `state_dict`, before the first step. It may come from another kind of device."""
        self.network.load_state_dict(states[0])
        for optimiser, state in zip(self._optimisers, states[1:], strict=True):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


def _is_hidden(weights: Tensor) -> bool:
    return weights.ndim == 4 and min(weights.shape[:2]) >= _LEAST_FEATURES

"""A whole training of the shipped network: its schedule, its checks and its checkpoints."""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import torch

from lure_toolkit.networks.devices import Device, find_device
from lure_toolkit.networks.pretrained.architecture import STRIDE, NoisePredictor
from lure_toolkit.networks.pretrained.examples import SMALLEST_BATCH, make_examples
from lure_toolkit.networks.pretrained.pictures import CELL, Pictures, split
from lure_toolkit.networks.pretrained.trainer import Trainer
from lure_toolkit.runtime.atomic import atomic_path, check_target

_WARM_UP = 200
_CHECK_SECONDS = 60
_HELD_OUT_BATCHES = 16


@dataclass(frozen=True)
class Plan:
    """All that decides the weights. The run ends with its `minutes` or its `steps`."""

    minutes: float = math.inf
    steps: float = math.inf
    batch: int = 32
    patch: int = 160
    lr: float = 2e-3
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < min(self.minutes, self.steps) < math.inf:
            raise ValueError("Give a positive number of minutes or of steps.")
        if self.batch < SMALLEST_BATCH or self.patch not in range(STRIDE, CELL + 1, STRIDE):
            raise ValueError(
                f"A batch has at least {SMALLEST_BATCH} patches, whose side is a multiple of "
                f"{STRIDE} up to {CELL}."
            )

    def share_done(self, steps: int, seconds: float) -> float:
        """Return how far the run has come, from 0 to 1."""
        return min(max(steps / self.steps, seconds / 60 / self.minutes), 1)

    def rate(self, steps: int, seconds: float) -> float:
        """Return the learning rate, which warms up and then falls in a line to zero."""
        return self.lr * min((steps + 1) / _WARM_UP, 1) * (1 - self.share_done(steps, seconds))


class Check(NamedTuple):
    """The run so far, and the loss in dB on pictures that it does not train on."""

    steps: int
    seconds: float
    held_out: float


def train(
    folder: Path, output: Path, plan: Plan, *, pause: float = math.inf, device: Device = "auto"
) -> Iterator[Check]:
    """Train on the PNG files under a folder, and yield a check each minute and at the end.

    Each check writes the weights to `output`, and a checkpoint beside it, from which a later call
    goes on. A call ends early after `pause` minutes of training.
    """
    check_target(output, overwrite=(checkpoint := output.with_suffix(".checkpoint")).exists())
    device, (paths, held_out_paths) = find_device(device), split(folder)
    torch.manual_seed(0)
    unseen = Pictures(held_out_paths, device, generates=False)
    held_out = [
        make_examples(unseen.patches(plan.batch, plan.patch)) for _ in range(_HELD_OUT_BATCHES)
    ]
    torch.manual_seed(plan.seed)
    pictures, network = Pictures(paths, device, generates=True), NoisePredictor().to(device)
    trainer = Trainer(network, lambda: make_examples(pictures.patches(plan.batch, plan.patch)))
    steps, seconds = _resume(checkpoint, plan, trainer) if checkpoint.exists() else (0, 0.0)
    last = seconds + 60 * pause
    while True:
        start, next_check = time.perf_counter() - seconds, min(seconds + _CHECK_SECONDS, last)
        while plan.share_done(steps, seconds) < 1 and seconds <= next_check:
            torch.manual_seed(hash((plan.seed, steps)))  # a resumed run draws what it would have
            trainer.step(plan.rate(steps, seconds))
            if (steps := steps + 1) % 32 == 0 and device.type != "cpu":
                torch.accelerator.synchronize(device)  # or the clock would run ahead of the work
            seconds = time.perf_counter() - start
        with torch.no_grad():
            loss = torch.stack([*map(trainer.loss, held_out)]).mean().item()
        if not math.isfinite(loss):
            raise FloatingPointError(f"The loss is {loss} at step {steps}; try a lower rate.")
        with atomic_path(checkpoint, overwrite=True) as temporary:
            torch.save([asdict(plan), steps, seconds, trainer.state_dict()], temporary)
        network.save(output)
        yield Check(steps, seconds, loss)
        if plan.share_done(steps, seconds) >= 1 or seconds > last:
            return


def _resume(checkpoint: Path, plan: Plan, trainer: Trainer) -> tuple[int, float]:
    planned, steps, seconds, state = torch.load(checkpoint, "cpu", weights_only=True)
    if planned != asdict(plan):
        raise ValueError(f"{checkpoint} is from {Plan(**planned)}; give the same, or remove it.")
    trainer.load_state_dict(state)
    return steps, seconds

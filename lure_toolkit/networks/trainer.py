"""The training loop: steps, checks on held-out pixels, and a state from which it can resume."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lure_toolkit.files import atomic_path
from lure_toolkit.networks.checkpoints import read_tensors
from lure_toolkit.networks.devices import convolutions_in
from lure_toolkit.networks.distributed import ProcessGroup, rank
from lure_toolkit.networks.history import Check
from lure_toolkit.networks.losses import Loss
from lure_toolkit.networks.model_files import describe
from lure_toolkit.networks.optimising import Optimiser
from lure_toolkit.networks.patches import Patches
from lure_toolkit.networks.recipes import Recipe, guarded_lure
from lure_toolkit.networks.renoising import RenoiseLoss
from lure_toolkit.networks.selection import Validator

_DEFAULT_LR = 1e-3
_FEWEST_STEPS, _MOST_STEPS = 10, 1000  # between checks
_PATIENCE = 3  # checks in a row that are clearly worse than the best
_GRACE = 200  # steps, since fine-tuning may get worse before it gets better
_SAVE_SECONDS = 60


class NotFiniteError(ArithmeticError):
    """The loss or its gradient is NaN or infinite."""


@dataclass
class State:
    """What a run has reached, in types that a checkpoint can hold without code."""

    step: int = 0
    seconds: float = 0.0
    losses: list[float] = field(default_factory=list)
    checks: list[tuple[Any, ...]] = field(default_factory=list)
    next_check: int = 0
    worse: int = 0
    best_step: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    best_errors: Tensor | None = None
    why_unsafe: str | None = None  # why the default loss gave way
    first_step: int = 0  # of the loss that took its place


class Trainer:
    """One run. Each step's random numbers follow from the seed, so resuming changes nothing."""

    def __init__(
        self,
        module: nn.Module,
        data: Patches,
        recipe: Recipe,
        group: ProcessGroup,
        checkpoint: Path | None,
        seed: int,
    ) -> None:
        self._data, self._recipe, self._group, self._seed = data, recipe, group, seed
        loss = recipe.loss
        self._loss = copy.copy(loss) if isinstance(loss, Loss) else loss(data.noise)
        self._module, self._first_weights = module, copy.deepcopy(module.state_dict())
        self._optimiser = self._new_optimiser()
        self._validator = (
            Validator(data, group.device, recipe.precision, seed) if recipe.held_out else None
        )
        self.state, self._checkpoint = State(), checkpoint
        self.state.why_unsafe = data.why_unsafe if loss is guarded_lure else None
        settings = {
            "network": describe(module),
            "noise": data.noise,
            "data": f"{data.unit:.5g}",
            "loss": (self._loss.settings, loss is guarded_lure),
            "learning rate": self._lr,
            "batch": recipe.batch,
            "patch": recipe.patch,
            "optimiser": recipe.plain_adam,
            "held-out share": recipe.held_out,
            "seed": seed,
        }
        self._settings = {name: repr(value) for name, value in settings.items()}
        if checkpoint is not None and checkpoint.exists():
            self._resume(checkpoint)
        self._prepare_loss()
        self._model = group.wrap(module.train())

    @property
    def _lr(self) -> float:
        return float(self._recipe.lr or getattr(self._module, "lr", _DEFAULT_LR))

    def _new_optimiser(self) -> Optimiser:
        return Optimiser(self._module, self._lr, plain=self._recipe.plain_adam)

    def _prepare_loss(self) -> None:
        if self.state.why_unsafe:
            self._loss = RenoiseLoss(self._data.noise)
        if self._loss.needs_teacher:
            self._data.make_up_clean()

    def _start_again(self) -> None:
        """Go back to the first weights, and spend the rest of the run on the safe loss."""
        state = self.state
        state.why_unsafe = f"the risk on held-out pixels fell below zero at step {state.step}"
        state.first_step, state.best_errors, state.worse = state.step, None, 0
        self._module.load_state_dict(self._first_weights)
        self._optimiser = self._new_optimiser()
        self._prepare_loss()
        self._check()

    def run(self, steps: float, seconds: float, report: Callable[[State], None]) -> str:
        """Train until there is a reason to stop, and return it."""
        state, saved = self.state, time.monotonic()
        self._start = saved - state.seconds
        try:
            while True:
                if state.step >= state.next_check:
                    is_exploited = not self._check()
                    if is_exploited and self._recipe.loss is guarded_lure and not state.why_unsafe:
                        self._start_again()
                    state.next_check = state.step + self._gap()
                if time.monotonic() - saved > _SAVE_SECONDS:
                    self._save()
                    saved = time.monotonic()
                if state.worse >= _PATIENCE and state.step >= 2 * state.best_step + _GRACE:
                    return "overfitting"
                if state.step >= steps or state.seconds >= seconds:
                    return "steps" if state.step >= steps else "time"
                self._step()
                report(state)
        finally:
            self._save()

    def _gap(self) -> int:
        """Return the steps to the next check: enough for them to cost more than it does."""
        pixels = 0 if self._validator is None else self._validator.pixels
        costly = pixels // (self._recipe.batch * self._recipe.patch**2)
        return min(max(self.state.step // 4, costly, _FEWEST_STEPS), _MOST_STEPS)

    def _step(self) -> None:
        state, group = self.state, self._group
        self._loss.rng = rng = np.random.default_rng([self._seed, state.step, rank()])
        noisy, weights, clean = self._data.batch(self._recipe.batch, state.step, rng)
        weights = weights if self._loss.error_power else (weights > 0).float()
        with convolutions_in(group.device, self._recipe.precision):
            loss = self._loss(self._model, noisy, clean, weights=weights)
        norm = self._optimiser.backward(loss)
        value, size, state.seconds = group.mean(loss.detach(), norm, time.monotonic() - self._start)
        if not math.isfinite(value + size):
            cause = f"the gradient of the loss is {size}"
            if not math.isfinite(value):
                cause = (
                    f"the loss is {value}, since the network's output is not finite or too large"
                )
            raise NotFiniteError(f"Training stopped at step {state.step + 1}: {cause}.")
        self._optimiser.step(state.step + 1 - state.first_step)
        state.step += 1
        state.losses.append(value)

    def _check(self, *, is_sound: bool = True) -> bool:
        """Log this check and keep the best weights.

        Return False if the held-out risk is negative, which means that the noise model is wrong.
        """
        state, average, held_out = self.state, self._optimiser.average, None
        verdict, impossible = -1 if is_sound else 1, 0.0
        if self._validator is not None:
            errors = self._validator.errors(average)
            own = self._validator.compare(errors, state.best_errors)
            risk, mean_verdict, impossible = self._group.mean(
                errors.mean(), own, self._validator.is_impossible(errors)
            )
            verdict = round(mean_verdict)
            held_out = risk * self._data.unit if math.isfinite(risk) else None
            state.best_errors = errors if verdict < 0 else state.best_errors
        if verdict < 0:
            state.best_step, state.best_weights = state.step, copy.deepcopy(average.state_dict())
        state.worse = state.worse + 1 if verdict > 0 else 0
        unit = self._data.unit**self._loss.error_power
        loss = unit * float(np.mean(state.losses)) if state.losses else None
        state.checks.append((state.step, state.seconds, loss, held_out))
        state.losses = []
        return not impossible

    def finish(self, *, is_sound: bool) -> tuple[nn.Module, tuple[Check, ...]]:
        """Check the last weights too, and return the best with the record of all checks."""
        if self.state.losses:
            self._check(is_sound=is_sound)
        if not self.state.best_weights:
            raise ValueError("The network's output is not finite, even before training.")
        self._optimiser.average.load_state_dict(self.state.best_weights)
        return self._optimiser.average, tuple(Check(*check) for check in self.state.checks)

    def _save(self) -> None:
        if self._checkpoint is not None and rank() == 0:
            content = self._settings, vars(self.state), self._optimiser.state_dict()
            with (
                atomic_path(self._checkpoint, overwrite=True) as temporary,
                temporary.open("wb") as file,
            ):
                torch.save(content, file)

    def _resume(self, path: Path) -> None:
        content = read_tensors(path)
        saved = content[0] if isinstance(content, tuple) and isinstance(content[0], dict) else {}
        if others := [name for name, value in self._settings.items() if saved.get(name) != value]:
            differing = " and ".join(others) if saved else "release of the toolkit"
            raise ValueError(
                f"{path} is not from a run with this {differing}. Use the settings of that run, "
                "remove the file, or name another checkpoint."
            )
        self.state = State(**content[1])
        self._optimiser.load_state_dict(content[2])

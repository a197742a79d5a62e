"""Training the shipped network further on a user's noisy images, as long as that gains."""

import copy
import math
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import swa_utils

from lure_toolkit.images import ImageSet
from lure_toolkit.networks.adaptation.adapted import Adapted
from lure_toolkit.networks.adaptation.batches import Batch, Batches
from lure_toolkit.networks.adaptation.lessons import find_lessons, windows_of
from lure_toolkit.networks.checkpoints import read_tensors
from lure_toolkit.networks.devices import convolutions_in, without_tf32
from lure_toolkit.networks.history import Check, Training
from lure_toolkit.networks.losses import LureLoss
from lure_toolkit.networks.pretrained import conditions
from lure_toolkit.networks.pretrained.architecture import STRIDE, NoisePredictor
from lure_toolkit.networks.pretrained.denoiser import Pretrained
from lure_toolkit.networks.pretrained.loss import divergence
from lure_toolkit.networks.pretrained.trainer import Trainer
from lure_toolkit.networks.renoising import clipped_share, why_unsafe
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.estimate import fit_noise
from lure_toolkit.runtime.atomic import PathLike, atomic_path
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.checks import check_counts
from lure_toolkit.runtime.progress import progress_bar
from lure_toolkit.runtime.seeds import Seed, stream

DEFAULT_STEPS = 1000

_RATES = {True: 5e-4, False: 1e-4}  # with noisy targets, and by LURE
_WARM_UP, _CHECK_STEPS, _PATIENCE, _MEMORY = 20, 50, 4, 0.97
_SURE = 2  # standard errors
_MEASURED_IMAGES = 16


def adapt(
    start: Pretrained,
    opened: ImageSet,
    *,
    noise: NoiseModel | None = None,
    insists: bool = False,
    steps: int | None = None,
    minutes: float | None = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
    rng: Seed = 0,
    batch: int = 8,
    patch: int = 64,
    lr: float | None = None,
) -> Adapted:
    """Do the work of `train`, whose options these are. `insists` takes LURE where it is unsafe."""
    began = time.perf_counter()
    check_counts(steps=1 if steps is None else steps, batch=batch, patch=patch)
    if minutes is not None and not 0 < minutes < math.inf:
        raise ValueError(f"minutes must be a positive number, not {minutes}.")
    windows = windows_of(opened.images)
    noise = noise or fit_noise([i.sample for i in opened.images[:_MEASURED_IMAGES]])
    adapted = noise.for_scale(opened.scale)
    lessons = find_lessons(windows, adapted, partial(_pilot, start))
    has_targets = lessons[0].target is not None
    clipped = clipped_share(windows)
    reason = next(filter(None, (why_unsafe(model, clipped) for _, model in adapted.parts)), None)
    seed = int(stream(rng, "adapting").integers(2**62))
    run = _Run(start, Batches(lessons, -(-patch // STRIDE) * STRIDE, start.device), batch, seed)
    if reason and not (has_targets or insists):
        note = (
            "The weights were left as they are. No plane has a neighbouring date or slice to learn "
            f"from, and the risk estimate is not safe to train by, since {reason}."
        )
        training = Training((Check(0, 0.0, None, None),), 0, None, "steps", (note,))
    else:
        limits = steps or (math.inf if minutes else DEFAULT_STEPS), 60 * (minutes or math.inf)
        path = None if checkpoint is None else Path(checkpoint)
        training = run.train(*limits, lr or _RATES[has_targets], began, path, progress)
    training = replace(training, notes=(*opened.notes, *noise.all_doubts, *training.notes))
    network = run.best if training.best_step else start.network
    params = {**start.given, **({"strength": 1.0} if training.best_step else {})}
    params.pop("weights", None)
    return Adapted(network, training, device=start.device, noise=noise, scale=start.scale, **params)


def _pilot(start: Pretrained, additive: Array, noise: NoiseModel) -> Array:
    return start.replace(noise=noise, views=1, strength=1.0).filter_additive(additive)


def _errors(network: NoisePredictor, batch: Batch, rng: np.random.Generator) -> Tensor:
    """Return each pixel's weighted error, in units of the noise's variance."""
    noise, device = batch.noise, batch.noisy.device
    deviation = noise.additive_sigma
    level = deviation * noise.multiplicative
    covariance = np.flip(noise.additive_covariance, batch.flips)
    told = conditions.stated(covariance, noise.additive_skewness, level).to(device)

    def denoise(noisy: Any) -> Any:
        additive: Any = noise.to_additive(noisy)
        centred = (additive - additive.mean((-2, -1), keepdim=True)) / deviation
        return additive - deviation * network(centred, told.expand(len(noisy), -1))

    if batch.target is not None:
        with convolutions_in(device, "auto"):
            excess = (batch.target - denoise(batch.noisy)) / deviation
        return batch.weights * divergence(excess, torch.tensor(level, device=device))
    turned = replace(noise, correlation=np.flip(noise.lags, batch.flips))
    with without_tf32(device):
        return LureLoss(turned, rng=rng).weighted_errors(
            lambda noisy: noise.from_additive(denoise(noisy)), batch.noisy, weights=batch.weights
        )[0]


class _Run(Trainer):
    """A training whose running mean of the weights is checked on the held-out blocks."""

    records_steps = False

    def __init__(self, start: Pretrained, batches: Batches, count: int, seed: int) -> None:
        network = copy.deepcopy(start.network).requires_grad_(True)
        super().__init__(network, lambda: batches.drawn(count, self._rng))
        self._seed, self._rng, self._held_out = (
            seed,
            np.random.default_rng(seed),
            batches.held_out(),
        )
        average = swa_utils.get_ema_multi_avg_fn(_MEMORY)
        self._mean = swa_utils.AveragedModel(network, multi_avg_fn=average)
        self.best = start.network
        self._losses: list[float] = []

    def loss(self, batch: Any) -> Tensor:
        loss = _errors(self.network, batch, self._rng).mean()
        self._losses.append(loss.item())
        return loss

    def _on_blocks(self, network: Any) -> Array:
        """Return the error in each held-out part of a scene, always by the same shifts."""
        totals: dict[Any, float] = defaultdict(float)
        for batch in self._held_out:
            with torch.no_grad():
                errors = _errors(network, batch, np.random.default_rng(self._seed)).mean((1, 2, 3))
            for place, error in zip(batch.places, errors.tolist(), strict=True):
                totals[place] += error
        return np.array([*totals.values()])

    def train(
        self,
        steps: float,
        seconds: float,
        rate: float,
        began: float,
        path: Path | None,
        progress: bool | None,
    ) -> Training:
        before = self._on_blocks(self.best)
        checks = [Check(0, 0.0, None, float(before.mean()) if before.size else 0.0)]
        if path is not None and path.exists():
            checks = self._resume(path)
        step, began, stopped = checks[-1].step, began - checks[-1].seconds, "steps"
        with progress_bar("Adapting, %", 100, progress, may_end_early=True) as advance:
            shown = 0
            while (done := max(step / steps, (time.perf_counter() - began) / seconds)) < 1:
                self._rng = np.random.default_rng([self._seed, step])
                self.step(rate * min((step := step + 1) / _WARM_UP, 1) * (1 - done / 2))
                self._mean.update_parameters(self.network)
                for shown in range(shown + 1, int(100 * done) + 1):  # noqa: B007, B020
                    advance()
                if step % _CHECK_STEPS == 0:
                    self._check(checks, step, began, path)
                    if len(checks) - 1 - _best_of(checks) >= _PATIENCE:
                        stopped = "overfitting"
                        break
        if step > checks[-1].step:
            self._check(checks, step, began, path)
        stopped = "time" if stopped == "steps" and step < steps else stopped
        gains = before - self._on_blocks(self.best)
        if gains.size > 1 and gains.mean() > _SURE * gains.std(ddof=1) / math.sqrt(gains.size):
            return Training(tuple(checks), checks[_best_of(checks)].step, None, stopped, ())
        note = (
            "Adapting gave no sure gain on held-out pixels, so the weights were left as they are."
        )
        return Training(tuple(checks), 0, None, stopped, (note,))

    def _check(self, checks: list[Check], step: int, began: float, path: Path | None) -> None:
        errors = self._on_blocks(self._mean.module)
        loss, self._losses = float(np.mean(self._losses)), []
        held_out = float(errors.mean()) if errors.size else 0.0
        checks.append(Check(step, time.perf_counter() - began, loss, held_out))
        if _best_of(checks) == len(checks) - 1:
            self.best = copy.deepcopy(self._mean.module).requires_grad_(False)  # type: ignore[assignment]
        if path is not None:
            states = self.state_dict(), self._mean.state_dict(), self.best.state_dict()
            with atomic_path(path, overwrite=True) as temporary, temporary.open("wb") as file:
                torch.save([self._seed, [*map(tuple, checks)], *states], file)

    def _resume(self, path: Path) -> list[Check]:
        saved = read_tensors(path)
        if not (isinstance(saved, list) and saved[0] == self._seed):
            raise ValueError(f"{path} is from another run; give the same options, or remove it.")
        _, checks, own, mean, best = saved
        self.best = copy.deepcopy(self.best)
        for owner, state in (self, own), (self._mean, mean), (self.best, best):
            owner.load_state_dict(state)
        return [Check(*check) for check in checks]


def _best_of(checks: list[Check]) -> int:
    return int(np.nanargmin([check.held_out for check in checks]))  # type: ignore[arg-type]

"""One training run, from opened images to the best weights."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.images import Image, ImageSet
from lure_toolkit.networks.architectures.base import Architecture, Wrapped, channels_of, name_of
from lure_toolkit.networks.devices import Device, copy_to, find_device
from lure_toolkit.networks.distributed import ProcessGroup, rank
from lure_toolkit.networks.history import Training
from lure_toolkit.networks.patches import Patches
from lure_toolkit.networks.recipes import Recipe
from lure_toolkit.networks.running import check_channels
from lure_toolkit.networks.trainer import NotFiniteError, State, Trainer
from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk import Risk
from lure_toolkit.risk.estimate import make_estimators
from lure_toolkit.risk.result import summarise
from lure_toolkit.runtime.atomic import PathLike, check_target
from lure_toolkit.runtime.checks import check_counts
from lure_toolkit.runtime.progress import progress_bar
from lure_toolkit.runtime.seeds import Seed, stream

DEFAULT_STEPS = 3000


class Run(NamedTuple):
    """The best weights of a run, where they lie, their record and the data that they are from."""

    module: nn.Module
    device: torch.device
    training: Training
    data: Patches
    seed: int

    def held_out_risk(self, network: Denoiser) -> Risk | None:
        """Estimate it on the pixels that were not trained on; on the others it would be too low."""
        if self.data.validation is None:
            return None
        windows, noise = [self.data.validation], self.data.noise
        (estimator,) = make_estimators(windows, noise, "shift", stream(self.seed, "risk"))
        return summarise(windows, [estimator.score(network)], noise, "shift", self.data.weighting)


def run_training(
    module: nn.Module,
    noisy: ImageSet,
    recipe: Recipe,
    *,
    noise: NoiseModel | None,
    steps: int | None,
    weights: Any,
    device: Device,
    progress: bool | None,
    rng: Seed,
    clean: list[Image] | None = None,
    minutes: float | None = None,
    normalise: bool = True,
    checkpoint: PathLike | None = None,
) -> Run:
    """Do the work of `train`, whose options these are."""
    check_counts(steps=1 if steps is None else steps)
    if minutes is not None and not 0 < minutes < math.inf:
        raise ValueError(f"minutes must be a positive number, not {minutes}.")
    if (path := None if checkpoint is None else Path(checkpoint)) is not None:
        check_target(path, overwrite=True)
    for image in noisy.images:
        check_channels(module, image)

    group, seed = ProcessGroup(find_device(device)), int(stream(rng, "training").integers(2**62))
    data = Patches(
        noisy, clean, channels=channels_of(module), side=recipe.patch, weights=weights, noise=noise,
        held_out=recipe.held_out, device=group.device, seed=seed,
    )  # fmt: skip
    if normalise and not isinstance(module, Architecture):
        module = Wrapped(module)
    module = copy_to(module, group.device)
    if isinstance(module, Architecture):
        module.noise = data.noise
    trainer, notes = Trainer(module, data, recipe, group, path, seed), [*data.notes]
    limits = steps or (math.inf if minutes else DEFAULT_STEPS), 60 * (minutes or math.inf)
    failure = []
    try:
        with _progress(name_of(module), *limits, progress) as report:
            stopped = trainer.run(*limits, report)
    except NotFiniteError as error:
        stopped, failure = "failure", [f"{error} The last good weights are kept; try a lower lr."]
    if reason := trainer.state.why_unsafe:
        notes.append(
            f"LURE is not safe to train by here, since {reason}. So the "
            "network learnt from tuned BM3D under simulated noise. To insist on LURE, give the "
            "method shift."
        )
    best, checks = trainer.finish(is_sound=stopped != "failure")
    training = Training(checks, trainer.state.best_step, None, stopped, (*notes, *failure))
    return Run(best, group.device, training, data, seed)


@contextmanager
def _progress(
    name: str, steps: float, seconds: float, show: bool | None
) -> Iterator[Callable[[State], None]]:
    """Show steps, or the seconds of a run that has only a time budget."""
    by_time, shown = math.isinf(steps), 0
    title, total = (f"Training {name}, s", seconds) if by_time else (f"Training {name}", steps)
    with progress_bar(title, math.ceil(total), show if rank() == 0 else False) as advance:

        def report(state: State) -> None:
            nonlocal shown
            while shown < min(state.seconds if by_time else state.step, total):
                advance()
                shown += 1

        yield report

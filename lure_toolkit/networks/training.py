"""Train a network on noisy images alone."""

import math
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from torch import nn

from lure_toolkit.files import check_target
from lure_toolkit.networks.architectures.base import Architecture, Wrapped, channels_of, name_of
from lure_toolkit.networks.devices import Device, copy_to, find_device
from lure_toolkit.networks.distributed import Team, rank
from lure_toolkit.networks.history import Training
from lure_toolkit.networks.losses import Loss
from lure_toolkit.networks.network import Network
from lure_toolkit.networks.patches import Patches
from lure_toolkit.networks.recipes import Recipe, find_recipe
from lure_toolkit.networks.trainer import NotFiniteError, State, Trainer
from lure_toolkit.noise import NoiseModel, check_noise
from lure_toolkit.noise.scale import Scale
from lure_toolkit.progress import progress_bar
from lure_toolkit.risk import Risk
from lure_toolkit.risk.estimate import make_estimators
from lure_toolkit.risk.result import summarise
from lure_toolkit.risk.taylor import check_counts
from lure_toolkit.seeds import Seed, stream

DEFAULT_STEPS = 3000

_FINISH: dict[str, Any] = {"keep_targets": True, "keep_mean": True, "target_odds": 1e-7, "views": 4}


def train(
    network: nn.Module | Network,
    noisy: Any,
    *,
    noise: NoiseModel | None = None,
    clean: Any = None,
    recipe: str | Recipe = "lure",
    method: Literal["shift", "taylor"] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    weights: Literal["auto", "plain", "relative"] = "auto",
    normalise: bool = True,
    checkpoint: str | os.PathLike[str] | None = None,
    device: Device = "auto",
    scale: Scale | None = None,
    channel_axis: int | None = None,
    progress: bool | None = None,
    rng: Seed = 0,
    **settings: Any,
) -> Network:
    """Train a copy of a network, and return the weights that score best on held-out pixels.

    Parameters
    ----------
    network : torch.nn.Module or Network
        A new network, or a trained one to fine-tune.
    noisy : array_like, Scene, path or list
        One image or many: arrays, files, folders or patterns. Files are read as they are needed.
    noise : NoiseModel, optional
        Estimated if it is not given.
    clean : array_like, Scene, path or list, optional
        The same images without noise, for the recipes that need them.
    recipe : str or Recipe
        A name in `RECIPES`. The default needs no clean images.
    method : {"shift", "taylor"}, optional
        Train by this LURE estimator instead of the recipe's loss, even where it is not safe.
    steps : int, optional
    minutes : float, optional
        It ends at whichever comes first, or when it overfits; with neither, after 3,000 steps.
        Both count from the first start of a run that is resumed.
    normalise : bool
        Give a module that is not built in the input of an `Architecture`, so that it works at any
        brightness. Turn it off to fine-tune one that expects the images as they are.
    checkpoint : path-like, optional
        The state is saved here each minute and at any stop. If the file exists, the run resumes.
    device : str or torch.device
        "auto" is CUDA or MPS if there is one. Under ``torchrun`` the processes train together.
    weights, scale, channel_axis, progress, rng
        As in `tune`.
    **settings
        Changes to the `Recipe`, such as ``loss``, ``lr``, ``batch`` and ``patch``.

    Returns
    -------
    Network
        A denoiser. Its ``training`` holds the loss curve and the risk.

    Warns
    -----
    UserWarning
        If the loss ceased to be finite or gave way to `RenoiseLoss`, the values are taken for dB or
        are complex, or the noise fits no model.
    """
    plan = find_recipe(recipe, method, **settings)
    check_counts(steps=1 if steps is None else steps)
    if minutes is not None and not 0 < minutes < math.inf:
        raise ValueError(f"minutes must be a positive number, not {minutes}.")
    if (path := None if checkpoint is None else Path(checkpoint)) is not None:
        check_target(path, overwrite=True)
    if noise is None and isinstance(plan.loss, Loss):
        noise = plan.loss.noise
    module = network.module if isinstance(network, Network) else network
    if not isinstance(module, nn.Module):
        raise TypeError(f"train needs a torch.nn.Module, not {type(module).__name__}.")

    team, seed = Team(find_device(device)), int(stream(rng, "training").integers(2**62))
    data = Patches(
        noisy, clean, channels=channels_of(module), side=plan.patch, weights=weights,
        noise=None if noise is None else check_noise(noise), held_out=plan.held_out, scale=scale,
        channel_axis=channel_axis, device=team.device, seed=seed,
    )  # fmt: skip
    if normalise and not isinstance(module, Architecture):
        module = Wrapped(module)
    module = copy_to(module, team.device)
    if isinstance(module, Architecture):
        module.noise = data.noise
    trainer, notes = Trainer(module, data, plan, team, path, seed), [*data.remarks]
    limits = steps or (math.inf if minutes else DEFAULT_STEPS), 60 * (minutes or math.inf)
    failure = []
    try:
        with _progress(name_of(module), *limits, progress) as report:
            stopped = trainer.run(*limits, report)
    except NotFiniteError as error:
        stopped, failure = "failure", [f"{error} The last good weights are kept; try a lower lr."]
    if hazard := trainer.state.hazard:
        notes.append(
            f"LURE is not safe to train by here, since {hazard}. So the network learnt from tuned "
            'BM3D under simulated noise; the method "shift" insists on LURE.'
        )
    notes += failure
    best, checks = trainer.finish(is_sound=stopped != "failure")

    # The denoiser keeps a declared scale, and recognises any other anew in each image.
    trained = Network(best, device=team.device, noise=data.noise, scale=scale, **_FINISH)
    risk = _held_out_risk(trained, data, seed)
    trained.training = Training(checks, trainer.state.best_step, risk, stopped, tuple(notes))
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return trained


def _held_out_risk(network: Network, data: Patches, seed: int) -> Risk | None:
    """Estimate it where the weights owe nothing to the noise; elsewhere it would be too low."""
    if data.validation is None:
        return None
    windows = [data.validation]
    (estimator,) = make_estimators(windows, data.noise, "shift", stream(seed, "risk"))
    return summarise(windows, [estimator.score(network)], data.noise, "shift", data.weighting)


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

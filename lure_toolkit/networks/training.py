"""Train a network on noisy images alone."""

import os
import warnings
from typing import Any, Literal

from torch import nn

from lure_toolkit.images import Scale
from lure_toolkit.networks.adaptation.adapting import adapt
from lure_toolkit.networks.devices import Device
from lure_toolkit.networks.losses import Loss, LureLoss
from lure_toolkit.networks.network import Network
from lure_toolkit.networks.opening import listed, open_for_training
from lure_toolkit.networks.pretrained.denoiser import Pretrained
from lure_toolkit.networks.recipes import Recipe, find_recipe, guarded_lure
from lure_toolkit.networks.run import run_training
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.families import is_multiplicative
from lure_toolkit.runtime.seeds import Seed


def train(
    network: nn.Module | Network | Pretrained,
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
    channel_axis: int | str | None = None,
    axes: str | None = None,
    stack: bool | None = None,
    nodata: float | None = None,
    progress: bool | None = None,
    rng: Seed = 0,
    **settings: Any,
) -> Any:
    """Train a copy of a network, and return the weights that score best on held-out pixels.

    Parameters
    ----------
    network : torch.nn.Module, Network or Pretrained
        A new network, or a trained one to fine-tune. `Pretrained` is adapted: it learns from
        neighbouring dates or slices, or else by LURE where that is safe, and keeps its starting
        weights unless the new ones are surely better. It takes no recipe and no clean images.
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
        It ends at whichever comes first, or when it overfits; with neither, after 3,000 steps,
        or 1,000 for `Pretrained`.
        Both count from the first start of a run that is resumed.
    normalise : bool
        Give a module that is not built in the input of an `Architecture`, so that it works at any
        brightness. Turn it off to fine-tune one that expects the images as they are.
    checkpoint : path-like, optional
        The state is saved here each minute and at any stop. If the file exists, the run resumes.
    device : str or torch.device
        "auto" is CUDA or MPS if there is one. Under ``torchrun`` the processes train together.
    weights, scale, channel_axis, axes, stack, nodata, progress, rng
        As in `tune`.
    **settings
        Changes to the `Recipe`, such as ``loss``, ``lr``, ``batch`` and ``patch``.

    Returns
    -------
    Network or Adapted
        A denoiser. Its ``training`` holds the loss curve and the risk.

    Warns
    -----
    UserWarning
        If the loss ceased to be finite or gave way to `RenoiseLoss`, something was assumed about
        the values, or the noise fits no model.
    """
    plan = find_recipe(recipe, method, **settings)
    layout: dict[str, Any] = {"channel_axis": channel_axis, "axes": axes, "nodata": nodata}
    if isinstance(network, Pretrained):
        if clean is not None or plan.loss not in (guarded_lure, LureLoss):
            raise ValueError("Pretrained takes no clean images, and no other recipe or loss.")
        start, kind = network.replace(scale=scale), is_multiplicative(noise)
        opened = open_for_training(
            noisy, scale=start.scale, stack=stack, multiplicative=kind, **layout
        )
        adapted = adapt(
            start if device == "auto" else start.on(device), opened, noise=noise, steps=steps,
            minutes=minutes, checkpoint=checkpoint, progress=progress, rng=rng, batch=plan.batch,
            patch=plan.patch, lr=plan.lr, insists=method == "shift",
        )  # fmt: skip
        for note in adapted.training.notes:
            warnings.warn(note, stacklevel=2)
        return adapted
    module = network.module if isinstance(network, Network) else network
    if not isinstance(module, nn.Module):
        raise TypeError(f"train needs a torch.nn.Module, not {type(module).__name__}.")
    if noise is None and isinstance(plan.loss, Loss):
        noise = plan.loss.noise
    kind = is_multiplicative(noise)
    opened = open_for_training(noisy, scale=scale, multiplicative=kind, **layout)
    run = run_training(
        module, opened, plan, clean=None if clean is None else opened.unpack(listed(clean)),
        noise=noise, steps=steps, minutes=minutes, weights=weights, normalise=normalise,
        checkpoint=checkpoint, device=device, progress=progress, rng=rng,
    )  # fmt: skip
    for note in run.training.notes:
        warnings.warn(note, stacklevel=2)
    return Network.from_run(run, scale)

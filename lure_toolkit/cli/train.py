"""``lure train``."""

import dataclasses
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from lure_toolkit.cli import options
from lure_toolkit.cli.output import Outcome, noise_record, risk_record

if TYPE_CHECKING:
    from lure_toolkit.images import ImageSet
    from lure_toolkit.networks import Network

_NETWORKS = (
    "Train this network from scratch: compact, unet, drunet, gs-drunet or dncnn. By default "
    "the shipped network is adapted."
)
_RECIPES = (
    "How to train from scratch: lure, renoise, paper or speckle2void, and with --clean also "
    "supervised, sar-cnn, sar2sar, log-dncnn or log-unet."
)


def train(
    inputs: options.Inputs,
    output: Annotated[Path, Option("--output", "-o", help="The .safetensors model to write.")],
    network: Annotated[str | None, Option(help=_NETWORKS)] = None,
    channels: Annotated[
        int | None,
        Option(
            min=1,
            help=(
                "How many bands the network takes at once. By default 1, so that it works band by "
                "band."
            ),
        ),
    ] = None,
    model: Annotated[Path | None, Option(help="Fine-tune this model or checkpoint.")] = None,
    recipe: Annotated[str | None, Option(help=_RECIPES)] = None,
    clean: Annotated[str | None, Option(help="The same images without noise.")] = None,
    method: Annotated[
        Literal["shift", "taylor"] | None,
        Option(help="Train by this estimate of the error, even where that is not safe."),
    ] = None,
    steps: Annotated[
        int | None,
        Option(
            min=1,
            help="Stop after so many steps. With no limit, that is 1000, or 3000 from scratch.",
        ),
    ] = None,
    minutes: Annotated[float | None, Option(help="Stop after so many minutes.")] = None,
    batch: Annotated[
        int | None, Option(min=1, help="How many patches each step learns from.")
    ] = None,
    patch: Annotated[int | None, Option(min=1, help="The side of each patch, in pixels.")] = None,
    lr: Annotated[float | None, Option(help="The highest learning rate.")] = None,
    curve: Annotated[Path | None, Option(help="Draw the loss curve into this picture.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with an interrupted run.")] = False,
    sigma: options.Sigma = None,
    looks: options.Looks = None,
    scale: options.Scale = None,
    nodata: options.Nodata = None,
    stack: options.Stack = None,
    axes: options.Axes = None,
    weights: options.Weights = "auto",
    device: options.Device = "auto",
    seed: options.Seed = 0,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Adapt the shipped network to noisy images, or train another that you name."""
    from lure_toolkit import files, networks
    from lure_toolkit.networks import distributed, model_files, recipes
    from lure_toolkit.networks.opening import open_for_training
    from lure_toolkit.networks.pretrained.denoiser import Pretrained

    model_files.check_name(output)
    files.check_target(output, overwrite=overwrite)
    if curve is not None:
        if curve.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError(f"{curve} is to hold a picture, so name a .png, .svg or .pdf file.")
        files.check_target(curve, overwrite=overwrite)
    checkpoint = _checkpoint(output, resume=resume)
    plan = recipes.find_recipe(recipe or "lure", method, batch=batch, patch=patch, lr=lr)
    if network is not None:
        plan = dataclasses.replace(plan, network=network, options={})
    if model is not None and (network or channels):
        raise ValueError("--model brings its own network; leave out --network and --channels.")
    start: Any = Pretrained(device=device)
    if model is not None:
        start = networks.load_any(model, device)
    elif network or channels or recipe or clean or method == "taylor":
        start = plan.new_network(channels or 1)
    stack = stack if isinstance(start, Pretrained) else False
    opened = open_for_training(
        files.find_inputs(inputs), stack, scale=scale, nodata=nodata, axes=axes
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # they become notes
        trained = networks.train(
            start, opened, noise=_stated_noise(opened, sigma, looks), clean=clean, recipe=plan,
            steps=steps, minutes=minutes, weights=weights, checkpoint=checkpoint, device=device,
            method=method, scale=scale, progress=False if quiet or as_json else None, rng=seed,
        )  # fmt: skip
    if distributed.rank():
        return
    trained.save(output, overwrite=overwrite)
    checkpoint.unlink(missing_ok=True)
    if curve is not None:
        with files.atomic_path(curve, overwrite=overwrite) as temporary:
            trained.plot().savefig(temporary)
    assert trained.training is not None
    if trained.training.stopped == "failure":
        raise ArithmeticError(f"{trained.training.notes[-1]} They are in {output}.")
    _outcome(trained).about(output=output, curve=curve).show(as_json, quiet)


def _checkpoint(output: Path, *, resume: bool) -> Path:
    path = output.with_name(f"{output.name}.checkpoint")
    if resume and not path.exists():
        raise FileNotFoundError(f"There is no {path} to resume; leave out --resume.")
    if path.exists() and not resume:
        raise FileExistsError(f"{path} holds an interrupted run; use --resume, or remove it.")
    return path


def _stated_noise(opened: ImageSet, sigma: float | None, looks: float | None) -> Any:
    from lure_toolkit.networks.patches import survey
    from lure_toolkit.workflows.stated_noise import complete_noise

    if sigma is None and looks is None:
        return None
    return complete_noise(
        [*survey([image.apart() for image in opened.images]).values()], sigma, looks
    )


def _outcome(trained: Network) -> Outcome:
    from lure_toolkit.workflows.summary import describe_gain, describe_noise

    training = trained.training
    assert training is not None
    lines = {"noise": describe_noise(trained.noise), "network": f"{trained.name}, {training}"}
    record = {"noise": noise_record(trained.noise), "denoiser": trained.name}
    record |= {
        name: getattr(training, name) for name in ("steps", "best_step", "seconds", "stopped")
    }
    if training.risk is not None:
        lines["gain"] = f"{describe_gain(training.risk)} on held-out pixels"
        record |= risk_record(training.risk)
    return Outcome(lines, record, training.notes)

"""``lure compare``."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from lure_toolkit.cli import options
from lure_toolkit.cli.output import print_json
from lure_toolkit.cli.parsing import parse_region
from lure_toolkit.denoisers.names import STACK_DENOISERS

if TYPE_CHECKING:
    from lure_toolkit.denoisers.base import Denoiser
    from lure_toolkit.images import Image

_USUAL = "bm3d,invariant-wavelet,wavelet,total-variation,refined-lee,lee,frost"
_BOX = "TOP:BOTTOM,LEFT:RIGHT"


def compare(
    inputs: options.Inputs,
    clean: Annotated[
        str | None,
        Option(
            help=(
                "The same images without noise. The table then also shows the true quality "
                "(PSNR and SSIM)."
            )
        ),
    ] = None,
    output: Annotated[
        list[Path] | None,
        Option("--output", "-o", help="Save as .csv, .json, .md, .html or .png; may be repeated."),
    ] = None,
    denoiser: Annotated[
        list[str] | None,
        Option(help=f"Names or module:function. By default {_USUAL}, and those for stacks."),
    ] = None,
    model: Annotated[
        list[Path] | None, Option(help="Also compare this model from lure train.")
    ] = None,
    param: Annotated[
        list[str] | None,
        Option(
            help=(
                "Set or search a parameter as in lure tune, for every denoiser that has it. Write "
                "lee.window=7 to mean only one denoiser."
            )
        ),
    ] = None,
    flat: Annotated[
        str | None,
        Option(
            metavar=_BOX,
            help="A flat region, in which the table measures how smooth each result is (ENL).",
        ),
    ] = None,
    bright: Annotated[str | None, Option(metavar=_BOX, help="For the contrast ratio.")] = None,
    dark: Annotated[str | None, Option(metavar=_BOX, help="For the contrast ratio.")] = None,
    sigma: options.Sigma = None,
    looks: options.Looks = None,
    region: options.Region = None,
    scale: options.Scale = None,
    nodata: options.Nodata = None,
    stack: options.Stack = None,
    axes: options.Axes = None,
    method: options.Method = None,
    weights: options.Weights = "auto",
    budget: options.Budget = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Tune several denoisers alike, and rank them without a clean image."""
    from lure_toolkit import files
    from lure_toolkit.cli.job import Job
    from lure_toolkit.images import open_images
    from lure_toolkit.workflows.comparison import compare, tables

    def job(name: str | None, path: Path | None, settings: list[str]) -> Job:
        return Job(
            name, settings, sigma, looks, region, scale, nodata, method, weights, budget, seed,
            quiet or as_json, device if path else "auto", None, path,
        )  # fmt: skip

    for path in output or []:
        tables.check_suffix(path)
        files.check_target(path, overwrite=overwrite)
    boxes = {"flat": flat, "bright": bright, "dark": dark}
    regions: dict[str, Any] = {name: parse_region(box) for name, box in boxes.items() if box}
    read = files.read if clean or regions else files.open_scene
    scenes = [*map(read, files.find_inputs(inputs))]
    opened = open_images(scenes, scale=scale, nodata=nodata, stack=stack, axes=axes)
    names = [(name, None) for name in ",".join(denoiser or _usual(opened.images)).split(",")]
    methods, unused = {}, set(param or [])
    for name, source in [*names, *((None, path) for path in model or [])]:
        label = str(source or name)
        settings = _settings_of(job(name, source, []).denoiser, label, param or [])
        unused -= set(settings)
        last = job(name, source, [*settings.values()])
        methods[label] = last.denoiser, last.space
    if unused:
        raise ValueError(f"None of the denoisers takes --param {min(unused)}.")

    cleans = None if clean is None else [read(path) for path in files.find_inputs([clean])]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # they become notes
        comparison = compare.compare(
            methods, opened.held(), last.noise(opened), cleans, budget=budget or compare.BUDGET,
            method=method or "shift", weights=weights, scale=scale, progress=last.progress,
            rng=seed, **regions,
        )  # fmt: skip
    for path in output or []:
        comparison.save(path, overwrite=overwrite)
    if as_json:
        print_json(comparison.to_dict())
    elif not quiet:
        typer.echo(comparison)
    if comparison.rows[0].error is not None:
        raise ValueError(f"Every method failed. The first: {comparison.rows[0].error}")


def _usual(images: list[Image]) -> list[str]:
    if any(image.matrix for image in images):
        return ["refined-lee", "boxcar"]
    return [_USUAL, *STACK_DENOISERS] if all(image.is_stack for image in images) else [_USUAL]


def _settings_of(denoiser: Denoiser, label: str, settings: list[str]) -> dict[str, str]:
    """Return the settings that are for this denoiser, each without the denoiser's name."""
    known, found = denoiser.parameters, {}
    for setting in settings:
        owner, _, name = setting.partition("=")[0].rpartition(".")
        if owner in (label, label.rpartition(":")[2]) or (not owner and name in known):
            found[setting] = setting.removeprefix(f"{owner}.")
    return found

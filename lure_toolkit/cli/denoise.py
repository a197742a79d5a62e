"""``lure denoise``: one file, or a batch."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from lure_toolkit.cli import options
from lure_toolkit.cli.output import Outcome, noise_record, print_error, print_json, tuning_outcome

if TYPE_CHECKING:
    from lure_toolkit.cli.job import Job
    from lure_toolkit.denoisers.base import Denoiser
    from lure_toolkit.files import Scene

_OTHER_LEVEL = 1.3


def denoise(
    context: typer.Context,
    inputs: options.Inputs,
    output: Annotated[Path, Option("--output", "-o", help="A file; for a batch, a folder.")],
    denoiser: options.Denoiser = None,
    param: options.Params = None,
    params: Annotated[
        Path | None, Option(help="Apply what lure tune saved, with no tuning.")
    ] = None,
    model: Annotated[
        Path | None, Option(help="Apply what lure train saved, or a DPIR or KAIR checkpoint.")
    ] = None,
    report: Annotated[Path | None, Option(help="An HTML page; for a batch, a folder.")] = None,
    sigma: options.Sigma = None,
    looks: options.Looks = None,
    region: options.Region = None,
    scale: options.Scale = None,
    method: options.Method = "shift",
    weights: options.Weights = "auto",
    budget: options.Budget = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
    dtype: options.Dtype = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Estimate the noise, tune a denoiser and write the despeckled image."""
    from lure_toolkit import files
    from lure_toolkit.cli.job import Job
    from lure_toolkit.workflows.denoise import is_noise_free, magnitude

    job = Job(
        denoiser,
        param,
        sigma,
        looks,
        region,
        scale,
        method,
        weights,
        budget,
        seed,
        quiet or as_json,
        device,
        model,
    )
    saved = None if params is None else _load(params, job, has_report=report is not None)
    if model is not None and job.denoiser.has_noise and report is None:
        saved = job.denoiser.replace(scale=scale)
    sources = files.find_inputs(inputs)
    is_batch = [Path(text) for text in inputs] != sources[:1] or output.is_dir()

    def process(source: Path, target: Path, page: Path | None) -> Outcome:
        scene = files.read(source)
        files.check_output(target, like=scene, overwrite=overwrite)
        if page is not None:
            files.check_target(page, overwrite=overwrite)
            if page.resolve() in (source.resolve(), target.resolve()):
                raise ValueError("The report needs a name of its own.")
        result = None
        if is_noise_free(scene):
            image, outcome = (
                magnitude(scene),
                Outcome({}, {}, ["It has no noise, and is unchanged."]),
            )
        elif saved is not None:
            image, outcome = _apply(saved, job, scene)
        else:
            result = job.tune(scene)
            image, outcome = result.image, tuning_outcome(result)
        files.write(target, image, like=scene, dtype=dtype, overwrite=overwrite)
        if page is None or result is None:
            return outcome.about(input=source, output=target)
        from lure_toolkit.workflows.report import write_report

        command = shlex.join(["lure", *context.obj])
        write_report(page, scene, result, title=source.name, command=command, overwrite=overwrite)
        return outcome.about(input=source, output=target, report=page)

    if not is_batch:
        process(sources[0], output, report).show(as_json, quiet)
        return
    _make_folders(sources, output, report)
    records = []
    for source in sources:
        try:
            outcome = process(
                source, output / source.name, report and report / f"{source.name}.html"
            )
        except Exception as error:
            records.append({"input": str(source), "error": print_error(error, about=source)})
        else:
            outcome.show(False, quiet or as_json)
            records.append(outcome.as_json())
    if as_json:
        print_json(records)
    raise typer.Exit(int(any("error" in record for record in records)))


def _make_folders(sources: list[Path], output: Path, report: Path | None) -> None:
    from lure_toolkit.files import IMAGE_SUFFIXES

    name, count = Counter(source.name for source in sources).most_common(1)[0]
    if count > 1:
        raise ValueError(f"Several inputs are named {name}; run them into separate folders.")
    folders = [folder for folder in (output, report) if folder is not None]
    for folder in folders:
        if folder.suffix.lower() in {*IMAGE_SUFFIXES, ".html"} and not folder.is_dir():
            raise ValueError(f"A batch is written to a folder, and {folder} names a file.")
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)


def _load(path: Path, job: "Job", *, has_report: bool) -> "Denoiser":
    from lure_toolkit.denoisers.function import Function
    from lure_toolkit.tuning import load

    if job.model is not None:
        raise ValueError("Give --model or --params, but not both.")
    if has_report or any(":" in setting for setting in job.settings or []):
        raise ValueError("--params applies a saved result: there is no search, and none to report.")
    saved = load(path, job.denoiser if job.name else None).denoiser
    if isinstance(saved, Function) and not job.name:
        raise ValueError(
            f"{path} was tuned for {saved.name}; name it with --denoiser module:function."
        )
    return saved.replace(scale=job.scale, **job.fixed)


def _apply(saved: "Denoiser", job: "Job", scene: "Scene") -> tuple[Any, Outcome]:
    from lure_toolkit.workflows.summary import describe_noise

    denoiser = saved.replace(noise=job.noise([scene]))
    lines = {"noise": describe_noise(denoiser.noise), "denoiser": denoiser.settings}
    record = {"noise": noise_record(denoiser.noise), "denoiser": denoiser.name}
    notes = _other_noise(denoiser, scene) if job.model and not job.states_level else []
    return denoiser(scene), Outcome(lines, record | {"params": dict(denoiser.given)}, notes)


def _other_noise(model: "Denoiser", scene: "Scene") -> list[str]:
    """Say so if the image has clearly more or less noise than the model expects."""
    from lure_toolkit.noise import estimate_noise

    try:
        sigma = estimate_noise(scene, scale=model.scale, family=model.noise.family).sigma
    except ValueError:  # too small to measure
        return []
    if 1 / _OTHER_LEVEL < sigma / model.noise.sigma < _OTHER_LEVEL:
        return []
    return [
        f"The image's noise has σ = {sigma:.3g}, and the model expects {model.noise.sigma:.3g}; "
        "state it with --sigma or --looks, or fine-tune with lure train --model."
    ]

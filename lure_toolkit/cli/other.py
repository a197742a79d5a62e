"""``lure tune``, ``noise``, ``simulate`` and ``demo``."""

import dataclasses
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from lure_toolkit.cli import options
from lure_toolkit.cli.output import Outcome, noise_record, tuning_outcome
from lure_toolkit.cli.parsing import parse_region


def tune(
    inputs: options.Inputs,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="Save the settings as JSON, for lure denoise --params."),
    ] = None,
    denoiser: options.Denoiser = None,
    param: options.Params = None,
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
    smoothing: options.Smoothing = 1.0,
    sample: options.Sample = True,
    device: options.Device = "auto",
    workers: options.Workers = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Find one set of parameters for images that share their noise."""
    from lure_toolkit import files
    from lure_toolkit.cli.job import Job

    job = Job(
        denoiser, param, sigma, looks, region, scale, nodata, method, weights, budget, seed,
        quiet or as_json, device, workers, smoothing=smoothing, stack=stack, axes=axes,
        sample=sample,
    )  # fmt: skip
    if output is not None:
        if output.suffix.lower() in files.IMAGE_SUFFIXES:
            raise ValueError(f"{output} would hold JSON, not an image; lure denoise writes images.")
        files.check_target(output, overwrite=overwrite)
    result = job.tune(job.open([*map(files.open_scene, files.find_inputs(inputs))]))
    if output is not None:
        result.save(output, overwrite=overwrite)
    tuning_outcome(result).about(output=output).show(as_json, quiet)


def noise(
    inputs: options.Inputs,
    scale: options.Scale = None,
    nodata: options.Nodata = None,
    family: Annotated[
        Literal["lognormal", "gamma", "nakagami", "gaussian", "poissongaussian", "variancecurve"]
        | None,
        Option(help="The kind of noise, if you know it. By default it is recognised."),
    ] = None,
    region: options.Region = None,
    stack: options.Stack = None,
    axes: options.Axes = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Estimate the noise that the images share, band by band."""
    from lure_toolkit import files
    from lure_toolkit.images import open_images
    from lure_toolkit.noise.estimate import fit_noise
    from lure_toolkit.workflows.summary import describe_noise

    flat = None if region is None else parse_region(region)
    scenes = [*map(files.open_scene, files.find_inputs(inputs))]
    opened = open_images(scenes, scale=scale, nodata=nodata, stack=stack, axes=axes)
    model = fit_noise(opened.images, family=family, region=flat)
    notes = [*opened.notes, *model.all_doubts]
    Outcome({"noise": describe_noise(model)}, noise_record(model), notes).show(as_json, quiet)


def simulate(
    clean: Annotated[Path, Argument(metavar="CLEAN", help="An image file.")],
    output: options.Output,
    sigma: options.Sigma = None,
    looks: options.Looks = None,
    correlation: Annotated[
        float,
        Option(min=0, max=0.95, help="The correlation between the noise of neighbouring pixels."),
    ] = 0.0,
    scale: options.Scale = None,
    nodata: options.Nodata = None,
    seed: Annotated[
        int | None,
        Option(min=0, help="The same seed gives the same noise. By default each run draws afresh."),
    ] = None,
    dtype: options.Dtype = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Add noise of mean 1 to a clean image. TIFF and .npy keep it whole; PNG and JPEG clip it."""
    import numpy as np

    from lure_toolkit import files
    from lure_toolkit.images import open_images
    from lure_toolkit.noise.correlation import bell_lags
    from lure_toolkit.workflows.stated_noise import noise_of_level
    from lure_toolkit.workflows.summary import describe_noise

    scene = files.read(clean)
    files.check_output(output, like=scene, overwrite=overwrite)
    (image,) = open_images(scene, scale=scale, nodata=nodata, is_clean=True).images
    model = dataclasses.replace(
        noise_of_level(sigma, looks, image.scale), correlation=bell_lags(correlation)
    )
    noisy = model.corrupt_image(image, np.random.default_rng(seed))
    files.write(output, noisy, like=scene, dtype=dtype, overwrite=overwrite)
    outcome = Outcome({"noise": describe_noise(model)}, {"noise": noise_record(model)})
    outcome.about(input=clean, output=output).show(as_json, quiet)


def demo(
    output: options.Output = Path("lure-demo.png"),
    seed: options.Seed = 0,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Speckle a sample picture, despeckle it blind, and save a figure."""
    from lure_toolkit.workflows import demo

    progress = False if quiet or as_json else None
    result, true_gain = demo.demo(output, overwrite=overwrite, progress=progress, rng=seed)
    outcome = tuning_outcome(result)
    outcome.lines["truth"] = f"σ = {demo.SIGMA}, and a gain of {true_gain:.1f} dB"
    outcome.record["true_gain_db"] = true_gain
    outcome.about(output=output).show(as_json, quiet)

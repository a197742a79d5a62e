"""``lure denoise``: one file, or a batch."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from lure_toolkit.cli import options
from lure_toolkit.cli.output import print_json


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
    saved_noise: Annotated[
        Literal["keep", "measure"] | None,
        Option(help="If an input's noise is not that of --params or --model, which one to use."),
    ] = None,
    adapt: Annotated[
        float | None,
        Option(metavar="MINUTES", help="Adapt the shipped network to the input, and apply it."),
    ] = None,
    smoothing: options.Smoothing = 1.0,
    report: Annotated[Path | None, Option(help="An HTML page; for a batch, a folder.")] = None,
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
    sample: options.Sample = True,
    device: options.Device = "auto",
    workers: options.Workers = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run tiles, or a batch, on this Dask cluster.")
    ] = None,
    seed: options.Seed = 0,
    dtype: options.Dtype = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Estimate the noise, tune a denoiser and write the despeckled image."""
    from lure_toolkit import files
    from lure_toolkit.cli.batch import run_batch, run_stack
    from lure_toolkit.cli.file_job import FileJob, Paths
    from lure_toolkit.cli.job import Job
    from lure_toolkit.runtime.cluster import on_cluster

    tuning = Job(
        denoiser, param, sigma, looks, region, scale, nodata, method, weights, budget, seed,
        quiet or as_json, device, workers, model, smoothing, stack, axes, sample, adapt,
    )  # fmt: skip
    command = None if report is None else shlex.join(["lure", *context.obj])
    job = FileJob(tuning, params, saved_noise, dtype, overwrite, command)
    sources = files.find_inputs(inputs)
    with on_cluster(scheduler) as client:
        if [Path(text) for text in inputs] == sources[:1] and not output.is_dir():
            paths = Paths(sources[0], output, report)
            paths.label(job.run([paths], overwrite=overwrite, client=client)).show(as_json, quiet)
            return
        records = (run_stack if stack else run_batch)(job, sources, output, report, client)
    if as_json:
        print_json(records)
    raise typer.Exit(int(any("error" in record for record in records)))

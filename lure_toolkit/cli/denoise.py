"""``lure denoise``: one file, or a batch."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from lure_toolkit.cli import options
from lure_toolkit.cli.output import Outcome, error_text, print_json


def denoise(
    context: typer.Context,
    inputs: options.Inputs,
    output: Annotated[
        Path, Option("--output", "-o", help="The file to write or, for several inputs, the folder.")
    ],
    denoiser: options.Denoiser = None,
    param: options.Params = None,
    params: Annotated[
        Path | None, Option(help="Apply the settings that lure tune saved, in place of tuning.")
    ] = None,
    model: Annotated[
        Path | None,
        Option(help="Apply a model that lure train saved, or a public checkpoint of DPIR or KAIR."),
    ] = None,
    saved_noise: Annotated[
        Literal["keep", "measure"] | None,
        Option(
            help=(
                "What to do if an input has other noise than --params or --model was made for: "
                "keep the saved noise, or measure the input's."
            )
        ),
    ] = None,
    adapt: Annotated[
        float | None,
        Option(
            metavar="MINUTES",
            help="Train the shipped network on the input for so many minutes, and apply it.",
        ),
    ] = None,
    smoothing: options.Smoothing = 1.0,
    report: Annotated[
        Path | None,
        Option(help="Check the result, and show it on this HTML page. For a batch, name a folder."),
    ] = None,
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
    format: Annotated[
        str | None,
        Option(help="The format to write, such as tif, cog, nc or nii.gz. By default the input's."),
    ] = None,
    table: Annotated[
        Path | None, Option(help="Save each file's noise, denoiser and gain as a .csv file.")
    ] = None,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Estimate the noise, tune a denoiser and write the despeckled image."""
    from lure_toolkit import files
    from lure_toolkit.cli.batch import Batch, Result, as_record
    from lure_toolkit.cli.file_job import FileJob, Paths
    from lure_toolkit.cli.job import Job
    from lure_toolkit.cli.table import Row, check_table, save_table, show_skipped, show_table
    from lure_toolkit.files.formats import is_store
    from lure_toolkit.runtime.cluster import on_cluster

    tuning = Job(
        denoiser, param, sigma, looks, region, scale, nodata, method, weights, budget, seed,
        quiet or as_json, device, workers, model, smoothing, stack, axes, sample, adapt,
    )  # fmt: skip
    command = None if report is None else shlex.join(["lure", *context.obj])
    job = FileJob(tuning, params, saved_noise, dtype, overwrite, command, format)
    sources, skipped = files.find_files(inputs)
    is_folder = output.is_dir() and not is_store(output)
    is_batch = is_folder or [Path(text) for text in inputs] != sources[:1]
    batch = Batch(job, sources, output, report)
    if is_batch:
        batch.make_folders()
    if table is not None:
        check_table(table, [*sources, output, report or output], overwrite=overwrite)
    with on_cluster(scheduler) as client:
        if is_batch:
            results: dict[Path, Result] = batch.run_as_stack(client) if stack else batch.run(client)
        else:
            paths = Paths(sources[0], output, report)
            outcome = paths.label(job.run([paths], overwrite=overwrite, client=client))
            outcome.show(as_json, quiet)
            results = {paths.source: outcome}

    rows = [
        Row.of(result)
        if isinstance(result, Outcome)
        else Row(str(source), "failed", notes=[error_text(result)])
        for source, result in results.items()
    ]
    rows += [Row(str(path), "skipped", notes=[reason]) for path, reason in skipped.items()]
    if is_batch and as_json:
        print_json([as_record(*each) for each in results.items()])
        show_skipped([] if quiet else rows)
    elif is_batch and not quiet:
        show_table(rows)
    if is_batch and report is not None:
        from lure_toolkit.cli.reporting import finish_batch

        finish_batch(report, results, quiet=quiet or as_json)
    if table is not None:
        save_table(table, rows, overwrite=overwrite)
    raise typer.Exit(int(any(row.status == "failed" for row in rows)))

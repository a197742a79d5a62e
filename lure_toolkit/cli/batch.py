"""Many files into one folder, here or on a cluster."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from lure_toolkit import files
from lure_toolkit.cli.file_job import FileJob, Paths
from lure_toolkit.cli.journal import Journal
from lure_toolkit.cli.output import Outcome, print_error
from lure_toolkit.denoisers.running import is_thread_safe
from lure_toolkit.runtime.atomic import remove_partials
from lure_toolkit.runtime.cluster import map_on
from lure_toolkit.runtime.progress import progress_bar

_FAULTS_OF_INPUT = ValueError, FileExistsError, FileNotFoundError

Task = tuple[Paths, bool] | Outcome | Exception
"""The files and whether they may be overwritten, or what has settled them already."""


def run_batch(
    job: FileJob, sources: list[Path], output: Path, report: Path | None, client: Any
) -> list[dict[str, Any]]:
    """Do every file that an interrupted run has not, and return a record of each."""
    _make_folders(sources, output, report)
    journal = Journal(output, f"{job.settings} {report and report.resolve()}")
    each = [Paths(s, output / s.name, report and report / f"{s.name}.html") for s in sources]
    outputs = [path for paths in each for path in paths.outputs]
    remove_partials(*outputs)
    tasks = (_plan(paths, journal, job.overwrite, is_remote=client is not None) for paths in each)
    work = partial(_attempt, job)
    results: Iterator[Outcome | Exception] = map(work, tasks)
    if client is not None:
        is_safe = is_thread_safe(job.saved or job.tuning.denoiser)
        results = map_on(client, work, tasks, is_thread_safe=is_safe, most=len(each))
    records, is_over, quiet = [], True, job.tuning.quiet
    with progress_bar("Files", len(each), False if quiet else None) as advance:
        for paths, result in zip(each, results, strict=True):
            if isinstance(result, Outcome):
                journal.record(paths.source, paths.outputs, ended=True)
                outcome = paths.label(result)
                outcome.show(False, quiet)
                records.append(outcome.as_json())
            else:
                is_over &= isinstance(result, _FAULTS_OF_INPUT)
                text = print_error(result, about=paths.source)
                records.append({"input": str(paths.source), "error": text})
            advance()
    remove_partials(*outputs)  # of the workers that died
    if is_over:  # after a full disk, say, the next run is to go on
        journal.remove()
    return records


def run_stack(
    job: FileJob, sources: list[Path], output: Path, report: Path | None, client: Any
) -> list[dict[str, Any]]:
    """Denoise the files together, and return a record of each. They share one report."""
    _make_folders(sources, output, report)
    each = [Paths(s, output / s.name, report and report / "stack.html") for s in sources]
    outcome = job.run(each, overwrite=job.overwrite, client=client)
    labels = {"input": f"{len(sources)} files, as one stack", "output": output}
    outcome.about(**labels, report=each[0].page).show(False, job.tuning.quiet)
    return [paths.label(outcome).as_json() for paths in each]


def _plan(paths: Paths, journal: Journal, overwrite: bool, *, is_remote: bool) -> Task:
    made = journal.made(paths.source, paths.outputs)
    is_in_place = paths.source.resolve() == paths.target.resolve()
    if all(made) or (made[0] and is_in_place):
        return Outcome({}, {"skipped": True}, ["It was done before the interruption."])
    try:
        for path, is_ours in zip(paths.outputs, made, strict=True):
            files.check_target(path, overwrite=overwrite or is_ours)
        if is_remote and is_in_place:
            raise ValueError("A cluster may do a file twice, so it cannot replace its input.")
    except (OSError, ValueError) as error:
        return error
    journal.record(paths.source, paths.outputs, ended=False)
    if is_remote:  # a worker that dies may have written it already
        return Paths(*(path and path.absolute() for path in paths)), True  # type: ignore[arg-type]
    return paths, overwrite or any(made)


def _attempt(job: FileJob, task: Task) -> Outcome | Exception:
    if not isinstance(task, tuple):
        return task
    try:
        return job.run([task[0]], overwrite=task[1])
    except Exception as error:
        return error


def _make_folders(sources: list[Path], output: Path, report: Path | None) -> None:
    name, count = Counter(source.name for source in sources).most_common(1)[0]
    if count > 1:
        raise ValueError(f"Several inputs are named {name}; run them into separate folders.")
    folders = [folder for folder in (output, report) if folder is not None]
    for folder in folders:
        if folder.suffix.lower() in {*files.IMAGE_SUFFIXES, ".html"} and not folder.is_dir():
            raise ValueError(f"A batch is written to a folder, and {folder} names a file.")
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)

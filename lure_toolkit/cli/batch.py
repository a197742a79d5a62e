"""Many files into one folder, here or on a cluster."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from lure_toolkit import files
from lure_toolkit.cli.file_job import FileJob, Paths
from lure_toolkit.cli.journal import Journal
from lure_toolkit.cli.output import Outcome, error_text, print_error
from lure_toolkit.denoisers.running import is_thread_safe
from lure_toolkit.files.formats import is_store, output_name
from lure_toolkit.runtime.atomic import remove_partials
from lure_toolkit.runtime.cluster import map_on
from lure_toolkit.runtime.progress import progress_bar
from lure_toolkit.workflows.report import index

_FAULTS_OF_INPUT = ValueError, FileExistsError, FileNotFoundError

Result = Outcome | Exception


class Task(NamedTuple):
    """Files that are denoised together. What is `settled` already needs no work."""

    each: list[Paths]
    settled: list[Result | None]
    overwrite: bool


@dataclass(frozen=True)
class Batch:
    """The inputs and the folders of one run."""

    job: FileJob
    sources: list[Path]
    output: Path
    report: Path | None

    def make_folders(self) -> None:
        """Make the folders, unless the names are at fault."""
        self._targets()
        folders = [folder for folder in (self.output, self.report) if folder is not None]
        for folder in folders:
            is_file = folder.name.lower().endswith((*files.IMAGE_SUFFIXES, ".html"))
            if is_store(folder) or (is_file and not folder.is_dir()):
                raise ValueError(f"A batch is written to a folder, and {folder} names a file.")
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        if self.report is not None:
            index.check_index(self.report, overwrite=self.job.overwrite)

    def run_as_stack(self, client: Any) -> dict[Path, Result]:
        """Denoise the files together. They share one report, and DICOM slices go by position."""
        job, page = self.job, self.report and self.report / "stack.html"
        targets, volumes = self._targets(), files.find_volumes(self.sources)
        each = [Paths(source, targets[source], page) for volume in volumes for source in volume]
        outcome = job.run(each, overwrite=job.overwrite, client=client)
        labels = {"input": f"{len(each)} files, as one stack", "output": self.output}
        outcome.about(**labels, report=page).show(False, job.tuning.quiet)
        return {paths.source: paths.label(outcome) for paths in each}

    def run(self, client: Any) -> dict[Path, Result]:
        """Do every file that an interrupted run has not. The slices of a volume go together."""
        job, quiet, groups = self.job, self.job.tuning.quiet, self._groups()
        journal = Journal(self.output, f"{job.settings} {self.report and self.report.resolve()}")
        outputs = [path for group in groups for paths in group for path in paths.outputs]
        remove_partials(*outputs)
        tasks = (_plan(group, journal, job.overwrite, client is not None) for group in groups)
        work = partial(_attempt, job)
        results: Iterator[list[Result]] = map(work, tasks)
        if client is not None:
            is_safe = is_thread_safe(job.saved or job.tuning.denoiser)
            results = map_on(client, work, tasks, is_thread_safe=is_safe, most=len(groups))
        found: dict[Path, Result] = {}
        with progress_bar("Files", len(groups), False if quiet else None) as advance:
            for group, each in zip(groups, results, strict=True):
                for paths, result in zip(group, each, strict=True):
                    if isinstance(result, Outcome):
                        journal.record(paths, result)
                        result = paths.label(result)
                    else:
                        print_error(result, about=paths.source)
                    found[paths.source] = result
                _show([found[paths.source] for paths in group], self.output, quiet)
                advance()
        remove_partials(*outputs)  # of the workers that died
        # After a full disk, say, the next run is to go on.
        if all(isinstance(result, (Outcome, *_FAULTS_OF_INPUT)) for result in found.values()):
            journal.end([paths for group in groups for paths in group])
        return {source: found[source] for source in self.sources}

    def _targets(self) -> dict[Path, Path]:
        """Name each output. One whose new suffix would clash keeps its old suffix as well."""
        names = {source: output_name(source, self.job.format) for source in self.sources}
        counts = Counter(names.values())
        for source, name in names.items():
            if counts[name] > 1 and name != source.name:
                names[source] = source.name + name.removeprefix(source.stem)
        name, count = Counter(names.values()).most_common(1)[0]
        if count > 1:
            raise ValueError(f"Several inputs are named {name}; run them into separate folders.")
        return {source: self.output / name for source, name in names.items()}

    def _groups(self) -> list[list[Paths]]:
        targets, are_apart = self._targets(), self.job.tuning.stack is False
        groups = [[one] for one in self.sources] if are_apart else files.find_volumes(self.sources)
        pages = [self.report and self.report / index.page_name(group[0]) for group in groups]
        return [
            [Paths(source, targets[source], page) for source in group]
            for group, page in zip(groups, pages, strict=True)
        ]


def as_record(source: Path, result: Result) -> dict[str, Any]:
    """Return what ``--json`` says of a file."""
    if isinstance(result, Outcome):
        return result.as_json()
    return {"input": str(source), "error": error_text(result, about=source)}


def _show(results: list[Result], folder: Path, quiet: bool) -> None:
    if len(done := [result for result in results if isinstance(result, Outcome)]) > 1:
        first = done[0].lines["input"]
        labels = {"input": f"{len(done)} slices of one volume, from {first}", "output": str(folder)}
        done = [Outcome(done[0].lines | labels, {}, done[0].notes)]
    for outcome in done:
        outcome.show(False, quiet)


def _plan(each: list[Paths], journal: Journal, overwrite: bool, is_remote: bool) -> Task:
    made = [journal.made(paths) for paths in each]
    settled: list[Result | None] = []
    for paths, are_ours in zip(each, made, strict=True):
        is_in_place = paths.source.resolve() == paths.target.resolve()
        if all(map(all, made)) or (are_ours[0] and is_in_place):
            settled.append(journal.outcome(paths))
            continue
        try:
            for path, is_ours in zip(paths.outputs, are_ours, strict=True):
                files.check_target(path, overwrite=overwrite or is_ours, is_folder=is_store(path))
            if is_remote and is_in_place:
                raise ValueError("A cluster may do a file twice, so it cannot replace its input.")
        except (OSError, ValueError) as error:
            settled.append(error)
        else:
            journal.record(paths, None)
            settled.append(None)
    if is_remote:  # a worker that dies may have written it already
        each = [Paths(*(path and path.absolute() for path in paths)) for paths in each]  # type: ignore[arg-type]
    return Task(each, settled, overwrite or is_remote or any(map(any, made)))


def _attempt(job: FileJob, task: Task) -> list[Result]:
    settled = task.settled
    if len(task.each) > 1:  # one bad slice does not stop the others
        settled = [s or _fault_of(p.source) for p, s in zip(task.each, settled, strict=True)]
    if not (rest := [p for p, s in zip(task.each, settled, strict=True) if s is None]):
        return [result for result in settled if result is not None]
    try:
        shared: Result = job.run(rest, overwrite=task.overwrite)
    except Exception as error:
        shared = error
    return [result or shared for result in settled]


def _fault_of(source: Path) -> Exception | None:
    try:
        files.read(source)
    except Exception as error:
        return error
    return None

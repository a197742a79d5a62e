"""What ``--report`` adds to a run: a page and a verdict for each image, and a batch's index."""

from collections.abc import Mapping
from pathlib import Path

from lure_toolkit.cli.job import Job
from lure_toolkit.cli.output import Outcome, error_text, risk_record
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.tuning import TuningResult
from lure_toolkit.workflows.report.excerpts import Excerpts
from lure_toolkit.workflows.report.index import write_index
from lure_toolkit.workflows.report.inspection import Inspection
from lure_toolkit.workflows.report.page import Origin, write_inspected
from lure_toolkit.workflows.report.results import risk_of_applied
from lure_toolkit.workflows.scenes import Conversion
from lure_toolkit.workflows.summary import describe_gain


class Reporter:
    """The report of one conversion. Its `inspection` must see the result before it is written."""

    def __init__(
        self,
        job: Job,
        conversion: Conversion,
        denoiser: Denoiser,
        result: TuningResult | None,
        outcome: Outcome,
    ) -> None:
        image, opened = conversion.image, conversion.opened
        names = [Path(scene.path or "").name for scene in conversion.scenes]
        is_joined = len(names) > 1
        self._title = f"A stack of {len(names)} files" if is_joined else names[0]
        self._excerpts = Excerpts(image)
        self.inspection = Inspection(image, denoiser.noise, self._excerpts, names * is_joined)
        if result is None:
            risk = risk_of_applied(denoiser, opened, job.method, job.weights, job.seed)
            record = {"scale": denoiser.scale, "candidates": 0, "evaluations": risk.evaluations}
            outcome = outcome.adding({"gain": describe_gain(risk)}, record | risk_record(risk))
        else:
            risk = result.risk
        self._outcome, self._origin = outcome, Origin(denoiser, risk, result, [*outcome.notes])

    def write(self, page: Path, command: str | None, *, overwrite: bool) -> Outcome:
        """Write the page, and return the outcome with the verdict."""
        verdict = write_inspected(
            page, self.inspection, self._excerpts, self._origin,
            title=self._title, command=command, overwrite=overwrite,
        )  # fmt: skip
        return self._outcome.adding({"verdict": verdict.summary}, {"verdict": verdict.to_dict()})


def finish_batch(folder: Path, results: Mapping[Path, Outcome | Exception], *, quiet: bool) -> None:
    """Write the index, and say where it is."""
    errors, unchecked = {}, {}
    for source, result in results.items():
        if isinstance(result, Exception):
            errors[source.name] = error_text(result)
        elif "report" not in result.record:
            unchecked[source.name] = " ".join(result.notes)
    path = write_index(folder, errors, unchecked)
    if not quiet:
        print(f"The reports are listed in {path}, with the doubtful ones first.")

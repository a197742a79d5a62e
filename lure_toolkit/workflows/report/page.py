"""One HTML page by which a result can be judged without a clean image."""

from collections.abc import Sequence
from dataclasses import dataclass

from lure_toolkit.denoisers.base import Denoiser, describe
from lure_toolkit.risk import Risk
from lure_toolkit.runtime.atomic import PathLike
from lure_toolkit.tuning import TuningResult
from lure_toolkit.workflows.pages import embed, render, write_page
from lure_toolkit.workflows.report.excerpts import Excerpts
from lure_toolkit.workflows.report.index import Entry
from lure_toolkit.workflows.report.inspection import Inspection
from lure_toolkit.workflows.report.pictures import viewer_content
from lure_toolkit.workflows.report.simulation import simulation_content
from lure_toolkit.workflows.report.verdict import Verdict
from lure_toolkit.workflows.summary import describe_gain, describe_noise, describe_result


@dataclass(frozen=True)
class Origin:
    """How a result was made, as far as that is known. `tuning` is the search, if there was one."""

    denoiser: Denoiser | None = None
    risk: Risk | None = None
    tuning: TuningResult | None = None
    notes: Sequence[str] = ()


def write_inspected(
    path: PathLike,
    inspection: Inspection,
    excerpts: Excerpts,
    origin: Origin,
    *,
    title: str,
    command: str | None,
    overwrite: bool,
) -> Verdict:
    """Write the page of a result that has been inspected, and return its verdict."""
    verdict, tuning = inspection.verdict(origin.risk), origin.tuning
    summary = {"noise": describe_noise(inspection.noise)}
    if origin.denoiser is not None:
        summary["denoiser"] = describe(origin.denoiser)
    if origin.risk is not None:
        summary["gain"] = describe_gain(origin.risk)
    has_curve = tuning is not None and len(tuning.trials) > 1
    page = render(
        "report.html",
        title=title,
        command=command,
        verdict=verdict,
        entry=Entry.of(title, verdict).as_json(),
        summary=summary if tuning is None else describe_result(tuning),
        notes=[*dict.fromkeys(origin.notes)],
        simulation=simulation_content(inspection, excerpts),
        curve=embed(tuning.plot()) if tuning and has_curve else None,
        **viewer_content(inspection, excerpts),
    )
    write_page(path, page, overwrite=overwrite)
    return verdict

"""What ``lure denoise`` does with one file."""

from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from lure_toolkit import files
from lure_toolkit.cli.job import Job
from lure_toolkit.cli.output import Outcome, noise_record, tuning_outcome
from lure_toolkit.denoisers.base import Denoiser, describe
from lure_toolkit.denoisers.registry import builtin_name
from lure_toolkit.images import ImageSet
from lure_toolkit.noise.estimate import fit_noise
from lure_toolkit.workflows.loading import load
from lure_toolkit.workflows.scenes import Conversion
from lure_toolkit.workflows.summary import describe_noise

_OTHER_LEVEL = 1.3


class Paths(NamedTuple):
    """An input, its result and its report."""

    source: Path
    target: Path
    page: Path | None

    @property
    def outputs(self) -> list[Path]:
        """The files to write."""
        return [self.target] if self.page is None else [self.target, self.page]

    def label(self, outcome: Outcome) -> Outcome:
        """Return the outcome with the files that it concerns."""
        page = self.page if self.page is not None and self.page.exists() else None
        return outcome.about(input=self.source, output=self.target, report=page)


@dataclass
class FileJob:
    """The options that hold for every file. `command` is for the report, if there is one."""

    tuning: Job
    params: Path | None
    dtype: str | None
    overwrite: bool
    command: str | None

    def __post_init__(self) -> None:
        job = self.tuning
        self.saved = None if self.params is None else self._load(self.params)
        if job.model is not None and job.denoiser.stated_noise and self.command is None:
            self.saved = job.denoiser

    @property
    def settings(self) -> str:
        """All that a result depends on, besides its input."""
        names = [field.name for field in fields(Job) if field.name not in ("quiet", "workers")]
        return repr([*(getattr(self.tuning, name) for name in names), self.saved, self.dtype])

    def run(self, paths: Paths, *, overwrite: bool, client: Any = None) -> Outcome:
        """Read, tune or apply, and write."""
        (source, target, page), job = paths, self.tuning
        opener = partial(job.open, denoiser=self.saved)
        conversion = Conversion.checked(source, target, opener, self.dtype, overwrite)
        if page is not None:
            files.check_target(page, overwrite=overwrite)
            if page.resolve() in (source.resolve(), target.resolve()):
                raise ValueError("The report needs a name of its own.")
        result, denoiser, opened = None, None, conversion.opened
        if opened.is_noise_free:
            outcome = Outcome({}, {}, ["It has no noise, and is unchanged."])
        elif self.saved is not None:
            denoiser = self.saved.replace(noise=job.noise(opened))
            outcome = self._applied(denoiser, opened)
        else:
            result = job.tune(opened)
            denoiser, outcome = result.denoiser, tuning_outcome(result)
        if result is not None and conversion.image.is_in_memory:
            conversion.write(result.image)
        else:
            conversion.apply(denoiser, client=client, workers=job.workers, progress=job.progress)
        if page is not None and result is not None:
            from lure_toolkit.workflows.report import write_report

            labels: dict[str, Any] = {"title": source.name, "command": self.command}
            write_report(page, opened.held(), result, **labels, overwrite=overwrite)
        return outcome

    def _load(self, path: Path) -> Denoiser:
        job = self.tuning
        if job.model is not None:
            raise ValueError("Give --model or --params, but not both.")
        if self.command is not None or any(":" in setting for setting in job.settings or []):
            raise ValueError(
                "--params applies a saved result: there is no search, and none to report."
            )
        saved = load(path, job.denoiser if job.name else None).denoiser
        if builtin_name(saved) is None and not job.name:
            raise ValueError(
                f"{path} was tuned for {saved.name}; name it with --denoiser module:function."
            )
        return saved.replace(job.fixed, scale=job.scale)

    def _applied(self, denoiser: Denoiser, opened: ImageSet) -> Outcome:
        lines = {"noise": describe_noise(denoiser.noise), "denoiser": describe(denoiser)}
        record = {"noise": noise_record(denoiser.noise), "denoiser": denoiser.name}
        is_unchecked = self.tuning.model and not self.tuning.states_level
        notes = [*opened.notes, *(_other_noise(denoiser, opened) if is_unchecked else [])]
        return Outcome(lines, record | {"params": dict(denoiser.given)}, notes)


def _other_noise(model: Denoiser, opened: ImageSet) -> list[str]:
    """Say so if the image has clearly more or less noise than the model expects."""
    try:
        sigma = fit_noise(opened.images, family=model.noise.family).sigma
    except ValueError:  # too small to measure
        return []
    if 1 / _OTHER_LEVEL < sigma / model.noise.sigma < _OTHER_LEVEL:
        return []
    return [
        f"The image's noise has σ = {sigma:.3g}, and the model expects {model.noise.sigma:.3g}; "
        "state it with --sigma or --looks, or fine-tune with lure train --model."
    ]

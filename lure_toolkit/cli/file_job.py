"""What ``lure denoise`` does with one file, or with one stack of files."""

from copy import copy
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from lure_toolkit import files
from lure_toolkit.cli.job import Job
from lure_toolkit.cli.output import Outcome, noise_record, tuning_outcome
from lure_toolkit.denoisers.base import Denoiser, describe
from lure_toolkit.denoisers.registry import builtin_name
from lure_toolkit.denoisers.smoothing import scaled_amount
from lure_toolkit.files import Output, Scene
from lure_toolkit.files.formats import format_named
from lure_toolkit.images import ImageSet, open_images
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.causes import enlargement
from lure_toolkit.noise.estimate import fit_noise
from lure_toolkit.noise.misfit import find_misfit
from lure_toolkit.tuning.restraint import amount_unscored
from lure_toolkit.workflows.loading import load
from lure_toolkit.workflows.scenes import Conversion
from lure_toolkit.workflows.summary import describe_noise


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
    saved_noise: str | None
    dtype: str | None
    overwrite: bool
    command: str | None
    format: str | None = None

    def __post_init__(self) -> None:
        job = self.tuning
        if self.format is not None:
            format_named(self.format)  # refuses a wrong name now
        if self.saved_noise and not (self.params or job.model):
            raise ValueError("--saved-noise goes with --params or --model; leave it out.")
        self.saved = None if self.params is None else self._load(self.params)
        if job.model is not None and job.denoiser.stated_noise and not job.adapt:
            self.saved = job.denoiser

    @property
    def settings(self) -> str:
        """All that a result depends on, besides its input."""
        names = [field.name for field in fields(Job) if field.name not in ("quiet", "workers")]
        own = self.saved, self.saved_noise, self.dtype, self.format
        return repr([*(getattr(self.tuning, name) for name in names), *own])

    def run(self, each: list[Paths], *, overwrite: bool, client: Any = None) -> Outcome:
        """Read, tune or apply, and write. Several files are one stack."""
        page, job = each[0].page, self.tuning
        outputs = [
            Output(p.target, self.dtype, self.format, overwrite, self.settings) for p in each
        ]
        conversion = Conversion.checked([paths.source for paths in each], outputs, self._open)
        if page is not None:
            files.check_target(page, overwrite=overwrite)
            if any(page.resolve() in (p.source.resolve(), p.target.resolve()) for p in each):
                raise ValueError("The report needs a name of its own.")
        result, denoiser, opened = None, None, conversion.opened
        if opened.is_noise_free:
            cause = enlargement(conversion.image.sample)
            notes = [cause or "It has no noise, and is unchanged."]
            outcome = Outcome({}, {}, notes + ["There is nothing to report."] * (page is not None))
        elif self.saved is not None:
            denoiser, outcome = self._apply_saved(self.saved, opened)
        else:
            result = job.tune(opened, self._other_noise(opened))
            denoiser, outcome = result.denoiser, tuning_outcome(result)
        outcome = replace(outcome, notes=[*conversion.notes, *outcome.notes])
        reporter = None
        if page is not None and denoiser is not None:
            from lure_toolkit.cli.reporting import Reporter

            reporter = Reporter(job, conversion, denoiser, result, outcome)
            conversion = replace(conversion, watch=reporter.inspection.add)
        if result is not None and conversion.image.is_in_memory:
            conversion.write(result.image)
        else:
            conversion.apply(denoiser, client=client, workers=job.workers, progress=job.progress)
        if page is None or reporter is None:
            return outcome
        return reporter.write(page, self.command, overwrite=overwrite)

    def _load(self, path: Path) -> Denoiser:
        job = self.tuning
        if job.model is not None:
            raise ValueError("Give --model or --params, but not both.")
        if any(":" in setting for setting in job.settings or []):
            raise ValueError(
                "--params applies a saved result with no search; give --param one value, not a "
                "range."
            )
        saved = load(path, job.denoiser if job.name else None).denoiser
        if builtin_name(saved) is None and not job.name:
            raise ValueError(
                f"{path} was tuned for {saved.name}; name it with --denoiser module:function."
            )
        return saved.replace(job.fixed, scale=job.scale)

    def _open(self, scene: Scene | list[Scene]) -> ImageSet:
        job = copy(self.tuning)
        job.stack = True if isinstance(scene, list) else job.stack
        if self.saved_noise == "measure":  # the saved kind of noise must not decide the scale
            return open_images(scene, scale=(self.saved or job.denoiser).scale, **job.opening)
        return job.open(scene, self.saved)

    def _other_noise(self, opened: ImageSet) -> NoiseModel | None:
        """Return the model to use in place of a saved one, and refuse one that clearly misfits."""
        saved = (self.saved or self.tuning.denoiser).stated_noise
        if (stated := self.tuning.noise(opened)) is not None or saved is None:
            return stated
        if self.saved_noise == "measure":
            return fit_noise(opened.images)
        if self.saved_noise is None and (misfit := find_misfit(saved, opened.images)):
            raise ValueError(
                f"This is not the noise that {self.params or self.tuning.model} was made for: "
                f"{misfit}. Add --saved-noise measure to use this image's noise, or --saved-noise "
                "keep to use the saved one."
            )
        return None

    def _apply_saved(self, saved: Denoiser, opened: ImageSet) -> tuple[Denoiser, Outcome]:
        noise = self._other_noise(opened)
        amount = saved.smoothing_amount if noise is None else amount_unscored(noise)
        amount = scaled_amount(amount, self.tuning.smoothing)
        denoiser = saved.replace(noise=noise).with_smoothing(amount)
        lines = {
            "noise": describe_noise(denoiser.noise) + ", as saved" * (noise is None),
            "denoiser": describe(denoiser),
        }
        record: dict[str, Any] = {"noise": noise_record(denoiser.noise), "denoiser": denoiser.name}
        record |= {"params": dict(denoiser.given), "smoothing": amount}
        return denoiser, Outcome(
            lines, record, [*opened.notes, *(noise.all_doubts if noise else [])]
        )

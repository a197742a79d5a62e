"""What ``lure denoise`` does with one file."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from lure_toolkit import files
from lure_toolkit.cli.job import Job
from lure_toolkit.cli.output import Outcome, noise_record, tuning_outcome
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import Function
from lure_toolkit.files import Scene
from lure_toolkit.noise import estimate_noise
from lure_toolkit.tuning import load
from lure_toolkit.workflows.denoise import is_noise_free
from lure_toolkit.workflows.scenes import write_denoised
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
        if job.model is not None and job.denoiser.has_noise and self.command is None:
            self.saved = job.denoiser.replace(scale=job.scale)

    @property
    def settings(self) -> str:
        """All that a result depends on, besides its input."""
        names = [field.name for field in fields(Job) if field.name not in ("quiet", "workers")]
        return repr([*(getattr(self.tuning, name) for name in names), self.saved, self.dtype])

    def run(self, paths: Paths, *, overwrite: bool, client: Any = None) -> Outcome:
        """Read, tune or apply, and write."""
        (source, target, page), job = paths, self.tuning
        scene = files.read_sample(source)
        files.check_output(target, like=scene, overwrite=overwrite)
        if page is not None:
            files.check_target(page, overwrite=overwrite)
            if page.resolve() in (source.resolve(), target.resolve()):
                raise ValueError("The report needs a name of its own.")
        result, denoiser = None, None
        if is_noise_free(scene):
            outcome = Outcome({}, {}, ["It has no noise, and is unchanged."])
        elif self.saved is not None:
            denoiser = self.saved.replace(noise=job.noise([scene]))
            outcome = self._applied(denoiser, scene)
        else:
            result = job.tune(scene)
            denoiser, outcome = result.denoiser, tuning_outcome(result)
        if result is not None and scene.whole is None:
            files.write(target, result.image, like=scene, dtype=self.dtype, overwrite=overwrite)
        else:
            write_denoised(
                target, scene, denoiser, dtype=self.dtype, overwrite=overwrite, client=client,
                workers=job.workers, progress=job.progress,
            )  # fmt: skip
        if page is not None and result is not None:
            from lure_toolkit.workflows.report import write_report

            labels: dict[str, Any] = {"title": source.name, "command": self.command}
            write_report(page, scene, result, **labels, overwrite=overwrite)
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
        if isinstance(saved, Function) and not job.name:
            raise ValueError(
                f"{path} was tuned for {saved.name}; name it with --denoiser module:function."
            )
        return saved.replace(scale=job.scale, **job.fixed)

    def _applied(self, denoiser: Denoiser, scene: Scene) -> Outcome:
        lines = {"noise": describe_noise(denoiser.noise), "denoiser": denoiser.settings}
        record = {"noise": noise_record(denoiser.noise), "denoiser": denoiser.name}
        is_unchecked = self.tuning.model and not self.tuning.states_level
        notes = _other_noise(denoiser, scene) if is_unchecked else []
        return Outcome(lines, record | {"params": dict(denoiser.given)}, notes)


def _other_noise(model: Denoiser, scene: Scene) -> list[str]:
    """Say so if the image has clearly more or less noise than the model expects."""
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

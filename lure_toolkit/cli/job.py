"""The settings of one tuning run, as ``denoise`` and ``tune`` take them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lure_toolkit.cli.parsing import import_denoiser, parse_params, parse_region
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.running import check_takes
from lure_toolkit.denoisers.smoothing import check_smoothing
from lure_toolkit.files import Scene
from lure_toolkit.images import ImageSet, Scale, open_images
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.estimate import fit_noise
from lure_toolkit.risk.estimate import Method
from lure_toolkit.risk.observation import Weights
from lure_toolkit.tuning import TuningResult
from lure_toolkit.tuning.space import Space
from lure_toolkit.tuning.tuner import tune_images
from lure_toolkit.workflows.resolving import (
    LogDomain,
    as_denoiser,
    is_torch_module,
    open_for,
    usual_for,
)
from lure_toolkit.workflows.stated_noise import complete_noise, noise_of_level


@dataclass
class Job:
    """Options that are checked at once, and then used on any number of images."""

    name: str | None
    settings: list[str] | None
    sigma: float | None
    looks: float | None
    region: str | None
    scale: Scale | None
    nodata: float | None
    method: Method | None
    weights: Weights
    budget: int | None
    seed: int
    quiet: bool
    device: str = "auto"
    workers: int | None = None
    model: Path | None = None
    smoothing: float = 1.0
    stack: bool | None = None
    axes: str | None = None
    sample: bool = True
    adapt: float | None = None

    def __post_init__(self) -> None:
        check_smoothing(self.smoothing)
        self.fixed, searched = parse_params(self.settings or [])
        Space(searched)  # refuses a bad range now
        self.denoiser = as_denoiser(self._find_denoiser()).replace(self.fixed, scale=self.scale)
        self.space = self.denoiser.space | searched if searched else None
        if self.adapt is not None and self.denoiser.name not in ("Pretrained", "Adapted"):
            raise ValueError(
                "--adapt trains the shipped network; leave out --denoiser and --model."
            )
        self.flat = None if self.region is None else parse_region(self.region)
        self.states_level = self.sigma is not None or self.looks is not None
        if self.states_level:
            noise_of_level(
                self.sigma, self.looks, self.scale or ("display" if self.looks is None else None)
            )
        if self.states_level and self.flat:
            raise ValueError("Give --region to measure the noise, or state it, but not both.")

    @property
    def progress(self) -> bool | None:
        """Whether to show bars; None leaves it to the terminal."""
        return False if self.quiet else None

    def _find_denoiser(self) -> Any:
        if self.model is not None:
            if self.name is not None:
                raise ValueError("Give --model or --denoiser, but not both.")
            from lure_toolkit import networks

            found: Any = networks.load_any(self.model, self.device)
            if is_torch_module(found):  # a public checkpoint, whose strength is to be tuned
                return LogDomain(networks.GaussianNetwork(found, device=self.device))
            return found
        found = import_denoiser(self.name or ("bm3d" if self.adapt is None else "pretrained"))
        if is_torch_module(found):
            from lure_toolkit.networks import Network

            return Network(found, device=self.device)
        if found == "pretrained":
            from lure_toolkit.networks.pretrained.denoiser import Pretrained

            return Pretrained(device=self.device)
        if self.device not in ("auto", "cpu"):
            raise ValueError("Only networks run on a device; give --model, or leave out --device.")
        return found

    def open(self, scenes: Scene | list[Scene], denoiser: Denoiser | None = None) -> ImageSet:
        """Understand the files for a denoiser, by default this job's."""
        denoiser = denoiser or self.denoiser
        if self.states_level or self.flat:  # the options replace the denoiser's noise model
            return open_images(scenes, scale=denoiser.scale, **self.opening)
        return open_for(denoiser, scenes, **self.opening)

    @property
    def opening(self) -> dict[str, Any]:
        """The options of `open_images` that do not come from the denoiser."""
        return {"nodata": self.nodata, "stack": self.stack, "axes": self.axes}

    def noise(self, opened: ImageSet) -> NoiseModel | None:
        """Return the noise that the options state or point to; None if they say nothing."""
        if self.states_level:
            return complete_noise(opened.images, self.sigma, self.looks)
        return fit_noise(opened.images, region=self.flat) if self.flat else None

    def tune(self, opened: ImageSet, noise: NoiseModel | None = None) -> TuningResult:
        """Tune on the images. For a file that is too large to hold, the result is its mosaic's."""
        is_named = self.name or self.model or self.adapt
        denoiser = self.denoiser if is_named else usual_for(opened, self.denoiser)
        denoiser, notes = self._adapted(denoiser.replace(noise=noise or self.noise(opened)), opened)
        result = tune_images(
            denoiser, opened.held(), self.space,
            method=self.method, weights=self.weights, budget=self.budget, smoothing=self.smoothing,
            sample=self.sample, workers=self.workers or 1, progress=self.progress, rng=self.seed,
        )  # fmt: skip
        return replace(result, notes=tuple(dict.fromkeys((*result.notes, *notes))))

    def _adapted(self, denoiser: Any, opened: ImageSet) -> tuple[Denoiser, tuple[str, ...]]:
        if self.adapt is None:
            return denoiser, ()
        from lure_toolkit.networks.adaptation.adapting import adapt

        check_takes(denoiser, opened.images[0])
        options: dict[str, Any] = {"progress": self.progress, "rng": self.seed}
        adapted = adapt(
            denoiser, opened, noise=denoiser.stated_noise, minutes=self.adapt, **options
        )
        record = adapted.training
        return adapted, (
            *record.notes,
            *[f"The network was adapted: {record}."] * bool(record.best_step),
        )

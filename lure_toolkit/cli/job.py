"""The settings of one tuning run, as ``denoise`` and ``tune`` take them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lure_toolkit.cli.parsing import import_denoiser, parse_params, parse_region
from lure_toolkit.denoisers.function import Function, as_denoiser
from lure_toolkit.denoisers.log_domain import LogDomain
from lure_toolkit.denoisers.registry import is_torch_module, networks
from lure_toolkit.files import Scene
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.scale import Scale
from lure_toolkit.risk.estimate import Method
from lure_toolkit.risk.observation import Weights
from lure_toolkit.tuning import TuningResult
from lure_toolkit.tuning.tune import Tuner
from lure_toolkit.workflows.stated_noise import complete_noise, measure_noise, noise_of_level


@dataclass
class Job:
    """Options that are checked at once, and then used on any number of images."""

    name: str | None
    settings: list[str] | None
    sigma: float | None
    looks: float | None
    region: str | None
    scale: Scale | None
    method: Method
    weights: Weights
    budget: int | None
    seed: int
    quiet: bool
    device: str = "auto"
    workers: int | None = None
    model: Path | None = None

    def __post_init__(self) -> None:
        self.fixed, searched = parse_params(self.settings or [])
        self.denoiser = as_denoiser(self._find_denoiser()).replace(**self.fixed)
        self.space = (
            self.denoiser.space | searched
            if searched or isinstance(self.denoiser, Function)
            else None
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
            found = networks().load_any(self.model, self.device)
            if is_torch_module(found):  # a public checkpoint, whose strength is to be tuned
                return LogDomain(networks().GaussianNetwork(found, device=self.device))
            return found
        found = import_denoiser(self.name or "bm3d")
        if is_torch_module(found):
            return networks().Network(found, device=self.device)
        if self.device not in ("auto", "cpu"):
            raise ValueError("Only networks run on a device; give --model, or leave out --device.")
        return found

    def noise(self, scenes: list[Scene]) -> NoiseModel | None:
        """Return the noise that the options state or point to; None if they say nothing."""
        if self.states_level:
            return complete_noise(scenes, self.sigma, self.looks, self.scale)
        return measure_noise(scenes, self.flat, scale=self.scale) if self.flat else None

    def tune(self, noisy: Any) -> TuningResult:
        """Tune on one scene, or on a list of them."""
        noise = self.noise(noisy if isinstance(noisy, list) else [noisy])
        tuner = Tuner(
            self.denoiser, noisy, noise=noise, method=self.method, weights=self.weights,
            scale=self.scale, workers=self.workers or 1, rng=self.seed,
        )  # fmt: skip
        tuner.search(self.space, self.budget, self.progress)
        return tuner.result()

"""What a search found."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk import Risk

if TYPE_CHECKING:
    from lure_toolkit.plots import Figure


@runtime_checkable
class Trainable(Protocol):
    """A denoiser with weights, which it finds, plots and saves by itself."""

    @property
    def is_trainable(self) -> bool:
        """False if its weights are frozen."""

    def fit(self, noisy: Any, *, method: str, budget: int | None, **options: Any) -> "TuningResult":
        """Train a copy under its noise model, with the options of `tune`; return no image."""

    def plot(self) -> "Figure":
        """Plot how the training went."""

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write it with its weights."""


@dataclass(frozen=True)
class Trial:
    """One candidate of a search.

    Attributes
    ----------
    params : dict
    mse : float or None
        The quick estimate that ranked it, or None if it failed. All trials share one error, so
        compare them with each other, and read the risk itself from `TuningResult.risk`.
    error : str or None
        Why it failed.
    """

    params: dict[str, Any]
    mse: float | None
    error: str | None = None


@dataclass(frozen=True, eq=False)
class TuningResult:
    """A tuned denoiser with its output and its risk.

    Attributes
    ----------
    denoiser : Denoiser
        Ready to call on other images with the same noise.
    image : ndarray, list or None
        The denoised image or images; None in a result that was loaded.
    risk : Risk
        Estimated afresh for the winner.
    trials : tuple of Trial
        In the order tried.
    evaluations : int
        How often the denoiser ran on each image, or on its sample, in all.
    notes : tuple of str
        What was made of the input, parameters that sit on a bound, and candidates that failed.
    """

    denoiser: Denoiser
    image: Any = field(repr=False)
    risk: Risk
    trials: tuple[Trial, ...] = field(repr=False)
    evaluations: int
    notes: tuple[str, ...]

    @property
    def params(self) -> dict[str, Any]:
        """The parameters that were found, and those that were given."""
        return dict(self.denoiser.given)

    @property
    def noise(self) -> NoiseModel:
        """The noise model that was given or estimated."""
        return self.denoiser.noise

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write all but the image as JSON, for `load` and ``lure denoise --params``.

        A network is written as a .safetensors model instead.
        """
        from lure_toolkit.tuning.storage import save

        if isinstance(self.denoiser, Trainable):
            self.denoiser.save(path, overwrite=overwrite)
        else:
            save(self, path, overwrite=overwrite)

    def plot(self) -> "Figure":
        """Plot each trial's risk against each parameter, or a network's loss curve."""
        from lure_toolkit import plots

        if isinstance(self.denoiser, Trainable):
            return self.denoiser.plot()
        scored = [(trial.params, trial.mse) for trial in self.trials if trial.mse is not None]
        return plots.tuning_curves(scored, self.params)

    def __str__(self) -> str:
        return "\n".join([f"{self.denoiser.settings} under {self.noise}: {self.risk}", *self.notes])

"""What a search found."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from lure_toolkit.denoisers.base import Denoiser, describe
from lure_toolkit.denoisers.registry import builtin_name
from lure_toolkit.images import ImageSet
from lure_toolkit.noise import NoiseModel, noise_from_dict
from lure_toolkit.risk import Risk
from lure_toolkit.tuning import storage

if TYPE_CHECKING:
    from lure_toolkit.plots import Figure


@runtime_checkable
class Trainable(Protocol):
    """A denoiser with weights, which it finds, plots and saves by itself."""

    @property
    def is_trainable(self) -> bool:
        """False if its weights are frozen."""

    def fit(
        self, opened: ImageSet, *, method: str | None, budget: int | None, **options: Any
    ) -> TuningResult:
        """Train a copy under its noise model, with the options of `tune`; return no image."""

    def plot(self) -> Figure:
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
        The quick estimate that ranked it, or None if it failed. Every trial's estimate is off by
        the same unknown amount, so compare them with each other, and read the risk itself from
        `TuningResult.risk`.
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
    trials : tuple of Trial
        In the order tried.
    notes : tuple of str
        What was made of the input, parameters that sit on a bound, and candidates that failed.
    """

    denoiser: Denoiser
    image: Any = field(repr=False)
    _risk: Risk | Callable[[], Risk] = field(repr=False)
    trials: tuple[Trial, ...] = field(repr=False)
    _evaluations: int = field(repr=False)
    notes: tuple[str, ...]
    _display: Callable[[TuningResult], str] | None = field(default=None, repr=False)

    @property
    def risk(self) -> Risk:
        """The winner's risk, estimated afresh when it is first read."""
        if not isinstance(risk := self._risk, Risk):
            risk = risk()
            vars(self).update(_risk=risk, _evaluations=self._evaluations + risk.evaluations)
        return risk

    @property
    def evaluations(self) -> int:
        """How often the denoiser ran in all, on a window or an image, the `risk` included."""
        _ = self.risk
        return self._evaluations

    @property
    def params(self) -> dict[str, Any]:
        """The parameters that were found, and those that were given."""
        return dict(self.denoiser.given)

    @property
    def smoothing(self) -> float:
        """How much of the denoiser's own smoothing the result has: 0 is none, and 1 is all."""
        return self.denoiser.smoothing_amount

    @property
    def noise(self) -> NoiseModel:
        """The noise model that was given or estimated."""
        return self.denoiser.noise

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write all but the image as JSON, for `load` and ``lure denoise --params``.

        A network is written as a .safetensors model instead.
        """
        if isinstance(self.denoiser, Trainable):
            self.denoiser.save(path, overwrite=overwrite)
        else:
            storage.write(self.to_dict(), path, overwrite=overwrite)

    def to_dict(self) -> dict[str, Any]:
        """Return all but the image, as `save` stores it."""
        denoiser, builtin = self.denoiser, builtin_name(self.denoiser)
        others = {k: v for k, v in denoiser.params.items() if builtin and k not in denoiser.given}
        return {
            "denoiser": builtin,
            "name": denoiser.name,
            "params": self.params,
            "defaults": others,  # so that a later change of a default does not change this denoiser
            "noise": self.noise.to_dict(),
            "scale": denoiser.scale,
            "smoothing": self.smoothing,
            "risk": asdict(self.risk),
            "evaluations": self.evaluations,
            "notes": self.notes,
            "trials": [vars(trial) for trial in self.trials],
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any], denoiser: Denoiser) -> TuningResult:
        """Undo `to_dict`, given the denoiser that the record names."""
        current = denoiser.params
        changed = {k: v for k, v in _tuples(record["defaults"]).items() if current.get(k) != v}
        noise, params = noise_from_dict(record["noise"]), changed | _tuples(record["params"])
        trials = (Trial(_tuples(t["params"]), t["mse"], t["error"]) for t in record["trials"])
        denoiser = denoiser.replace(params, noise=noise, scale=record["scale"])
        return cls(
            denoiser=denoiser.with_smoothing(record["smoothing"]),
            image=None,
            _risk=Risk(**record["risk"]),
            trials=tuple(trials),
            _evaluations=record["evaluations"],
            notes=tuple(record["notes"]),
        )

    def plot(self) -> Figure:
        """Plot each trial's risk against each parameter, or a network's loss curve."""
        from lure_toolkit import plots

        if isinstance(self.denoiser, Trainable):
            return self.denoiser.plot()
        scored = [(trial.params, trial.mse) for trial in self.trials if trial.mse is not None]
        return plots.tuning_curves(scored, self.params)

    def __str__(self) -> str:
        summary = f"{describe(self.denoiser)} under {self.noise}: {self.risk}"
        return "\n".join([summary, *self.notes])

    def _repr_html_(self) -> str | None:
        return None if self._display is None else self._display(self)


def _tuples(params: dict[str, Any]) -> dict[str, Any]:
    return {k: tuple(value) if isinstance(value, list) else value for k, value in params.items()}

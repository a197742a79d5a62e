"""The record of a training run."""

import dataclasses
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from lure_toolkit.risk import Risk

if TYPE_CHECKING:
    from lure_toolkit.plots import Figure


class Check(NamedTuple):
    """The mean loss since the last check, and the error on the held-out pixels; None if unknown."""

    step: int
    seconds: float
    loss: float | None
    held_out: float | None


@dataclass(frozen=True)
class Training:
    """How a network's weights were found.

    Attributes
    ----------
    checks : tuple of Check
        All their held-out risks share one error, so compare them with each other.
    best_step : int
        The step whose weights were kept.
    risk : Risk or None
        Of those weights on the held-out pixels, with fresh shifts; None if none were held out.
    stopped : {"steps", "time", "overfitting", "failure"}
        Why it ended.
    notes : tuple of str
        What was made of the input, and last the cause of a failure.
    """

    checks: tuple[Check, ...] = field(repr=False)
    best_step: int
    risk: Risk | None
    stopped: str
    notes: tuple[str, ...]

    @property
    def steps(self) -> int:
        """How many steps were taken."""
        return self.checks[-1].step

    @property
    def seconds(self) -> float:
        """How long they took, with the checks."""
        return self.checks[-1].seconds

    def to_dict(self) -> dict[str, Any]:
        """Return it in JSON's types."""
        return dataclasses.asdict(self)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Training:
        """Undo `to_dict`."""
        checks = tuple(Check(*check) for check in values["checks"])
        risk = values["risk"] and Risk(**values["risk"])
        return cls(checks, values["best_step"], risk, values["stopped"], tuple(values["notes"]))

    def plot(self) -> Figure:
        """Plot the training loss and the held-out risk against the step."""
        from lure_toolkit.plots import Figure

        figure = Figure((9, 3.2), layout="constrained")
        panels = figure.subplots(1, 2, sharex=True)
        titles = {"loss": "training loss", "held_out": "error on held-out pixels"}
        for axes, (name, title) in zip(panels, titles.items(), strict=True):
            points = [(c.step, getattr(c, name)) for c in self.checks[1:]]
            axes.plot(*zip(*(p for p in points if p[1] is not None), strict=True), marker=".")
            axes.axvline(max(self.best_step, 1), color="C3", linewidth=1, label="weights kept")
            axes.set(xlabel="step", ylabel=title, xscale="log")
        panels[1].legend()
        return figure

    def __str__(self) -> str:
        ending = {"time": ", when the time was up", "overfitting": ", when it began to overfit"}
        return (
            f"{self.steps} steps in {self.seconds:.0f} s{ending.get(self.stopped, '')}; "
            f"the weights are those of step {self.best_step}"
        )

"""Whether a result can be trusted, and the checks on which that rests."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from lure_toolkit.workflows.pages import render

Status = Literal["failed", "doubtful", "passed"]

STATUSES: tuple[Status, ...] = "failed", "doubtful", "passed"
"""From the worst to the best."""

_HEADLINES = {
    "failed": "Do not rely on this result.",
    "doubtful": "Look closely at this result before you use it.",
    "passed": "This result can be trusted, as far as the checks can tell.",
}


@dataclass(frozen=True)
class Check:
    """One test of a result.

    Attributes
    ----------
    name : {"noise", "detail", "brightness", "removal", "gain"}
    status : {"failed", "doubtful", "passed"}
    finding : str
        What was found, in one short sentence.
    evidence : str
        What was measured, and what it means.
    advice : str
        What to try. It is empty if the check passed.
    value : float or None
        The number that decided, if there is one.
    """

    name: str
    status: Status
    finding: str
    evidence: str
    advice: str = ""
    value: float | None = None


@dataclass(frozen=True)
class Verdict:
    """What `check_result` found. It prints in plain words, also in a notebook.

    Attributes
    ----------
    checks : tuple of Check
    """

    checks: tuple[Check, ...]

    @property
    def status(self) -> Status:
        """The worst status of any check: "failed", "doubtful" or "passed"."""
        return min((check.status for check in self.checks), key=STATUSES.index)

    @property
    def headline(self) -> str:
        """Whether the result can be trusted, in one sentence."""
        return _HEADLINES[self.status]

    @property
    def concerns(self) -> list[Check]:
        """The checks that did not pass, the worst first."""
        return [
            check for status in STATUSES[:-1] for check in self.checks if check.status == status
        ]

    @property
    def summary(self) -> str:
        """The headline, and the finding of each check that did not pass."""
        return " ".join([self.headline, *(check.finding for check in self.concerns)])

    def __getitem__(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    def to_dict(self) -> dict[str, Any]:
        """Return the status, the headline and the checks, in JSON's types."""
        checks = [asdict(check) for check in self.checks]
        return {"status": self.status, "headline": self.headline, "checks": checks}

    def __str__(self) -> str:
        lines = (f"{c.status}: {c.finding} {c.evidence} {c.advice}".strip() for c in self.checks)
        return "\n".join([self.headline, *lines])

    def _repr_html_(self) -> str:
        return render("notebook.html", verdict=self)

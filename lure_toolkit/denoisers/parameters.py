"""How a denoiser declares its parameters, and the values that tuning may try."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

_WIDE = 10


@dataclass(frozen=True)
class Range:
    """The values of one numeric parameter that tuning may try.

    Parameters
    ----------
    low, high : float
        The bounds, both included.
    step : float, optional
        Try only ``low``, ``low + step`` and so on.
    integer : bool, optional
        Try only integers. By default, when the bounds and the step are all integers.
    log : bool, optional
        Search on a log scale. By default, when the range is positive and ``high >= 10 * low``.
    size : int, optional
        Tune a tuple of this many values, each within the range.

    Examples
    --------
    >>> Range(3, 15, step=2).at(0.5)
    9
    """

    low: float
    high: float
    _: KW_ONLY
    step: float | None = None
    integer: bool | None = None
    log: bool | None = None
    size: int | None = None

    def __post_init__(self) -> None:
        numbers = (self.low, self.high, 1 if self.step is None else self.step)
        finite = all(isinstance(value, Real) and math.isfinite(value) for value in numbers)
        if not (finite and self.low < self.high and numbers[2] > 0):
            raise ValueError(
                f"A range needs finite bounds with low < high and a positive step, not {numbers}. "
                "Give a list for a choice of values, or to pass a tuple as it is: [(5, 5)]."
            )
        if self.integer is None:
            object.__setattr__(self, "integer", all(isinstance(n, Integral) for n in numbers))
        if self.integer and self.step is None:
            object.__setattr__(self, "step", 1)
        if self.log is None:
            object.__setattr__(self, "log", 0 < _WIDE * self.low <= self.high)
        if self.log and self.low <= 0:
            raise ValueError(f"A log scale needs a positive lower bound, not {self.low}.")

    def at(self, position: float) -> float:
        """Return the value at a position from 0 (`low`) to 1 (`high`)."""
        if self.log:
            value = self.low ** (1 - position) * self.high**position
        else:
            value = self.low * (1 - position) + self.high * position
        if self.step is not None:
            last = math.floor((self.high - self.low) / self.step + 1e-9)
            value = self.low + self.step * min(round((value - self.low) / self.step), last)
            return round(value) if self.integer else float(f"{value:.12g}")
        if position in (0, 1):
            return float(value)
        # Digits finer than this would mean nothing, and would make results depend on rounding.
        span = value * min(math.log(self.high / self.low), 2) if self.log else self.high - self.low
        value = round(value, -math.floor(math.log10(span / 200)))
        return float(min(max(value, self.low), self.high))

    def position(self, value: float) -> float:
        """Undo `at`. A value beyond the range gets the position of the nearer bound."""
        value = min(max(value, self.low), self.high)
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


Domain = Range | list[Any]


class Rule(NamedTuple):
    """A test of a parameter's value, and the words for what passes it."""

    holds: Callable[[Any], bool]
    description: str


POSITIVE = Rule(lambda v: isinstance(v, Real) and 0 < float(v) < math.inf, "a positive number")
NOT_NEGATIVE = Rule(lambda v: isinstance(v, Real) and float(v) >= 0, "zero or a positive number")
SHARE = Rule(lambda v: isinstance(v, Real) and 0 <= float(v) <= 1, "a number from 0 to 1")
COUNT = Rule(lambda v: isinstance(v, Integral) and int(v) > 0, "a positive integer")
ODD = Rule(lambda v: COUNT.holds(v) and v % 2 == 1, "a positive odd integer")
FLAG = Rule(lambda v: v in (True, False), "True or False")


def one_of(choices: Sequence[Any]) -> Rule:
    """Return the rule that admits only `choices`."""
    return Rule(lambda value: value in choices, f"one of {', '.join(map(str, choices))}")


@dataclass
class Parameter:
    """A class attribute of a `Denoiser` that declares one keyword of its constructor.

    Parameters
    ----------
    default : object
        The value when none is given.
    domain : Range or list, optional
        What tuning tries when no value is given. Without it the parameter is not tuned.
    rule : Rule, optional
        What a given value must satisfy.
    is_real : bool
        Whether it takes fractions, so that integer bounds still make a real range. A default that
        is a float says the same.
    """

    REQUIRED: ClassVar[Any] = inspect.Parameter.empty
    """The default of a function's keyword that has none."""

    ANY_NAME: ClassVar[str] = "**"
    """The key under which a denoiser declares that it takes keywords of any other name."""

    default: Any
    domain: Domain | None = None
    rule: Rule | None = None
    is_real: bool = False

    def __post_init__(self) -> None:
        self.is_real |= isinstance(self.default, float)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, denoiser: Any, owner: type) -> Any:
        return self if denoiser is None else denoiser.given.get(self.name, self.default)

    def __set__(self, denoiser: Any, value: Any) -> None:
        raise AttributeError(f"A denoiser does not change; use replace({self.name}=...).")

    def check(self, value: Any) -> None:
        """Raise a ValueError if `value` breaks the rule."""
        if value is not self.default and self.rule is not None and not self.rule.holds(value):
            raise ValueError(f"{self.name} must be {self.rule.description}, not {value!r}.")

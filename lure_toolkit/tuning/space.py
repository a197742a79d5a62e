"""A search space as a unit cube of ordered parameters, beside the choices."""

from collections.abc import Container, Mapping
from numbers import Real
from typing import Any

import numpy as np

from lure_toolkit.denoisers.parameters import Range
from lure_toolkit.runtime.backends import Array

_NEAR_BOUND = 0.01


class Space:
    """Parameters by name: a tuple or a `Range` is a range, a list is a choice, and else a value.

    Parameters
    ----------
    domains : dict
    reals : collection of str
        The parameters that take fractions, even between integer bounds.
    """

    def __init__(self, domains: Mapping[str, Any], reals: Container[str] = ()) -> None:
        self.ranges: dict[str, Range] = {}
        self.choices: dict[str, list[Any]] = {}
        self.fixed: dict[str, Any] = {}
        for name, domain in domains.items():
            if isinstance(domain, np.ndarray) and domain.ndim == 1:
                domain = domain.tolist()
            match domain:
                case Range():
                    self.ranges[name] = domain
                case tuple([low, high]):
                    self.ranges[name] = Range(low, high, integer=False if name in reals else None)
                case list([_, *_]) | range() if len(domain):
                    self.choices[name] = [*domain]
                case tuple() | list() | range() | set():
                    raise ValueError(
                        f"The space of {name} must be a (low, high) tuple, a Range, a list of "
                        f"choices or one value, not {domain!r}. To pass a tuple as it is, put it "
                        "in a list."
                    )
                case _:
                    self.fixed[name] = domain
        self.names = [name for name in domains if name not in self.fixed]
        self._owners = np.array([n for n, r in self.ranges.items() for _ in range(r.size or 1)])
        self.axes = [self.ranges[name] for name in self._owners]

    def axes_of(self, name: str) -> Array:
        """Return the axes of one range: several if it has a size."""
        return np.flatnonzero(self._owners == name)

    def params(self, chosen: Mapping[str, Any], point: Array) -> dict[str, Any]:
        """Return the parameters for these choices and this point of the cube."""
        params = dict(chosen)
        for name, domain in self.ranges.items():
            values = tuple(domain.at(float(np.clip(p, 0, 1))) for p in point[self.axes_of(name)])
            params[name] = values if domain.size else values[0]
        return {name: params[name] for name in self.names}

    def point_near(self, params: Mapping[str, Any]) -> Array:
        """Return the point nearest to `params`; the centre where they say nothing."""
        return np.array(
            [
                axis.position(params[name]) if isinstance(params.get(name), Real) else 0.5
                for name, axis in zip(self._owners, self.axes, strict=True)
            ]
        )

    def bounds_reached(self, params: Mapping[str, Any]) -> list[str]:
        """Say which parameters sit on a bound of their range."""
        return [
            f"The best {name} lies on the {side} bound of its range, {value:g}. A wider range may "
            "do better, so give one in the space, or with --param."
            for name, domain in self.ranges.items()
            for side, end, value in (("lower", 0, domain.at(0)), ("upper", 1, domain.at(1)))
            if any(
                v == value or abs(domain.position(v) - end) < _NEAR_BOUND
                for v in np.ravel(params[name])
            )
        ]

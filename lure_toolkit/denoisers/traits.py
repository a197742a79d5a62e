"""What tuning, tiling and the exact risk need to know about a denoiser, besides its results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from lure_toolkit.images import Image
from lure_toolkit.runtime.backends import Array

_PACKAGE = __name__.partition(".")[0]


@dataclass(frozen=True)
class Traits:
    """How a method is to be run. The defaults are safe for any filter of one plane.

    Attributes
    ----------
    takes_gaps : bool
        Whether the filter takes NaN for missing pixels. If not, they are filled in for it.
    is_prepared : bool
        Whether constant regions are masked and dropouts lifted before it runs.
    needs_whole : bool
        Whether it is promised all planes at their full size, unless windows prove to serve as well.
    mixes_bands : bool
        Whether the filter must see all bands at once, also where their noise differs.
    joins_planes : bool
        Whether a tile of a stack must hold the neighbouring frames.
    is_thread_safe : bool
        Whether several threads may call it at once. Only built-in classes are believed.
    added_reach : int
        How far the steps around the subclass's own filter reach, beyond `filter_reach`.
    least_margin, grid : int
        A tile gets at least this much context, rounded up to a multiple of `grid`.
    for_ranking : dict
        Parameters that make it cheaper without moving the best values of the others.
    for_stacks : dict
        The choices of further parameters, which are tuned only on a stack.
    start : dict
        Parameters that are known to lie near the best under this noise, where a search begins.
    pixel_loop : callable, optional
        A compiled loop for the exact risk, from (planes, replacements, image) to the responses.
    matrix_filter : callable, optional
        From the elements of a polarimetric matrix and its span to the elements, all averaged with
        the same non-negative weights.
    """

    takes_gaps: bool = False
    is_prepared: bool = True
    needs_whole: bool = False
    mixes_bands: bool = False
    joins_planes: bool = False
    is_thread_safe: bool = True
    added_reach: int = 0
    least_margin: int = 0
    grid: int = 1
    for_ranking: Mapping[str, Any] = field(default_factory=dict)
    for_stacks: Mapping[str, list[Any]] = field(default_factory=dict)
    start: Mapping[str, Any] = field(default_factory=dict)
    pixel_loop: Callable[[Array, Array, Image], Array] | None = None
    matrix_filter: Callable[[Array, Array], Array] | None = None


def is_builtin(code: Any) -> bool:
    """Whether this class or method is the toolkit's own, and not a user's."""
    return str(code.__module__).partition(".")[0] == _PACKAGE


def still_holds(kind: type, shortcut: str) -> bool:
    """Whether `filter_reach` or `filter_response` was written for what this class computes.

    A user's subclass that overrides a method inherits shortcuts that describe its parent.
    """
    for number, owner in enumerate(kind.__mro__):
        if shortcut in vars(owner):
            return True
        if not is_builtin(owner):
            parents = kind.__mro__[number + 1 : -1]
            methods = (name for name, member in vars(owner).items() if _computes(name, member))
            if any(name in vars(parent) for name in methods for parent in parents):
                return False
    return False


def _computes(name: str, member: Any) -> bool:
    """Whether a member could change a result. Parameters, names and other shortcuts cannot."""
    describes = {"name", "space", "filter_reach", "filter_response"}
    is_special = name.startswith("__") and name != "__call__"
    is_method = callable(member) or isinstance(member, property | classmethod)
    return is_method and not is_special and name not in describes

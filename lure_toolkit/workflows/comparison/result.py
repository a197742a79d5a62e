"""A ranked table of denoisers."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.files import atomic_path
from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk import Risk
from lure_toolkit.workflows.comparison import tables
from lure_toolkit.workflows.comparison.regions import Regions
from lure_toolkit.workflows.display import Display

if TYPE_CHECKING:
    from lure_toolkit.plots import Figure


@dataclass(frozen=True, eq=False)
class Row:
    """One method. If it failed, it has only a `name` and an `error`.

    Attributes
    ----------
    name : str
    params : dict
        Those that were found, and those that were given.
    risk : Risk or None
    image : ndarray, list or None
    denoiser : Denoiser or None
        Tuned, and ready to call.
    behind, behind_stderr : float or None
        How much its MSE exceeds the best row's, and the standard error of that. Most of the error
        of a risk is the same in all rows, so this one is far smaller.
    seconds, tuning_seconds : float or None
        The time of one call, and of the search.
    enl, contrast_ratio : float or None
        In the comparison's `regions`.
    psnr, ssim : float or None
        Means over the images, if clean ones were given.
    error : str or None
    """

    name: str
    params: dict[str, Any] = field(default_factory=dict)
    risk: Risk | None = None
    image: Any = field(default=None, repr=False)
    denoiser: Denoiser | None = field(default=None, repr=False)
    behind: float | None = None
    behind_stderr: float | None = None
    seconds: float | None = None
    tuning_seconds: float | None = None
    enl: float | None = None
    contrast_ratio: float | None = None
    psnr: float | None = None
    ssim: float | None = None
    error: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. It prints as a table, also in a notebook.

    Attributes
    ----------
    rows : tuple of Row
        Best first, and failures last.
    noisy : Row
        The same measures of the input.
    noise : NoiseModel
    regions : Regions
        ``flat``, ``bright`` and ``dark``, in the middle band or frame of the first image.
    notes : tuple of str
    """

    rows: tuple[Row, ...]
    noisy: Row
    noise: NoiseModel
    regions: Regions
    notes: tuple[str, ...]
    _clean: Any
    _display: Display

    def to_dict(self) -> dict[str, Any]:
        """Return all but the images, in JSON's types."""
        return tables.as_dict(self)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the table as .csv, .json, .md or .html, or the plot as .png, .svg or .pdf."""
        suffix = tables.check_suffix(Path(path))
        with atomic_path(path, overwrite=overwrite) as temporary:
            if suffix in tables.WRITERS:
                temporary.write_text(tables.WRITERS[suffix](self), encoding="utf-8", newline="")
            else:
                self.plot().savefig(temporary)

    def plot(self, zoom: tuple[slice, ...] | None = None) -> "Figure":
        """Show the results side by side, each over a crop of the rows and columns `zoom`."""
        from lure_toolkit import plots

        shown = [self.noisy, *(row for row in self.rows if row.error is None)]
        panels = [(tables.caption(row), self._display(row.image)) for row in shown]
        limits = self._display.limits(panels[min(1, len(panels) - 1)][1])
        panels += [] if self._clean is None else [("clean", self._display(self._clean))]
        zoom = zoom or self._display.centre(max(max(panels[0][1].shape) // 5, 24))
        return plots.with_zooms(panels, zoom, limits, self.regions._asdict())

    def __repr__(self) -> str:
        return tables.as_text(self)

    def _repr_html_(self) -> str:
        return tables.as_html(self, is_page=False)

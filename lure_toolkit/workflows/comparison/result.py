"""A ranked table of denoisers."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lure_toolkit.files import atomic_path
from lure_toolkit.images import Image, ImageSet
from lure_toolkit.workflows.comparison import tables
from lure_toolkit.workflows.comparison.regions import Regions
from lure_toolkit.workflows.comparison.rows import Ranking
from lure_toolkit.workflows.display import Display

if TYPE_CHECKING:
    from lure_toolkit.plots import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Ranking):
    """What `compare` found. It prints as a table, and a notebook adds the pictures.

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

    regions: Regions
    _opened: ImageSet
    _clean: Image | None
    _display: Display

    def to_dict(self) -> dict[str, Any]:
        """Return all but the images, in JSON's types."""
        return tables.as_dict(self)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the table as .csv, .json, .md or .html, or the plot as .png, .svg or .pdf."""
        suffix = tables.check_suffix(Path(path))
        with atomic_path(path, overwrite=overwrite) as temporary:
            if suffix == ".html":
                temporary.write_text(tables.as_html(self, self.plot()), encoding="utf-8")
            elif suffix in tables.WRITERS:
                temporary.write_text(tables.WRITERS[suffix](self), encoding="utf-8", newline="")
            else:
                self.plot().savefig(temporary)

    def plot(self, zoom: tuple[slice, ...] | None = None) -> Figure:
        """Show the results side by side, each over a crop of the rows and columns `zoom`."""
        from lure_toolkit import plots

        shown = [self.noisy, *(row for row in self.rows if row.error is None)]
        panels = [
            (tables.caption(r), self._display(self._opened.unpack(r.image)[0])) for r in shown
        ]
        limits = self._display.limits(panels[min(1, len(panels) - 1)][1])
        panels += [] if self._clean is None else [("clean", self._display(self._clean))]
        zoom = zoom or self._display.centre(max(max(panels[0][1].shape) // 5, 24))
        return plots.with_zooms(panels, zoom, limits, self.regions._asdict())

    def __repr__(self) -> str:
        return tables.as_text(self)

    def _repr_html_(self) -> str:
        return tables.as_html(self, self.plot(), is_page=False)

"""Clean pictures, kept on the device as square cells, and random patches of them."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from lure_toolkit.networks.pretrained.draws import chance, log_uniform, uniform
from lure_toolkit.networks.pretrained.leaves import dead_leaves
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.seeds import stream
from lure_toolkit.runtime.threads import in_threads

CELL = 256

_SCALES = 1, 0.7, 0.5, 0.35
_HELD_OUT = 16  # one picture in so many
_GENERATED = 0.15  # as many cells as this share of the others


def split(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the PNG files under a folder: those to train on, and those to hold out."""
    if len(paths := sorted(folder.rglob("*.png"))) < 2:
        raise ValueError(f"{folder} must hold at least two PNG files, of {CELL} pixels or more.")
    held_out = paths[1::_HELD_OUT]
    return [path for path in paths if path not in held_out], held_out


class Pictures:
    """Cells of some files at several scales, and of generated pictures if `generates`."""

    def __init__(self, paths: Sequence[Path], device: torch.device, *, generates: bool) -> None:
        cut = in_threads(lambda path: list(_cells(path)), paths)
        self._cells = torch.tensor(np.array([c for cells in cut for c in cells]), device=device)
        rng, count = stream(0, "leaves"), math.ceil(_GENERATED * len(self._cells)) * generates
        leaves = (dead_leaves(CELL, rng, device)[None] for _ in range(count))
        self._cells = torch.cat([self._cells, *leaves])
        # An empty sky has little to teach.
        detail = torch.cat([part.float().diff().std((1, 2)) for part in self._cells.split(256)])
        odds = detail.clamp(1, 12)
        self._cumulative = odds.cumsum(0)[:-1] / odds.sum()

    def patches(self, count: int, side: int) -> Tensor:
        """Return (count, 1, side, side) values from 0 to 1.

        Half keep their pixels, mirrored or turned by right angles. The rest turn and zoom freely.
        """
        chosen = torch.searchsorted(self._cumulative, torch.rand(count, device=self._cells.device))
        cells = self._cells[chosen, None] / 255
        is_exact, angle = chance(cells, 0.5), uniform(cells, 0, 4)
        angle = torch.where(is_exact, angle.floor(), angle) * (math.pi / 2)
        zoom = torch.where(is_exact, 1, log_uniform(cells, 0.7, 1.5))
        steps = torch.arange(side, device=cells.device) - (side - 1) / 2
        y, x = zoom * steps[:, None], zoom * steps * torch.where(chance(cells, 0.5), 1, -1)
        slack = (CELL - side) / 2
        across = x * angle.cos() - y * angle.sin() + uniform(cells, -slack, slack).round()
        down = x * angle.sin() + y * angle.cos() + uniform(cells, -slack, slack).round()
        grid = torch.stack([across[:, 0], down[:, 0]], -1) * (2 / CELL)
        return functional.grid_sample(cells, grid, "bicubic", "reflection", False).clamp(0, 1)


def _cells(path: Path) -> Iterator[Array]:
    with Image.open(path) as file:
        picture = file.convert("L")
    if min(picture.size) < CELL:
        raise ValueError(f"{path} is less than {CELL} pixels across; leave it out.")
    for scale in _SCALES:
        width, height = (round(scale * side) for side in picture.size)
        if min(width, height) >= CELL:
            pixels = np.asarray(picture.resize((width, height), Image.Resampling.LANCZOS))
            tops, lefts = (
                np.linspace(0, side - CELL, math.ceil(side / CELL), dtype=int)
                for side in pixels.shape
            )
            yield from (pixels[y : y + CELL, x : x + CELL] for y in tops for x in lefts)

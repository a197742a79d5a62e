"""Generated pictures: shapes of all sizes that hide each other, as dead leaves do.

They supply what a few photographs lack: clean edges, thin lines and stripes at every angle.
"""

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor
from torch.nn import functional

from lure_toolkit.runtime.backends import Array

_MOST_LEAVES = 600
_LARGEST_RADIUS = 200


def dead_leaves(side: int, rng: np.random.Generator, device: torch.device) -> Tensor:
    """Return a (side, side) picture from 0 to 255. It is drawn twice as large, and averaged."""
    count = int(_MOST_LEAVES ** rng.uniform(0.5, 1))
    labels = torch.tensor(_labels(2 * side, count, rng), device=device)
    angle, period = rng.uniform(0, np.pi, count), 2 * np.exp(rng.uniform(1, 3, count))
    is_striped = rng.random(count) < rng.uniform(0, 0.5)
    shadings = [
        0.5 + rng.uniform(0.1, 0.45) * rng.uniform(-1, 1, count),
        *rng.normal(0, 0.2, (2, count)),
        is_striped * rng.uniform(0.05, 0.6, count),
        *(2 * np.pi * side / period * np.array([np.cos(angle), np.sin(angle)])),
        rng.normal(0, 20, count),
    ]
    table = torch.tensor(np.array(shadings), dtype=torch.float32, device=device)
    grey, slope_y, slope_x, depth, wave_y, wave_x, bend = table[:, labels]
    x = torch.linspace(-1, 1, 2 * side, device=device)
    y = x[:, None]
    stripes = depth * torch.sin(wave_y * y + wave_x * x + bend * (x * x + y * y))
    picture = (grey * (slope_y * y + slope_x * x).exp() * (1 + stripes)).clamp(0, 1)
    blur = int(rng.choice([2, 4, 6], p=[0.5, 0.35, 0.15]))
    averaged = functional.avg_pool2d(picture[None], blur, 2, blur // 2 - 1, count_include_pad=False)
    return (255 * averaged[0]).round().byte()


def _labels(side: int, count: int, rng: np.random.Generator) -> Array:
    """Return the number of the topmost leaf at each pixel."""
    canvas = Image.new("I", (side, side))
    pen = ImageDraw.Draw(canvas)
    radii = _LARGEST_RADIUS * np.arange(1, count) ** -0.5 * rng.uniform(0.3, 1.5, count - 1)
    for label, radius in enumerate(radii, 1):
        (x, y), kind, turn = rng.uniform(0, side, 2), rng.random(), rng.uniform(0, 360)
        if kind < 0.35:
            pen.circle((x, y), radius, label)
        elif kind < 0.7:
            corners, rotation = int(rng.integers(3, 6)), turn if kind < 0.6 else 0
            pen.regular_polygon((x, y, radius), corners, rotation, label)
        else:
            end = x + 4 * radius * np.cos(turn), y + 4 * radius * np.sin(turn)
            pen.line([(x, y), end], label, int(rng.integers(2, 9)))
    return np.asarray(canvas)

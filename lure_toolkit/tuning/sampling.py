"""Windows that stand for a large image while candidates are ranked."""

import itertools

import numpy as np

from lure_toolkit.risk.observation import Observation, scored_pixels
from lure_toolkit.sampling import golden_shares

_SAMPLE_PIXELS = 2**17, 2**18  # the fewest and the most
_SIDE = 128


def sample_windows(observations: list[Observation]) -> list[Observation]:
    """Return small images whole, and else windows spread evenly over the scored pixels."""
    pixels = scored_pixels(observations)
    wanted = np.clip(pixels / 2, *_SAMPLE_PIXELS)
    if pixels <= 1.5 * wanted:
        return observations
    windows = [(o, window) for o in observations for window in _tiles(o.planes.shape)]
    counts = np.array([np.count_nonzero(o.weights[window]) for o, window in windows])
    shares = golden_shares(len(windows))
    drawn = list(dict.fromkeys(np.searchsorted(counts.cumsum(), shares * pixels, "right")))
    enough = np.searchsorted(counts[drawn].cumsum(), wanted) + 1
    return [windows[index][0].crop(windows[index][1]) for index in drawn[:enough]]


def _tiles(shape: tuple[int, ...]) -> list[tuple[slice, ...]]:
    sides = 1, _SIDE, _SIDE**2 // min(shape[1], _SIDE)
    edges = (
        np.linspace(0, length, max(round(length / side), 1) + 1).round().astype(int)
        for length, side in zip(shape, sides, strict=True)
    )
    cuts = [[slice(*pair) for pair in itertools.pairwise(along)] for along in edges]
    return list(itertools.product(*cuts))

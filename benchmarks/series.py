"""A simulated series of dates: a photograph whose fields change, with a flood on one date."""

import numpy as np
from scipy import spatial

DATES, SIDE, FIELDS = 10, 192, 40
FLOOD_DATE, FLOOD_DB = 5, -10


def flood_of(side=SIDE):
    """Mark an ellipse that covers a tenth of the scene."""
    y, x = np.mgrid[:side, :side] / side
    return np.hypot((y - 0.6) / 0.14, (x - 0.45) / 0.227) < 1


def clean_series(photograph, seed, dates=DATES, side=SIDE):
    """Half of the fields walk by 0.15 a date in the logarithm of their brightness."""
    rng = np.random.default_rng(seed)
    top, left = ((length - side) // 2 for length in photograph.shape)
    scene = photograph[top : top + side, left : left + side]
    places = np.moveaxis(np.mgrid[:side, :side], 0, -1)
    fields = spatial.KDTree(rng.uniform(0, side, (FIELDS, 2))).query(places)[1]
    walks = np.cumsum(rng.normal(0, 0.15, (dates, FIELDS)), axis=0) * (np.arange(FIELDS) % 2)
    series = scene * np.exp(walks[:, fields])
    series[FLOOD_DATE, flood_of(side)] *= 10 ** (FLOOD_DB / 10)
    return series

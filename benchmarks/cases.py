"""Seeded noisy images that cross content, noise family, level, correlation, clipping and size."""

from functools import cache
from typing import NamedTuple

import numpy as np
from common import grey_images
from scipy import ndimage

import lure_toolkit as lt
from lure_toolkit.noise.correlation import bell_lags

CONTENTS = "photograph", "flat fields", "fine texture", "point targets", "objects on black"
FAMILIES = "lognormal", "gamma", "nakagami", "gaussian", "photons", "thermal floor", "grey map"
SIDES = 64, 96, 128, 192, 256, 384

# The settings were chosen on the first pool of photographs. The second is kept for reporting.
POOLS = {
    "development": [("train400", slice(0, 200, 5)), ("afhq", slice(10))],
    "fresh": [("set12", slice(None)), ("kodak", slice(None)), ("afhq", slice(20, 40))],
}


class Case(NamedTuple):
    content: str
    family: str
    level: float
    lag: float
    is_clipped: bool
    is_rounded: bool
    clean: np.ndarray
    noisy: np.ndarray
    noise: lt.NoiseModel

    def __str__(self):
        flags = ", clipped" * self.is_clipped + ", rounded" * self.is_rounded
        size = f"{len(self.clean)}²"
        return f"{self.content}, {size}, {self.family} {self.level:.3f}, lag {self.lag}{flags}"


@cache
def photographs(data, pool):
    return [image for folder, which in POOLS[pool] for image in grey_images(data, folder, which)]


def photograph(images, side, rng):
    """Return a crop, or the whole photograph if that is smaller."""
    image = images[rng.integers(len(images))]
    side = min(side, *image.shape)
    top, left = (rng.integers(length - side + 1) for length in image.shape)
    return np.maximum(image[top : top + side, left : left + side], 4)


def fields(side, rng):
    """Return cells of constant brightness."""
    count = max(3, side**2 // rng.integers(24, 64) ** 2)
    seeds = np.ones((side, side), bool)
    seeds[tuple(rng.integers(side, size=(2, count)))] = False
    nearest = ndimage.distance_transform_edt(seeds, return_distances=False, return_indices=True)
    return np.exp(rng.uniform(np.log(15), np.log(230), (side, side)))[tuple(nearest)]


def texture(side, rng):
    """Return a random texture with no smooth area, whose energy falls slowly with frequency."""
    radius = np.hypot(*np.ix_(np.fft.fftfreq(side), np.fft.rfftfreq(side)))
    spectrum = np.fft.rfft2(rng.standard_normal((side, side)))
    grain = np.fft.irfft2(spectrum * (radius + 0.05) ** -rng.uniform(0.8, 1.6), (side, side))
    patchy = ndimage.gaussian_filter(rng.standard_normal((side, side)), 10, mode="wrap")
    grain *= np.exp(0.3 * patchy / patchy.std())
    return np.clip(100 * np.exp(rng.uniform(0.1, 0.4) * grain / grain.std()), 4, 255)


def scene(content, images, side, rng):
    if content == "photograph":
        return photograph(images, side, rng)
    if content == "fine texture":
        return texture(side, rng)
    if content == "flat fields":
        return fields(side, rng)
    if content == "point targets":
        clean = fields(side, rng) / 4
        places = tuple(rng.integers(side, size=(2, side**2 // 500)))
        clean[places] *= rng.uniform(4, 30, places[0].size)
        return clean
    clean = photograph(images, side, rng)
    blobs = ndimage.gaussian_filter(rng.standard_normal(clean.shape), len(clean) / 12)
    return np.where(blobs > np.quantile(blobs, rng.uniform(0.3, 0.7)), clean, 0)


def noise_model(family, level, brightness, lags, rng):
    """Return noise whose deviation is about `level` times the typical `brightness`."""
    looks, deviation = 1 / level**2, level * brightness
    if family == "lognormal":
        return lt.Lognormal(0.8 * level, mean=1, correlation=lags)
    if family == "gamma":
        return lt.Gamma(looks, correlation=lags)
    if family == "nakagami":
        return lt.Nakagami(looks, mean=1, correlation=lags)
    if family == "gaussian":
        return lt.Gaussian(0.6 * deviation, correlation=lags)
    if family == "thermal floor":
        return lt.Gamma(looks, floor=brightness * rng.uniform(0.2, 1), correlation=lags)
    if family == "photons":
        gain = (0.6 * deviation) ** 2 / brightness
        return lt.PoissonGaussian(gain, rng.choice([0, 0.2]) * deviation, correlation=lags)
    # A tone curve whose slope peaks in the middle greys.
    greys = np.linspace(0, 255, 9)
    slope = 0.3 + np.exp(-(((greys - rng.uniform(70, 160)) / 60) ** 2))
    return lt.VarianceCurve(greys, 0.25 * deviation * slope, correlation=lags)


def make_case(data, pool, number):
    rng = np.random.default_rng([number, [*POOLS].index(pool)])
    family = FAMILIES[number % len(FAMILIES)]
    content = rng.choice(CONTENTS, p=[0.4, 0.15, 0.15, 0.15, 0.15])
    side = rng.choice(SIDES, p=[0.1, 0.15, 0.25, 0.25, 0.2, 0.05])
    clean = scene(content, photographs(data, pool), side, rng)
    level, lag = 0.02 ** (rng.uniform() ** 1.5), rng.choice([0, 0.3, 0.6], p=[0.6, 0.2, 0.2])
    brightness = np.median(clean[clean > 0])
    noise = noise_model(family, level, brightness, bell_lags(lag), rng)
    noisy = noise.corrupt_planes(clean, rng)
    # A file's range holds the scene, but not all of its noise. Rounding is finer than the noise.
    is_clipped = rng.uniform() < 0.3
    is_rounded = rng.uniform() < 0.4 and float(np.std(noisy - clean)) > 3
    noisy = np.clip(noisy, 0, clean.max()) if is_clipped else noisy
    noisy = noisy.round() if is_rounded else noisy
    return Case(str(content), family, level, lag, is_clipped, is_rounded, clean, noisy, noise)

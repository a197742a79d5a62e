"""The manual's table of settings that give SNAP's filters, against SNAP's formulae."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import lure_toolkit as lt

LOOKS, DAMPING = 4, 2
ROW, COLUMN = np.indices((7, 7)) - 3
ACROSS_EDGES = [(0, 1), (1, 0), (1, 1), (1, -1)]


def relative_variance(values):
    return values.var(ddof=1) / values.mean() ** 2


def kuan(values, centre, noise):
    weight = max(1 - noise / relative_variance(values), 0) / (1 + noise)
    return values.mean() + weight * (centre - values.mean())


def lee(window):
    weight = max(1 - 1 / LOOKS / relative_variance(window), 0)
    return window.mean() + weight * (window[3, 3] - window.mean())


def frost(window):
    distance = np.maximum(abs(ROW), abs(COLUMN))
    return np.average(window, weights=np.exp(-DAMPING * relative_variance(window) * distance))


def gamma_map(window):
    mean, centre, excess = window.mean(), window[3, 3], relative_variance(window) - 1 / LOOKS
    if not 0 < excess < 1 / LOOKS:
        return mean if excess <= 0 else centre
    a = (1 + 1 / LOOKS) / excess
    b = (a - LOOKS - 1) * mean
    return (b + np.sqrt(b**2 + 4 * a * LOOKS * mean * centre)) / (2 * a)


def refined_lee(window):
    parts = {
        (i, j): window[2 + 2 * i :, 2 + 2 * j :][:3, :3] for i in (-1, 0, 1) for j in (-1, 0, 1)
    }
    means = {place: part.mean() for place, part in parts.items()}
    i, j = max(ACROSS_EDGES, key=lambda d: abs(means[d] - means[-d[0], -d[1]]))
    i, j = min((i, j), (-i, -j), key=lambda side: abs(means[side] - means[0, 0]))
    noise = np.mean(sorted(map(relative_variance, parts.values()))[:5])
    return kuan(window[i * ROW + j * COLUMN >= 0], window[3, 3], noise)


def lee_sigma(window):
    first = kuan(window[2:5, 2:5], window[3, 3], 1 / LOOKS)
    return kuan(
        window[(window >= 0.378 * first) & (window <= 2.094 * first)], window[3, 3], 0.3991**2
    )


SNAP = {
    "Boxcar": np.mean, "Median": np.median, "Lee": lee, "Gamma Map": gamma_map, "Frost": frost,
    "Refined Lee": refined_lee, "Lee Sigma": lee_sigma,
}  # fmt: skip


@pytest.mark.parametrize("name", SNAP)
def test_the_settings_in_the_manual(name, clean):
    manual = (Path(__file__).parents[2] / "docs" / "denoisers.md").read_text(encoding="utf-8")
    call, percent = re.search(rf"\n\| {name} \| `(.*?)` \| (\d+)% \|", manual).groups()
    denoiser = eval(call, {"lt": lt, "K": DAMPING, "L": LOOKS}).replace(noise=lt.Gamma(LOOKS))
    noisy = lt.Gamma(LOOKS).corrupt(clean[:64, :64], 0)
    theirs = ndimage.generic_filter(noisy, lambda values: SNAP[name](values.reshape(7, 7)), 7)
    bound = int(percent) / 100 + 1e-9
    ratio = (denoiser(noisy) / theirs)[3:-3, 3:-3]
    assert ratio.mean() == pytest.approx(getattr(denoiser, "mean_gain", 1), abs=bound / 4)
    assert ratio.std() < bound

"""The level and the correlation of noise in patches where it is additive."""

from functools import cache

import numpy as np

from lure_toolkit.noise.correlation import lag_one
from lure_toolkit.noise.flatness import Measurement, measure_noise, patch_energies
from lure_toolkit.noise.patches import Patches, Sampler
from lure_toolkit.noise.spectrum import CAUTIOUS, CORRELATED, WHITE, FitOptions
from lure_toolkit.runtime.backends import Array

LONG_CORRELATION = 0.8

# When a correlation is the noise's and not the texture's. ``benchmarks/noise.py`` checks these.
_MOST_WHITE_TEXTURE = 0.6  # beyond this share of the spectrum, no white noise lies under it
_MOSTLY_FLAT = 0.65  # of the patches
_TEXTURE_CORRELATION = {True: 0.02, False: 0.06}  # what texture adds, by whether it is mostly flat
_WEAK_CORRELATION = 0.1
_MUCH_MORE = 1.3
_MUCH_EXPLAINED = 0.4  # of the patches


def energies_of(patches: Patches) -> tuple[Array, float]:
    """Return the spectrum of each patch's noise, and the independent pixels behind them all."""
    values = patches.values
    if (layers := values.shape[1]) > 1:
        values = (values - values.mean(axis=1, keepdims=True)) * np.sqrt(layers / (layers - 1))
    return patch_energies(values).mean(axis=1), patches.pixels * max(layers - 1, 1)


def measure_level(sample: Sampler, all_flat: bool) -> tuple[Measurement, Patches]:
    """Measure on the side of patch that suits the noise.

    Small patches find flat spots in a busy scene, so they decide whether the noise is correlated.
    Larger ones see the whole correlation, and are less swayed by a long tail.
    """
    sample = cache(sample)
    energies = cache(lambda side: energies_of(sample(side)))
    trial, patches = measure_noise(*energies(8), CAUTIOUS, all_flat=all_flat), sample(8)

    def measure(side: int, options: FitOptions) -> tuple[Measurement, Patches]:
        found = measure_noise(*energies(side), options, all_flat=all_flat)
        return found._replace(support=float(trial.flat.mean())), sample(side)

    def widest(options: FitOptions) -> tuple[Measurement, Patches]:
        """Take larger patches, unless none of them is flat, so that they read more."""
        large = measure(16, options)
        return large if large[0].sigma < _MUCH_MORE * trial.sigma else measure(8, options)

    chance = 3 / np.sqrt(patches.pixels * trial.flat.mean())
    correlation = max(lag_one(trial.lags))
    if correlation > LONG_CORRELATION:
        return measure(32, CORRELATED)
    white = measure(8, WHITE)
    has_white_floor = white[0].texture < _MOST_WHITE_TEXTURE
    is_mostly_flat = bool(trial.flat.mean() > _MOSTLY_FLAT)
    from_texture = (trial.texture + _TEXTURE_CORRELATION[is_mostly_flat]) * has_white_floor
    if correlation > max(chance, from_texture):
        return widest(CORRELATED)
    if correlation > max(chance, _WEAK_CORRELATION):
        # Texture is uneven, so a correlation that explains much of the image is the noise's.
        correlated = widest(CORRELATED)
        if correlated[0].flat.mean() > _MUCH_EXPLAINED:
            return correlated
    return widest(WHITE) if is_mostly_flat else white

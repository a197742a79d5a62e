"""PyWavelets' transform along one axis as sparse matrices.

They give each coefficient's noise variance, also at the borders, and what one pixel touches.
"""

from functools import lru_cache
from typing import Final, NamedTuple

import numpy as np
import pywt
from scipy import sparse

from lure_toolkit.runtime.backends import Array

BOUNDARY: Final = "symmetric"


class Band(NamedTuple):
    """The low-pass or the high-pass coefficients of one level, along one axis."""

    analysis: sparse.csr_array  # coefficients × samples
    synthesis: sparse.csr_array  # samples × coefficients


class Footprints(NamedTuple):
    """For each sample, the coefficients that its output draws on, in compressed rows."""

    starts: Array
    coefficients: Array
    analysis: Array
    synthesis: Array


@lru_cache(maxsize=32)
def axis_bands(length: int, wavelet: str, levels: int) -> list[tuple[Band, Band]]:
    """Return the low-pass and the high-pass band of each level, finest first."""
    filters = pywt.Wavelet(wavelet)
    identity = sparse.eye_array(length, format="csr")
    parent, bands = Band(identity, identity), []
    for _ in range(levels):
        low, high = (
            _split(parent, analysis, synthesis)
            for analysis, synthesis in zip(
                filters.filter_bank[:2], filters.filter_bank[2:], strict=True
            )
        )
        bands.append((low, high))
        parent = low
    return bands


def _split(parent: Band, analysis: list[float], synthesis: list[float]) -> Band:
    length, taps = parent.analysis.shape[0], len(analysis)
    count = pywt.dwt_coeff_len(length, taps, BOUNDARY)
    coefficient, tap = np.divmod(np.arange(count * taps), taps)
    read = np.pad(np.arange(length), taps, BOUNDARY)[2 * coefficient + 1 - tap + taps]
    forward = sparse.csr_array((np.take(analysis, tap), (coefficient, read)), (count, length))
    written = 2 * coefficient + 2 - taps + tap
    kept = (written >= 0) & (written < length)
    entries = np.take(synthesis, tap[kept]), (written[kept], coefficient[kept])
    return Band(
        forward @ parent.analysis, parent.synthesis @ sparse.csr_array(entries, (length, count))
    )


@lru_cache(maxsize=32)
def lag_gains(length: int, wavelet: str, levels: int, lags: int) -> list[tuple[Array, ...]]:
    """For each band of `axis_bands`, what each lag of a covariance adds to each variance."""

    def gains(band: Band) -> Array:
        padding = sparse.csr_array((band.analysis.shape[0], lags // 2))
        padded = sparse.hstack([padding, band.analysis, padding], format="csr")
        products = (band.analysis * padded[:, lag : lag + length] for lag in range(lags))
        return np.stack([product.sum(axis=1) for product in products], axis=1)

    return [tuple(map(gains, level)) for level in axis_bands(length, wavelet, levels)]


@lru_cache(maxsize=32)
def footprints(length: int, wavelet: str, levels: int) -> list[tuple[Footprints, ...]]:
    """Return the `Footprints` in each band of `axis_bands`."""

    def tabulate(band: Band) -> Footprints:
        entries = band.synthesis.tocoo()
        analysis = band.analysis[entries.col, entries.row]
        starts, coefficients = (
            band.synthesis.indptr.astype(np.uint64),
            entries.col.astype(np.uint64),
        )
        return Footprints(starts, coefficients, analysis, entries.data)

    return [tuple(map(tabulate, level)) for level in axis_bands(length, wavelet, levels)]

"""The 2-D transforms of a block, and what they make of the noise."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from lure_toolkit.denoisers.bm3d.blocks import SIDE

_TAPER = np.kaiser(SIDE, 2.0)

# The weight of each pixel of a block when blocks are averaged back into the image.
WINDOW = np.outer(_TAPER, _TAPER).astype(np.float32)


def _bior_basis() -> np.ndarray:
    """Return the periodic bior1.5 wavelet transform as a matrix with rows of unit norm."""
    low_pass = np.array([3, -3, -22, 22, 128, 128, 22, -22, -3, 3]) / 256
    coarse, details = np.eye(SIDE), np.empty((0, SIDE))
    while len(coarse) > 1:
        details = np.vstack([coarse[::2] - coarse[1::2], details])
        taps = [tap * np.roll(coarse, 4 - index, axis=0) for index, tap in enumerate(low_pass)]
        coarse = np.sum(taps, axis=0)[::2]
    basis = np.vstack([coarse, details])
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


BIOR = _bior_basis()
DCT = dct(np.eye(SIDE), axis=0, norm="ortho")


class Transform(NamedTuple):
    """A separable block transform, prepared for the kernels.

    Attributes
    ----------
    forward, inverse
        A matrix stacked on its transpose. The inverse includes `WINDOW`.
    noise
        Shape (lags down, lags right, 8, 8), lag zero in the centre: the covariance of each
        coefficient's noise between two blocks that lie this far apart.
    """

    forward: np.ndarray
    inverse: np.ndarray
    noise: np.ndarray


def prepare(basis: np.ndarray, covariance: np.ndarray) -> Transform:
    """Return the transform whose 1-D analysis vectors are the rows of ``basis``."""
    return _prepare(basis.tobytes(), covariance.astype(float).tobytes(), covariance.shape)


@lru_cache(maxsize=16)
def _prepare(vectors: bytes, lags: bytes, shape: tuple[int, ...]) -> Transform:
    basis, covariance = (
        np.frombuffer(vectors).reshape(SIDE, SIDE),
        np.frombuffer(lags).reshape(shape),
    )
    inverse = _TAPER[:, None] * np.linalg.inv(basis)
    lagged = [np.correlate(vector, vector, "full") for vector in basis]

    def convolutions(lags: int) -> np.ndarray:
        """Return, for each vector, the matrix that convolves with its autocorrelation."""
        matrices = np.zeros((SIDE, lags + 2 * SIDE - 2, lags))
        for lag in range(lags):
            matrices[:, lag : lag + 2 * SIDE - 1, lag] = lagged
        return matrices

    down, right = map(convolutions, covariance.shape)
    noise = np.einsum("uyj,vxj->yxuv", down @ covariance, right)
    parts = [basis, basis.T], [inverse, inverse.T], noise
    return Transform(*(np.ascontiguousarray(part, np.float32) for part in parts))

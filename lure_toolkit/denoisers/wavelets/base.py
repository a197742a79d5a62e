"""What wavelet methods share: the transform, and the noise of its coefficients."""

from dataclasses import replace
from typing import Any

import numpy as np
import pywt

from lure_toolkit.denoisers.homomorphic import Homomorphic
from lure_toolkit.denoisers.parameters import Parameter, Rule, one_of
from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.denoisers.wavelets.operators import BOUNDARY, lag_gains
from lure_toolkit.runtime.backends import Array

# Whether each detail band is high-pass down and across, in the order of PyWavelets.
DETAILS = ((1, 0), (0, 1), (1, 1))

_NAME = Rule(lambda name: name in pywt.wavelist(kind="discrete"), "a name such as haar or sym4")


class WaveletShrinkage(Homomorphic):
    """A base for methods that shrink detail coefficients. A subclass writes `shrink`.

    Parameters
    ----------
    wavelet : str
        A discrete wavelet of PyWavelets.
    levels : int
        The depth of the transform, from 1 to 8.
    """

    wavelet = Parameter("sym4", rule=_NAME)
    levels = Parameter(4, rule=one_of(range(1, 9)))

    def shrink(self, band: Array, deviation: Array, level: int, pixels: int) -> Array:
        """Return one detail band, shrunk.

        Parameters
        ----------
        band, deviation : ndarray
            The coefficients, and the standard deviation of the noise in each.
        level : int
            0 for the finest.
        pixels : int
            The size of the image.
        """
        raise NotImplementedError(f"{self.name} must define shrink.")

    @property
    def traits(self) -> Traits:
        """A tile gets the length of the coarsest wavelet as context, and keeps to its grid."""
        grid = 2**self.levels
        return replace(
            super().traits, least_margin=pywt.Wavelet(self.wavelet).dec_len * grid, grid=grid
        )

    def filter_additive(self, image: Array) -> Array:
        """Transform, shrink the details and invert."""
        approximation, details = self._decompose(image)
        shrunk = self._shrink_all(details, self._deviations(image.shape), image.size)
        restored = pywt.waverec2([approximation, *shrunk[::-1]], self.wavelet, BOUNDARY)
        return restored[: image.shape[0], : image.shape[1]]

    def _decompose(self, image: Array) -> tuple[Array, list[Any]]:
        details = []
        for _ in range(self.levels):
            image, bands = pywt.dwt2(image, self.wavelet, BOUNDARY)
            details.append(bands)
        return image, details

    def _shrink_all(self, details: list[Any], deviations: list[Any], pixels: int) -> list[Any]:
        return [
            tuple(self.shrink(*band, level, pixels) for band in zip(*bands, strict=True))
            for level, bands in enumerate(zip(details, deviations, strict=True))
        ]

    def _deviations(self, shape: tuple[int, ...]) -> list[list[Array]]:
        covariance = self.additive_noise.additive_covariance
        down, across = (
            lag_gains(length, self.wavelet, self.levels, lags)
            for length, lags in zip(shape, covariance.shape, strict=True)
        )
        floor = 1e-12 * covariance.max()  # a single row has no details down
        return [
            [np.sqrt(np.maximum(rows[y] @ covariance @ columns[x].T, floor)) for y, x in DETAILS]
            for rows, columns in zip(down, across, strict=True)
        ]

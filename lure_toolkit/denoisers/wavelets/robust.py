"""Wavelet denoising under a Huber loss."""

import numpy as np

from lure_toolkit.denoisers.parameters import COUNT, POSITIVE, Parameter, Range
from lure_toolkit.denoisers.wavelets.base import WaveletShrinkage
from lure_toolkit.denoisers.wavelets.threshold import thresholded
from lure_toolkit.runtime.backends import Array


class RobustWavelet(WaveletShrinkage):
    """The method of Sardy, Tseng and Bruce (2001), for noise with long tails.

    It minimises ½‖z − Wa − w‖² + λ‖a‖₁ + τ‖w‖₁, in turn over coefficients a and outliers w.

    Parameters
    ----------
    threshold : float
        λ, in standard deviations of each coefficient's noise.
    cutpoint : float
        τ, in units of the noise's σ. A large one gives plain soft thresholding.
    iterations : int
        The number of turns.
    wavelet, levels
        See `WaveletShrinkage`.
    """

    threshold = Parameter(1.5, Range(0.3, 8.0), POSITIVE)
    cutpoint = Parameter(2.0, Range(0.5, 6.0), POSITIVE)
    iterations = Parameter(8, rule=COUNT)

    def shrink(self, band: Array, deviation: Array, level: int, pixels: int) -> Array:
        """Apply the soft threshold."""
        return thresholded(band, self.threshold * deviation, False)

    def filter_additive(self, image: Array) -> Array:
        """Relax the two blocks in turn."""
        outliers = np.zeros(image.shape)
        for _ in range(self.iterations):
            estimate = super().filter_additive(image - outliers)
            outliers = thresholded(
                image - estimate, self.cutpoint * self.additive_noise.sigma, False
            )
        return estimate

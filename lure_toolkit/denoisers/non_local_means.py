"""Non-local means, on scikit-image's implementation."""

import numpy as np
from skimage.restoration import denoise_nl_means

from lure_toolkit.denoisers.homomorphic import Homomorphic
from lure_toolkit.denoisers.parameters import COUNT, ODD, POSITIVE, Parameter, Range
from lure_toolkit.runtime.backends import Array


class NonLocalMeans(Homomorphic):
    """Average the pixels whose surrounding patches look alike (Buades, Coll and Morel, 2005).

    Parameters
    ----------
    cutoff : float
        The patch distance at which weights fade, in units of the noise's σ.
    patch : int
        The side of a patch.
    search : int
        How many pixels away patches are sought.
    """

    cutoff = Parameter(0.6, Range(0.2, 4.0), POSITIVE)
    patch = Parameter(7, Range(3, 11, step=2), ODD)
    search = Parameter(6, rule=COUNT)

    @property
    def filter_reach(self) -> int:
        """The search distance and half a patch."""
        return self.search + self.patch // 2 + 1

    def filter_additive(self, image: Array) -> Array:
        """Filter in units of σ."""
        sigma = self.additive_noise.sigma
        filtered = denoise_nl_means(image / sigma, self.patch, self.search, self.cutoff, sigma=1)
        return sigma * np.reshape(filtered, image.shape)

"""The moving average."""

from dataclasses import replace

import numpy as np

from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.denoisers.window.base import WindowFilter, window_moments
from lure_toolkit.runtime.backends import Array


class Boxcar(WindowFilter):
    """The mean of each window, also called spatial multilooking.

    Parameters
    ----------
    window : int
        The odd side of the window.
    """

    @property
    def traits(self) -> Traits:
        """Its weights are the same for every element of a polarimetric matrix."""
        return replace(super().traits, matrix_filter=self._filter_matrix)

    def _filter_matrix(self, elements: Array, span: Array) -> Array:
        return np.array([*map(self.filter, elements)])

    def filter_band(self, padded: Array, centres: Array) -> Array:
        """Average each window."""
        return window_moments(padded, centres)[0]

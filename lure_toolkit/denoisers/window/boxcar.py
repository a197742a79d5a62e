"""The moving average."""

from lure_toolkit.denoisers.window.base import WindowFilter, window_moments
from lure_toolkit.runtime.backends import Array


class Boxcar(WindowFilter):
    """The mean of each window, also called spatial multilooking.

    Parameters
    ----------
    window : int
        The odd side of the window.
    """

    def filter_band(self, padded: Array, centres: Array) -> Array:
        """Average each window."""
        return window_moments(padded, centres)[0]

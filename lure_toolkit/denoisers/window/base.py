"""What window filters share: bands of rows on threads, and local moments."""

import numpy as np

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.parameters import ODD, Parameter, Range
from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.compiled import kernel
from lure_toolkit.runtime.threads import in_threads

_BAND_PIXELS = 2**16


class WindowFilter(Denoiser):
    """A base for filters of one window. A subclass writes `filter_band`.

    Windows hold only the pixels that exist: none beyond the border, and none that are missing.
    The centre of each window is passed apart from its surroundings, so the exact risk costs only
    one more pass of the same kernel.

    Parameters
    ----------
    window : int
        The odd side of the window.
    """

    window = Parameter(7, Range(3, 31, step=2), ODD)

    @property
    def traits(self) -> Traits:
        """Windows leave missing pixels out, so they need no filling."""
        return Traits(takes_gaps=True)

    def filter_band(self, padded: Array, centres: Array) -> Array:
        """Return the local mean of Y for a band of rows.

        Parameters
        ----------
        padded : ndarray
            The band with ``window // 2`` more pixels on every side, NaN where there are none.
        centres : ndarray
            The value that each window has at its centre, in place of the one in `padded`.
        """
        raise NotImplementedError(f"{self.name} must define filter_band(self, padded, centres).")

    @property
    def filter_reach(self) -> int:
        """Half the window."""
        return self.window // 2

    def filter(self, image: Array) -> Array:
        """Filter with every centre as it is."""
        return self._filter_centres(image, image)

    def filter_response(self, image: Array, replacement: Array) -> Array:
        """Filter with every centre replaced."""
        return self._filter_centres(image, replacement)

    def _filter_centres(self, image: Array, replacement: Array) -> Array:
        reach, mean = self.window // 2, self.noise.mean
        padded = np.full([length + 2 * reach for length in image.shape], np.nan)
        padded[reach : reach + image.shape[0], reach : reach + image.shape[1]] = image
        filtered = np.empty(image.shape)
        height = max(_BAND_PIXELS // image.shape[1], 8)

        def filter_from(top: int) -> None:
            rows = slice(top, top + height)
            band = self.filter_band(padded[top : top + height + 2 * reach], replacement[rows])
            np.divide(band, mean, out=filtered[rows])

        in_threads(filter_from, range(0, len(image), height))
        return filtered


@kernel
def window_moments(padded: Array, centres: Array) -> tuple[Array, Array]:
    """Return the mean and the variance (divisor n − 1) of each window.

    Each window is summed afresh: a running sum would carry the rounding error of a bright target
    into the dark pixels behind it.
    """
    rows, columns = centres.shape
    reach = (padded.shape[0] - rows) // 2
    means, variances = np.empty((rows, columns)), np.empty((rows, columns))
    down = np.empty((3, padded.shape[1]))  # count, sum and sum of squares
    whole = np.empty((3, columns))
    for i in range(rows):
        down[:] = 0
        for y in range(i, i + 2 * reach + 1):
            for x in range(padded.shape[1]):
                valid = not np.isnan(padded[y, x])
                value = padded[y, x] if valid else 0.0
                down[0, x] += 1.0 if valid else 0.0
                down[1, x] += value
                down[2, x] += value * value
        whole[:] = 0
        for moment in range(3):
            for offset in range(2 * reach + 1):
                shifted = down[moment, offset:]
                for j in range(columns):
                    whole[moment, j] += shifted[j]
        stored = padded[i + reach, reach:]
        for j in range(columns):
            count, change = whole[0, j], centres[i, j] - stored[j]
            total = whole[1, j] + change
            squares = whole[2, j] + change * (centres[i, j] + stored[j])
            means[i, j] = total / count
            variances[i, j] = max(squares - total * means[i, j], 0.0) / max(count - 1, 1.0)
    return means, variances

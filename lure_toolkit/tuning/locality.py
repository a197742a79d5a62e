"""Whether a function gives nearly the same values in a window as in the whole image."""

import itertools

import numpy as np

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import DenoiserError
from lure_toolkit.denoisers.running import denoise_planes
from lure_toolkit.images import Image
from lure_toolkit.images.sampling import Place, off_the_grid, sample_windows, spread_windows
from lure_toolkit.runtime.backends import Array

WINDOWS = 3

_OF_CHANGE, _OF_RISK = 0.005, 0.1


def is_local(denoiser: Denoiser, image: Image, result: Array, side: int, risk_share: float) -> bool:
    """Compare the middles of a few windows with `result`, which is the whole image's.

    They may differ by a small part of what the denoiser removes, or of the error that it leaves.
    `risk_share` is that error over the input's.
    """
    whole, differences, changes = image.with_source(result), 0.0, 0.0
    places = [Place(0, off_the_grid(window, image)) for _, window in spread_windows([image], side)]
    windows = sample_windows([image], places)
    for (_, window), crop in itertools.islice(windows, WINDOWS):
        try:
            own = denoise_planes(denoiser, crop)
        except DenoiserError:
            return False
        middle = np.s_[:, *(slice(n // 4, n - n // 4) for n in crop.shape[3:])]
        theirs = whole.crop(window).planes[middle]
        differences += np.nansum((own[middle] - theirs) ** 2)
        changes += np.nansum((crop.planes[middle] - theirs) ** 2)
    return differences <= max(_OF_CHANGE, _OF_RISK * min(risk_share, 1)) * changes

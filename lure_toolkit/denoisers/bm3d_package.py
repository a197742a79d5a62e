"""The bm3d package of Tampere University behind the `Denoiser` interface."""

import threading
from dataclasses import replace
from types import ModuleType

import numpy as np

from lure_toolkit.denoisers.homomorphic import Homomorphic
from lure_toolkit.denoisers.parameters import COUNT, ODD, POSITIVE, Parameter, Range, one_of
from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.runtime.backends import Array
from lure_toolkit.runtime.threads import free_threads

_SMALLEST_SIDE = 32  # the package kills the process on an image of one block
_ONE_CALL = threading.Lock()


class BM3DPackage(Homomorphic):
    """The reference BM3D, from the extra ``bm3d``. Its licence allows non-commercial use only.

    The defaults are the package's standard profile. It is told that pixels are independent, so
    `strength` must make up for correlation. Any parameter can be put in the space of `tune`.

    Parameters
    ----------
    strength : float
        The factor on the noise's σ.
    threshold, wiener : float
        The profile's ``lambda_thr3d`` and ``mu2``. By default the package chooses them.
    step : int
        The spacing of reference blocks in both stages.
    window : int
        The odd side of the search window in both stages.
    group, wiener_group : int
        The most blocks in a group, in the first stage and in the second.
    """

    strength = Parameter(1.0, Range(0.5, 5.0), POSITIVE)
    threshold = Parameter(None, rule=POSITIVE)
    wiener = Parameter(None, rule=POSITIVE)
    step = Parameter(3, rule=one_of(range(1, 9)))
    window = Parameter(39, rule=ODD)
    group = Parameter(16, rule=COUNT)
    wiener_group = Parameter(32, rule=COUNT)

    @property
    def traits(self) -> Traits:
        """The package's library hangs or aborts if two threads call it."""
        return replace(super().traits, is_thread_safe=False)

    def filter_additive(self, image: Array) -> Array:
        """Run both stages, on the range from 0 to 1 that the profile's thresholds assume."""
        package = _import_package()
        profile = package.BM3DProfile()
        profile.lambda_thr3d, profile.mu2 = self.threshold, self.wiener
        profile.step_ht = profile.step_wiener = self.step
        profile.search_window_ht = profile.search_window_wiener = self.window
        profile.max_3d_size_ht, profile.max_3d_size_wiener = self.group, self.wiener_group
        profile.num_threads = free_threads()
        low, span = image.min(), np.ptp(image) or 1.0
        padding = [(0, max(_SMALLEST_SIDE - side, 0)) for side in image.shape]
        padded = np.pad((image - low) / span, padding, "symmetric")
        sigma = self.strength * self.additive_noise.sigma / span
        with _ONE_CALL:  # also where the caller has asked for several workers
            filtered = package.bm3d(padded, sigma, profile)
        return filtered[: image.shape[0], : image.shape[1]] * span + low


def _import_package() -> ModuleType:
    try:
        import bm3d
    except (ImportError, OSError) as error:
        raise ImportError(
            f"The bm3d package cannot be loaded ({error}). Install the extra, "
            "lure_toolkit[bm3d], or use the built-in BM3D."
        ) from error
    return bm3d

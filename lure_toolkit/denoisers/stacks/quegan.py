"""Quegan's multi-temporal filter."""

import numpy as np

from lure_toolkit.denoisers.parameters import ODD, Parameter, Range
from lure_toolkit.denoisers.stacks.base import StackFilter
from lure_toolkit.denoisers.stacks.layers import Layers
from lure_toolkit.images.local_means import masked_mean
from lure_toolkit.runtime.backends import Array


class Quegan(StackFilter):
    """The multi-temporal filter of Quegan and Yu (2001), as in SNAP: mₜ · meanₖ(Yₖ / mₖ).

    Here m is the mean of a window, and k runs over all the planes that have data at a pixel. Under
    noise that is not multiplicative, it adds the mean of the differences Yₖ − mₖ instead.

    Parameters
    ----------
    window : int
        The odd side of the window.
    """

    window = Parameter(7, Range(3, 31, step=2), ODD)

    @property
    def filter_reach(self) -> int:
        """Half the window."""
        return self.window // 2

    def filter_layers(self, layers: Layers) -> Array:
        """Give each plane its own local mean, and the detail of all."""
        planes, valid, models, _ = layers
        means = np.where(valid, masked_mean(planes, valid, self.window), planes)
        counts = valid.sum(axis=0).clip(min=1)
        if not all(model.multiplicative for model in models):
            return means + np.sum(planes - means, axis=0, where=valid) / counts
        gains = np.array([model.mean for model in models])[:, None, None]
        detail = np.sum(planes / means, axis=0, where=valid) / counts
        return means / gains * np.where(valid, detail, 1)

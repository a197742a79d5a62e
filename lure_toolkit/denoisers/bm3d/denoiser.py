"""Our own BM3D behind the `Denoiser` interface."""

from dataclasses import replace

from lure_toolkit.denoisers.bm3d.core import bm3d
from lure_toolkit.denoisers.homomorphic import Homomorphic
from lure_toolkit.denoisers.parameters import POSITIVE, Parameter, Range, one_of
from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.runtime.backends import Array


class BM3D(Homomorphic):
    """Two-stage block matching and 3-D filtering (Dabov et al., 2007); the default denoiser.

    Each coefficient takes its noise variance from the noise model's covariance.

    Parameters
    ----------
    threshold : float
        The first stage's hard threshold, in standard deviations of each coefficient's noise.
    wiener : float
        The factor on the noise variance in the second stage's Wiener gains.
    step : int
        The spacing of the 8×8 reference blocks, from 1 to 8.
    search : int
        How many pixels away blocks are sought, up to 31.
    group : int
        How many blocks are filtered together: a power of two. Strong noise gains from more.
    """

    threshold = Parameter(2.9, Range(1.0, 10.0), POSITIVE)
    wiener = Parameter(0.6, Range(0.03, 200.0), POSITIVE)
    step = Parameter(4, rule=one_of(range(1, 9)))
    search = Parameter(19, rule=one_of(range(32)))
    group = Parameter(16, [16, 32], one_of([2**power for power in range(9)]))

    @property
    def traits(self) -> Traits:
        """Candidates are ranked with widely spaced reference blocks, in a third of the time."""
        # Blocks match on correlated noise, which then takes a far stronger second stage.
        is_correlated = self.stated_noise is not None and self.noise.correlation is not None
        starts = ({"threshold": 2.2, "wiener": 2.0}, {"threshold": 1.8, "wiener": 15.0})
        return replace(super().traits, for_ranking={"step": 7}, other_starts=starts * is_correlated)

    def filter_additive(self, image: Array) -> Array:
        """Run both stages."""
        return bm3d(
            image,
            self.additive_noise.additive_covariance,
            threshold=self.threshold,
            wiener=self.wiener,
            step=self.step,
            search=self.search,
            group=self.group,
        )

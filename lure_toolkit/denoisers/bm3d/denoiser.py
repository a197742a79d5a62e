"""Our own BM3D behind the `Denoiser` interface."""

from dataclasses import replace

import numpy as np

from lure_toolkit.denoisers.bm3d.across import JointFilter
from lure_toolkit.denoisers.bm3d.core import Profile, bm3d
from lure_toolkit.denoisers.homomorphic import Homomorphic
from lure_toolkit.denoisers.parameters import POSITIVE, SHARE, Parameter, Range, one_of
from lure_toolkit.denoisers.stacks.layers import Layers, apply_to_groups
from lure_toolkit.denoisers.traits import Traits, is_builtin
from lure_toolkit.images import Image
from lure_toolkit.noise.relations import groups_of
from lure_toolkit.runtime.backends import AnyArray, Array
from lure_toolkit.runtime.threads import in_threads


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
    sharing : float
        How much the planes of a stack help each other; tuning on a stack chooses it. At 0 each is
        filtered alone. Above 0 they are filtered together, and this is the share of the result
        that comes from the ratio method, which relies most on their being alike.
    """

    threshold = Parameter(2.9, Range(1.0, 10.0), POSITIVE)
    wiener = Parameter(0.6, Range(0.03, 200.0), POSITIVE)
    step = Parameter(4, rule=one_of(range(1, 9)))
    search = Parameter(19, rule=one_of(range(32)))
    group = Parameter(16, [16, 32], one_of([2**power for power in range(9)]))
    sharing = Parameter(0.0, rule=SHARE)

    @property
    def traits(self) -> Traits:
        """Candidates are ranked with widely spaced reference blocks, which is faster."""
        return replace(
            super().traits, for_ranking={"step": 7}, start=self._start,
            joins_planes=self.sharing > 0,
            for_stacks={"sharing": [0.5, 0.1, 0.9, 0.0]} if is_builtin(type(self)) else {},
        )  # fmt: skip

    @property
    def _start(self) -> dict[str, float]:
        """The best settings on typical pictures, as ``benchmarks/tuning.py starts`` shows them."""
        if self.stated_noise is None:
            return {}
        # Blocks match on correlated noise, which then takes a far stronger second stage.
        area = max(float(self.noise.lags.sum()), 1.0)
        power = area * self.noise.relative_variance  # at low frequencies, beside the scene's
        return {
            "threshold": 2.7 * area**-0.15,
            "wiener": 0.6 * area**1.15 * (1 + power),
            "group": 32 if power > 0.3 else 16,
        }

    def apply(self, planes: Array, image: Image) -> AnyArray:
        """Denoise the planes one by one or, with `sharing`, in the groups that go together."""
        if not (self.sharing and image.is_stack):
            return super().apply(planes, image)
        groups = groups_of(image, self.noise)
        return apply_to_groups(self._filter_layers, groups, self.noise, planes, image)

    def _filter_layers(self, layers: Layers) -> Array:
        each = {model: self.replace(noise=model) for model in {*layers.models}}
        if len(layers.planes) == 1:
            return each[layers.models[0]].filter(layers.planes[0])[None]
        covariance = layers.models[0].additive_covariance
        profile = Profile(covariance / covariance.max(), self.step, self.search, self.group)
        joint = JointFilter(layers, self.threshold, self.wiener, profile, self.shorten_tail)
        additive = joint.result(self.sharing)

        def finish(index: int) -> None:
            model, noisy = layers.models[index], layers.planes[index]
            denoised = model.from_additive(additive[index])
            additive[index] = each[model]._finished(denoised, noisy, is_alone=False)

        in_threads(finish, np.flatnonzero(layers.group.kept).tolist())
        return additive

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

"""What the baselines for stacks share."""

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.stacks.layers import Layers, apply_to_groups
from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.images import Image
from lure_toolkit.noise.relations import whole_runs
from lure_toolkit.runtime.backends import Array


class StackFilter(Denoiser):
    """A base for filters of several planes of one scene. A subclass writes `filter_layers`."""

    def filter_layers(self, layers: Layers) -> Array:
        """Denoise the planes of one run."""
        raise NotImplementedError(f"{self.name} must define filter_layers(self, layers).")

    @property
    def traits(self) -> Traits:
        """It needs the neighbouring frames."""
        return Traits(joins_planes=True)

    def apply(self, planes: Array, image: Image) -> Array:
        """Denoise each run of frames."""
        if not image.is_stack:
            raise ValueError(
                f"{self.name} needs a stack: several dates, slices or bands of one scene. Give "
                "them as one array, or as a list with stack=True (--stack)."
            )
        runs = whole_runs(image, self.noise)
        return apply_to_groups(self.filter_layers, runs, self.noise, planes, image)

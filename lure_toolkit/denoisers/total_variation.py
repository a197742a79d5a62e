"""Total variation, on scikit-image's solver."""

from skimage.restoration import denoise_tv_chambolle

from lure_toolkit.denoisers.homomorphic import Homomorphic
from lure_toolkit.denoisers.parameters import COUNT, POSITIVE, Parameter, Range
from lure_toolkit.runtime.backends import Array


class TotalVariation(Homomorphic):
    """Minimise ½‖u − z‖² + weight·σ·TV(u), with z the log of the image (Chambolle, 2004).

    Parameters
    ----------
    weight : float
        In units of the noise's σ.
    iterations : int
        A fixed count: a stopping rule would make the output jump, and its risk estimate with it.
    """

    weight = Parameter(1.0, Range(0.05, 20.0), POSITIVE)
    iterations = Parameter(50, rule=COUNT)

    @property
    def filter_reach(self) -> int:
        """One pixel for each iteration."""
        return self.iterations

    def filter_additive(self, image: Array) -> Array:
        """Run the iterations."""
        weight = self.weight * self.additive_noise.sigma
        return denoise_tv_chambolle(image, weight, eps=0, max_num_iter=self.iterations)

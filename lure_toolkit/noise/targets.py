"""Bright point targets: the one test for a pixel that is too bright to be noise."""

from dataclasses import dataclass

from scipy import special

from lure_toolkit.images.local_means import box_mean, window_counts
from lure_toolkit.noise.model import NoiseModel
from lure_toolkit.runtime.backends import AnyArray, Array, namespace, to_device_of


@dataclass(frozen=True)
class TargetDetector:
    """Tests pixels against a background, which is an estimate of the clean value around each.

    Parameters
    ----------
    noise : NoiseModel
    odds : float
        The probability that noise alone makes a pixel bright enough to count.
    least_contrast : float
        Under speckle, a target must also be this many times as bright as its background.
    texture : float
        Under speckle, the factor by which texture may brighten a pixel that is no target.
    """

    noise: NoiseModel
    odds: float
    least_contrast: float = 0.0
    texture: float = 1.0

    @property
    def contrast(self) -> float:
        """The ratio to its background above which a pixel is a target, under speckle."""
        return max(self.least_contrast, self.texture * self.noise.quantile(1 - self.odds))

    def highest_background(self, values: AnyArray) -> AnyArray:
        """Return the background below which each value is a target."""
        if self.noise.multiplicative:
            return values / self.contrast
        noise = self.noise
        margin = noise.additive_sigma * float(special.ndtri(1 - self.odds))
        return noise.from_additive(noise.to_additive(values) - margin)

    def __call__(self, values: AnyArray, background: AnyArray) -> AnyArray:
        """Mark the targets."""
        return background < self.highest_background(values)


def surroundings(
    noisy: AnyArray, noise: NoiseModel, window: int, valid: Array | None = None
) -> AnyArray:
    """Estimate each pixel's background from the other pixels of its window.

    The mean is taken where the noise is additive, so that under speckle a target hardly raises it.
    A pixel with no valid neighbour is its own background.
    """
    xp, counts = namespace(noisy), window_counts(noisy.shape, window)
    if valid is None:
        logs = noise.to_additive(noisy)
        means = box_mean(logs, window)
    else:
        logs, shares = noise.to_additive(xp.where(valid, noisy, 1.0)), box_mean(valid, window)
        means = box_mean(logs * valid, window) / shares.clip(min=0.5 / window**2)
        counts = (counts * shares).round()
    excess = (logs - means) * to_device_of(counts / (counts - 1).clip(min=1), logs)
    return noise.from_additive(logs - excess)

"""Bright point targets, which carry no speckle and which a shrinkage of logarithms would dim."""

from collections.abc import Callable

from lure_toolkit.backends import AnyArray, beside, namespace
from lure_toolkit.local_means import box_mean, window_counts
from lure_toolkit.noise import NoiseModel

REACH = 2

# Each pair says where a pixel begins to count as a target, and where it wholly does.
ODDS = 1e-5  # that speckle exceeds the first; for the second they are a hundredth
_LEAST_CONTRAST = (8, 14)  # to its surroundings; edges and texture stay below
_TEXTURE = 1.5


def speckle_limits(noise: NoiseModel, odds: float = ODDS) -> list[float]:
    """Return the factors that speckle hardly ever, and as good as never, exceeds."""
    return [noise.quantile(1 - odds), noise.quantile(1 - odds / 100)]


def target_restorer(
    denoised: AnyArray,
    noisy: AnyArray,
    noise: NoiseModel,
    centres: AnyArray | None = None,
    odds: float = ODDS,
) -> Callable[[AnyArray], AnyArray]:
    """Find the pixels that are too bright for the result or for their surroundings.

    The function that is returned puts them back into an image, in place.

    The second test finds the targets of which the result has kept too much for the first. With
    `centres`, each pixel is judged as if it alone had that value.
    """
    xp, window = namespace(noisy), 2 * REACH + 1
    centres = noisy if centres is None else centres
    logs, counts = noise.to_additive(noisy), window_counts(noisy.shape, window)
    excess = (logs - box_mean(logs, window)) * beside(counts / (counts - 1).clip(min=1), logs)
    surroundings = noise.from_additive(logs - excess)

    limits = speckle_limits(noise, odds)
    contrasts = [max(c, _TEXTURE * limit) for c, limit in zip(_LEAST_CONTRAST, limits, strict=True)]
    bright = (centres > limits[0] * denoised) | (centres > contrasts[0] * surroundings)
    share = xp.maximum(
        *(
            (1 / (high - low) * (centres[bright] / background[bright] - low)).clip(0, 1)
            for background, (low, high) in ((denoised, limits), (surroundings, contrasts))
        )
    )

    def restore(image: AnyArray) -> AnyArray:
        image[bright] += share * (centres[bright] / noise.mean - image[bright])
        return image

    return restore

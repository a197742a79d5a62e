"""Putting back bright point targets, which have no speckle and which a log-domain filter dims."""

from collections.abc import Callable

from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.targets import TargetDetector, surroundings
from lure_toolkit.runtime.backends import AnyArray, namespace

REACH = 2
ODDS = 1e-5
"""A pixel begins to count as a target where speckle is this unlikely to be so bright."""

SURE = 0.01
"""It wholly counts at this share of those odds."""

_LEAST_CONTRASTS = 8, 14  # to its surroundings, likewise; edges and texture stay below them
_TEXTURE = 1.5


def target_restorer(
    denoised: AnyArray,
    noisy: AnyArray,
    noise: NoiseModel,
    centres: AnyArray | None = None,
    odds: float = ODDS,
    asks_surroundings: bool = True,
) -> Callable[[AnyArray], AnyArray]:
    """Find the targets, and return a function that puts them back into an image, in place.

    A pixel is tested against the result, and against its surroundings, since the result may have
    kept so much of a target that the first test misses it. With `centres`, each pixel is tested as
    if it alone had that value. A stack's result knows the targets that all planes share
    better than one plane does, so it does without the second test.
    """
    centres, both_odds = noisy if centres is None else centres, (odds, SURE * odds)
    on_result = [TargetDetector(noise, chance) for chance in both_odds]
    on_surroundings = [
        TargetDetector(noise, chance, least, _TEXTURE)
        for chance, least in zip(both_odds, _LEAST_CONTRASTS, strict=True)
    ]
    around = surroundings(noisy, noise, 2 * REACH + 1) if asks_surroundings else noisy
    bright = on_result[0](centres, denoised) | on_surroundings[0](centres, around)

    def certainty(detectors: list[TargetDetector], background: AnyArray) -> AnyArray:
        low, high = (detector.contrast for detector in detectors)
        return (1 / (high - low) * (centres[bright] / background[bright] - low)).clip(0, 1)

    share = namespace(noisy).maximum(
        certainty(on_result, denoised), certainty(on_surroundings, around)
    )

    def restore(image: AnyArray) -> AnyArray:
        image[bright] += share * (centres[bright] / noise.mean - image[bright])
        return image

    return restore

"""How much of the best candidate's smoothing is safe.

Mixing a share a of a result with its input has the risk (1 − a)·R₀ + a·R₁ − a·(1 − a)·D, where R₀
and R₁ are their risks and D is the mean square of their difference.
"""

import numpy as np

from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk.estimator import Score
from lure_toolkit.risk.observation import Observation
from lure_toolkit.risk.result import Terms, summarise

GENTLE = 0.5

_LIKELY = 2  # standard errors of the noise's level
_LITTLE = 0.025  # of the risk, which is 0.1 dB
# Many planes measure a level more precisely than real noise follows any model, and their result has
# so little error left that this decides. ``benchmarks/stacks.py oct`` shows it.
_MODEL_ERROR = 0.08  # of the variance
_IMPOSSIBLE = 4  # standard errors below zero


def is_sure_gain(
    observations: list[Observation], first: list[Score], best: list[Score], noise: NoiseModel
) -> bool:
    """Whether the best candidate loses little to the first at any likely level of the noise."""
    before, after = (Terms.of(observations, scores, noise) for scores in (first, best))
    is_joint = any(o.has_joint_planes for o in observations)
    errors = before.errors.clip(min=_MODEL_ERROR * (is_joint and noise.stderr > 0))
    factors = (np.exp(score * errors) for score in (-_LIKELY, _LIKELY))
    slack = _LITTLE * max(before.risks()[0], 0)
    return all(after.risks(factor)[0] <= before.risks(factor)[0] + slack for factor in factors)


def amount_unscored(noise: NoiseModel) -> float:
    """Return the share of a result to keep when there is no risk to go by."""
    return min(min(1 - m.texture, 1 if m.fits else GENTLE) for _, m in noise.parts)


def safe_amount(
    observations: list[Observation], scores: list[Score], noise: NoiseModel, method: str
) -> tuple[float, str | None]:
    """Return the share of the result to keep, and a note if that needs explaining."""
    risk = summarise(observations, scores, noise, method, "plain")
    is_impossible = noise.stderr > 0 and risk.mse < -_IMPOSSIBLE * risk.stderr
    if is_impossible or not risk.is_modelled:
        return min(GENTLE, amount_unscored(noise)), (
            "No noise model fits, so the gain is unknown and the image was smoothed only gently. "
            "Judge it by eye, and set smoothing (--smoothing) below or above 1 for less or more."
        )
    terms = Terms.of(observations, scores, noise)
    amount = float(risk.mse < risk.input_mse)
    if np.any(terms.shares < 1) and terms.change > 0:
        best = (risk.input_mse - risk.mse + terms.change) / (2 * terms.change)
        amount = round(float(np.clip(best, 0, 1)), 2)
    if amount == 0:
        return 0.0, (
            "No candidate setting is estimated to do better than the input, so the input is "
            "returned. To have the best result all the same, set smoothing (--smoothing) to 2."
        )
    return amount, None

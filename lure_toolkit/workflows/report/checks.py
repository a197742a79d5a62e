"""The checks of a result: their limits, and what each says to the user.

The limits were set on the development cases of ``benchmarks/verdict.py``.
"""

import math
from typing import NamedTuple

from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk import Risk
from lure_toolkit.workflows.report.verdict import Check, Status

# The first of a pair makes a result doubtful, and the second fails it.
_LOST_DETAIL = 0.02, 0.1  # shares of the area
_SHIFT = 0.1, 0.2  # standard deviations of the noise
_BY_CHANCE = 3  # standard errors that a shift may have besides
_LEAST_REMOVED = 1 / 3  # of the noise's variance
_FEWEST_PIXELS = 32**2

_BY_EYE = "Judge the result by eye."
_STATE_NOISE = (
    "If you know the noise, state it with --looks or --sigma, or point to a flat area with "
    "--region (in Python, noise=)."
)
_STATED_WRONGLY = (
    "Have this image's own noise estimated: leave out --sigma and --looks (in Python, noise=), "
    "or add --saved-noise measure to --params or --model."
)
_MEASURED_WRONGLY = f"With --params or --model, add --saved-noise measure. {_STATE_NOISE}"


class Plane(NamedTuple):
    """One band of one date or slice, with the means of `Removed` over its noisy pixels.

    `where` is empty for an image of one plane, and otherwise such as " in band 2".
    """

    where: str
    noise: NoiseModel
    pixels: float
    darkening: float
    share: float
    detail: float

    @property
    def as_worst(self) -> str:
        """Words that name it as the worst of several planes, if it is one of several."""
        return self.where and f"{self.where} (the worst case)"


def check_noise(noise: NoiseModel, misfit: str | None, risk: Risk | None, pixels: int) -> Check:
    """Check that the noise model describes the image. `misfit` is from `find_misfit`."""
    models, doubts = [model for _, model in noise.parts], " ".join(noise.all_doubts)
    finding, rest = (
        "The noise model does not fit.",
        "The other checks rely on it, and may be wrong.",
    )
    afresh = _MEASURED_WRONGLY if noise.stderr else _STATED_WRONGLY
    if not all(model.fits for model in models):
        advice = (
            "Judge the pictures by eye. If you have the image as it was before it was compressed, "
            "resized or filtered, denoise that."
        )
        return Check("noise", "failed", finding, f"{doubts} {rest}".strip(), advice)
    if misfit is not None:
        return Check("noise", "failed", finding, f"As measured here, {misfit}. {rest}", afresh)
    if risk is not None and risk.gain_interval[0] is None:
        evidence = (
            "No error of the result can be worked out under it, which happens when the model "
            f"claims more noise than the image holds. {rest}"
        )
        return Check("noise", "failed", finding, evidence, afresh)
    if texture := max(model.texture for model in models):
        evidence = (
            "Too little of the scene is flat to tell noise from fine texture. About "
            f"{texture:.0%} of the variance that was measured may be texture, and the other checks "
            "cannot tell if that was smoothed away."
        )
        finding = "The strength of the noise is uncertain."
        return Check("noise", "doubtful", finding, evidence, _STATE_NOISE, texture)
    if pixels < _FEWEST_PIXELS:
        evidence = f"Only {pixels} pixels carry noise, and the checks need {_FEWEST_PIXELS}."
        return Check("noise", "doubtful", "The image is too small to check.", evidence, _BY_EYE)
    evidence = "The model states the kind and the strength of the noise. Nothing contradicts it."
    return Check("noise", "passed", "The noise model fits.", evidence)


def check_detail(planes: list[Plane]) -> Check:
    """Check that no plane lost more than noise over much of its area."""
    worst = max(planes, key=lambda plane: plane.detail)
    status = _grade(worst.detail, *_LOST_DETAIL)
    evidence = (
        f"More was removed than noise can explain in {worst.detail:.1%} of the area"
        f"{worst.as_worst}. Up to {_LOST_DETAIL[0]:.0%} passes."
    )
    if status == "passed":
        return Check("detail", status, "Little but noise was removed.", evidence, "", worst.detail)
    evidence += " Those places are orange in the report's picture of what was removed."
    advice = (
        "Smooth less with --smoothing 0.5 (in Python, smoothing=0.5), or try another denoiser. "
        "The command lure compare ranks them on this image."
    )
    finding = "Detail of the scene was removed with the noise."
    return Check("detail", status, finding, evidence, advice, worst.detail)


def check_brightness(planes: list[Plane]) -> Check:
    """Check that each plane kept its mean brightness."""

    def beyond_chance(plane: Plane) -> float:
        stderr = math.sqrt(abs(plane.noise.lags).sum() / plane.pixels)
        return abs(plane.darkening) - _BY_CHANCE * stderr

    worst = max(planes, key=beyond_chance)
    status, shift = _grade(beyond_chance(worst), *_SHIFT), -worst.darkening
    amount = f"{abs(shift):.2f} times the noise's standard deviation"
    ratio = 1 - shift * worst.noise.relative_variance**0.5
    if worst.noise.multiplicative and not worst.noise.floor and ratio > 0:
        amount = f"{abs(1 / ratio - 1):.1%}, which is {amount}"
    direction = "brighter" if shift > 0 else "darker"
    evidence = f"The result is {direction} than the input{worst.as_worst} by {amount}."
    if status == "passed":
        return Check("brightness", status, "The mean brightness was kept.", evidence, "", shift)
    advice = (
        "Try a denoiser that keeps the mean, such as lee. A function of your own that "
        "smooths the logarithm darkens the image unless it is wrapped in LogDomain. Check also "
        "that --scale (in Python, scale=) says what the values stand for."
    )
    return Check("brightness", status, "The mean brightness has shifted.", evidence, advice, shift)


def check_removal(planes: list[Plane]) -> Check:
    """Check that a fair share of the noise was removed from each plane."""
    worst = min(planes, key=lambda plane: plane.share)
    evidence = (
        f"What was removed{worst.as_worst} amounts to {worst.share:.0%} of the noise's variance. "
        f"{_LEAST_REMOVED:.0%} or more passes."
    )
    if worst.share >= _LEAST_REMOVED:
        return Check(
            "removal", "passed", "Much of the noise was removed.", evidence, "", worst.share
        )
    advice = (
        "Smooth more with --smoothing 1.5 (in Python, smoothing=1.5), and watch for lost detail. "
        "Where the noise is weaker than the scene's own texture, little can be removed safely."
    )
    finding = "The result differs little from the input."
    return Check("removal", "doubtful", finding, evidence, advice, worst.share)


def check_gain(risk: Risk) -> Check:
    """Check that the result is estimated to lie nearer the clean image than the input does."""
    (low, high), gain = risk.gain_interval, risk.gain
    if low is None:
        evidence = "It cannot be estimated without a noise model that fits."
        return Check("gain", "doubtful", "The gain is unknown.", evidence, _BY_EYE)
    interval = f"at least {low:.1f} dB" if high is None else f"{low:.1f} to {high:.1f} dB"
    evidence = (
        f"The gain is {interval}, with 95% confidence. The gain says how much smaller the squared "
        "error is than the input's: 3 dB is half, 10 dB is a tenth, and below 0 dB is worse."
    )
    if low > 0:
        return Check("gain", "passed", "The result is better than the input.", evidence, "", gain)
    advice = (
        "Run lure compare (in Python, compare) to find a denoiser that suits this image better."
    )
    if high is not None and high < 0:
        return Check(
            "gain", "failed", "The result is worse than the input.", evidence, advice, gain
        )
    finding = "The result may be no better than the input."
    return Check("gain", "doubtful", finding, evidence, advice, gain)


def _grade(value: float, doubtful: float, failed: float) -> Status:
    return "passed" if value <= doubtful else "doubtful" if value <= failed else "failed"

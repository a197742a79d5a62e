"""The noise model of one band: its law, then its level, and then what speaks against it."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lure_toolkit.images import Image
from lure_toolkit.noise.causes import find_cause
from lure_toolkit.noise.clipping import complete
from lure_toolkit.noise.curve import VarianceCurve
from lure_toolkit.noise.diagnosis import (
    nearest_in_skewness,
    skewness,
    texture_share,
    typical_level,
)
from lure_toolkit.noise.gaussian import Gaussian
from lure_toolkit.noise.growth import measure_growth
from lure_toolkit.noise.laws import Curve, Law, Linear, choose_law
from lure_toolkit.noise.level import LONG_CORRELATION, measure_level
from lure_toolkit.noise.model import NoiseModel
from lure_toolkit.noise.patches import Sampler, no_light, patch_sampler

Families = tuple[type[NoiseModel], ...]

_FEW_CLIPPED, _MANY_CLIPPED = 0.003, 0.05
_MANY_PATCHES = 300
_MOSTLY = 0.6  # of the variance; a curve that is so much in doubt may have followed the texture
_SHAPE_ERROR = 0.008  # of σ, for a fitted correlation and again for a fitted growth
_MOST_ROUNDS, _SETTLED = 8, 0.02
# How far the skewness may lie from the model's. Texture adds to it, and a grey map changes it.
_SKEWNESS_TOLERANCE, _IF_ENLARGED = (-0.9, 1.5), (-0.3, 0.05)


class _Fit(NamedTuple):
    model: NoiseModel
    skewness: float
    is_plausible: bool


def fit_band(
    images: list[Image], families: Families, *, stack: bool, all_flat: bool, is_sure: bool = False
) -> NoiseModel:
    """Return the one model of these families that the images share.

    With `stack` they show one scene, and with `all_flat` that scene is known to be flat. With
    `is_sure`, it is known that no texture passes for noise.
    """
    sample = patch_sampler(images, stack=stack)
    growth, values = measure_growth(sample), sample(8).values[:, 0, ::2, ::2]

    def fit_among(families: Families) -> _Fit:
        law = choose_law(growth, values, families, no_light(images[0]))
        fit = _with_level(law, sample, all_flat or is_sure, all_flat)
        # Clipping hides some of the noise. Completing the pixels under the model so far shows more.
        clipped, middle = sample(8).least_clipped().clipped.mean(), np.median(growth.brightness)
        for _ in range(_MOST_ROUNDS * (clipped > _FEW_CLIPPED)):
            completed, before = [complete(image, fit.model) for image in images], fit.model
            again = patch_sampler(images, stack=stack, completed=completed)
            fit = _with_level(law, again, all_flat or is_sure, all_flat)
            change = np.log(fit.model.variance(middle) / before.variance(middle))
            if abs(change) < _SETTLED or clipped < _MANY_CLIPPED:
                break
        return fit

    fit = fit_among(families)
    if not fit.is_plausible and fit.model.multiplicative and VarianceCurve in families:
        fit = fit_among((Gaussian, VarianceCurve))
    elif isinstance(fit.model, VarianceCurve) and fit.model.texture > _MOSTLY and len(families) > 1:
        simpler = fit_among(tuple(family for family in families if family is not VarianceCurve))
        fit = simpler if simpler.is_plausible and simpler.model.texture < fit.model.texture else fit
    model, is_stated = fit.model, images[0].scale == "display"
    cause = find_cause(images[0], model, 0 if is_stated else fit.skewness)
    if cause is None and not fit.is_plausible:
        cause = (
            f"The noise does not look like {type(model).__name__} noise, or like any other kind "
            f"that is known here: its skewness is {fit.skewness:.1f}, and that of the model "
            f"{model.additive_skewness:.1f}. So the gain cannot be estimated; check the result by "
            "eye."
        )
    return model if cause is None else replace(model, doubts=(cause,), fits=False)


def _with_level(law: Law, sample: Sampler, is_sure: bool, all_flat: bool) -> _Fit:
    found, patches = measure_level(lambda s: law.additive(sample(s).least_clipped()), all_flat)
    typical, (skewed, error) = typical_level(patches, found), skewness(patches, found)
    sigma, stderr = typical or (found.sigma, found.stderr)
    shapes = law.is_fitted + (found.lags.size > 1)
    models = law.models(sigma, math.hypot(stderr, _SHAPE_ERROR * shapes**0.5 * sigma), found.lags)
    model = nearest_in_skewness(models, skewed, error)
    # Counts are skewed by any amount, and so is the texture that a pair of images cannot see past.
    is_telling = not isinstance(law, Linear) and patches.values.shape[1] != 2
    excess = (skewed - model.additive_skewness) * is_telling
    is_enlarged = max(model.lag_one) > LONG_CORRELATION
    low, high = _IF_ENLARGED if is_enlarged and model.multiplicative else _SKEWNESS_TOLERANCE
    # Long grains that many patches share are a scanner's, which does have a grey map.
    is_free = isinstance(law, Curve) and not (is_enlarged and len(found.levels) > _MANY_PATCHES)
    bright_tail = (skewed - error) * model.multiplicative
    texture, doubts = 0.0, []
    if typical is not None:
        doubts.append(
            "The level of the noise varies across the image, and a typical level is used. "
            "Noisier parts may keep some noise, so denoise those by themselves if that "
            "matters."
        )
    elif not is_sure and (texture := texture_share(found, bright_tail, is_free=is_free)):
        doubts.append(
            "Too little of the scene is flat to tell the noise from fine texture, so its level is "
            "only an upper bound, and a result is smoothed less. State the noise, or a flat "
            "region, if you know it."
        )
    model = replace(model, doubts=tuple(doubts), texture=texture)
    margin = error if is_enlarged and model.multiplicative else 3 * error
    return _Fit(model, skewed, low - margin < excess < high + margin)

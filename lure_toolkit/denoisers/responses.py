"""What the exact risk asks of a denoiser: how each pixel's output responds to that pixel alone."""

import numpy as np

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.calibration import MeanCalibrated
from lure_toolkit.denoisers.dropouts import lift_dropouts, near_dropouts
from lure_toolkit.denoisers.running import GAP_FACTOR, reach_of
from lure_toolkit.denoisers.traits import still_holds
from lure_toolkit.images import Image
from lure_toolkit.images.gaps import fill_missing, mirror_sources
from lure_toolkit.runtime.backends import Array


def reach_on(denoiser: Denoiser, image: Image) -> int | None:
    """Return how many pixels away an input can affect an output of `apply`, or None if any can."""
    if (reach := reach_of(denoiser)) is None:
        return None
    traits = denoiser.traits
    has_gaps = not image.noisy.all() if traits.is_prepared else np.isnan(image.planes).any()
    lifts_dropouts = traits.is_prepared and any(m.multiplicative for _, m in denoiser.noise.parts)
    return reach * (GAP_FACTOR if has_gaps and not traits.takes_gaps else 1) + lifts_dropouts


def responses_of(denoiser: Denoiser, image: Image, planes: Array, replacements: Array) -> Array:
    """Return each pixel's output of `apply` when it alone takes its replacement value.

    The result is NaN wherever `filter_response` does not tell.
    """
    responses = np.full(image.planes.shape, np.nan)
    if not (denoiser.traits.is_prepared and still_holds(type(denoiser), "filter_response")):
        return responses
    if denoiser.traits.joins_planes:
        return responses
    if len(denoiser.noise.parts) > 1 or denoiser.noise.floor or denoiser.smoothing_amount != 1:
        return responses  # `apply` then does more than `filter`
    planes = np.where(image.noisy, planes, np.nan)
    unknown = near_dropouts(planes, replacements, denoiser.noise)
    prepared = lift_dropouts(planes, denoiser.noise)
    if not denoiser.traits.takes_gaps and (gaps := np.isnan(prepared)).any():
        unknown.flat[mirror_sources(gaps)[gaps]] = True  # they appear twice
        prepared = fill_missing(prepared)
    replacements = np.where(unknown | ~image.noisy, prepared, replacements)
    for index, plane in enumerate(prepared):
        if (response := denoiser.filter_response(plane, replacements[index])) is not None:
            responses[index] = response
    responses[unknown] = np.nan
    return responses * denoiser.mean_gain if isinstance(denoiser, MeanCalibrated) else responses

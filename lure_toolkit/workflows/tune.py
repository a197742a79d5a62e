"""Tune any denoiser without a clean image."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from lure_toolkit.images import Scale
from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk.estimate import Method
from lure_toolkit.risk.observation import Weights
from lure_toolkit.runtime.seeds import Seed
from lure_toolkit.tuning import TuningResult
from lure_toolkit.tuning.tuner import tune_images
from lure_toolkit.workflows.report.notebook import display_of
from lure_toolkit.workflows.resolving import as_denoiser, is_plain_function, open_for


def tune(
    denoiser: Callable[..., Any] | str,
    noisy: Any,
    space: Mapping[str, Any] | None = None,
    *,
    noise: NoiseModel | None = None,
    method: Method | None = None,
    weights: Weights = "auto",
    budget: int | None = None,
    smoothing: float = 1.0,
    sample: bool = True,
    reach: int | None = None,
    scale: Scale | None = None,
    channel_axis: int | str | None = None,
    axes: str | None = None,
    stack: bool | None = None,
    nodata: float | None = None,
    workers: int = 1,
    progress: bool | None = None,
    rng: Seed = 0,
) -> TuningResult:
    """Find the parameters with the least estimated risk.

    Parameters
    ----------
    denoiser : callable, Denoiser or str
        A function ``f(image, **params)``, a `Denoiser`, or the name of a built-in one. A candidate
        on which it raises, returns NaN or another shape, or is random, is recorded as failed.
        A `networks.Network` is trained.
    noisy : array_like or list
        One image, or several that are to share one set of parameters.
    space : dict, optional
        For each parameter a (low, high) tuple, a `Range`, a list of choices, or a fixed value.
        Integer bounds give integers, unless the parameter's default or annotation is a float. By
        default a `Denoiser`'s own, without the parameters that it was given.
    noise : NoiseModel, optional
        By default the denoiser's own, or else estimated.
    budget : int, optional
        The most candidates to try. By default enough for the search to end by itself. For a
        network, the most steps.
    smoothing : float
        0 gives the input, 1 the tuned result, and more than 1 smooths more. The risk is that of the
        image returned.
    sample : bool
        Rank the candidates on small windows. Your own function is ranked on the whole image all
        the same if it fails on a window or gives other values there. False insists on the whole.
    progress : bool, optional
        Whether to show a progress bar. By default only on a terminal.
    method : {"shift", "exact", "taylor"}, optional
        By default "shift". A network that is given a method trains by it, even where its default
        loss would give way to a safer one.
    axes, stack
        As in `denoise`.
    weights, reach, scale, channel_axis, nodata, workers, rng
        As in `estimate_risk`.

    Warns
    -----
    UserWarning
        If a best value lies on a bound of its range, some candidates failed, something was
        assumed about the values, or the noise fits no model.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import ndimage
    >>> from lure_toolkit import Lognormal
    >>> clean = 100 + 50 * np.sin(np.arange(128) / 3) * np.ones((128, 1))
    >>> noisy = Lognormal(0.3, mean=1).corrupt(clean, rng=0)
    >>> result = tune(ndimage.gaussian_filter, noisy, space={"sigma": (0.1, 10.0)})
    >>> 1 < result.params["sigma"] < 2
    True
    """
    untuned = as_denoiser(denoiser, reach=reach).replace(noise=noise, scale=scale)
    if space is None and is_plain_function(denoiser):
        raise ValueError(f'Tuning {untuned.name} needs a space, such as {{"weight": (0.01, 2.0)}}.')
    opening = {"channel_axis": channel_axis, "axes": axes, "stack": stack, "nodata": nodata}
    opened = open_for(untuned, noisy, **opening)
    result = tune_images(
        untuned, opened, space, method=method, weights=weights, budget=budget, workers=workers,
        smoothing=smoothing, sample=sample, progress=progress, rng=rng,
    )  # fmt: skip
    for note in result.notes:
        warnings.warn(note, stacklevel=2)
    return replace(result, _display=display_of(noisy, opened, **opening))

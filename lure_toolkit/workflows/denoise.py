"""The main job: estimate the noise, tune a denoiser, and apply it."""

import warnings
from collections.abc import Callable
from typing import Any

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.smoothing import check_smoothing
from lure_toolkit.images import ImageSet, Scale
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.causes import enlargement
from lure_toolkit.risk.estimate import Method
from lure_toolkit.risk.observation import Weights, observe, scored_pixels
from lure_toolkit.runtime.seeds import Seed
from lure_toolkit.tuning.tuner import Tuner
from lure_toolkit.workflows.resolving import as_denoiser, open_for, usual_for

_FEWEST_PIXELS_TO_TUNE = 256


def denoise(
    noisy: Any,
    denoiser: Callable[..., Any] | str | None = None,
    *,
    noise: NoiseModel | None = None,
    method: Method | None = None,
    weights: Weights = "auto",
    smoothing: float = 1.0,
    scale: Scale | None = None,
    channel_axis: int | str | None = None,
    axes: str | None = None,
    stack: bool | None = None,
    nodata: float | None = None,
    progress: bool | None = None,
    rng: Seed = 0,
) -> Any:
    """Remove the speckle from an image, with no clean image and no settings.

    Parameters
    ----------
    noisy : array_like, Scene, xarray object or list
        A signal, an image or a stack of slices; a list is several images with the same noise.
    denoiser : Denoiser or str, optional
        What to tune: by default BM3D, and the refined Lee filter for a polarimetric matrix. An
        image of fewer than 256 pixels is denoised with its defaults.
    noise : NoiseModel, optional
        Estimated if it is not given.
    smoothing : float
        0 gives the input, 1 the tuned result, and more than 1 smooths more.
    axes : str, optional
        One letter for each axis of a bare array, such as "TCYX": T for times, Z for slices, C for
        channels, Y for rows and X for columns.
    stack : bool, optional
        By default the planes of one array help each other, and the images of a list do not. True
        joins the co-registered images of a list, and False keeps all planes apart.
    method, weights, scale, channel_axis, nodata, progress, rng
        As in `tune`, which also returns the parameters and the risk.

    Returns
    -------
    ndarray or list
        In the shape and units of `noisy`. A masked array, a DataArray or a Dataset stays one. A
        Dask array is tuned for at once, on windows, and gives a lazy result.

    Warns
    -----
    UserWarning
        If something was assumed about the values, or the noise fits no model.

    Examples
    --------
    >>> import numpy as np
    >>> from lure_toolkit import Lognormal
    >>> clean = np.outer(np.linspace(50, 200, 64), np.ones(64))
    >>> noisy = Lognormal(0.3, mean=1).corrupt(clean, rng=0)
    >>> bool(np.std(denoise(noisy) - clean) < np.std(noisy - clean) / 5)
    True
    """
    untuned = as_denoiser("bm3d" if denoiser is None else denoiser).replace(
        noise=noise, scale=scale
    )
    opened = open_for(
        untuned, noisy, channel_axis=channel_axis, axes=axes, stack=stack, nodata=nodata
    )
    untuned = usual_for(opened, untuned) if denoiser is None else untuned
    tuner = tuner_for(
        untuned, opened, method=method, weights=weights, smoothing=smoothing, progress=progress,
        rng=rng,
    )  # fmt: skip
    return opened.pack(tuner.images() if tuner else (image.unchanged() for image in opened.images))


def tuner_for(
    denoiser: Denoiser,
    opened: ImageSet,
    *,
    weights: Weights = "auto",
    smoothing: float = 1.0,
    progress: bool | None = None,
    **options: Any,
) -> Tuner | None:
    """Return the finished search of `denoise`, or None if the images have no noise."""
    check_smoothing(smoothing)
    if opened.is_noise_free:
        for note in filter(None, (enlargement(image.sample) for image in opened.images)):
            warnings.warn(note, stacklevel=3)
        return None
    observed = observe(opened, denoiser.stated_noise, weights).checked()
    for note in observed.notes:
        warnings.warn(note, stacklevel=3)
    tuner = Tuner(denoiser, observed, **options)
    if scored_pixels(observed.observations) >= _FEWEST_PIXELS_TO_TUNE:
        tuner.search(None, None, progress)
    searched = len(tuner.notes)
    tuner.set_smoothing(smoothing)
    for note in tuner.notes[searched:]:
        warnings.warn(note, stacklevel=3)
    return tuner

"""The verdict and the report of a result that was made in Python."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.running import denoise_image
from lure_toolkit.files import check_target
from lure_toolkit.images import Image, ImageSet, Scale, open_images
from lure_toolkit.images.axes import Window
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.estimate import fit_noise
from lure_toolkit.noise.families import is_multiplicative
from lure_toolkit.noise.misfit import find_misfit
from lure_toolkit.risk import Risk
from lure_toolkit.risk.estimate import Method, bind, risk_of
from lure_toolkit.risk.observation import Weights, observe
from lure_toolkit.runtime.atomic import PathLike
from lure_toolkit.runtime.seeds import Seed, stream
from lure_toolkit.tuning import TuningResult
from lure_toolkit.workflows.report.excerpts import Excerpts
from lure_toolkit.workflows.report.inspection import Inspection
from lure_toolkit.workflows.report.page import Origin, write_inspected
from lure_toolkit.workflows.report.verdict import Verdict
from lure_toolkit.workflows.resolving import open_for


def check_result(
    noisy: Any,
    result: Any,
    *,
    noise: NoiseModel | None = None,
    scale: Scale | None = None,
    channel_axis: int | str | None = None,
    axes: str | None = None,
    stack: bool | None = None,
    nodata: float | None = None,
) -> Verdict:
    """Say whether a result can be trusted, without a clean image.

    The checks ask whether the noise model fits, whether detail was removed with the noise, whether
    the mean brightness was kept, whether much noise was removed, and whether the result is
    estimated to be better than the input. They take in every pixel of every band and date.

    Parameters
    ----------
    noisy : array_like, Scene or xarray object
        One image, or with `stack` a list. Of any other list, only the first image is checked.
    result : TuningResult, Denoiser or array_like
        What `tune` returned for `noisy`; or a denoiser or a loaded result, which is applied to it;
        or a denoised image from any program, for which the gain cannot be checked.
    noise : NoiseModel, optional
        By default the result's own, or else estimated.
    scale, channel_axis, axes, stack, nodata
        As they were given to `tune`.

    Examples
    --------
    >>> from scipy import ndimage
    >>> import numpy as np
    >>> from lure_toolkit import Gamma
    >>> clean = np.kron([[1, 9], [9, 1]], np.ones((48, 48)))
    >>> noisy = Gamma(16).corrupt(clean, rng=0)
    >>> verdict = check_result(noisy, ndimage.gaussian_filter(noisy, 5))
    >>> verdict.status, verdict["detail"].finding
    ('failed', 'Detail of the scene was removed with the noise.')
    """
    opened, after, noise, origin = _resolve(
        noisy,
        result,
        noise,
        scale,
        channel_axis=channel_axis,
        axes=axes,
        stack=stack,
        nodata=nodata,
    )
    inspection = Inspection(opened.images[0], noise, files=file_names(noisy, opened))
    inspection.add(Window(), opened.images[0], after)
    return inspection.verdict(origin.risk)


def write_report(
    path: PathLike,
    noisy: Any,
    result: Any,
    *,
    title: str = "Despeckling report",
    command: str | None = None,
    noise: NoiseModel | None = None,
    scale: Scale | None = None,
    channel_axis: int | str | None = None,
    axes: str | None = None,
    stack: bool | None = None,
    nodata: float | None = None,
    overwrite: bool = False,
) -> Verdict:
    """Write one offline page: the verdict, before and after, what was removed, and the tuning.

    Parameters
    ----------
    path : path-like
    title, command : str
        The heading, and the command that repeats the run.
    noisy, result, noise, scale, channel_axis, axes, stack, nodata
        As in `check_result`.
    overwrite : bool

    Returns
    -------
    Verdict
        The one with which the page opens.
    """
    check_target(Path(path), overwrite=overwrite)
    opened, after, noise, origin = _resolve(
        noisy,
        result,
        noise,
        scale,
        channel_axis=channel_axis,
        axes=axes,
        stack=stack,
        nodata=nodata,
    )
    excerpts = Excerpts(before := opened.images[0])
    inspection = Inspection(before, noise, excerpts, file_names(noisy, opened))
    inspection.add(Window(), before, after)
    return write_inspected(
        path, inspection, excerpts, origin, title=title, command=command, overwrite=overwrite
    )


def risk_of_applied(
    denoiser: Denoiser,
    opened: ImageSet,
    method: Method | None = None,
    weights: Weights = "auto",
    rng: Seed = 0,
) -> Risk:
    """Estimate the risk of a denoiser that was not tuned on these images, as tuning would."""
    observed = observe(opened, denoiser.stated_noise, weights)
    risk = risk_of(bind(denoiser, observed), observed, method or "shift", stream(rng, "risk"))
    fits = find_misfit(observed.noise, opened.images) is None
    return replace(risk, is_modelled=risk.is_modelled and fits)


def file_names(noisy: Any, opened: ImageSet) -> list[str]:
    """Return the name of each file that was joined into a stack, or none."""
    is_joined = isinstance(noisy, list | tuple) and not opened.is_list
    paths: list[Any] = [getattr(one, "path", None) for one in noisy] if is_joined else []
    return [Path(path).name for path in paths] if all(paths) else []


def _resolve(
    noisy: Any, result: Any, noise: NoiseModel | None, scale: Scale | None, **opening: Any
) -> tuple[ImageSet, Image, NoiseModel, Origin]:
    """Return the input, the result for its first image, the noise and what else is known."""
    if isinstance(result, TuningResult) and result.image is None:
        result = result.denoiser
    if isinstance(result, TuningResult):
        if noise is not None:
            raise ValueError(
                "A tuning result has its own noise model. To check it under another, give its "
                ".image or its .denoiser."
            )
        opened = open_for(result.denoiser.replace(scale=scale), noisy, **opening)
        after, noise = opened.unpack(result.image)[0], result.noise
        origin = Origin(result.denoiser, result.risk, result, result.notes)
    elif isinstance(result, Denoiser):
        denoiser = result.replace(noise=noise, scale=scale)
        opened = open_for(denoiser, noisy, **opening)
        noise = denoiser.stated_noise or fit_noise(opened.images)
        denoiser, before = denoiser.replace(noise=noise), opened.images[0]
        after = before.with_source(denoise_image(denoiser, before))
        origin = Origin(denoiser, risk_of_applied(denoiser, opened), notes=opened.notes)
    else:
        opened = open_images(noisy, scale=scale, multiplicative=is_multiplicative(noise), **opening)
        after, noise = opened.unpack(result)[0], noise or fit_noise(opened.images)
        origin = Origin(notes=opened.notes)
    if (count := len(opened.images)) > 1:
        note = f"Only the first of the {count} images was checked. Give the others one by one."
        warnings.warn(note, stacklevel=3)
        origin = replace(origin, notes=[note, *origin.notes])
    return opened, after, noise, origin

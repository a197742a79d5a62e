"""The risk of any denoiser, and checks of its estimate."""

from collections.abc import Callable
from typing import Any

from lure_toolkit.images import Scale, open_images
from lure_toolkit.noise import NoiseModel, check_noise
from lure_toolkit.risk.check import BiasCheck, check_bias
from lure_toolkit.risk.estimate import Method, bind, risk_of
from lure_toolkit.risk.exact import MAX_SECONDS
from lure_toolkit.risk.observation import Weights, observe
from lure_toolkit.risk.result import Risk
from lure_toolkit.risk.taylor import PROBES, STEPS, trace_of
from lure_toolkit.runtime.checks import check_counts
from lure_toolkit.runtime.seeds import Seed, stream
from lure_toolkit.workflows.resolving import as_denoiser, open_for


def estimate_risk(
    denoiser: Callable[..., Any],
    noisy: Any,
    noise: NoiseModel | None = None,
    *,
    method: Method = "shift",
    weights: Weights = None,
    reach: int | None = None,
    n: int = PROBES,
    K: int = STEPS,
    max_seconds: float = MAX_SECONDS,
    scale: Scale | None = None,
    channel_axis: int | str | None = None,
    axes: str | None = None,
    stack: bool | None = None,
    nodata: float | None = None,
    workers: int = 1,
    rng: Seed = 0,
) -> Risk:
    """Estimate a denoiser's mean squared error without the clean image.

    Parameters
    ----------
    denoiser : callable or Denoiser
        Any function from image to image. It gets float64 and no NaN, and must not be random.
    noisy : array_like or list
        One image, or several to pool.
    noise : NoiseModel, optional
        By default the denoiser's own, or else estimated.
    method : {"shift", "exact", "taylor"}
        "shift" takes at most 12 evaluations and needs no derivative. "exact" is Theorem 2.2 of the
        paper, and takes one for each pixel unless a shortcut applies. "taylor" is its MC-LURE.
    weights : array_like or {"plain", "relative", "auto"}, optional
        A factor on each pixel's squared error, which must not depend on that pixel's noise.
        "relative" divides by the squared local brightness and leaves out point targets; "auto"
        does so if a few pixels would own the plain error.
    reach : int, optional
        For "exact": each output of the function depends only on inputs within this many rows and
        columns, and on no global statistic. Then (reach + 1)² evaluations suffice.
    n, K : int
        For "taylor": the numbers of probes and of step sizes.
    max_seconds : float
        For "exact": a job that would take longer is refused at once.
    scale : {"intensity", "amplitude", "db", "display"}, optional
        What the values stand for. dB are denoised and scored as intensities.
    channel_axis : int or str, optional
        The number or the name of the axis of colours or bands.
    axes, stack
        As in `denoise`.
    nodata : float, optional
        A value that marks missing pixels.
    workers : int
        How many threads call the denoiser at once. Give more than one only if it is thread-safe.
    rng : int or Generator, optional
        The seed of the shifts or probes.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import ndimage
    >>> from lure_toolkit import Lognormal
    >>> noise = Lognormal(0.3, mean=1)
    >>> noisy = noise.corrupt(np.full((256, 256), 100.0), rng=0)
    >>> risk = estimate_risk(lambda y: ndimage.uniform_filter(y, 3), noisy, noise)
    >>> bool(abs(risk.mse - 100**2 * np.expm1(0.3**2) / 9) < 2 * risk.stderr)
    True
    """
    check_counts(n=n, K=K, workers=workers)
    bound = as_denoiser(denoiser, reach=reach).replace(noise=noise, scale=scale)
    opened = open_for(
        bound, noisy, channel_axis=channel_axis, axes=axes, stack=stack, nodata=nodata
    )
    observed = observe(opened, bound.stated_noise, weights, whole=True)
    options: dict[str, Any] = {"workers": workers}
    options |= {"probes": n, "steps": K} if method == "taylor" else {}
    options |= {"max_seconds": max_seconds} if method == "exact" else {}
    return risk_of(bind(bound, observed), observed, method, stream(rng, "risk"), **options)


def check_unbiased(
    denoiser: Callable[..., Any],
    clean: Any,
    noise: NoiseModel,
    *,
    method: Method = "shift",
    draws: int = 20,
    reach: int | None = None,
    channel_axis: int | str | None = None,
    nodata: float | None = None,
    rng: Seed = 0,
) -> BiasCheck:
    """Speckle a clean image many times, and compare the estimated risk with the true error.

    Parameters
    ----------
    denoiser : callable or Denoiser
    clean : array_like
        Any image like the user's scenes; a denoised one will do.
    noise : NoiseModel
        The noise to simulate, which the estimator is also told.
    draws : int
        At least 5. The standard error of the bias falls as 1/√draws.
    method, reach, channel_axis, nodata, rng
        As in `estimate_risk`.

    Examples
    --------
    >>> import numpy as np
    >>> from lure_toolkit import Lee, Lognormal
    >>> clean = np.outer(np.linspace(50, 200, 64), np.ones(64))
    >>> check_unbiased(Lee(), clean, Lognormal(0.3)).is_unbiased()
    True
    """
    if draws < 5:
        raise ValueError(f"draws must be at least 5, not {draws}.")
    opened = open_images(
        clean, scale="display", channel_axis=channel_axis, nodata=nodata, is_clean=True
    )
    bound = as_denoiser(denoiser, reach=reach).replace(scale="display")
    return check_bias(bound, opened, check_noise(noise), method, draws, stream(rng, "check"))


def weighted_trace(
    denoiser: Callable[..., Any], image: Any, *, n: int = PROBES, K: int = STEPS, rng: Seed = 0
) -> float:
    """Estimate Σᵢ Yᵢ²·∂fᵢ/∂Yᵢ from random probes (Theorem 3.1 and equation 3.7 of the paper).

    Parameters
    ----------
    denoiser : callable
        The function f, from image to image.
    image : array_like
        The point Y. Missing pixels are left out of the sum.
    n : int
        The number of Gaussian probes. The spread of the estimate falls as 1/√n.
    K : int
        The number of step sizes, spaced geometrically from 0.001 to 0.03.
    rng : int or Generator, optional
        The seed of the probes.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.random.default_rng(0).uniform(1, 2, (200, 200))
    >>> round(weighted_trace(lambda y: y / 2, image) / float(np.sum(image**2)), 1)
    0.5
    """
    check_counts(n=n, K=K)
    bound = as_denoiser(denoiser)
    (opened,) = open_images(image, scale="display", is_clean=True).images
    return trace_of(bound, opened, n, K, stream(rng, "probes"))

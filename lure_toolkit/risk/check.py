"""A check by simulation that the risk estimate is unbiased for a given denoiser."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lure_toolkit.arrays import Array, as_image
from lure_toolkit.denoisers.function import as_denoiser
from lure_toolkit.noise import NoiseModel, check_noise
from lure_toolkit.risk.estimate import Method, make_estimators, prepare
from lure_toolkit.risk.result import mean_error, summarise
from lure_toolkit.seeds import Seed, stream


@dataclass(frozen=True)
class BiasCheck:
    """Estimated and true errors over many draws of the noise.

    Attributes
    ----------
    estimates, stderrs, true_errors : ndarray
        One value for each draw.
    bias, bias_stderr : float
        The mean excess of the estimate, as a share of the true MSE, and its standard error.
    """

    estimates: Array
    stderrs: Array
    true_errors: Array
    bias: float
    bias_stderr: float

    @property
    def coverage(self) -> float:
        """The share of draws in which the true error lay within 1.96 standard errors."""
        return float(np.mean(np.abs(self.estimates - self.true_errors) <= 1.96 * self.stderrs))

    def is_unbiased(self, tolerance: float = 0.03) -> bool:
        """Whether the bias is within `tolerance`, give or take three standard errors."""
        return bool(abs(self.bias) <= tolerance + 3 * self.bias_stderr)

    def __str__(self) -> str:
        return (
            f"bias {self.bias:+.1%} ± {self.bias_stderr:.1%} of the true MSE over "
            f"{len(self.estimates)} draws; the error bar held in {self.coverage:.0%} of them"
        )


def check_unbiased(
    denoiser: Callable[..., Any],
    clean: Any,
    noise: NoiseModel,
    *,
    method: Method = "shift",
    draws: int = 20,
    reach: int | None = None,
    channel_axis: int | None = None,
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
    method, reach, channel_axis, rng
        As in `estimate_risk`.

    Examples
    --------
    >>> from lure_toolkit import Lee, Lognormal
    >>> clean = np.outer(np.linspace(50, 200, 64), np.ones(64))
    >>> check_unbiased(Lee(), clean, Lognormal(0.3)).is_unbiased()
    True
    """
    if draws < 5:
        raise ValueError(f"draws must be at least 5, not {draws}.")
    generator, rows = stream(rng, "check"), []
    for _ in range(draws):
        noisy = check_noise(noise).corrupt(clean, generator, channel_axis=channel_axis)
        bound, observations, weights = prepare(
            as_denoiser(denoiser, reach=reach), noisy, noise, None, None, channel_axis
        )
        score = make_estimators(observations, noise, method, generator)[0].score(bound)
        risk = summarise(observations, [score], noise, method, weights)
        planes, truth = observations[0].planes, observations[0].layout.split(as_image(clean))
        ideal = noise.clean_square(planes) + truth**2 - 2 * truth * planes / noise.mean
        true, chance = (
            mean_error(observations, [score._replace(errors=np.nan_to_num(errors))])
            for errors in ((score.output - truth) ** 2, ideal)
        )
        rows.append((risk.mse, risk.stderr, true, chance))
    estimates, stderrs, true_errors, chances = np.transpose(rows)
    # The estimate for f = X has a mean of zero and shares much of the spread, so regress it out.
    excess = (estimates - true_errors) / true_errors.mean()
    from scipy import stats  # slow to load

    line = stats.linregress(chances, excess)
    return BiasCheck(estimates, stderrs, true_errors, line.intercept, line.intercept_stderr)

"""A check by simulation that the risk estimate is unbiased for a given denoiser."""

from dataclasses import dataclass

import numpy as np

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.images import ImageSet
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.bands import across_bands
from lure_toolkit.risk.estimate import Method, bind, make_estimators
from lure_toolkit.risk.observation import observe
from lure_toolkit.risk.result import mean_error, summarise
from lure_toolkit.runtime.backends import Array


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


def check_bias(
    denoiser: Denoiser,
    clean: ImageSet,
    noise: NoiseModel,
    method: Method,
    draws: int,
    rng: np.random.Generator,
) -> BiasCheck:
    """Do the work of `check_unbiased`, whose options these are."""
    rows, truths = [], [image.planes for image in clean.images]
    joined = across_bands(noise)
    for _ in range(draws):
        noisy = clean.with_images(i.with_source(noise.corrupt_image(i, rng)) for i in clean.images)
        observed = observe(noisy, noise, None, whole=True)
        observations, bound = observed.observations, bind(denoiser, observed)
        scores = [e.score(bound) for e in make_estimators(observations, noise, method, rng)]
        risk = summarise(observations, scores, noise, method, observed.weighting)
        true, ideal = [], []
        for observation, score, truth in zip(observations, scores, truths, strict=True):
            planes, truth = observation.planes, joined.in_risk_units(truth)
            errors = joined.squared_error(planes, truth**2, truth * joined.unbiased(planes))
            true_errors = (joined.in_risk_units(score.output) - truth) ** 2
            ideal.append(score._replace(errors=np.nan_to_num(errors)))
            true.append(score._replace(errors=np.nan_to_num(true_errors)))
        rows.append((risk.mse, risk.stderr, *(mean_error(observations, s) for s in (true, ideal))))
    estimates, stderrs, true_errors, chances = np.transpose(rows)
    # The estimate for f = X has a mean of zero and shares much of the spread, so regress it out.
    excess = (estimates - true_errors) / true_errors.mean()
    from scipy import stats  # slow to load

    line = stats.linregress(chances, excess)
    return BiasCheck(estimates, stderrs, true_errors, line.intercept, line.intercept_stderr)

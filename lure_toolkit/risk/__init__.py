"""Estimates of a denoiser's mean squared error, from the noisy image alone."""

from lure_toolkit.risk.check import BiasCheck, check_unbiased
from lure_toolkit.risk.estimate import estimate_risk
from lure_toolkit.risk.exact import scalar_lure
from lure_toolkit.risk.result import Risk
from lure_toolkit.risk.taylor import weighted_trace

__all__ = ["BiasCheck", "Risk", "check_unbiased", "estimate_risk", "scalar_lure", "weighted_trace"]

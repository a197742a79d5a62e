"""Estimates of a denoiser's mean squared error, from the noisy image alone."""

from lure_toolkit.risk.check import BiasCheck
from lure_toolkit.risk.exact import scalar_lure
from lure_toolkit.risk.result import Risk

__all__ = ["BiasCheck", "Risk", "scalar_lure"]

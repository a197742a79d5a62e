"""The search over a denoiser's parameters, guided by its estimated risk."""

from lure_toolkit.tuning.result import Trial, TuningResult
from lure_toolkit.tuning.storage import load
from lure_toolkit.tuning.tune import tune

__all__ = ["Trial", "TuningResult", "load", "tune"]

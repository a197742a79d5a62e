"""The search over a denoiser's parameters, guided by its estimated risk."""

from lure_toolkit.tuning.result import Trial, TuningResult

__all__ = ["Trial", "TuningResult"]

"""Noise models, and their estimation from an image."""

from lure_toolkit.noise.curve import VarianceCurve
from lure_toolkit.noise.estimate import estimate_noise, estimate_sigma
from lure_toolkit.noise.families import FAMILIES, check_noise, noise_from_dict
from lure_toolkit.noise.gamma import Gamma, Nakagami
from lure_toolkit.noise.gaussian import Gaussian
from lure_toolkit.noise.lognormal import Lognormal
from lure_toolkit.noise.model import NoiseModel
from lure_toolkit.noise.photons import PoissonGaussian

__all__ = [
    "FAMILIES",
    "Gamma",
    "Gaussian",
    "Lognormal",
    "Nakagami",
    "NoiseModel",
    "PoissonGaussian",
    "VarianceCurve",
    "check_noise",
    "estimate_noise",
    "estimate_sigma",
    "noise_from_dict",
]

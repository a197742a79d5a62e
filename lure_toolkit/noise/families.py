"""The noise models by name."""

from typing import Any

from lure_toolkit.noise.curve import VarianceCurve
from lure_toolkit.noise.gamma import Gamma, Nakagami
from lure_toolkit.noise.gaussian import Gaussian
from lure_toolkit.noise.lognormal import Lognormal
from lure_toolkit.noise.model import NoiseModel
from lure_toolkit.noise.photons import PoissonGaussian

FAMILIES: dict[str, type[NoiseModel]] = {
    family.__name__.lower(): family
    for family in (Lognormal, Gamma, Nakagami, Gaussian, PoissonGaussian, VarianceCurve)
}


def find_family(name: str) -> type[NoiseModel]:
    """Return the class of noise model with this name."""
    if name not in FAMILIES:
        raise ValueError(f"The noise family must be one of {', '.join(FAMILIES)}, not {name!r}.")
    return FAMILIES[name]


def noise_from_dict(values: dict[str, Any]) -> NoiseModel:
    """Undo `NoiseModel.to_dict`."""
    bands = [band and noise_from_dict(band) for band in values.get("per_band", ())]
    arguments: dict[str, Any] = values | {"per_band": bands}
    return find_family(arguments.pop("family"))(**arguments)


def check_noise(noise: Any) -> NoiseModel:
    """Return `noise`, or raise a TypeError if it is no noise model."""
    if not isinstance(noise, NoiseModel):
        raise TypeError(f"noise must be a model such as Lognormal(0.3), not {noise!r}.")
    return noise


def is_multiplicative(noise: NoiseModel | None) -> bool | None:
    """Whether a stated model makes the values a positive image times a factor.

    The answer is None if none was stated, its bands disagree, or a floor allows negative values.
    """
    models = [] if noise is None else [model for _, model in check_noise(noise).parts]
    kinds = {None if model.floor else model.multiplicative for model in models}
    return kinds.pop() if len(kinds) == 1 else None

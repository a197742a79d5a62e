"""The noise models by name."""

from typing import Any

from lure_toolkit.noise.gamma import Gamma, Nakagami
from lure_toolkit.noise.gaussian import Gaussian
from lure_toolkit.noise.lognormal import Lognormal
from lure_toolkit.noise.model import NoiseModel

FAMILIES: dict[str, type[NoiseModel]] = {
    family.__name__.lower(): family for family in (Lognormal, Gamma, Nakagami, Gaussian)
}


def find_family(name: str) -> type[NoiseModel]:
    """Return the class of noise model with this name."""
    if name not in FAMILIES:
        raise ValueError(f"The noise family must be one of {', '.join(FAMILIES)}, not {name!r}.")
    return FAMILIES[name]


def noise_from_dict(values: dict[str, Any]) -> NoiseModel:
    """Undo `NoiseModel.to_dict`."""
    arguments = dict(values)
    return find_family(arguments.pop("family"))(**arguments)


def check_noise(noise: Any) -> NoiseModel:
    """Return `noise`, or raise a TypeError if it is no noise model."""
    if not isinstance(noise, NoiseModel):
        raise TypeError(f"noise must be a model such as Lognormal(0.3), not {noise!r}.")
    return noise


def is_multiplicative(noise: NoiseModel | None) -> bool | None:
    """Whether a stated model is multiplicative, or None if no model was stated."""
    return None if noise is None else check_noise(noise).multiplicative

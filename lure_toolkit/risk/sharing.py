"""Planes that share their noise must be shifted together, or keeping it would look right."""

import numpy as np

from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk.observation import Observation
from lure_toolkit.runtime.backends import Array


def shifted_together(observation: Observation, noise: NoiseModel, shifted: Array) -> Array:
    """Move each plane by its share of the shifts that the others were given."""
    if not (groups := [group for group in observation.groups if group.shares_noise]):
        return shifted
    planes, result = observation.planes, shifted.copy()
    changes, models = np.zeros(planes.shape), noise.of_planes(len(planes))
    for part, model in noise.parts:
        with np.errstate(all="ignore"):
            change = model.to_additive(shifted[part]) - model.to_additive(planes[part])
        changes[part] = np.where(observation.noisy[part], change / model.additive_sigma, 0)
    changes = np.nan_to_num(changes, posinf=0, neginf=0)
    for group in groups:
        others = group.sharing - np.eye(len(group.planes))
        felt = group.unaligned(np.tensordot(others, group.aligned(changes[group.planes], 0), 1))
        for number, change in zip(group.planes[group.kept], felt[group.kept], strict=True):
            result[number] = models[number].nudged(shifted[number], change)
    return result


def sharing_power(observation: Observation) -> float:
    """Return the factor by which `shifted_together` raises the power of the shifts."""
    return max((np.mean(np.sum(g.sharing**2, axis=1)) for g in observation.groups), default=1)

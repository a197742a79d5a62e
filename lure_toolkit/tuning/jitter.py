"""See through the jitter of an objective, such as block matching gives, near its minimum."""

import numpy as np

from lure_toolkit.runtime.backends import Array


def smoothed_minimum(points: Array, values: Array) -> tuple[Array, float] | None:
    """Return the minimum of a quadratic through the best trials, and their scatter around it.

    The result is None if the trials are too few, or show no minimum among them.
    """
    count, axes = points.shape
    upper = np.triu_indices(axes)
    offsets, excess = points - points[values.argmin()], values - values.min()
    design = np.column_stack([np.ones(count), offsets, offsets[:, upper[0]] * offsets[:, upper[1]]])
    spare = count - design.shape[1]
    if spare < 2 or not np.median(excess) > 0:
        return None
    # The higher a trial, the less a quadratic describes it.
    weights = 1 / (1 + excess / (3 * np.median(excess)))
    coefficients = np.linalg.lstsq(design * weights[:, None], excess * weights)[0]
    hessian = np.zeros((axes, axes))
    hessian[upper] = coefficients[1 + axes :]
    hessian += hessian.T
    if np.linalg.eigvalsh(hessian).min() <= 0:
        return None
    minimum = points[values.argmin()] - np.linalg.solve(hessian, coefficients[1 : 1 + axes])
    scatter = np.sqrt(np.sum((weights * (design @ coefficients - excess)) ** 2) / spare)
    return np.clip(minimum, points.min(axis=0), points.max(axis=0)), float(scatter)

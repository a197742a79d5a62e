"""The median estimator of the LURE paper."""

import numpy as np
from scipy import special

from lure_toolkit.images import Image


def median_sigma(images: list[Image]) -> float:
    """Return equation 3.10, corrected.

    The paper divides all three medians by √2, but the mixed difference has a deviation of 2σ. As
    printed, the estimate is 13.8% too high.
    """
    logs = [np.log(np.where(i.noisy & (i.planes > 0), i.planes, np.nan)) for i in images]
    estimates = []
    for axes in ((1,), (2,), (1, 2)):
        differences = logs
        for axis in axes:
            differences = [np.diff(values, axis=axis) for values in differences]
        pooled = np.concatenate([values[~np.isnan(values)] for values in differences])
        if pooled.size:
            estimates.append(np.median(np.abs(pooled)) / np.sqrt(2 ** len(axes)))
    if not estimates:
        raise ValueError(
            "σ cannot be estimated: that needs positive neighbours that are not constant."
        )
    return float(np.mean(estimates) / special.ndtri(0.75))

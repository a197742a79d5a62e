"""Checks of the options that many functions share."""

from typing import Any

import numpy as np


def check_counts(**counts: Any) -> None:
    """Raise a ValueError unless each is a positive integer."""
    for name, count in counts.items():
        if not (isinstance(count, int | np.integer) and count > 0):
            raise ValueError(f"{name} must be a positive integer, not {count!r}.")

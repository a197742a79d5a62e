"""The rows of a comparison."""

from dataclasses import dataclass, field
from typing import Any

from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.noise import NoiseModel
from lure_toolkit.risk import Risk


@dataclass(frozen=True, eq=False)
class Row:
    """One method. If it failed, it has only a `name` and an `error`.

    Attributes
    ----------
    name : str
    params : dict
        Those that were found, and those that were given.
    risk : Risk or None
    image : ndarray, list or None
    denoiser : Denoiser or None
        Tuned, and ready to call.
    behind, behind_stderr : float or None
        How much its MSE exceeds the best row's, and the standard error of that. Most of the error
        of a risk is the same in all rows, so this one is far smaller.
    seconds, tuning_seconds : float or None
        The time of one call, and of the search.
    enl, contrast_ratio : float or None
        In the comparison's `regions`.
    psnr, ssim : float or None
        Means over the images, if clean ones were given.
    error : str or None
    """

    name: str
    params: dict[str, Any] = field(default_factory=dict)
    risk: Risk | None = None
    image: Any = field(default=None, repr=False)
    denoiser: Denoiser | None = field(default=None, repr=False)
    behind: float | None = None
    behind_stderr: float | None = None
    seconds: float | None = None
    tuning_seconds: float | None = None
    enl: float | None = None
    contrast_ratio: float | None = None
    psnr: float | None = None
    ssim: float | None = None
    error: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """What the tables of a `Comparison` show."""

    rows: tuple[Row, ...]
    noisy: Row
    noise: NoiseModel
    notes: tuple[str, ...]

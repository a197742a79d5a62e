"""The shipped network as a `Denoiser`."""

import itertools
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from lure_toolkit.denoisers.homomorphic import Homomorphic
from lure_toolkit.denoisers.parameters import POSITIVE, Parameter, Range, Rule, one_of
from lure_toolkit.denoisers.traits import Traits
from lure_toolkit.images.tiles import apply_tiled
from lure_toolkit.networks.devices import Device, find_device, without_tf32
from lure_toolkit.networks.pretrained import conditions
from lure_toolkit.networks.pretrained.architecture import STRIDE, WEIGHTS, NoisePredictor
from lure_toolkit.runtime.backends import Array, to_host

_MARGIN = 96
_TURNS = list(itertools.product([False, True], [(), (0, 1), (0,), (1,)]))
_FILE_NAME = Rule(lambda value: isinstance(value, str), "the name of a file, as a string")


class Pretrained(Homomorphic):
    """The shipped network, for any noise model. It needs the extra ``torch``.

    It sees the image with its noise evened out, and is told that noise's correlation, skewness and
    level.

    Parameters
    ----------
    strength : float
        The factor on the noise's deviation.
    views : {1, 2, 4, 8}
        Average over so many turned views. Each costs a pass.
    weights : str, optional
        A file from ``python -m lure_toolkit.networks.pretrained``, in place of the shipped one.
    device : str or torch.device
        "auto" is CUDA or MPS if there is one.
    **params
        Those of `Homomorphic` and `Denoiser`.
    """

    strength = Parameter(1.0, Range(0.4, 4.0), POSITIVE)
    views = Parameter(1, rule=one_of([1, 2, 4, 8]))
    weights = Parameter(None, rule=_FILE_NAME)

    shorten_tail: Any = False  # it was trained on the plain logarithm
    target_odds = 1e-7  # it knows bright speckle when it sees it

    def __init__(self, /, *, device: Device = "auto", **params: Any) -> None:
        self.device = find_device(device)
        super().__init__(**params)

    def on(self, device: Device) -> Self:
        """Return a copy that runs on another device."""
        other = self.replace()
        other.device = find_device(device)
        return other

    @property
    def network(self) -> NoisePredictor:
        """The module on its device. All denoisers with these weights share it."""
        path = Path(self.weights or WEIGHTS).absolute()
        return _loaded(path, path.exists() and path.stat().st_mtime_ns, self.device)

    @property
    def traits(self) -> Traits:
        """Torch has threads of its own, and all tiles must meet the strides in the same phase."""
        return replace(
            super().traits,
            is_thread_safe=False,
            least_margin=_MARGIN,
            grid=STRIDE,
            start={"strength": 1.0},
        )

    def filter_additive(self, image: Array) -> Array:
        """Subtract the noise that the network finds."""
        deviation = self.strength * np.sqrt(self.noise.additive_covariance.max())
        level = deviation if self.noise.multiplicative else 0.0
        noise = apply_tiled(partial(self._noise_in, level=level), image / deviation, margin=_MARGIN)
        return image - deviation * noise

    def _noise_in(self, tile: Array, level: float) -> Array:
        rows, columns = tile.shape
        padding = (0, -rows % STRIDE), (0, -columns % STRIDE)
        padded = np.pad(tile - tile.mean(), padding, "reflect")  # float32 has no room for an offset
        total = np.zeros_like(padded)
        for transposes, flips in _TURNS[: int(self.views)]:
            view, covariance, turned_total = (
                np.flip(array.T if transposes else array, flips)
                for array in (padded, self.noise.additive_covariance, total)
            )
            told = conditions.stated(covariance, self.noise.additive_skewness, level)
            batch = torch.from_numpy(view.astype(np.float32, order="C"))[None, None]
            with torch.inference_mode(), without_tf32(self.device):
                noise = self.network(batch.to(self.device), told.to(self.device))
            turned_total += to_host(noise[0, 0])
        return total[:rows, :columns] / self.views


@lru_cache(maxsize=2)
def _loaded(path: Path, changed_at: int, device: torch.device) -> NoisePredictor:
    return NoisePredictor.load(path).to(device).requires_grad_(False)

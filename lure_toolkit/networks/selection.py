"""The choice of the best weights by LURE on held-out pixels."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from lure_toolkit.networks.devices import Precision, convolutions_in
from lure_toolkit.networks.losses import LureLoss
from lure_toolkit.networks.patches import VALIDATION_PIXELS, Patches

_BATCH_PIXELS = 2**15
_MOST_REPEATS = 4
_BETTER, _WORSE = 0.5, 2.0  # in standard errors of the difference
_IMPOSSIBLE = 2.5


class Validator:
    """Scores weights on the same held-out pixels, always with the same shifts.

    Attributes
    ----------
    pixels : int
        How many go through the network for one look at all the windows.
    """

    def __init__(
        self, data: Patches, device: torch.device, precision: Precision, seed: int
    ) -> None:
        assert data.validation is not None
        batch_shape = data.validation.image.shape[2:]
        self._noisy, self._weights = (
            torch.tensor(planes.reshape(-1, *batch_shape), dtype=torch.float32, device=device)
            for planes in (data.validation.planes, data.validation.weights / data.unit)
        )
        self._noise, self._precision, self._seed = data.noise, precision, seed
        self._area = float(abs(data.noise.lags).sum())
        self.pixels = self._noisy.numel() * LureLoss(data.noise).passes

    @torch.no_grad()
    def errors(self, module: nn.Module) -> Tensor:
        """Return each held-out pixel's estimated error, as a share of the noisy data's mean."""
        loss = LureLoss(self._noise, rng=self._seed)
        repeats = min(max(VALIDATION_PIXELS // self._noisy.numel(), 1), _MOST_REPEATS)
        size = max(_BATCH_PIXELS // self._noisy[0].numel(), 1)
        batches = [*zip(self._noisy.split(size), self._weights.split(size), strict=True)]
        total: Any = 0
        with convolutions_in(self._noisy.device, self._precision):
            for _ in range(repeats):
                total += torch.cat(
                    [loss.weighted_errors(module, y, weights=w)[0] for y, w in batches]
                )
        return total[self._weights > 0] / repeats

    def is_impossible(self, errors: Tensor) -> bool:
        """Whether their mean lies further below zero than chance and the noise's level explain."""
        spread = math.hypot(self._stderr(errors), self._noise.variance_error)
        return bool(errors.mean() < -_IMPOSSIBLE * spread)

    def _stderr(self, errors: Tensor) -> float:
        return float(errors.std(correction=0)) * math.sqrt(self._area / len(errors))

    def compare(self, errors: Tensor, best: Tensor | None) -> int:
        """Return −1 if `errors` are less than `best` by more than chance, +1 if clearly greater.

        Few pixels resolve only large differences, and then the earlier weights are the safer.
        """
        if not errors.isfinite().all():
            return 1
        if best is None:
            return -1
        difference = errors - best.to(errors.device)
        stderr = self._stderr(difference)
        if difference.mean() > _WORSE * stderr:
            return 1
        return -int(difference.mean() < -_BETTER * stderr)

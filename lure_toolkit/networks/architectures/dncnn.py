"""DnCNN (Zhang et al., 2017), of which SAR-CNN is a deeper instance."""

import math

from torch import Tensor, nn

from lure_toolkit.networks.architectures.base import PUBLISHED_LEVEL, Architecture, conv3
from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.seeds import Seed


class DnCNN(Architecture):
    """A plain stack of convolutions that predicts the noise, with the layer names of KAIR.

    Parameters
    ----------
    channels, noise
        See `Architecture`.
    depth, width : int
        The numbers of convolutions and of their features.
    batch_norm : bool
        KAIR's released files have it folded into the convolutions.
    level : float
        The σ, on a range from 0 to 1, that its weights were trained for.
    rng : int or Generator, optional
        The seed of the first weights.
    """

    grey = 0.5

    def __init__(
        self,
        channels: int = 1,
        *,
        depth: int = 17,
        width: int = 64,
        batch_norm: bool = False,
        level: float = PUBLISHED_LEVEL,
        noise: NoiseModel | None = None,
        rng: Seed = 0,
    ) -> None:
        super().__init__(
            channels, noise, depth=depth, width=width, batch_norm=batch_norm, level=level
        )
        self.level, self.body_reach = level, max(depth, 2)
        layers: list[nn.Module] = [conv3(channels, width), nn.ReLU(True)]
        for _ in range(depth - 2):
            norm = [nn.BatchNorm2d(width, eps=1e-4)] if batch_norm else []
            layers += [conv3(width, width), *norm, nn.ReLU(True)]
        self.model = nn.Sequential(*layers, conv3(width, channels))
        self._initialise(rng, math.sqrt(2), self.model[-1])

    def body(self, image: Tensor) -> Tensor:
        """Subtract the predicted noise."""
        return image - self.model(image)

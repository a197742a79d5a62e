"""The plain U-Net, the paper's best network."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from lure_toolkit.networks.architectures.base import Architecture, conv3
from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.seeds import Seed


class UNet(Architecture):
    """Four levels of double convolutions, with 7.69 million parameters for three channels.

    The paper gives only that count, from which this design is inferred. It predicts the noise.

    Parameters
    ----------
    channels, noise
        See `Architecture`.
    width : int
        The number of features at full resolution, doubled at each level.
    rng : int or Generator, optional
        The seed of the first weights.
    """

    stride = 8
    body_reach = 56

    def __init__(
        self, channels: int = 1, *, width: int = 64, noise: NoiseModel | None = None, rng: Seed = 0
    ) -> None:
        super().__init__(channels, noise, width=width)
        widths = [width, 2 * width, 4 * width]
        self.encoders = nn.ModuleList(map(_double, [channels, *widths[:-1]], widths, strict=True))
        self.bottom = _double(4 * width, 8 * width)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in reversed(widths))
        self.decoders = nn.ModuleList(_double(2 * w, w) for w in reversed(widths))
        self.tail = nn.Conv2d(width, channels, 1)
        self._initialise(rng, math.sqrt(2), self.tail)

    def body(self, image: Tensor) -> Tensor:
        """Subtract the predicted noise."""
        features, skips = image, []
        for encode in self.encoders:
            skips.append(encode(features))
            features = functional.max_pool2d(skips[-1], 2)
        features = self.bottom(features)
        for up, decode in zip(self.ups, self.decoders, strict=True):
            features = decode(torch.cat([up(features), skips.pop()], 1))
        return image - self.tail(features)


def _double(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        conv3(inputs, outputs), nn.ReLU(True), conv3(outputs, outputs), nn.ReLU(True)
    )

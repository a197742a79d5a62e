"""The U-Net of SAR2SAR (Dalsasso, Denis and Tupin, 2021)."""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from lure_toolkit.networks.architectures.base import Architecture, conv3
from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.seeds import Seed


class SAR2SAR(Architecture):
    """Five poolings of 48 features, with 988,609 parameters for one channel.

    Parameters
    ----------
    channels, noise
        See `Architecture`.
    rng : int or Generator, optional
        The seed of the first weights.
    """

    stride = 32
    body_reach = 160

    def __init__(
        self, channels: int = 1, *, noise: NoiseModel | None = None, rng: Seed = 0
    ) -> None:
        super().__init__(channels, noise)
        self.head, self.bottom, self.tail = (
            _layers(channels, 48),
            _layers(48, 48),
            conv3(32, channels),
        )
        self.encoders = nn.ModuleList(_layers(48, 48) for _ in range(5))
        self.decoders = nn.ModuleList(_layers(inputs, 96, 96) for inputs in (96, 144, 144, 144))
        self.decoders.append(_layers(96 + channels, 64, 32))
        self._initialise(rng, math.sqrt(2), self.tail)

    def body(self, image: Tensor) -> Tensor:
        """Subtract the predicted noise."""
        features, skips = self.head(image), [image]
        for encode in self.encoders:
            skips.append(features := functional.max_pool2d(encode(features), 2))
        features = self.bottom(skips.pop())
        for decode in self.decoders:
            enlarged = functional.interpolate(features, scale_factor=2)
            features = decode(torch.cat([enlarged, skips.pop().to(enlarged.dtype)], 1))
        return image - self.tail(features)


def _layers(*widths: int) -> nn.Sequential:
    pairs = ((conv3(*pair), nn.LeakyReLU(0.1, True)) for pair in itertools.pairwise(widths))
    return nn.Sequential(*itertools.chain(*pairs))

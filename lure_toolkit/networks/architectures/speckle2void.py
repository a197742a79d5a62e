"""The blind-spot network of Speckle2Void (Bordone Molini et al., 2022)."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lure_toolkit.networks.architectures.base import Architecture, local_mean
from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.seeds import Seed


class Speckle2Void(Architecture):
    """Predicts an inverse-gamma prior for each pixel from the others: 1,207,554 parameters.

    The estimate is the posterior mean under gamma speckle. Other speckle is taken for the gamma
    law of the same variance.

    Parameters
    ----------
    channels, noise
        See `Architecture`. The noise must be multiplicative.
    depth, width : int
        The numbers of convolutions in each branch and of their features.
    rng : int or Generator, optional
        The seed of the first weights.
    """

    def __init__(
        self,
        channels: int = 1,
        *,
        depth: int = 17,
        width: int = 64,
        noise: NoiseModel | None = None,
        rng: Seed = 0,
    ) -> None:
        super().__init__(channels, noise, depth=depth, width=width)
        self.body_reach = 2 * max(depth, 2) + 1
        self.branches = nn.ModuleList(_upward_branch(channels, width, depth) for _ in range(2))
        self.merge = nn.Sequential(
            *(nn.Conv2d(4 * width, width, 1), nn.LeakyReLU(0.2, True)),
            *(nn.Conv2d(width, width, 1), nn.LeakyReLU(0.2, True)),
            nn.Conv2d(width, 2 * channels, 1),
        )
        self._initialise(rng, math.sqrt(2), self.merge[-1])

    def body(self, image: Tensor) -> Tensor:
        """Return two maps for each channel, in which no pixel has seen itself."""
        views = []
        for turns in range(4):
            features = self.branches[turns % 2](image.rot90(turns, (2, 3)))
            views.append(functional.pad(features, (0, 0, 1, 0))[..., :-1, :].rot90(-turns, (2, 3)))
        return self.merge(torch.cat(views, 1))

    def forward(self, noisy: Tensor, *, prior: bool = False) -> Any:
        """Return the posterior mean or, for the loss, the shape and the scale of the prior."""
        if not self.noise.multiplicative:
            raise ValueError("Speckle2Void needs multiplicative noise.")
        logs, gain = self._additive(noisy), self.level / self.noise.sigma
        mean, looks = local_mean(logs), 1 / self.noise.relative_variance
        certainty, brightness = self.body((logs - mean) * gain).float().chunk(2, 1)
        excess = looks * certainty.exp()
        alpha, beta = 1 + excess, excess * (mean + brightness / gain).exp()
        if prior:
            return alpha, beta
        lifted = noisy.float() / self.noise.mean + self.noise.floor
        return (beta + looks * lifted) / (looks + excess) - self.noise.floor

    def gaussian(self, image: Tensor, sigma: float) -> Tensor:
        """Refuse: its estimate is one for speckle."""
        raise ValueError("Speckle2Void is no Gaussian denoiser; use it through Network.")


class _Upward(nn.Conv2d):
    """A 3×3 convolution that sees its own row and the two above."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=(2, 1))

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features)[..., :-2, :]


def _upward_branch(channels: int, width: int, depth: int) -> nn.Sequential:
    layers: list[nn.Module] = [_Upward(channels, width), nn.LeakyReLU(0.2)]
    for _ in range(depth - 2):
        layers += [_Upward(width, width), nn.BatchNorm2d(width), nn.LeakyReLU(0.2, True)]
    return nn.Sequential(*layers, _Upward(width, width))

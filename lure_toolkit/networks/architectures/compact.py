"""The default network, made to train on a CPU."""

from torch import Tensor, nn
from torch.nn import functional

from lure_toolkit.networks.architectures.base import Architecture, Residual, conv3
from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.seeds import Seed

_SHARPNESS = 12


class _SharpSiLU(nn.SiLU):
    """A ReLU that is smooth over about the distance by which a shift moves its input."""

    def forward(self, features: Tensor) -> Tensor:
        # The floor keeps the far tail from reaching denormal numbers, which slow a CPU down.
        return functional.silu((features * _SHARPNESS).clamp(min=-20)) / _SHARPNESS


class Compact(Architecture):
    """A small residual U-Net that works at a half, a quarter and an eighth of the resolution.

    Folding 2×2 pixels into channels first makes its convolutions wide enough to run at full speed.

    Parameters
    ----------
    channels, noise
        See `Architecture`.
    width : int
        The number of features at half resolution.
    blocks : int
        The number of residual blocks in each stage.
    smooth : bool
        Round off the corner of the ReLU. A corner makes the gradient of LURE so noisy that whole
        layers fall silent.
    rng : int or Generator, optional
        The seed of the first weights.
    """

    stride = 8
    lr = 4e-3

    def __init__(
        self,
        channels: int = 1,
        *,
        width: int = 48,
        blocks: int = 1,
        smooth: bool = True,
        noise: NoiseModel | None = None,
        rng: Seed = 0,
    ) -> None:
        super().__init__(channels, noise, width=width, blocks=blocks, smooth=smooth)
        activation = _SharpSiLU if smooth else nn.ReLU
        self.body_reach = 12 + 40 * blocks

        def stage(features: int) -> nn.Sequential:
            return nn.Sequential(
                *(Residual(features, activation, bias=True) for _ in range(blocks))
            )

        widths = [(width, 4 * width // 3), (4 * width // 3, 4 * width // 3)]
        self.head, self.tail = conv3(4 * channels, width), conv3(width, 4 * channels)
        self.encoders = nn.ModuleList(stage(fine) for fine, _ in widths)
        self.downs = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in widths)
        self.bottom = stage(widths[-1][1])
        self.ups = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, 2) for fine, coarse in widths)
        self.decoders = nn.ModuleList(stage(fine) for fine, _ in widths)
        self._initialise(rng, 0.8, self.tail)

    def body(self, image: Tensor) -> Tensor:
        """Subtract the predicted noise."""
        features, skips = self.head(functional.pixel_unshuffle(image, 2)), []
        for encode, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encode(features))
            features = down(skips[-1])
        features = self.bottom(features)
        for up, decode in zip(reversed(self.ups), reversed(self.decoders), strict=True):
            features = decode(up(features) + skips.pop())
        return image - functional.pixel_shuffle(self.tail(features), 2)

"""DRUNet (Zhang et al., 2021) and its gradient-step form (Hurault et al., 2022)."""

import torch
from torch import Tensor, nn

from lure_toolkit.networks.architectures.base import PUBLISHED_LEVEL, Architecture, Residual, conv3
from lure_toolkit.noise import NoiseModel
from lure_toolkit.runtime.seeds import Seed


class DRUNet(Architecture):
    """A U-Net of residual blocks without biases: 32.64 million parameters.

    Its layers have the names of DPIR's checkpoints.

    Parameters
    ----------
    channels, noise
        See `Architecture`.
    width : int
        The number of features at full resolution, doubled at each level.
    blocks : int, optional
        The number of residual blocks in each stage; as published by default.
    rng : int or Generator, optional
        The seed of the first weights.
    """

    stride = 8
    level, grey = PUBLISHED_LEVEL, 0.5

    _published_blocks = 4
    _activation: type[nn.Module] = nn.ReLU

    def __init__(
        self,
        channels: int = 1,
        *,
        width: int = 64,
        blocks: int | None = None,
        noise: NoiseModel | None = None,
        rng: Seed = 0,
    ) -> None:
        count = self._published_blocks if blocks is None else blocks
        super().__init__(channels, noise, width=width, blocks=count)
        self.body_reach = 16 + 44 * count

        def stage(features: int) -> list[nn.Module]:
            return [Residual(features, self._activation, bias=False) for _ in range(count)]

        def down(fine: int) -> nn.Sequential:
            return nn.Sequential(*stage(fine), nn.Conv2d(fine, 2 * fine, 2, 2, bias=False))

        def up(fine: int) -> nn.Sequential:
            return nn.Sequential(nn.ConvTranspose2d(2 * fine, fine, 2, 2, bias=False), *stage(fine))

        self.m_head = conv3(channels + 1, width, bias=False)
        self.m_down1, self.m_down2, self.m_down3 = (down(k * width) for k in (1, 2, 4))
        self.m_body = nn.Sequential(*stage(8 * width))
        self.m_up3, self.m_up2, self.m_up1 = (up(k * width) for k in (4, 2, 1))
        self.m_tail = conv3(width, channels, bias=False)
        self._initialise(rng, 0.3, None)
        self._start_near_identity()

    @torch.no_grad()
    def _start_near_identity(self) -> None:
        """Carry the image in the first features, since no skip leads round the whole network."""
        self.m_head.weight[: self.channels] = 0
        self.m_tail.weight.zero_()
        for channel in range(self.channels):
            self.m_head.weight[channel, channel, 1, 1] = 1
            self.m_tail.weight[channel, channel, 1, 1] = 1

    def body(self, image: Tensor) -> Tensor:
        """Return the network's output for the image and its map of the noise level."""
        head = self.m_head(torch.cat([image, torch.full_like(image[:, :1], self.level)], 1))
        half = self.m_down1(head)
        quarter = self.m_down2(half)
        eighth = self.m_down3(quarter)
        features = self.m_up3(self.m_body(eighth) + eighth)
        features = self.m_up2(features + quarter)
        return self.m_tail(self.m_up1(features + half) + head)


class GSDRUNet(DRUNet):
    """A gradient step on ‖x − N(x)‖² / 2, where N is a smaller DRUNet: 17.01 million parameters.

    Each call also runs N backwards. The arguments are those of `DRUNet`.
    """

    _published_blocks = 2
    _activation = nn.ELU

    @property
    def margin(self) -> int:
        """The way back through N doubles the reach."""
        return super().margin + self.body_reach

    def body(self, image: Tensor) -> Tensor:
        """Return N(x) + Jᵀ·(x − N(x))."""
        is_learning = torch.is_grad_enabled()
        with torch.inference_mode(False), torch.enable_grad():
            image = image if image.requires_grad else image.clone().requires_grad_()
            denoised = super().body(image).float()
            (back,) = torch.autograd.grad(
                denoised, image, image - denoised, create_graph=is_learning
            )
        return denoised + back

    @torch.no_grad()
    def _start_near_identity(self) -> None:
        """Start a little away from it: there the step's gradient in the weights would vanish."""
        super()._start_near_identity()
        self.m_tail.weight.mul_(0.9)

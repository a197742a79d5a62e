"""A module with frozen weights, applied to whole images on its device."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from lure_toolkit.arrays import Array, Layout, as_image, like
from lure_toolkit.backends import to_host
from lure_toolkit.networks.architectures.base import (
    PUBLISHED_LEVEL,
    Architecture,
    Wrapped,
    channels_of,
    checked_output,
    name_of,
    tiling_of,
)
from lure_toolkit.networks.devices import Device, Precision, convolutions_in, copy_to, find_device
from lure_toolkit.risk.taylor import check_counts
from lure_toolkit.tiling import apply_tiled, round_up

TILE = 512


class Runner:
    """Holds a copy of a module on a device, and runs it tile by tile."""

    def __init__(self, module: nn.Module, device: Device, precision: Precision, tile: int) -> None:
        check_counts(tile=tile)
        self.device, self.precision, self.tile = find_device(device), precision, tile
        self.module = copy_to(module, self.device).eval()
        convolutions_in(self.device, precision)  # refuses an unknown one now

    def to_device(self, planes: Array) -> Tensor:
        """Return the planes on the device, in the best precision that it has."""
        dtype = torch.float32 if self.device.type == "mps" else torch.float64
        return torch.tensor(planes, dtype=dtype, device=self.device)

    @torch.no_grad()
    def run(self, function: Callable[[Tensor], Any], planes: Tensor, layout: Layout) -> Tensor:
        """Apply the module's `function` to each image in the planes."""
        channels, (margin, stride) = channels_of(self.module), tiling_of(self.module)
        bands = 1 if layout.channel_axis is None else layout.shape[layout.channel_axis]
        if channels not in (1, bands):
            raise ValueError(
                f"{name_of(self.module)} has {channels} channels, and the image has {bands}. Give "
                "channel_axis, or use a network of one channel, which takes any image."
            )

        def on_tile(batch: Tensor) -> Tensor:
            with convolutions_in(self.device, self.precision):
                return checked_output(function(batch.float()), batch, self.module).float()

        images = planes.reshape(channels, -1, *planes.shape[1:]).transpose(0, 1)
        outputs = [
            apply_tiled(
                on_tile, batch, margin=round_up(margin, stride), side=round_up(self.tile, stride)
            )
            for batch in images.split(max(self.tile**2 // planes[0].numel(), 1))
        ]
        return torch.cat(outputs).transpose(0, 1).reshape(planes.shape)


class GaussianNetwork(Runner):
    """A network as a Gaussian denoiser ``f(image, sigma)`` in any units, for `LogDomain`.

    The image is scaled so that its noise has the level that the weights were trained for, so even
    a network for one σ has a strength to tune. ``LogDomain(module)`` makes one of these.

    Parameters
    ----------
    module : torch.nn.Module
        A built-in network, or any ``module(image)`` or ``module(image, sigma)`` for images from
        0 to 1.
    level : float
        For a module that is not built in: the σ that it was trained for, or is to be told.
    device, precision, tile
        See `Network`.
    """

    module: Architecture

    def __init__(
        self,
        module: nn.Module,
        *,
        level: float = PUBLISHED_LEVEL,
        device: Device = "auto",
        precision: Precision = "float32",
        tile: int = TILE,
    ) -> None:
        if not isinstance(module, Architecture):
            module = Wrapped(module, level=level, grey=0.5)
        super().__init__(module, device, precision, tile)
        self.__name__ = name_of(module)

    def denoise_planes(self, planes: Tensor, layout: Layout, sigma: float) -> Tensor:
        """Denoise planes that are on the device already."""
        return self.run(partial(self.module.gaussian, sigma=sigma), planes, layout)

    def __call__(self, image: Any, sigma: float) -> Array:
        """Return an image without its additive noise of the deviation `sigma`."""
        layout = Layout.of(image)
        planes = self.to_device(layout.split(as_image(image)))
        return like(image, layout.join(to_host(self.denoise_planes(planes, layout, sigma))))

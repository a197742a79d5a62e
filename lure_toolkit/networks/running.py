"""A module with frozen weights, applied to whole images on its device."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from lure_toolkit.images import Image, open_images
from lure_toolkit.images.tiles import apply_tiled, round_up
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
from lure_toolkit.runtime.backends import Array, to_host
from lure_toolkit.runtime.checks import check_counts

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
    def run(self, function: Callable[[Tensor], Any], planes: Tensor, image: Image) -> Tensor:
        """Apply the module's `function` to each frame, or to each plane if it has one channel."""
        channels, (margin, stride) = channels_of(self.module), tiling_of(self.module)
        check_channels(self.module, image)

        def on_tile(batch: Tensor) -> Tensor:
            with convolutions_in(self.device, self.precision):
                return checked_output(function(batch.float()), batch, self.module).float()

        images = planes.reshape(-1, channels, *planes.shape[1:])
        outputs = [
            apply_tiled(
                on_tile, batch, margin=round_up(margin, stride), side=round_up(self.tile, stride)
            )
            for batch in images.split(max(self.tile**2 // planes[0].numel(), 1))
        ]
        return torch.cat(outputs).reshape(planes.shape)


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

    def denoise_planes(self, planes: Tensor, image: Image, sigma: float) -> Tensor:
        """Denoise planes that are on the device already."""
        return self.run(partial(self.module.gaussian, sigma=sigma), planes, image)

    def __call__(self, image: Any, sigma: float) -> Array:
        """Return an image without its additive noise of the deviation `sigma`."""
        opened = open_images(image, scale="display", is_clean=True)
        return opened.pack(
            one.restore(to_host(self.denoise_planes(self.to_device(one.planes), one, sigma)))
            for one in opened.images
        )


def check_channels(module: nn.Module, image: Image) -> None:
    """Raise a ValueError unless the module takes all the image's bands, or one at a time."""
    if (channels := channels_of(module)) not in (1, bands := len(image.bands)):
        raise ValueError(
            f"{name_of(module)} has {channels} channels, and an image has {bands}. Say which axis "
            "holds the channels, or use a network of one channel, which takes any image."
        )

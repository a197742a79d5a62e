"""What lets a convolutional network take any image size, brightness and kind of noise."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lure_toolkit.noise import Lognormal, NoiseModel, check_noise
from lure_toolkit.runtime.checks import check_counts
from lure_toolkit.runtime.seeds import Seed, stream
from lure_toolkit.runtime.signatures import keywords_of

PUBLISHED_LEVEL = 25 / 255
"""The σ on a range from 0 to 1 that nearly all published Gaussian denoisers were trained for."""

_CELL = 8
_FLOOR = 1e-4  # of the local mean: what zeros and negative values count as under a logarithm


class Architecture(nn.Module):
    """A network that denoises NCHW batches of any size and in any units.

    A subclass writes `body`, a denoiser for additive noise. The body sees the logarithm of speckle
    (additive noise as it is), less a local mean, and scaled so that the noise has the deviation
    `level`. So scaling the input scales the output, and nothing depends on distant pixels.

    Parameters
    ----------
    channels : int
        With 1, each band of an image is denoised by itself.
    noise : NoiseModel, optional
        What it is to remove; `train` sets it. Without one it expects speckle of σ near 0.3.
    **options
        The subclass's own arguments, which a model file records.
    """

    stride = 1
    """The sides that `body` gets are multiples of this."""

    body_reach = 0
    """How many pixels of context `body` needs."""

    level = 0.5
    grey = 0.0
    """The deviation of the noise, and the local mean, in what `body` gets."""

    def __init__(self, channels: int, noise: NoiseModel | None, **options: Any) -> None:
        super().__init__()
        check_counts(channels=channels, **{k: v for k, v in options.items() if type(v) is int})
        self.channels, self.options = channels, {"channels": channels, **options}
        self.noise = Lognormal(0.3, mean=1) if noise is None else check_noise(noise)

    @property
    def margin(self) -> int:
        """The context that a tile needs: that of the body and of the local mean."""
        return self.body_reach + 3 * _CELL

    def body(self, image: Tensor) -> Tensor:
        """Remove additive noise of the deviation `level`."""
        raise NotImplementedError(f"{type(self).__name__} must define body(self, image).")

    def forward(self, noisy: Tensor) -> Tensor:
        """Return the estimate of the clean batch, in float32 and in the units of `noisy`."""
        sigma = self.noise.additive_sigma
        return self.noise.from_additive(self.gaussian(self._additive(noisy), sigma))

    def gaussian(self, image: Tensor, sigma: float) -> Tensor:
        """Remove additive noise of the deviation `sigma`, in any units."""
        mean, gain = local_mean(image), self.level / sigma
        denoised = self._padded_body((image - mean) * gain + self.grey)
        return (denoised - self.grey) / gain + mean

    def _additive(self, noisy: Tensor) -> Tensor:
        if noisy.ndim != 4 or noisy.shape[1] != self.channels:
            raise ValueError(
                f"{type(self).__name__} takes batches of (N, {self.channels}, H, W), "
                f"not {tuple(noisy.shape)}."
            )
        lifted = noisy.float() + self.noise.floor
        if self.noise.multiplicative:
            least = _FLOOR * local_mean(lifted.abs()) + torch.finfo(lifted.dtype).tiny
            lifted = torch.maximum(lifted, least)
        return self.noise.without_floor.to_additive(lifted)

    def _padded_body(self, image: Tensor) -> Tensor:
        rows, columns = image.shape[-2:]
        if any(padding := (0, -columns % self.stride, 0, -rows % self.stride)):
            can_mirror = min(rows, columns) > max(padding)
            image = functional.pad(image, padding, "reflect" if can_mirror else "replicate")
        return self.body(image)[..., :rows, :columns].float()

    @torch.no_grad()
    def _initialise(self, rng: Seed, gain: float, last: nn.Module | None) -> None:
        """Draw the weights from a seed. A `last` layer of zeros starts from the identity."""
        generator = torch.Generator().manual_seed(int(stream(rng, "weights").integers(2**63)))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d) and not layer.weight.is_meta:
                inputs = layer.in_channels * (1 if layer.transposed else layer.weight[0, 0].numel())
                draws = torch.randn(layer.weight.shape, generator=generator, device="cpu")
                layer.weight.copy_(draws * (0 if layer is last else gain / math.sqrt(inputs)))
                if layer.bias is not None:
                    layer.bias.zero_()


class Wrapped(Architecture):
    """A user's own module as the body, which then works at any size and brightness.

    Parameters
    ----------
    module : torch.nn.Module
        ``module(image)`` or ``module(image, sigma)``, from a batch to one of the same shape.
    level, grey, noise
        See `Architecture`.
    """

    def __init__(
        self,
        module: nn.Module,
        *,
        level: float = Architecture.level,
        grey: float = Architecture.grey,
        noise: NoiseModel | None = None,
    ) -> None:
        super().__init__(channels_of(module), noise, level=level, grey=grey)
        self.module, self.level, self.grey = module, level, grey
        self.body_reach, self.stride = tiling_of(module)
        arguments = [*keywords_of(module.forward).values()][1:2]
        self._takes_sigma = any(
            a.name == "sigma" or (a.default is a.empty and a.kind is a.POSITIONAL_OR_KEYWORD)
            for a in arguments
        )

    def body(self, image: Tensor) -> Tensor:
        """Call the module."""
        arguments = (self.level,) if self._takes_sigma else ()
        return checked_output(self.module(image, *arguments), image, self.module)


def channels_of(module: nn.Module) -> int:
    """Return the module's attribute ``channels``, or else that of its outer convolutions."""
    if isinstance(channels := getattr(module, "channels", None), int):
        return channels
    layers = [layer for layer in module.modules() if isinstance(layer, nn.Conv2d)]
    return min(layers[0].in_channels, layers[-1].out_channels) if layers else 1


def tiling_of(module: nn.Module) -> tuple[int, int]:
    """Return the module's attributes ``margin`` and ``stride``, or values that suit most."""
    margin, stride = getattr(module, "margin", None), getattr(module, "stride", None)
    stride = math.lcm(stride, _CELL) if isinstance(stride, int) else 16  # tiles share their cells
    return margin if isinstance(margin, int) else 96, stride


def name_of(module: nn.Module) -> str:
    """Return the name of its class, or that of the module that it wraps."""
    return type(module.module if isinstance(module, Wrapped) else module).__name__


def checked_output(output: Any, batch: Tensor, module: Any) -> Tensor:
    """Return `output`, or raise a ValueError if it is no batch of the same shape."""
    if not isinstance(output, Tensor) or output.shape != batch.shape:
        got = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise ValueError(f"{name_of(module)} returned {got} for a batch of {tuple(batch.shape)}.")
    return output


def local_mean(batch: Tensor) -> Tensor:
    """Return a smooth mean over about 24×24 pixels, from a grid of cells."""
    rows, columns = batch.shape[-2:]
    cells = functional.avg_pool2d(batch, (min(_CELL, rows), min(_CELL, columns)), ceil_mode=True)
    cells = functional.avg_pool2d(functional.pad(cells, (1, 1, 1, 1), "replicate"), 3, 1)
    return functional.interpolate(cells, scale_factor=_CELL, mode="bilinear")[..., :rows, :columns]


def conv3(inputs: int, outputs: int, *, bias: bool = True) -> nn.Conv2d:
    """Return a 3×3 convolution that keeps the size."""
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)


class Residual(nn.Module):
    """x + conv(activation(conv(x)))."""

    def __init__(self, width: int, activation: type[nn.Module], *, bias: bool) -> None:
        super().__init__()
        first, second = (conv3(width, width, bias=bias) for _ in range(2))
        self.res = nn.Sequential(first, activation(inplace=True), second)

    def forward(self, features: Tensor) -> Tensor:
        """Add the correction."""
        return features + self.res(features)

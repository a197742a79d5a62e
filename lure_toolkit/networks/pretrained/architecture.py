"""The shipped network, and its file of weights."""

import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from lure_toolkit.networks.pretrained import conditions
from lure_toolkit.runtime.atomic import PathLike, atomic_path

WEIGHTS = Path(__file__).with_name("weights.safetensors")

STRIDE = 16
"""The sides of an input are multiples of this."""

_LINEAR_RANGE = 32  # contrasts of more deviations than this are compressed
_LARGEST_NOISE = 16
_EMBEDDING = 64
_METADATA = "lure_toolkit pretrained"


class NoisePredictor(nn.Module):
    """A residual U-Net that finds the noise in an image, both in units of its deviation.

    It works at half the resolution and below, where convolutions are wide enough to run at a CPU's
    full speed. Adding a constant to the image changes nothing.

    Parameters
    ----------
    widths : sequence of int
        The number of features at a half, a quarter and so on of the resolution; at most four.
    blocks : sequence of int
        The number of blocks at each of those, on the way down and again on the way up.
    """

    def __init__(
        self, widths: Sequence[int] = (32, 64, 96), blocks: Sequence[int] = (2, 2, 2)
    ) -> None:
        super().__init__()
        self.options = {"widths": list(widths), "blocks": list(blocks)}
        pairs = list(itertools.pairwise(widths))
        self.embed = nn.Sequential(nn.Linear(conditions.COUNT, _EMBEDDING), nn.SiLU())
        self.head = nn.Conv2d(8, widths[0], 3, padding=1)
        self.encoders = nn.ModuleList(map(_Stage, widths, blocks, strict=True))
        self.downs = nn.ModuleList(nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairs)
        self.ups = nn.ModuleList(nn.Conv2d(coarse, 4 * fine, 1) for fine, coarse in pairs)
        self.decoders = nn.ModuleList(map(_Stage, widths[:-1], blocks[:-1], strict=True))
        self.tail = _zeroed(nn.Conv2d(widths[0], 4, 3, padding=1))
        self.to(memory_format=torch.channels_last)

    def forward(self, noisy: Tensor, told: Tensor) -> Tensor:
        """Return the noise in an (N, 1, H, W) batch, given a row of `conditions` for each image."""
        embedding, skips = self.embed(told), []
        features = self.encoders[0](self.head(_contrasts(noisy)), embedding)
        for down, encode in zip(self.downs, self.encoders[1:], strict=True):
            skips.append(features)
            features = encode(down(features), embedding)
        for up, decode in zip(reversed(self.ups), reversed(self.decoders), strict=True):
            features = decode(skips.pop() + _doubled(up(features)), embedding)
        return _doubled(self.tail(features)).float().clamp(-_LARGEST_NOISE, _LARGEST_NOISE)

    def save(self, path: PathLike) -> None:
        """Write the sizes and the weights, in half precision, to one safetensors file."""
        weights = {name: w.cpu().half().contiguous() for name, w in self.state_dict().items()}
        content = safetensors.torch.save(weights, {_METADATA: json.dumps(self.options)})
        with atomic_path(path, overwrite=True) as temporary:
            temporary.write_bytes(content)

    @classmethod
    def load(cls, path: PathLike = WEIGHTS) -> Self:
        """Undo `save`."""
        if not Path(path).is_file():
            raise FileNotFoundError(f"{path}: no such file of weights; check the name")
        try:
            with safetensors.safe_open(path, "pt") as file:
                options = json.loads(file.metadata()[_METADATA])
            return cls.around(safetensors.torch.load_file(path), options)
        except Exception as error:  # a foreign or damaged file fails in many ways
            raise ValueError(
                f"{path} holds no weights for Pretrained. A model from lure train opens with "
                "load, or --model."
            ) from error

    @classmethod
    def around(cls, weights: dict[str, Tensor], options: dict[str, list[int]]) -> Self:
        """Return the network with these weights, taking no memory for any that a file claims."""
        if sum(options["blocks"]) + len(options["widths"]) > len(weights):
            raise ValueError("it claims more layers than it holds")
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise ValueError("its weights are not finite")
        with torch.device("meta"):
            network = cls(**options)
        network.load_state_dict(weights, assign=True)
        return network.to(torch.float32, memory_format=torch.channels_last)  # type: ignore[call-overload]


class _Stage(nn.Module):
    """A gain and an offset for each feature, set by the conditions, and then residual blocks."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.modulation = _zeroed(nn.Linear(_EMBEDDING, 2 * width))
        self.blocks = nn.ModuleList(_block(width) for _ in range(blocks))

    def forward(self, features: Tensor, embedding: Tensor) -> Tensor:
        gain, offset = self.modulation(embedding)[..., None, None].chunk(2, 1)
        features = features * (1 + gain) + offset
        for block in self.blocks:
            features = features + block(features)
        return features


def _block(width: int) -> nn.Module:
    first, second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
    return nn.Sequential(first, nn.ReLU(inplace=True), second)


def _contrasts(noisy: Tensor) -> Tensor:
    """Return the image less a wide mean and less a narrow one, with 2×2 pixels as channels.

    The second stays small, and so keeps its precision, beside a strong edge.
    """
    wide = _blurred(functional.avg_pool2d(noisy, STRIDE))
    wide = functional.interpolate(wide, scale_factor=STRIDE, mode="bilinear")
    contrasts = torch.cat([noisy - wide, noisy - _blurred(noisy)], 1)
    folded = functional.pixel_unshuffle(torch.asinh(contrasts / _LINEAR_RANGE) * _LINEAR_RANGE, 2)
    return folded.contiguous(memory_format=torch.channels_last)


def _blurred(image: Tensor) -> Tensor:
    return functional.avg_pool2d(functional.pad(image, (1, 1, 1, 1), "replicate"), 3, 1)


def _doubled(features: Tensor) -> Tensor:
    """Unfold channels into 2×2 pixels. Unlike `pixel_shuffle`, it moves whole rows of features."""
    count, channels, rows, columns = features.shape
    split = features.permute(0, 2, 3, 1).reshape(count, rows, columns, 2, channels // 2)
    return split.transpose(2, 3).reshape(count, 2 * rows, 2 * columns, -1).permute(0, 3, 1, 2)


def _zeroed[Layer: nn.Module](layer: Layer) -> Layer:
    for weights in layer.parameters():
        nn.init.zeros_(weights)
    return layer

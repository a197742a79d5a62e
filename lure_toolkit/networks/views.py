"""Turned and displaced views of a batch, which a network should treat alike."""

import itertools

import numpy as np
import torch
from torch import Tensor, nn

from lure_toolkit.networks.architectures.base import checked_output, tiling_of
from lure_toolkit.runtime.backends import Array, to_device_of

Turn = tuple[tuple[int, ...], bool]
"""The axes to flip, and whether to transpose after that."""

# Each view meets a network's strides of 2, 4 and 8 in another phase.
_OFFSETS = (0, 0), (3, 5), (4, 7), (1, 2), (6, 3), (5, 6), (2, 4), (7, 1)
MOST_VIEWS = len(_OFFSETS)

_SAME_CORRELATION = 0.03


def symmetries(lags: Array, *, is_square: bool = True) -> list[Turn]:
    """Return the turns that leave the correlation as it is. The first does nothing."""
    square = np.pad(lags, [((max(lags.shape) - side) // 2,) * 2 for side in lags.shape])
    turns = itertools.product([False, True][: 1 + is_square], [(), (-2, -1), (-2,), (-1,)])
    return [
        (flips, transposes)
        for transposes, flips in turns
        if np.allclose(
            np.flip(square, flips), square.T if transposes else square, atol=_SAME_CORRELATION
        )
    ]


def mean_of_views(module: nn.Module, batch: Tensor, count: int, turns: list[Turn]) -> Tensor:
    """Return the module's mean output over views of the batch, each put back as it was.

    The first is the batch itself. The others are padded to multiples of its stride, so that a flip
    gives all tiles of an image the same phase.
    """
    total = checked_output(module(batch), batch, module).float()
    (rows, columns), stride = batch.shape[-2:], tiling_of(module)[1]
    for index in range(1, count):
        (top, left), (flips, transposes) = _OFFSETS[index], turns[index % len(turns)]
        view = _mirrored(_mirrored(batch, -2, top, stride), -1, left, stride).flip(flips)
        output = module(view.mT.contiguous()).mT if transposes else module(view)
        total = total + output.flip(flips)[..., top : top + rows, left : left + columns]
    return total / count


def _mirrored(batch: Tensor, axis: int, before: int, stride: int) -> Tensor:
    length = batch.shape[axis]
    sources = np.pad(np.arange(length), (before, -(before + length) % stride), "reflect")
    return torch.index_select(batch, axis, to_device_of(sources, batch))

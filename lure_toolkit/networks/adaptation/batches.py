"""Patches of lessons: random ones to train on, and fixed ones around the held-out blocks."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lure_toolkit.networks.adaptation.lessons import Lesson
from lure_toolkit.noise import NoiseModel

_BLOCK, _HELD_OUT = 16, 5  # one block in so many
_CHECKED_SIDE, _MOST_CHECKED = 48, 384


class Batch(NamedTuple):
    """(N, 1, H, W) patches under one noise. Each of `places` names a patch's part of a scene."""

    noise: NoiseModel
    noisy: Tensor
    target: Tensor | None
    weights: Tensor
    flips: tuple[int, ...]
    places: list[tuple[int, int, int]]


class Batches:
    """The same blocks are held out in all planes of a scene, so their noise is never a target."""

    def __init__(self, lessons: list[Lesson], side: int, device: torch.device) -> None:
        self._side, self._device = side, device
        self._by_noise: dict[NoiseModel, list[Lesson]] = defaultdict(list)
        for lesson in lessons:
            self._by_noise[lesson.noise].append(lesson)

    def drawn(self, count: int, rng: np.random.Generator) -> Batch:
        """Return patches in which no held-out pixel counts."""
        lessons = [*self._by_noise.values()][rng.integers(len(self._by_noise))]
        sizes, corners = np.array([lesson.noisy.size for lesson in lessons]), []
        for index in rng.choice(len(lessons), count, p=sizes / sizes.sum()):
            room = np.subtract(lessons[index].noisy.shape, self._side).clip(min=0)
            corners.append((lessons[index], *rng.integers(room + 1)))
        flips = tuple(axis for axis in (-2, -1) if rng.random() < 0.5)
        return self._cut(corners, self._side, flips, is_check=False)

    def held_out(self) -> list[Batch]:
        """Return patches in each of which only one held-out block counts."""
        batches, margin = [], (_CHECKED_SIDE - _BLOCK) // 2
        for lessons in self._by_noise.values():
            corners = [
                (lesson, top - margin, left - margin)
                for lesson in lessons
                for top in range(0, lesson.noisy.shape[0], _BLOCK)
                for left in range(0, lesson.noisy.shape[1], _BLOCK)
                if _is_held_out(top, left) and lesson.weights[top:, left:][:_BLOCK, :_BLOCK].any()
            ]
            count = min(len(corners), _MOST_CHECKED // len(self._by_noise) + 1)
            chosen = np.random.default_rng(0).permutation(len(corners))[:count]
            if count:
                batches.append(
                    self._cut([corners[i] for i in chosen], _CHECKED_SIDE, (), is_check=True)
                )
        return batches

    def _cut(
        self,
        corners: list[tuple[Lesson, int, int]],
        side: int,
        flips: tuple[int, ...],
        is_check: bool,
    ) -> Batch:
        patches = []
        for lesson, top, left in corners:
            (height, width), (rows, columns) = lesson.noisy.shape, np.ogrid[:side, :side]
            rows, columns = rows + top, columns + left
            counts = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
            counts &= _is_held_out(rows, columns) == is_check
            if is_check:  # the patch also touches other held-out blocks
                counts &= (rows - top) // _BLOCK == 1
                counts &= (columns - left) // _BLOCK == 1
            place = _mirrored(rows, height), _mirrored(columns, width)
            target = lesson.noisy if lesson.target is None else lesson.target
            patches.append([lesson.noisy[place], target[place], lesson.weights[place] * counts])
        tensor = torch.tensor(np.array(patches), dtype=torch.float32, device=self._device)
        noisy, target, weights = tensor.flip(flips).split(1, dim=1)
        first, places = corners[0][0], [(c[0].scene, *c[1:]) for c in corners]
        return Batch(
            first.noise, noisy, None if first.target is None else target, weights, flips, places
        )


def _is_held_out(rows: Any, columns: Any) -> Any:
    return (rows // _BLOCK + 2 * (columns // _BLOCK)) % _HELD_OUT == 0


def _mirrored(places: np.ndarray, length: int) -> np.ndarray:
    places = places % (2 * length)
    return np.minimum(places, 2 * length - 1 - places)

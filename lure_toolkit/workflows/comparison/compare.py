"""Tune each method with one budget, and score all by the same shifts."""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lure_toolkit import metrics
from lure_toolkit.arrays import Layout, as_image, as_images, is_lazy
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.function import Function, as_denoiser, name_of
from lure_toolkit.files import stand_in
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.scale import Scale, scale_remarks
from lure_toolkit.risk.estimate import Method, make_estimators, prepare, score_all
from lure_toolkit.risk.estimator import Score
from lure_toolkit.risk.observation import Weights
from lure_toolkit.risk.result import difference, summarise
from lure_toolkit.risk.taylor import check_counts
from lure_toolkit.seeds import Seed, stream
from lure_toolkit.tuning import TuningResult
from lure_toolkit.tuning.result import Trainable
from lure_toolkit.tuning.tune import Tuner
from lure_toolkit.workflows.comparison.regions import Regions, find_regions
from lure_toolkit.workflows.comparison.result import Comparison, Row
from lure_toolkit.workflows.display import Display

BUDGET = 50


def compare(
    methods: Sequence[Any] | Mapping[str, Any],
    noisy: Any,
    noise: NoiseModel | None = None,
    clean: Any = None,
    *,
    budget: int = BUDGET,
    method: Method = "shift",
    weights: Weights = "auto",
    flat: Any = None,
    bright: Any = None,
    dark: Any = None,
    scale: Scale | None = None,
    channel_axis: int | None = None,
    progress: bool | None = None,
    rng: Seed = 0,
) -> Comparison:
    """Tune several denoisers alike, and rank them by their estimated risk.

    Parameters
    ----------
    methods : list, or dict by name
        Each is a `Denoiser`, its name, a trained network or a function, or a pair of one of these
        and the space to search. A function without a space is scored as it is. A method that fails
        becomes a row with its error.
    noisy : array_like or list
        One image, or several with the same noise.
    noise : NoiseModel, optional
        Estimated if it is not given. Every method gets the same.
    clean : array_like or list, optional
        Adds PSNR and SSIM. It affects neither the tuning nor the ranking.
    budget : int
        The most candidates for each method.
    flat, bright, dark : tuple of slices, optional
        The rows and columns for the equivalent number of looks and the contrast ratio. By default
        they are found in the noisy image.
    method, weights, scale, channel_axis, progress, rng
        As in `tune`.

    Examples
    --------
    >>> from skimage import data
    >>> from lure_toolkit import Gamma
    >>> noisy = Gamma(4).corrupt(data.coins()[:128, :128], rng=0)
    >>> [row.name for row in compare([np.copy, "lee"], noisy).rows]
    ['Lee', 'copy']
    """
    check_counts(budget=budget)
    if not isinstance(methods, Mapping | list | tuple) or not methods:
        raise ValueError("Give the methods to compare as a list, or as a dict by name.")
    bench = _Bench(noisy, noise, clean, method, weights, scale, channel_axis, rng)
    bench.choose_regions(Regions(flat, bright, dark))
    baseline = bench.measured(Row("noisy"), bench.images)
    named = methods.items() if isinstance(methods, Mapping) else [(None, m) for m in methods]
    scored: list[tuple[Row, list[Score]]] = []
    failed: list[Row] = []
    for given, entry in named:
        candidate, space = entry if isinstance(entry, tuple) and len(entry) == 2 else (entry, None)
        name = str(given or (candidate if isinstance(candidate, str) else name_of(candidate)))
        taken = [row.name for row in (*failed, *(row for row, _ in scored))]
        try:
            is_tuned = isinstance(candidate, TuningResult)
            denoiser = as_denoiser(candidate.denoiser if is_tuned else candidate)
            name = _unique(name if given else denoiser.name, taken)
            scored.append(bench.run(name, denoiser, space, budget, progress))
        except Exception as error:
            failed.append(Row(_unique(name, taken), error=str(error) or type(error).__name__))
    if any(row.risk and not row.risk.fits for row, _ in scored):
        bench.notes.append("An MSE is negative: the noise model does not fit, so doubt the order.")
    rows, notes = (*bench.ranked(scored), *failed), tuple(bench.notes)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return Comparison(rows, baseline, bench.noise, bench.regions, notes, clean, bench.display)


def _unique(name: str, taken: list[str]) -> str:
    names = (name, *(f"{name} ({number})" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


class _Bench:
    """What all methods share: the images, their noise, the shifts and the regions."""

    def __init__(
        self,
        noisy: Any,
        noise: NoiseModel | None,
        clean: Any,
        method: Method,
        weights: Weights,
        scale: Scale | None,
        channel_axis: int | None,
        rng: Seed,
    ) -> None:
        self.images = [image.compute() if is_lazy(image) else image for image in as_images(noisy)]
        self._is_list, self._channel_axis = isinstance(noisy, list | tuple), channel_axis
        self._cleans = None if clean is None else as_images(clean)
        if self._cleans and [*map(np.shape, self._cleans)] != [*map(np.shape, self.images)]:
            raise ValueError("The clean images must match the noisy ones in number and in shape.")
        has_map = not isinstance(weights, str | None)
        self._samples = [y if has_map else stand_in(y, channel_axis) for y in self.images]
        bound, self._observations, self._weighting = prepare(
            Function(np.copy), self._samples, noise, weights, scale, channel_axis
        )
        self.noise, self._method = bound.noise, method
        self.notes = [*scale_remarks(self._samples[0], scale, self.noise), *self.noise.doubts]
        seed = int(stream(rng, "comparison").integers(2**62))
        self._options: dict[str, Any] = {"noise": self.noise, "method": method, "weights": weights}
        self._options |= {"scale": scale, "channel_axis": channel_axis, "rng": seed}
        care: dict[str, Any] = {"thorough": True} if method == "shift" else {}
        shifts = stream(seed, "risk")
        self._estimators = make_estimators(self._observations, self.noise, method, shifts, **care)
        in_db = self._weighting == "relative" or bound.scale == "db"
        self.display = Display(self.images[0], bound.scale, channel_axis, in_db=in_db)

    def choose_regions(self, given: Regions) -> None:
        found = find_regions(self.display.linear(self.images[0]), self.display.carries_noise)
        self.regions = Regions(*(f if g is None else g for g, f in zip(given, found, strict=True)))

    def run(
        self, name: str, denoiser: Denoiser, space: Any, budget: int, progress: bool | None
    ) -> tuple[Row, list[Score]]:
        if isinstance(denoiser, Trainable) and denoiser.is_trainable:
            raise ValueError(
                "It has not been trained: use networks.train, or LogDomain for a Gaussian one."
            )
        start = time.perf_counter()
        tuner = Tuner(denoiser, self._samples, **self._options)
        tuner.search(
            {} if space is None and isinstance(denoiser, Function) else space, budget, progress
        )
        best, middle = tuner.best.settled_on(self._samples[0]), time.perf_counter()
        outputs = [best(image, channel_axis=self._channel_axis) for image in self.images]
        seconds = (time.perf_counter() - middle) / len(outputs)
        scores = score_all(best, self._estimators)
        risk = summarise(self._observations, scores, self.noise, self._method, self._weighting)
        self.notes += [f"{name}: {note}" for note in tuner.notes]
        row = Row(name, dict(best.given), risk, denoiser=tuner.best)
        return self.measured(
            replace(row, seconds=seconds, tuning_seconds=middle - start), outputs
        ), scores

    def measured(self, row: Row, outputs: list[Any]) -> Row:
        """Add the images to a row, with what can be read from them."""
        row = replace(row, image=outputs if self._is_list else outputs[0])
        plane, (flat, bright, dark) = self.display.linear(outputs[0]), self.regions
        plane = plane**2 if self.display.scale == "amplitude" else plane
        if flat is not None:
            row = replace(row, enl=metrics.enl(plane, flat))
        if bright is not None and dark is not None:
            with np.errstate(all="ignore"):
                row = replace(row, contrast_ratio=metrics.contrast_ratio(plane, bright, dark))
        if self._cleans is None:
            return row
        reals = [np.abs(y) if np.iscomplexobj(y) else y for y in map(as_image, outputs)]
        pairs = [*zip(self._cleans, reals, strict=True)]
        row = replace(row, psnr=float(np.mean([metrics.psnr(*pair) for pair in pairs])))
        if (
            min(min(Layout.of(y, self._channel_axis).plane_shape) for y in reals)
            < metrics.SSIM_WINDOW
        ):
            return row
        ssims = [metrics.ssim(*pair, channel_axis=self._channel_axis) for pair in pairs]
        return replace(row, ssim=float(np.mean(ssims)))

    def ranked(self, scored: list[tuple[Row, list[Score]]]) -> list[Row]:
        scored = sorted(scored, key=lambda pair: pair[0].risk.mse if pair[0].risk else np.inf)
        gaps = (difference(self._observations, s, scored[0][1], self.noise) for _, s in scored)
        return [
            replace(row, behind=gap, behind_stderr=stderr)
            for (row, _), (gap, stderr) in zip(scored, gaps, strict=True)
        ]

"""Tune each method with one budget, and score all by the same shifts."""

import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lure_toolkit import metrics
from lure_toolkit.denoisers.base import Denoiser
from lure_toolkit.denoisers.running import denoise_image
from lure_toolkit.images import Image, Scale, open_images
from lure_toolkit.images.regions import as_rows_and_columns
from lure_toolkit.images.scales import is_logarithmic
from lure_toolkit.noise import NoiseModel
from lure_toolkit.noise.families import is_multiplicative
from lure_toolkit.risk.estimate import Method, make_estimators, score_all
from lure_toolkit.risk.estimator import Score
from lure_toolkit.risk.observation import Observed, Weights, observe
from lure_toolkit.risk.result import difference, summarise
from lure_toolkit.runtime.checks import check_counts
from lure_toolkit.runtime.seeds import Seed, stream
from lure_toolkit.runtime.signatures import name_of
from lure_toolkit.tuning import TuningResult
from lure_toolkit.tuning.result import Trainable
from lure_toolkit.tuning.tuner import Tuner
from lure_toolkit.workflows.comparison.regions import Regions, find_regions
from lure_toolkit.workflows.comparison.result import Comparison
from lure_toolkit.workflows.comparison.rows import Row
from lure_toolkit.workflows.display import Display
from lure_toolkit.workflows.resolving import as_denoiser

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
    channel_axis: int | str | None = None,
    axes: str | None = None,
    stack: bool | None = None,
    nodata: float | None = None,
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
    method, weights, scale, channel_axis, axes, stack, nodata, progress, rng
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
    kind = is_multiplicative(noise)
    opened = open_images(
        noisy, scale=scale, channel_axis=channel_axis, axes=axes, stack=stack, nodata=nodata,
        multiplicative=kind,
    ).computed()  # fmt: skip
    observed = observe(opened, noise, weights).checked()
    bench = _Bench(observed, clean, Regions(flat, bright, dark), method, rng)
    baseline = bench.measured(Row("noisy"), [image.unchanged() for image in opened.images])
    named = methods.items() if isinstance(methods, Mapping) else [(None, m) for m in methods]
    scored: list[tuple[Row, list[Score]]] = []
    failed: list[Row] = []
    for given, entry in named:
        candidate, space = entry if isinstance(entry, tuple) and len(entry) == 2 else (entry, None)
        name = str(given or (candidate if isinstance(candidate, str) else name_of(candidate)))
        taken = [row.name for row in (*failed, *(row for row, _ in scored))]
        try:
            is_tuned = isinstance(candidate, TuningResult)
            denoiser = as_denoiser(candidate.denoiser if is_tuned else candidate).replace(
                scale=scale
            )
            name = _unique(name if given else denoiser.name, taken)
            scored.append(bench.run(name, denoiser, space, budget, progress))
        except Exception as error:
            failed.append(Row(_unique(name, taken), error=str(error) or type(error).__name__))
    if any(row.risk and not row.risk.fits for row, _ in scored):
        bench.notes.append(
            "The noise model does not fit, so the errors are unknown and the order of the methods "
            "may be wrong. Compare the results by eye."
        )
    rows, notes = (*bench.ranked(scored), *failed), tuple(bench.notes)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return Comparison(
        rows, baseline, bench.noise, notes, bench.regions, opened, bench.first_clean, bench.display
    )


def _unique(name: str, taken: list[str]) -> str:
    names = (name, *(f"{name} ({number})" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


class _Bench:
    """What all methods share: the images, their noise, the shifts and the regions."""

    def __init__(
        self, observed: Observed, clean: Any, given: Regions, method: Method, rng: Seed
    ) -> None:
        self._observed, self._opened, self._method = observed, observed.opened, method
        self.noise, self.notes = observed.noise.for_scale(self._opened.scale), observed.notes
        self._cleans = None if clean is None else self._opened.unpack(clean)
        self.first_clean = self._cleans[0] if self._cleans else None
        self._peak = None if clean is None else metrics.known_peak(clean)
        self._seed = int(stream(rng, "comparison").integers(2**62))
        care: dict[str, Any] = {"thorough": True} if method == "shift" else {}
        shifts = stream(self._seed, "risk")
        self._estimators = make_estimators(
            observed.observations, self.noise, method, shifts, **care
        )
        first = self._opened.images[0]
        is_wide = observed.weighting == "relative" or is_logarithmic(first.scale)
        self.display = Display(first, is_logarithmic=is_wide)
        found = find_regions(self.display.linear(first), self.display.carries_noise)
        pairs = zip(given, found, strict=True)
        self.regions = Regions(
            *(f if g is None else as_rows_and_columns(first, g) for g, f in pairs)
        )

    def run(
        self, name: str, denoiser: Denoiser, space: Any, budget: int, progress: bool | None
    ) -> tuple[Row, list[Score]]:
        if isinstance(denoiser, Trainable) and denoiser.is_trainable:
            raise ValueError(
                "It has not been trained: use networks.train, or LogDomain for a Gaussian one."
            )
        start = time.perf_counter()
        tuner = Tuner(denoiser, self._observed, method=self._method, rng=self._seed)
        tuner.search(space, budget, progress)
        best, middle = tuner.best, time.perf_counter()
        outputs = [denoise_image(best, image) for image in self._opened.images]
        seconds = (time.perf_counter() - middle) / len(outputs)
        scores, (_, observations, _, weighting, _) = (
            score_all(best, self._estimators),
            self._observed,
        )
        risk = summarise(observations, scores, self.noise, self._method, weighting)
        self.notes += [f"{name}: {note}" for note in tuner.notes]
        row = Row(name, dict(best.given), risk, denoiser=best)
        return self.measured(
            replace(row, seconds=seconds, tuning_seconds=middle - start), outputs
        ), scores

    def measured(self, row: Row, outputs: list[Any]) -> Row:
        """Add the images to a row, with what can be read from them."""
        row = replace(row, image=self._opened.pack(outputs))
        results = [*map(Image.with_source, self._opened.images, outputs, strict=True)]
        plane, (flat, bright, dark) = self.display.linear(results[0]), self.regions
        plane = plane**2 if results[0].scale == "amplitude" else plane
        if flat is not None:
            row = replace(row, enl=metrics.enl(plane, flat))
        if bright is not None and dark is not None:
            with np.errstate(all="ignore"):
                row = replace(row, contrast_ratio=metrics.contrast_ratio(plane, bright, dark))
        if self._cleans is None:
            return row
        pairs = [(c.values(), r.values()) for c, r in zip(self._cleans, results, strict=True)]
        row = replace(row, psnr=float(np.mean([metrics.psnr(*p, peak=self._peak) for p in pairs])))
        if min(min(result.shape[3:]) for result in results) < metrics.SSIM_WINDOW:
            return row
        ssims = [metrics.ssim_of_planes(*pair, self._peak) for pair in pairs]
        return replace(row, ssim=float(np.mean(ssims)))

    def ranked(self, scored: list[tuple[Row, list[Score]]]) -> list[Row]:
        scored = sorted(scored, key=lambda pair: pair[0].risk.mse if pair[0].risk else np.inf)
        observations = self._observed.observations
        gaps = (difference(observations, s, scored[0][1], self.noise) for _, s in scored)
        return [
            replace(row, behind=gap, behind_stderr=stderr)
            for (row, _), (gap, stderr) in zip(scored, gaps, strict=True)
        ]

"""Blind denoising of every kind of input: how often it harms, and whether its error bar holds."""

import os
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
from cases import FAMILIES, make_case
from common import decibels, header, main, mse, row

import lure_toolkit as lt
from lure_toolkit.images import open_images

CASES = 504


class Outcome(NamedTuple):
    number: int
    case: str
    family: str
    side: int
    is_texture: bool
    found: str
    gain: float
    behind: float
    states_doubt: bool
    has_figure: bool
    holds: bool
    half_width: float
    estimate: float


def run_case(data, pool, number):
    """`tune` gives the image that `denoise` gives, and its risk."""
    warnings.simplefilter("ignore")
    case = make_case(data, pool, number)
    result = lt.tune("bm3d", case.noisy)
    error, noise, risk = mse(result.image, case.clean), result.noise, result.risk
    # Told the true noise, BM3D gets the better of its defaults and of these parameters.
    told = lt.BM3D(noise=case.noise)
    informed = min(
        mse(each(case.noisy), case.clean) for each in (told, told.replace(result.params))
    )
    if risk.weights != "plain":
        risk = lt.estimate_risk(result.denoiser, case.noisy)
    # Regions of one constant value count as missing data, and a variance curve has its own units.
    scored = open_images(case.noisy).images[0].noisy[0]
    true = mse(*(noise.in_risk_units(image[scored]) for image in (result.image, case.clean)))
    return Outcome(
        number, str(case), case.family, len(case.clean), case.content == "fine texture",
        repr(noise), decibels(mse(case.noisy, case.clean) / error), decibels(error / informed),
        bool(noise.doubts), risk.is_modelled, abs(risk.mse - true) <= 1.96 * risk.stderr,
        1.96 * risk.stderr / true, risk.mse / true,
    )  # fmt: skip


def outcomes_of(data, pool, count=CASES):
    os.environ |= {"OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
    with ProcessPoolExecutor() as executor:
        return [*executor.map(partial(run_case, data, pool), range(count))]


def summary(name, outcomes):
    behind = [outcome.behind for outcome in outcomes]
    figures = [outcome for outcome in outcomes if outcome.has_figure]
    harmed = [outcome for outcome in outcomes if outcome.gain < -0.2]
    row(
        name,
        len(outcomes),
        f"{len(harmed)} ({sum(outcome.states_doubt for outcome in harmed)})",
        f"{min(outcome.gain for outcome in outcomes):+.1f}",
        f"{np.median(behind):.2f}",
        f"{np.mean(behind):.2f}",
        len(outcomes) - len(figures),
        f"{np.mean([outcome.holds for outcome in figures]):.0%}",
        f"{np.median([outcome.half_width for outcome in figures]):.0%}",
    )


def report(outcomes):
    header(
        "cases", "count", "over 0.2 dB worse (doubt stated)", "least gain, dB",
        "behind the true noise: median, dB", "mean, dB", "no figure", "interval holds",
        "median half-width",
    )  # fmt: skip
    smooth = [outcome for outcome in outcomes if not outcome.is_texture]
    for family in FAMILIES:
        summary(family, [outcome for outcome in smooth if outcome.family == family])
    summary("all of these", smooth)
    summary("those of 256² or more", [outcome for outcome in smooth if outcome.side >= 256])
    summary("those with no doubt", [outcome for outcome in smooth if not outcome.states_doubt])
    summary("fine texture, any noise", [outcome for outcome in outcomes if outcome.is_texture])
    print("\nThe cases with a smooth area that gained least:\n")
    for outcome in sorted(smooth, key=lambda outcome: outcome.gain)[:5]:
        print(f"- {outcome.gain:+.1f} dB: {outcome.case}, taken for {outcome.found}")


def development(data):
    """The cases on which the settings were chosen."""
    report(outcomes_of(data, "development"))


def fresh(data):
    """Other seeds and other photographs."""
    report(outcomes_of(data, "fresh"))


if __name__ == "__main__":
    main(development=development, fresh=fresh)

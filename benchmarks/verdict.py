"""The report's verdict: how often it doubts a good result, and how often it passes a bad one."""

import itertools
from collections import Counter

import numpy as np
from cases import make_case
from common import decibels, header, main, mse, row
from scipy import ndimage

import lure_toolkit as lt

CASES, LARGEST_SIDE = 48, 128
GOOD_GAIN = 3  # dB; a result that truly gains this much is a good one
HARM = 3  # dB; a spoilt result counts if its true error is this much above the tuned result's
CHECKS = "noise", "detail", "brightness", "removal", "gain"
STATUSES = "passed", "doubtful", "failed"


def small_cases(data, pool):
    cases = (make_case(data, pool, number) for number in itertools.count())
    return itertools.islice((case for case in cases if len(case.clean) <= LARGEST_SIDE), CASES)


def spoilt(case, result):
    """Return bad images, which come with no denoiser and so have no check of their gain."""
    deviation = np.sqrt(result.noise.variance(result.image))
    return {
        "blurred by 1 pixel": ndimage.gaussian_filter(result.image, 1),
        "blurred by 3 pixels": ndimage.gaussian_filter(result.image, 3),
        "darkened by half a deviation": result.image - deviation / 2,
        "70% of the noise left in": 0.7 * case.noisy + 0.3 * result.image,
    }


def judged(case):
    """Yield the kind of each result and its verdict. Only the kinds depend on the clean image."""
    result = lt.tune("bm3d", case.noisy)
    error = mse(result.image, case.clean)
    gain = decibels(mse(case.noisy, case.clean) / error)
    kind = "good" if gain >= GOOD_GAIN else "gains less" if gain >= 0 else "worse than the input"
    verdict = lt.check_result(case.noisy, result)
    if kind == "good" and verdict.status == "failed":
        of_clean = lt.check_result(case.noisy, case.clean, noise=result.noise).status
        print(f"- Failed at {gain:.1f} dB: {case}, taken for {result.noise}. Clean: {of_clean}.\n")
    yield f"tuned BM3D, {kind}", verdict
    for name, image in spoilt(case, result).items():
        if decibels(mse(image, case.clean) / error) >= HARM:
            yield name, lt.check_result(case.noisy, image, noise=result.noise)


def summary(verdicts):
    header("results", "count", *STATUSES, *(f"{name}: doubtful / failed" for name in CHECKS))
    for kind, own in itertools.groupby(sorted(verdicts, key=lambda v: v[0]), lambda v: v[0]):
        own = [verdict for _, verdict in own]
        overall = Counter(verdict.status for verdict in own)
        each = Counter((check.name, check.status) for verdict in own for check in verdict.checks)
        by_check = (f"{each[name, 'doubtful']} / {each[name, 'failed']}" for name in CHECKS)
        row(kind, len(own), *(overall[status] for status in STATUSES), *by_check)


def development(data):
    """The cases on which the limits were set."""
    summary([pair for case in small_cases(data, "development") for pair in judged(case)])


def fresh(data):
    """Other seeds and other photographs."""
    summary([pair for case in small_cases(data, "fresh") for pair in judged(case)])


if __name__ == "__main__":
    main(development=development, fresh=fresh)

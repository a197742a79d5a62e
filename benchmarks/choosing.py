"""What each denoiser gains and costs when tuned blind, beside other tools. Use an idle machine."""

import time
from functools import partial

import numpy as np
from common import grey_images, header, main, row
from real_data import baseline
from skimage.restoration import calibrate_denoiser
from tuning import log_tv

import lure_toolkit as lt

NOISE = lt.Gamma(4)
NAMES = "pretrained bm3d non-local-means total-variation invariant-wavelet lee-sigma frost lee"


def table(data, methods):
    """Means over Set12's last three images of 512², under speckle of four looks."""
    pairs = [(x, NOISE.corrupt(x, 0)) for x in grey_images(data, "set12", slice(9, 12))]
    header("method", "PSNR, dB", "seconds")
    for name, method in methods.items():
        method(pairs[0][1][:64, :64], pairs[0][0][:64, :64])  # loads the kernels
        start = time.perf_counter()
        scores = [lt.metrics.psnr(x, method(noisy, x), peak=255) for x, noisy in pairs]
        row(name, f"{np.mean(scores):.1f}", f"{(time.perf_counter() - start) / len(pairs):.2f}")


def blind(name, noisy, clean):
    return lt.denoise(noisy, name)


def ours(data):
    """The time includes measuring the noise and tuning."""
    table(data, {"none": lambda noisy, _: noisy} | {n: partial(blind, n) for n in NAMES.split()})


def calibrated(noisy, clean):
    weights = {"weight": np.geomspace(0.05, 3, 9)}
    return log_tv(noisy, **calibrate_denoiser(noisy, log_tv, weights).keywords["denoiser_kwargs"])


def best_of_snap(noisy, clean):
    """Our filters at SNAP's settings. The clean image chooses the filter and its window."""
    filters = [lt.RefinedLee(window=7, strength=1)]
    for window in (5, 7, 9, 11):
        filters += [lt.LeeSigma(window=window, coverage=0.9, strength=1), lt.Boxcar(window=window)]
        filters += [lt.Lee(window=window, strength=1), lt.GammaMAP(window=window, strength=1)]
    results = (each.replace(noise=NOISE)(noisy) for each in filters)
    return min(results, key=lambda result: np.mean((result - clean) ** 2))


def package(noisy, clean):
    return np.exp(baseline(NOISE.to_additive(noisy)))


def others(data):
    """All but scikit-image are told the number of looks."""
    methods = {"scikit-image": calibrated, "SNAP's filters": best_of_snap, "bm3d": package}
    table(data, methods)


if __name__ == "__main__":
    main(ours=ours, others=others)

"""The quality of each denoiser, the mean that it keeps, and our BM3D beside the bm3d package."""

import itertools
import time

import numpy as np
from common import decibels, grey_images, header, main, mse, row, test_crops

import lure_toolkit as lt
from lure_toolkit.denoisers.names import DENOISERS
from lure_toolkit.denoisers.registry import find_denoiser
from lure_toolkit.noise.correlation import bell_lags


def bm3d(data):
    """Both get the true noise and the same steps before and after. Times are means."""
    images = grey_images(data, "set12", slice(7, 12, 2)) + grey_images(data, "afhq", slice(30, 32))
    noises = [lt.Lognormal(sigma) for sigma in (0.1, 0.3, 0.6)] + [lt.Gaussian(25)]
    lt.BM3D(noise=noises[0])(noises[0].corrupt(images[0], 0))
    header("noise", "ours, dB", "package, dB", "worst gap", "ours, s", "package, s", "speed")
    for noise in noises:
        psnrs, times = np.zeros((2, 2, len(images)))
        for (i, clean), (k, kind) in itertools.product(
            enumerate(images), enumerate([lt.BM3D, lt.BM3DPackage])
        ):
            noisy, start = noise.corrupt(clean, i), time.perf_counter()
            denoised = kind(noise=noise)(noisy)
            times[k, i] = time.perf_counter() - start
            psnrs[k, i] = decibels(255**2 / mse(denoised, clean))
        ours, package = times.mean(axis=1)
        row(
            f"{noise.family}, σ = {noise.sigma:g}",
            *(f"{psnr:.2f}" for psnr in psnrs.mean(axis=1)),
            f"{np.min(psnrs[0] - psnrs[1]):+.2f}",
            f"{ours:.2f}",
            f"{package:.1f}",
            f"{package / ours:.0f}×",
        )


def defaults(data):
    """Mean PSNR at the default parameters, and the worst error of a flat area's mean."""
    noises = {"σ = 0.3": lt.Lognormal(0.3, mean=1), "1 look": lt.Gamma(1)}
    flat_noises = [
        family(looks, mean=1, correlation=bell_lags(lag))
        for family, looks, lag in itertools.product(
            (lt.Gamma, lt.Nakagami), (1, 2, 4, 16), (0, 0.5)
        )
    ]
    flats = [(noise, noise.corrupt(np.full((256, 256), 100.0), 0)) for noise in flat_noises]
    header("denoiser", *noises, "flat mean")
    for kind in (find_denoiser(name) for name in DENOISERS if name != "bm3d-package"):
        psnrs = [
            np.mean(
                [
                    lt.metrics.psnr(x, kind(noise=n)(n.corrupt(x, 0)), peak=255)
                    for x in test_crops(data)
                ]
            )
            for n in noises.values()
        ]
        errors = [kind(noise=noise)(noisy).mean() / noisy.mean() - 1 for noise, noisy in flats]
        row(kind.__name__, *(f"{psnr:.2f}" for psnr in psnrs), f"{max(errors, key=abs):+.2%}")


if __name__ == "__main__":
    main(bm3d=bm3d, defaults=defaults)

"""The shipped network against our BM3D, both tuned by LURE, on images that it never saw.

WEIGHTS in the environment names a file to use in place of the shipped one, and MINUTES limits
the adapting.
"""

import os
from functools import partial

import numpy as np
import torch
from common import decibels, grey_images, header, main, mse, row, seconds, with_other_dates
from stacks import oct_volume

import lure_toolkit as lt
from lure_toolkit import networks

PRETRAINED = partial(lt.Pretrained, weights=os.environ.get("WEIGHTS"), device="cpu")
MINUTES = float(os.environ.get("MINUTES", "5"))
NOISES = {
    "lognormal, σ = 0.1": lt.Lognormal(0.1),
    "lognormal, σ = 0.3": lt.Lognormal(0.3),
    "lognormal, σ = 0.6": lt.Lognormal(0.6),
    "gamma, one look": lt.Gamma(1),
    "gamma, four looks, correlated": lt.Gamma(4, correlation=[1, 0.5, 0.06]),
    "Gaussian, σ = 25": lt.Gaussian(25),
}
METHODS = "tuned BM3D", "untuned", "tuned", "tuned, 4 views"


def results(noisy, noise=None):
    """Return the result of each of the METHODS."""
    tuned = lt.tune(PRETRAINED(), noisy, noise=noise)
    others = (tuned.denoiser.replace(params)(noisy) for params in ({"strength": 1.0}, {"views": 4}))
    return lt.tune(lt.BM3D(), noisy, noise=noise).image, next(others), tuned.image, next(others)


def report(name, scores):
    """Print BM3D's mean score, the network's lead over it, and how often the tuned one leads."""
    leads = np.array(scores)[:, 1:] - np.array(scores)[:, :1]
    cells = (f"{lead:+.2f}" for lead in leads.mean(axis=0))
    row(
        name, f"{np.mean(scores, axis=0)[0]:.2f}", *cells, f"{sum(leads[:, 1] > 0)} of {len(leads)}"
    )


def set12(data):
    """PSNR. Both are told the noise."""
    header("noise", *METHODS, "ahead on")
    for name, noise in NOISES.items():
        scores = [
            [decibels(255**2 / mse(f, clean)) for f in results(noise.corrupt(clean, seed), noise)]
            for seed, clean in enumerate(grey_images(data, "set12"))
        ]
        report(name, scores)


def radar(data):
    """Gains on single-look dates, against each site's other dates. The noise is estimated."""
    folder = data / "real" / "s1_single_look"
    header("site", *METHODS, "ahead on")
    for site in sorted({path.stem.rpartition("_")[0] for path in folder.glob("*.npy")}):
        dates = with_other_dates(sorted(folder.glob(f"{site}_*.npy")))
        report(site, [[decibels(error(y) / error(f)) for f in results(y)] for y, error in dates])


def psnr(estimate, clean):
    return decibels(255**2 / mse(estimate.clip(0, 255), clean))


def averaged(data):
    """PSNR of single OCT and confocal frames against their averages. The noise is estimated."""
    header("frames", *METHODS, "ahead on")
    for kind in ("oct", "confocal"):
        scores = []
        for path in sorted((data / "real" / kind).glob("*_test.*")):
            noisy, average = (
                lt.read(path.with_name(path.name.replace("test", name))).pixels
                for name in ("test", "average")
            )
            scores.append([psnr(f, average) for f in results(noisy)])
        report(kind, scores)


def adapting(data):
    """One frame after adapting to its neighbours, which do not include its reference."""
    volume, average = oct_volume(data, "06")
    dates = np.array([*map(np.load, sorted(data.glob("real/s1_single_look/lely_*")))], float)
    ((_, error), *_) = with_other_dates([*sorted(data.glob("real/s1_single_look/lely_*"))[2:]])
    cases = {
        "OCT 06": (volume, partial(psnr, clean=average)),
        "one look, lely": (dates[:3], lambda f: decibels(error(dates[2]) / error(f))),
    }
    header("frame", "tuned BM3D", "as shipped", "adapted", "training")
    for name, (stack, score) in cases.items():
        adapted = networks.train(PRETRAINED(), stack, minutes=MINUTES)
        first = score(lt.denoise(stack[2]))
        others = score(lt.denoise(stack[2], PRETRAINED())), score(adapted(stack[2]))
        row(name, f"{first:.2f}", *(f"{other - first:+.2f}" for other in others), adapted.training)


def by_lure(data):
    """Adapting to one image by LURE, also where that is not the default. Cells are gains in dB."""
    clean = grey_images(data, "set12")[8]
    volume, average = oct_volume(data, "06")
    correlated = lt.Gamma(4, correlation=[1, 0.5, 0.06])
    cases = {
        "lognormal": (lt.Lognormal(0.3, mean=1).corrupt(clean, 0), clean),
        "Gaussian, clipped": (lt.Gaussian(40).corrupt(clean, 0).clip(0, 255), clean),
        "gamma, correlated": (correlated.corrupt(clean, 0), clean),
        "real OCT, clipped and correlated": (volume[2], average),
    }
    header("noise, estimated", "held-out estimate", "truly", "step kept")
    for name, (noisy, truth) in cases.items():
        adapted = networks.train(PRETRAINED(), noisy, method="shift", steps=150)
        before = PRETRAINED(noise=adapted.noise)(noisy)
        first, *others = (check.held_out for check in adapted.training.checks)
        gain = psnr(adapted(noisy), truth) - psnr(before, truth)
        row(name, f"{first:.4f} to {min(others):.4f}", f"{gain:+.2f}", adapted.training.best_step)


def speed(data):
    """One image of 512², on the CPU."""
    noise = lt.Lognormal(0.3)
    noisy = noise.corrupt(grey_images(data, "afhq", slice(1))[0], 0)
    package = seconds(partial(lt.BM3DPackage(noise=noise), noisy), repeats=2)
    header(f"work, on {torch.get_num_threads()} threads", "seconds", "of the bm3d package's call")
    works = {
        "one pass": partial(PRETRAINED(noise=noise), noisy),
        "estimate the noise, tune, denoise": partial(lt.tune, PRETRAINED(), noisy),
    }
    for name, work in works.items():
        row(name, f"{(cost := seconds(work)):.2f}", f"{cost / package:.0%} of {package:.1f} s")


if __name__ == "__main__":
    main(
        set12=set12, radar=radar, averaged=averaged, adapting=adapting, by_lure=by_lure, speed=speed
    )

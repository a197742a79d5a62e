"""Dates, colours and slices denoised together. Settings were chosen on Set12's first three."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from common import decibels, grey_images, header, main, mse, row
from PIL import Image
from scipy import ndimage
from series import clean_series

import lure_toolkit as lt
from lure_toolkit.cli import run

WINDOWS = range(3, 32, 2)
STRENGTHS = [(mean, ratio) for mean in (0.5, 1, 2, 4) for ratio in (0.7, 1, 1.5, 2.5)]


def rivals(noise):
    """Yield each baseline's name with all its settings. It is scored at the truly best."""
    yield "Quegan", [lt.Quegan(noise=noise, window=window) for window in WINDOWS]
    yield (
        "ratio method",
        [lt.Rabasar(noise=noise, mean_strength=m, ratio_strength=r) for m, r in STRENGTHS],
    )


def log_error(estimate, clean):
    return -decibels(mse(np.log(estimate), np.log(clean)))


def simulated(data):
    """Cells are −10·log₁₀ of the mean squared error of ln intensity. The rivals know the noise."""
    header("looks", "date by date", "Quegan", "ratio method", "together")
    for looks in (1, 4):
        noise, scores = lt.Gamma(looks), []
        for seed, photograph in enumerate(grey_images(data, "set12", slice(7, 11))):
            noisy = noise.corrupt(clean := clean_series(photograph, seed), seed)
            best = [max(log_error(f(noisy), clean) for f in each) for _, each in rivals(noise)]
            alone, together = (lt.denoise(noisy, stack=stack) for stack in (False, None))
            scores.append([log_error(alone, clean), *best, log_error(together, clean)])
        row(looks, *(f"{score:.2f}" for score in np.mean(scores, axis=0)))


def real_series(data):
    """Yield a name, the dates to denoise, and the other dates."""
    rtc = np.array([lt.read(p).pixels for p in sorted(data.glob("real/s1_rtc_stack/*.tif"))], float)
    for year, first in (2021, 0), (2022, 6), (2023, 12):
        dates = rtc[first : first + (8 if year == 2023 else 6)]
        yield f"RTC, {year}", dates[::2], dates[1::2]
    for site in ("lely", "marais1", "ramb"):
        dates = np.array([*map(np.load, sorted(data.glob(f"real/s1_single_look/{site}_*")))])
        yield f"one look, {site}", dates[::2], dates[1::2]


def real(data):
    """Gains in dB against the mean of the other dates: in logs, and relative to brightness."""
    header("series", "date by date", "Quegan", "ratio method", "together")
    for name, noisy, others in real_series(data):
        reference = others.mean(axis=0)
        weights = ndimage.uniform_filter(reference, 15) ** -2.0

        def errors(estimate, reference=reference, weights=weights):
            logs = np.log(np.maximum(estimate, 1e-9) / np.maximum(reference, 1e-9))
            return np.array([logs.var(), np.mean(weights * (estimate - reference) ** 2)])

        def gains(estimate, before=errors(noisy)):  # noqa: B008
            return decibels(before / errors(estimate))

        noise = lt.estimate_noise(noisy)
        best = [np.max([gains(f(noisy)) for f in each], axis=0) for _, each in rivals(noise)]
        alone, together = (gains(lt.denoise(noisy, stack=stack)) for stack in (False, None))
        row(name, *("{:.2f} / {:.2f}".format(*each) for each in (alone, *best, together)))


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def colour(data):
    """PSNR. The bm3d package's bm3d_rgb runs on the logarithm, and is told σ."""
    from bm3d import bm3d_rgb

    paths = [*sorted(data.glob("clean/kodak/*"))[2:], *sorted(data.glob("clean/afhq/*"))[20:22]]
    pictures = [np.maximum(np.asarray(Image.open(p).convert("RGB"), float), 1) for p in paths]
    header("σ", "bm3d_rgb", "seconds", "together", "seconds")
    for sigma in (0.1, 0.3, 0.6):
        noise, scores = lt.Lognormal(sigma, mean=1), []
        for seed, clean in enumerate(pictures):
            noisy = noise.corrupt(clean, seed)
            logs, cost = timed(partial(bm3d_rgb, noise.to_additive(noisy), sigma))
            ours, our_cost = timed(partial(lt.denoise, noisy))
            theirs, ours = (decibels(255**2 / mse(f, clean)) for f in (np.exp(logs), ours))
            scores.append([theirs, cost, ours, our_cost])
        row(sigma, *(f"{score:.2f}" for score in np.mean(scores, axis=0)))


def oct_volume(data, number):
    """Return five neighbouring B-scans, and the average of many scans in the middle one's place."""
    names = [f"oct_neighbours/{number}_{k}.png" for k in "1234"]
    names[2:2] = [f"oct/{number}_test.tif"]
    frames = [
        lt.read(data / "real" / name).pixels for name in (*names, f"oct/{number}_average.tif")
    ]
    return np.array(frames[:-1], float), frames[-1]


def oct_frames(data):
    """PSNR of the middle frame."""
    header("frame", "alone", "together")
    for number in ("02", "06", "10"):
        volume, average = oct_volume(data, number)
        results = lt.denoise(volume[2]), lt.denoise(volume)[2]
        row(number, *(f"{decibels(255**2 / mse(f.clip(0), average)):.2f}" for f in results))


def traps(data):
    """The mean PSNR of the planes, and whether the 95% interval holds the true error."""
    scenes = np.array([x[128:384, 128:384] for x in grey_images(data, "set12", slice(7, 11))])
    rng, same = np.random.default_rng(0), np.repeat(scenes[:1], 6, axis=0)
    logs = rng.normal(0, 0.3 / np.sqrt(2), (7, 256, 256))
    twice = lt.Gamma(4).corrupt(same, rng)
    twice[1] = twice[0]
    moved = np.array([np.roll(scenes[1], (7 * k, -2 * k), (0, 1)) for k in range(5)])
    gaps = lt.Gamma(4).corrupt(same, rng)
    for k in range(5):
        gaps[k, : 30 * (k + 1), 20 * k :] = np.nan
    cases = {
        "unrelated": (scenes, lt.Gamma(4).corrupt(scenes, rng)),
        "identical": (same[:3], np.repeat(lt.Gamma(4).corrupt(same[:1], rng), 3, axis=0)),
        "a date twice": (same, twice),
        "frame averaging": (same, same * np.exp(logs[1:] + logs[:-1] - 0.045)),
        "half shared by all": (same, same * np.exp(logs[1:] + logs[:1] - 0.045)),
        "displaced": (moved, lt.Gamma(4).corrupt(moved, rng)),
        "different gaps": (same, gaps),
    }
    header("planes", "each alone", "together", "true MSE", "estimated")
    for name, (clean, noisy) in cases.items():
        alone, result = np.array([*map(lt.denoise, noisy)]), lt.tune(lt.BM3D(), noisy)
        errors = [np.nanmean((f - clean) ** 2, axis=(1, 2)) for f in (alone, result.image)]
        scores = (f"{np.mean(decibels(255**2 / each)):.2f}" for each in errors)
        row(name, *scores, f"{np.nanmean((result.image - clean) ** 2):.1f}", result.risk)


def error_bars(data):
    """Seeded stacks of 2 to 12 planes, with changes."""
    noises = [lt.Gamma(1), lt.Gamma(4), lt.Lognormal(0.3, mean=1), lt.Gaussian(20)]
    noises += [lt.Gamma(4, correlation=[1, 0.4]), lt.PoissonGaussian(4, 5)]
    photographs, rng = grey_images(data, "set12", slice(3, None)), np.random.default_rng(1)
    header("noise", "stacks", "the interval holds", "median half-width", "worse than the input")
    for noise in noises:
        found = []
        for seed in range(10):
            clean = clean_series(photographs[seed % 9], seed, 12, 128)[: rng.integers(2, 13)]
            result = lt.tune(lt.BM3D(), noisy := noise.corrupt(clean, rng), weights="plain")
            true, width = mse(result.image, clean), 1.96 * result.risk.stderr
            holds = result.risk.is_modelled and abs(result.risk.mse - true) <= width
            found.append([holds, width / true, true > mse(noisy, clean)])
        holds, widths, worse = np.transpose(found)
        row(noise, len(found), f"{holds.mean():.0%}", f"{np.median(widths):.0%}", int(worse.sum()))


def picture(data):
    """Take the dual-polarisation series from files to files, and draw docs/series.png."""
    from matplotlib.figure import Figure

    series = np.load(data / "real/s1_dual_pol_series/db_time_band_y_x.npy")
    with tempfile.TemporaryDirectory() as folder:
        (inputs := Path(folder, "dates")).mkdir()
        for number, date in enumerate(series):
            lt.write(inputs / f"{number:02}.tif", np.moveaxis(date, 0, -1))
        results = []
        for name, options in ("alone", []), ("together", ["--stack"]):
            source = str(inputs if options else inputs / "10.tif")
            Path(folder, name).mkdir()
            run(["denoise", source, "-o", f"{folder}/{name}", *options])
            results.append(lt.read(f"{folder}/{name}/10.tif").pixels)
    figure = Figure((9, 3.3), layout="constrained")
    titles = "one date", "denoised alone", "denoised with the other 19"
    pictures = np.moveaxis(series[10], 0, -1), *results
    colours = [np.dstack([p[..., 0], p[..., 1], p[..., 0] - p[..., 1]]) for p in pictures]
    low, high = np.percentile(colours[0], [1, 99], axis=(0, 1))
    for axes, title, pixels in zip(figure.subplots(1, 3), titles, colours, strict=True):
        axes.imshow(((pixels - low) / (high - low)).clip(0, 1), interpolation="nearest")
        axes.set(title=title, xticks=[], yticks=[])
    figure.savefig("docs/series.png", dpi=90)


if __name__ == "__main__":
    main(
        simulated=simulated, real=real, colour=colour, oct=oct_frames, traps=traps,
        error_bars=error_bars, picture=picture,
    )  # fmt: skip

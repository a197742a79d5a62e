"""Each feature's time beside its fastest peer, in one run. Run it on an idle machine."""

import functools
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bm3d
import numpy as np
from common import grey_images, header, main, row, seconds
from scipy import ndimage
from skimage.restoration import calibrate_denoiser
from tuning import grid, log_tv

import lure_toolkit as lt
from lure_toolkit.denoisers.registry import find_denoiser

NOISE = lt.Lognormal(0.3, mean=1)
SIDES = 64, 512, 4096
LURE = [sys.executable, "-m", "lure_toolkit"]
# A process starts with its parent's peak memory, so a small one must launch it.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


@functools.cache
def scene(data, side, first=0):
    """Return a clean and a noisy crop or mosaic of AFHQ's last nine, which no constant has seen."""
    tiles = itertools.cycle(np.roll(grey_images(data, "afhq", slice(32, 41)), -first, axis=0))
    count = max(side // 512, 1)
    mosaic = np.block([[next(tiles) for _ in range(count)] for _ in range(count)])
    start = (len(mosaic) - side) // 2
    clean = mosaic[start : start + side, start : start + side].copy()
    return clean, NOISE.corrupt(clean, first)


def shown(duration):
    return f"{duration:.3g} s" if duration >= 0.1 else f"{1000 * duration:.3g} ms"


def versus(ours, peer):
    return shown(ours), shown(peer), f"{peer / ours:,.1f}×"


def timed(call, *arguments, **keywords):
    start = time.perf_counter()
    return call(*arguments, **keywords), time.perf_counter() - start


def command(*arguments, **environment):
    """Return a process's seconds and its peak memory in MB."""
    line = [sys.executable, "-c", LAUNCHER, *arguments]
    answer = subprocess.check_output(line, env=os.environ | environment, text=True)
    return tuple(map(float, answer.split()))


def package(noisy):
    """One call of the bm3d package on the log, told σ, with the bias of the log put right."""
    logs = NOISE.to_additive(noisy)
    low, span = logs.min(), np.ptp(logs)
    return np.exp(bm3d.bm3d((logs - low) / span, NOISE.sigma / span) * span + low)


def blind_job(data):
    """Means over three images. At 4096² there is one, and the package is left out."""
    header("side", "work", "ours", "one call of the package", "speed", "ahead, dB")
    lt.denoise(scene(data, 64)[1])
    for side in SIDES:
        jobs = {"package": package} if side <= 512 else {}
        jobs |= {"`BM3D`": lt.BM3D(noise=NOISE), "`lt.denoise`": lt.denoise}
        results = {name: [] for name in jobs}
        for first, name in itertools.product(range(3 if side <= 512 else 1), jobs):
            clean, noisy = scene(data, side, first)
            image, duration = timed(jobs[name], noisy)
            results[name].append((duration, lt.metrics.psnr(clean, image, peak=255)))
        means = {name: np.mean(rows, axis=0) for name, rows in results.items()}
        peer = means.pop("package", None)
        for name, (duration, psnr) in means.items():
            if peer is None:
                row(f"{side}²", name, shown(duration), "", "", "")
            else:
                row(f"{side}²", name, *versus(duration, peer[0]), f"{psnr - peer[1]:+.2f}")


def blur(image, down, across=None, share=0.0):
    smooth = ndimage.gaussian_filter(image, (down, across or down))
    return smooth + share * (image - smooth)


def own_function(data):
    """The peer gets the coarsest grid that comes within 0.02 dB of us, or else its best one.

    We also estimate the noise, and the final call counts on both sides.
    """
    width, weight = lt.Range(0.1, 10.0), {"weight": lt.Range(0.01, 5.0)}
    lt.tune(blur, scene(data, 512)[1], {"down": width})  # loads the kernels
    jobs = [("log-TV, 1", log_tv, weight, side) for side in (512, 1024, 2048)]
    for side in (512, 2048):
        jobs.append(("blur, 1", blur, {"down": width}, side))
        jobs.append(("blur, 2", blur, {"down": width, "share": lt.Range(0.0, 1.0)}, side))
    header("function, parameters", "side", "ours", "peer", "speed", "in whole calls", "ahead, dB")
    for name, function, space, side in jobs:
        (clean, noisy), tried = scene(data, side), []
        result, ours = timed(lt.tune, function, noisy, space)
        once = timed(function, noisy, **result.params)[1]
        if function is log_tv and side > 1024:  # the peer would take minutes
            row(name, f"{side}²", shown(ours), "", "", f"{ours / once:.1f}", "")
            continue
        for points in (3, 5, 7, 9, 13, 17, 25):
            if points ** len(space) > 50:
                break
            tuned, peer = timed(calibrate_denoiser, noisy, function, grid(space, points))
            image, final = timed(function, noisy, **tuned.keywords["denoiser_kwargs"])
            lead = lt.metrics.psnr(clean, result.image) - lt.metrics.psnr(clean, image)
            tried.append((lead, peer + final))
            if lead < 0.02:
                break
        lead, peer = min(tried)
        row(name, f"{side}²", *versus(ours, peer), f"{ours / once:.1f}", f"{lead:+.2f}")


def risk(data):
    header("side", "denoiser", "shift", "taylor", "speed")
    for side, kind in itertools.product(SIDES, (lt.Lee, lt.BM3D)):
        if side <= 512 or kind is lt.Lee:
            estimate = functools.partial(lt.estimate_risk, kind(), scene(data, side)[1], NOISE)
            ours, peer = (
                seconds(functools.partial(estimate, method=method), 3 if side <= 512 else 1)
                for method in ("shift", "taylor")
            )
            row(f"{side}²", kind.__name__, *versus(ours, peer))


def exact(data):
    def cost(denoiser, noisy, repeats=20):
        return seconds(lambda: lt.estimate_risk(denoiser, noisy, NOISE, method="exact"), repeats)

    noisy = scene(data, 512)[1]
    header("filter, 512²", "one call", "exact risk", "cost")
    for name in FILTERS:
        denoiser = find_denoiser(name)(noise=NOISE)
        row(denoiser.name, *versus(seconds(lambda d=denoiser: d(noisy), 20), cost(denoiser, noisy)))
    noisy, wavelet = scene(data, 128)[1], lt.Wavelet(noise=NOISE)
    print()
    header("128²", "kernel", "pixel loop", "speed")
    row("Wavelet", *versus(cost(wavelet, noisy), cost(lambda y: wavelet(y), noisy, 1)))


def from_box_sums(formula):
    """Return a 7×7 filter from a formula of the pixel, the window's mean and its Ci² / Cu²."""

    def apply(image):
        mean = ndimage.uniform_filter(image, 7)
        variance = (ndimage.uniform_filter(image * image, 7) - mean**2) * (49 / 48)
        return formula(image, mean, np.maximum(variance / (CU2 * mean**2), 1))

    return apply


def enhanced_lee(y, m, ratio):
    ci, cmax = np.sqrt(ratio * CU2), np.sqrt(1 + 2 * CU2)
    return y + np.exp((CU2**0.5 - ci) / np.maximum(cmax - ci, 1e-12)) * (m - y)


def gamma_map(y, m, ratio):
    a = (1 + CU2) / np.maximum(CU2 * (ratio - 1), 1e-12)
    b = (a - 1 / CU2 - 1) * m
    return np.where(ratio < 2, (b + np.sqrt(b * b + 4 * a * m * y / CU2)) / (2 * a), y)


def from_findpeaks(name):
    """It takes minutes on a large image, so it is timed on 128² and scaled by the pixels."""

    def apply(image):
        import findpeaks

        return getattr(findpeaks, name)(image, win_size=7)

    apply.largest = 128
    return apply


CU2 = NOISE.relative_variance
FILTERS = {
    "lee": from_box_sums(lambda y, m, ratio: m + (1 - 1 / ratio) * (y - m)),
    "kuan": from_box_sums(lambda y, m, ratio: m + (1 - 1 / ratio) / (1 + CU2) * (y - m)),
    "enhanced-lee": from_box_sums(enhanced_lee),
    "gamma-map": from_box_sums(gamma_map),
    "boxcar": lambda image: ndimage.uniform_filter(image, 7),
    "median": lambda image: ndimage.median_filter(image, 7),
    "frost": from_findpeaks("frost_filter"),
    "lee-sigma": from_findpeaks("lee_sigma_filter"),
    "refined-lee": None,
}


def filters(data):
    """Each cell is our time, and our speed beside the peer."""
    sides = 64, 512, 2048, 4096
    header("filter, 7×7", "peer", *(f"{side}²" for side in sides))
    for name, peer in (FILTERS | {"srad": None, "wavelet": None}).items():
        denoiser, cells = find_denoiser(name)(noise=NOISE), []
        largest = getattr(peer, "largest", np.inf)

        @functools.cache
        def peer_seconds(side, peer=peer):
            return seconds(lambda: peer(scene(data, side)[1]), 2)

        for side in sides:
            ours = seconds(functools.partial(denoiser, scene(data, side)[1]), 2 + 4096 // side)
            cells.append(shown(ours))
            if peer:
                theirs = peer_seconds(min(side, largest)) * max(side / largest, 1) ** 2
                cells[-1] += f", {theirs / ours:,.1f}×"
        row(denoiser.name, ("findpeaks" if largest < np.inf else "SciPy") if peer else "", *cells)


def noise(data):
    header("work", *(f"{side}²" for side in SIDES))
    times = (seconds(functools.partial(lt.estimate_noise, scene(data, s)[1])) for s in SIDES)
    row("`estimate_noise`", *map(shown, times))


def command_line(data):
    """Whole processes on a float32 TIFF. Each cell is the time and the peak memory."""
    lines = "noise", "denoise --denoiser lee", "denoise", "compare --denoiser lee,wavelet"
    header("command", *(f"{side}²" for side in SIDES))
    with tempfile.TemporaryDirectory() as folder:
        for side in SIDES:
            lt.write(f"{folder}/{side}.tif", scene(data, side)[1])
        output = ["-o", f"{folder}/out.tif", "--overwrite"]
        for line in lines:
            words = [*LURE, *line.split(), *(output if "denoise" in line.split() else [])]
            costs = [command(*words, f"{folder}/{side}.tif") for side in (64, *SIDES)][1:]
            row(f"`lure {line}`", *(f"{shown(s)}, {memory:,.0f} MB" for s, memory in costs))


def start(data):
    def least(*arguments):
        return min(command(*arguments)[0] for _ in range(5))

    peer = least(sys.executable, "-c", "import numpy, scipy.ndimage")
    header("work", "ours", "`import numpy, scipy.ndimage`", "speed")
    row("`import lure_toolkit`", *versus(least(sys.executable, "-c", "import lure_toolkit"), peer))
    row("`lure --help`", *versus(least(*LURE, "--help"), peer))
    with tempfile.TemporaryDirectory() as folder:
        noisy = scene(data, 64)[1].copy()
        noisy[:9] = np.nan
        lt.write(source := Path(folder, "in.tif"), noisy)
        line = [*LURE, "denoise", source, "-o", f"{folder}/out.tif", "--overwrite", "--quiet"]
        first, second = (command(*line, NUMBA_CACHE_DIR=folder)[0] for _ in range(2))
    row("compiling, in the first `lure denoise`", shown(first - second), "", "")


if __name__ == "__main__":
    parts = blind_job, own_function, risk, exact, filters, noise, command_line, start
    main(**{part.__name__: part for part in parts})

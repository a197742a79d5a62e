"""Blind despeckling of real radar, OCT and microscopy, against references that it never sees."""

import itertools

import bm3d
import numpy as np
from common import decibels, header, main, mse, row, with_other_dates
from scipy import stats
from skimage.restoration import estimate_sigma

import lure_toolkit as lt


def baseline(values):
    """The bm3d package with scikit-image's σ, on the range from 0 to 1 that it expects."""
    low, span = values.min(), np.ptp(values)
    scaled = (values - low) / span
    return bm3d.bm3d(scaled, estimate_sigma(scaled)) * span + low


def against_other_dates(paths):
    """Return, for each date, how many dB we are ahead of the baseline and of the input."""
    for noisy, error in with_other_dates(paths):
        peer, ours = error(np.exp(baseline(np.log(noisy))), fitted=True), error(lt.denoise(noisy))
        yield decibels(peer / ours), decibels(error(noisy) / ours)


def radar(data):
    header("site", "dates", "ahead of the baseline, mean", "least", "ahead of the input, mean")
    folder = data / "real" / "s1_single_look"
    sites = sorted({path.stem.rpartition("_")[0] for path in folder.glob("*.npy")})
    stacks = {f"single look, {site}": sorted(folder.glob(f"{site}_*.npy")) for site in sites}
    stacks["RTC stack"] = sorted((data / "real" / "s1_rtc_stack").glob("*.tif"))
    single_look = []
    for name, paths in stacks.items():
        lead, gain = np.transpose([*against_other_dates(paths)])
        row(name, len(paths), f"{lead.mean():+.2f}", f"{lead.min():+.2f}", f"{gain.mean():+.2f}")
        single_look += [*lead] if name.startswith("single") else []
    row(
        "single look, all",
        len(single_look),
        f"{np.mean(single_look):+.2f}",
        f"{min(single_look):+.2f}",
        "",
    )


def rtc_date(data):
    """One date at a time, against the mean of the others, in logs and relative to brightness."""
    paths = sorted((data / "real" / "s1_rtc_stack").glob("*.tif"))
    logs, gains = np.log([lt.read(path).pixels for path in paths]), []
    for index, (noisy, error) in enumerate(with_other_dates(paths)):
        reference, ours = np.delete(logs, index, axis=0).mean(axis=0), lt.denoise(noisy)
        in_logs = [np.var(np.log(estimate) - reference) for estimate in (noisy, ours)]
        gains.append([decibels(in_logs[0] / in_logs[1]), decibels(error(noisy) / error(ours))])
    header("over the input, dB", "mean", "least")
    for name, each in zip(("in logs", "relative"), np.transpose(gains), strict=True):
        row(name, f"{each.mean():+.2f}", f"{each.min():+.2f}")


def once_clipped(estimate, sigma):
    """Return the mean of an estimate after noise and clipping at zero, as the references had."""
    scores = estimate / sigma
    return estimate * stats.norm.cdf(scores) + sigma * stats.norm.pdf(scores)


def oct_frames(data):
    """The input and the baseline hold the clipping already, and we have undone it."""
    header("frame", "input", "baseline", "ours as it is", "ours, clipped again", "ahead")
    scores = []
    for path in sorted((data / "real" / "oct").glob("*_test.tif")):
        noisy = lt.read(path).pixels.astype(float)
        reference = lt.read(path.with_name(path.name.replace("test", "average"))).pixels
        result = lt.tune("bm3d", noisy)
        again = once_clipped(result.image, np.sqrt(result.noise.variance(result.image)))
        estimates = noisy, baseline(noisy), result.image, again
        psnrs = [decibels(255**2 / mse(estimate, reference)) for estimate in estimates]
        scores.append([*psnrs, psnrs[3] - psnrs[1]])
        row(path.stem[:2], *(f"{score:.2f}" for score in scores[-1]))
    row("mean", *(f"{score:.2f}" for score in np.mean(scores, axis=0)))


def confocal(data):
    """The central 256². The rival's gain and offset are the best of a grid, by the reference."""
    header("image", "input", "Anscombe and the bm3d package", "ours", "behind")
    for path in sorted((data / "real" / "confocal").glob("*_test.png")):
        paths = path, path.with_name(path.name.replace("test", "average"))
        noisy, clean = (lt.read(p).pixels[128:384, 128:384].astype(float) for p in paths)
        gain, intercept = np.polyfit(clean.ravel(), (noisy - clean).ravel() ** 2, 1)
        rivals = []
        for factor, offset in itertools.product((0.7, 1, 1.4), (2.0, 3.0, -intercept / gain)):
            noise = lt.PoissonGaussian(factor * gain, offset=offset)
            evened = noise.to_additive(noisy)
            span = np.ptp(evened)
            rivals.append(noise.from_additive(bm3d.bm3d(evened / span, 1 / span) * span))
        rival = min(rivals, key=lambda estimate: mse(estimate, clean))
        psnrs = [decibels(255**2 / mse(each, clean)) for each in (noisy, rival, lt.denoise(noisy))]
        row(path.stem[:-5], *(f"{score:.2f}" for score in (*psnrs, psnrs[1] - psnrs[2])))


if __name__ == "__main__":
    main(radar=radar, rtc=rtc_date, oct=oct_frames, confocal=confocal)

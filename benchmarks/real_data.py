"""Blind despeckling of real radar and OCT, against references that the methods never see."""

import bm3d
import numpy as np
from common import decibels, header, main, mse, row, with_other_dates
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


def oct_frames(data):
    header("frame", "input", "baseline", "ours", "ahead")
    scores = []
    for path in sorted((data / "real" / "oct").glob("*_test.tif")):
        noisy = lt.read(path).pixels.astype(float)
        reference = lt.read(path.with_name(path.name.replace("test", "average"))).pixels
        estimates = noisy, baseline(noisy), lt.denoise(noisy)
        psnrs = [decibels(255**2 / mse(estimate, reference)) for estimate in estimates]
        scores.append([*psnrs, psnrs[2] - psnrs[1]])
        row(path.stem[:2], *(f"{score:.2f}" for score in scores[-1]))
    row("mean", *(f"{score:.2f}" for score in np.mean(scores, axis=0)))


if __name__ == "__main__":
    main(radar=radar, oct=oct_frames)

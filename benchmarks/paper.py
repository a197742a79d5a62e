"""The LURE paper's Tables 1 to 8, and figures like its 1 to 8.

By default at a scale for two cores. With --full, the paper's networks train on whole images by its
own recipe, on a GPU if there is one; give the whole of AFHQ with --afhq.
"""

import argparse
import tempfile
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
from common import grey_images, header, row
from PIL import Image
from skimage import data as samples

import lure_toolkit as lt
from lure_toolkit import networks

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder that holds clean/ and real/")
parser.add_argument("figures", type=Path, help="the folder to draw into")
parser.add_argument("--afhq", type=Path, help="by default clean/afhq")
parser.add_argument("--full", action="store_true")
parser.add_argument("--steps", type=int, help="300, or 100,000 with --full")
parser.add_argument("--device", default="auto")
OPTIONS = parser.parse_args()

SIGMAS = 0.1, 0.2, 0.3, 0.4, 0.5, 0.6
NARROW = {
    "unet": {"width": 16},
    "drunet": {"width": 16, "blocks": 1},
    "gsdrunet": {"width": 16, "blocks": 1},
    "dncnn": {"width": 24, "depth": 10},
    "speckle2void": {"width": 16, "depth": 8},
    "sar2sar": {},
}
RECIPES = {"MC-LURE": "paper", "shift": "lure", "oracle": "supervised"}
# Adam at 1e-6 learns nothing in a short run, so there the paper's loss gets our optimiser, and one
# step size in place of twelve.
SHORT_PAPER = {
    "loss": partial(networks.LureLoss, method="taylor", K=1, squared=True),
    "plain_adam": False,
}
SHORT_RATE = 4e-3
WORK = tempfile.TemporaryDirectory()


@cache
def images(part, sigma, resized=False):
    """Return the paths of clean and of noisy images. `resized` gives many small copies."""
    folder = OPTIONS.afhq or OPTIONS.data / "clean" / "afhq"
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".jpg", ".png"))
    paths = np.random.default_rng(0).permutation(paths)
    tests = max(len(paths) * 1500 // 16130, 6)
    clean, noisy, rng = [], [], np.random.default_rng([round(100 * sigma), part == "test"])
    for path in paths[:tests] if part == "test" else paths[tests:]:
        picture = Image.open(path).convert("RGB")
        picture = picture.resize((128, 128)) if resized else picture
        picture = picture if resized or OPTIONS.full else picture.crop((160, 160, 352, 352))
        pixels = np.maximum(np.asarray(picture), 1)
        np.save(name := Path(WORK.name, f"{path.stem}-{resized}.npy"), pixels)
        for copy in range(27 if resized and part == "train" else 1):
            clean.append(name)
            noisy.append(name.with_stem(f"{name.stem}-{sigma}-{copy}"))
            np.save(noisy[-1], lt.Lognormal(sigma).corrupt(pixels, rng).astype(np.float32))
    return clean, noisy


@cache
def trained(recipe, sigma, network=None, resized=False, is_grey=False):
    plan, noise = networks.RECIPES[recipe], lt.Lognormal(sigma)
    name, own = network or plan.network, {} if network else plan.options
    # The paper's own three networks take the colours together, and its baselines one by one.
    own = own | {"channels": 3 if "unet" in name and not is_grey else 1}
    module = networks.architectures.build(name, **own | ({} if OPTIONS.full else NARROW[name]))
    options = {"patch": 128 if resized else 512, "batch": 4 if "drunet" in name else 8}
    if not OPTIONS.full:
        # Less than one pass over the pixels cannot overfit.
        options = {
            "patch": 32,
            "batch": 8,
            "held_out": 0,
            "lr": SHORT_RATE / (4 if recipe == "paper" else 1),
        }
        options |= SHORT_PAPER if recipe == "paper" else {}
    clean, noisy = images("train", sigma, resized)
    network = networks.train(
        module, noisy, noise=noise, clean=clean if plan.loss(noise).needs_clean else None,
        recipe=recipe, steps=OPTIONS.steps or (100_000 if OPTIONS.full else 300),
        device=OPTIONS.device, **options,
    )  # fmt: skip
    return network.replace(views=1)  # as in the paper


def unet(loss, sigma, resized=False):
    return trained(RECIPES[loss], sigma, "unet", resized)


def table(title, cases):
    """Score (label, σ, denoiser, part) as it is, and after each of the two rescalings."""
    print(f"\n## {title}\n")
    header("σ", "method", "PSNR", "SSIM", "over the input's maximum", "over its own maximum")
    for label, sigma, denoise, *which in cases:
        paths = [*zip(*images(which[0] if which else "test", sigma, *which[1:]), strict=True)]
        scores = []
        for clean, noisy in (map(np.load, pair) for pair in paths[: None if OPTIONS.full else 6]):
            image = denoise(noisy)
            rescaled = (255 * image / top for top in (noisy.max(), image.max()))
            psnrs = [lt.metrics.psnr(clean, x) for x in (image, *rescaled)]
            scores.append([*psnrs, lt.metrics.ssim(clean, image)])
        (psnr, *others, ssim), spread = np.mean(scores, axis=0), np.std(scores, axis=0)[0]
        row(
            sigma, label, f"{psnr:.2f} ± {spread:.1f}", f"{ssim:.3f}", *(f"{x:.2f}" for x in others)
        )


def figure(number, cases):
    panels = []
    for label, sigma, denoise in cases:
        pairs = [*zip(*images("test", sigma), strict=True)][:6]
        clean, noisy = map(np.load, max(pairs, key=lambda pair: np.load(pair[0]).mean()))
        image = denoise(noisy)
        title = f"{label}, σ = {sigma}: {lt.metrics.psnr(clean, image):.1f} dB"
        panels.append((title, np.clip(image / 255, 0, 1)))
    plot = lt.plots.with_zooms([*panels, ("clean", clean / 255)], np.s_[80:160, 40:120], (0, 1))
    plot.savefig(OPTIONS.figures / f"figure-{number}.png")


def as_printed(noisy):
    """Equation 3.10, which divides the mixed difference by √2 like the other two."""
    logs = np.log(noisy)
    steps = np.diff(logs, axis=0), np.diff(logs), np.diff(np.diff(logs), axis=0)
    return sum(np.median(np.abs(step)) for step in steps) / (3 * np.sqrt(2) * 0.6745)


def noise_level():
    print("\n## Table 2: as printed / corrected / our default\n")
    camera, house = grey_images(OPTIONS.data, "set12", slice(2))
    pictures = {"checkerboard": samples.checkerboard() + 1.0, "cameraman": camera, "house": house}
    estimators = as_printed, partial(lt.estimate_sigma, method="median"), lt.estimate_sigma
    header("image", *(f"σ = {sigma}" for sigma in (0.2, 0.4, 0.6, 0.8)))
    for name, clean in pictures.items():
        copies = (lt.Lognormal(sigma).corrupt(clean, 0) for sigma in (0.2, 0.4, 0.6, 0.8))
        row(name, *(" / ".join(f"{f(noisy):.3f}" for f in estimators) for noisy in copies))


def real_radar(number, path, methods):
    """Each method gets the lognormal noise that the image shows, and is tuned if it can be."""
    scene = lt.read(path)
    grey = scene.pixels[..., 0] if scene.channel_axis else scene.pixels
    noise = lt.estimate_noise(grey, family="lognormal")
    comparison = lt.compare(methods, grey, noise, budget=8)
    comparison.plot().savefig(OPTIONS.figures / f"figure-{number}.png")
    print(f"\n## Figure {number}: {path.parent.name}\n")
    header("method", "contrast ratio", "ENL")
    for entry in comparison.noisy, *comparison.rows:
        row(entry.name, entry.error or f"{entry.contrast_ratio:.2f}", f"{entry.enl or 0:.0f}")


def noisy_input(sigma, *which):
    return "input", sigma, np.copy, *which


def main():
    OPTIONS.figures.mkdir(parents=True, exist_ok=True)
    noise_level()
    lure = [(f"U-Net, {loss}", 0.3, unet(loss, 0.3)) for loss in ("MC-LURE", "shift")]
    cases = [noisy_input(0.3), *lure, ("U-Net on the logarithm", 0.3, trained("log-unet", 0.3))]
    table("Table 1", cases)
    figure(1, cases)

    cases = [
        (f"{name}, {loss}", 0.3, trained(recipe, 0.3, name, False))
        for name in ("unet", "gsdrunet", "drunet")
        for loss, recipe in RECIPES.items()
    ]
    table("Table 3", cases)
    figure(2, [noisy_input(0.3), *(case for case in cases if "oracle" not in case[0])])

    cases = [
        case
        for sigma in SIGMAS
        for case in (noisy_input(sigma), *((loss, sigma, unet(loss, sigma)) for loss in RECIPES))
    ]
    table("Table 4", [(*case, "train") for case in cases])
    table("Table 5", cases)
    figure(3, [case for case in cases if case[1] in (0.2, 0.6)])
    many = [(loss, 0.2, unet(loss, 0.2, True), "test", True) for loss in RECIPES]
    table("Table 6", [noisy_input(0.2, "test", True), *many])

    ours = {f"U-Net, {loss}": unet(loss, 0.2) for loss in ("MC-LURE", "shift")}
    additive = {"wavelet": lt.BayesShrink(), "BM3D": lt.BM3D(), "DnCNN": trained("log-dncnn", 0.2)}
    deep = {name: trained(name.lower(), 0.2) for name in ("SAR2SAR", "SAR-CNN", "Speckle2Void")}
    some = [*map(np.load, images("train", 0.2)[1][:4])]
    tuned = {
        name: lt.tune(additive[name], some, noise=lt.Lognormal(0.2)).denoiser
        for name in ("wavelet", "BM3D")
    }
    for number, picture, methods in (7, 4, additive | tuned), (8, 6, deep):
        cases = [noisy_input(0.2), *((name, 0.2, f) for name, f in (ours | methods).items())]
        table(f"Table {number}", cases)
        figure(picture, cases)

    sen12, single_look = (
        min((OPTIONS.data / "real" / folder).iterdir()) for folder in ("sen12", "s1_single_look")
    )
    ours = {
        f"U-Net, {k}": trained(RECIPES[k], 0.2, "unet", is_grey=True) for k in ("MC-LURE", "shift")
    }
    real_radar(5, sen12, ours | additive)
    real_radar(7, sen12, ours | deep)
    real_radar(8, single_look, ours | deep)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    main()

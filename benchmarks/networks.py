"""Networks trained on noisy images alone, against supervision, other losses and BM3D.

Every network trains on one fixed noisy copy of Train400 and is tested on Set12. They run on a GPU
if there is one; OMP_NUM_THREADS sets the number of cores.
"""

import time
from functools import cache, partial

import numpy as np
import torch
from common import decibels, grey_images, header, main, mse, row, seconds, with_other_dates

import lure_toolkit as lt
from lure_toolkit import networks

LONG_STEPS = 6000
WIDE = {"steps": 3000, "batch": 32, "patch": 96}  # for a GPU
SHORT_STEPS = 400
REAL_STEPS = 1200
HAS_GPU = torch.cuda.is_available()


class Recorrupted(networks.Loss):
    """Recorrupted-to-Recorrupted for lognormal noise.

    With z ~ Normal(0, σ²), Y·exp(α·z) and Y·exp(−z/α) are independent given X. The first is the
    input, and the second, divided by its mean factor, the target.
    """

    def __init__(self, noise, alpha):
        super().__init__(noise)
        self.alpha = alpha

    def errors(self, module, noisy, clean):
        sigma, alpha = self.noise.sigma, self.alpha
        z = sigma * torch.randn_like(noisy)
        target = noisy * torch.exp(-z / alpha - (sigma / alpha) ** 2 / 2) / self.noise.mean
        return (module(noisy * torch.exp(alpha * z)) - target) ** 2


class Recorrupting(torch.nn.Module):
    """A module whose input is corrupted as it was in training, anew for each view."""

    channels = 1

    def __init__(self, module, alpha):
        super().__init__()
        self.module, self.spread = module, alpha * module.noise.sigma

    def forward(self, noisy):
        return self.module(noisy * torch.exp(self.spread * torch.randn_like(noisy)))


@cache
def images(data, folder, sigma):
    clean = grey_images(data, folder)
    rng = np.random.default_rng(len(clean))
    return clean, [lt.Lognormal(sigma).corrupt(image, rng) for image in clean]


def psnr(data, sigma, denoise, folder="set12"):
    pairs = zip(*images(data, folder, sigma), strict=True)
    return f"{np.mean([decibels(255**2 / mse(denoise(y), x)) for x, y in pairs]):.2f}"


def fit(data, sigma, network, **options):
    """Return the trained network, and the seconds that all of `train` took."""
    clean, noisy = images(data, "train400", sigma)
    clean = clean if options.get("recipe") == "supervised" else None
    start = time.perf_counter()
    trained = networks.train(network, noisy, noise=lt.Lognormal(sigma), clean=clean, **options)
    return trained, time.perf_counter() - start


def step_seconds(data, network, steps, recipe="lure", **options):
    """Return the median time from one step to the next."""
    noise, starts = lt.Lognormal(0.3), []
    loss = networks.RECIPES[recipe].loss(noise)
    errors = loss.errors

    def stamped(*arguments):
        starts.append(time.perf_counter())
        return errors(*arguments)

    loss.errors = stamped
    noisy = noise.corrupt(grey_images(data, "train400", slice(1))[0], 0)
    networks.train(network, noisy, recipe=recipe, loss=loss, steps=steps + 2, held_out=0, **options)
    return float(np.median(np.diff(starts)[1:]))


def long_run(data, sigma, recipe, **settings):
    """All other settings are the defaults. Nothing was chosen on the Kodak images."""
    header("σ", "method", "steps", "minutes", "Set12, 1 view", "Set12", "Kodak")
    if recipe == "lure":
        bm3d = lt.BM3D(noise=lt.Lognormal(sigma))
        row(sigma, "BM3D", "", "", "", psnr(data, sigma, bm3d), psnr(data, sigma, bm3d, "kodak"))
    settings = {"steps": LONG_STEPS} | settings
    network, cost = fit(data, sigma, networks.Compact(), recipe=recipe, **settings)
    scores = [psnr(data, sigma, network.replace(views=1)), psnr(data, sigma, network)]
    scores.append(psnr(data, sigma, network, "kodak"))
    row(sigma, recipe, network.training.steps, f"{cost / 60:.1f}", *scores)
    return network


def losses(data, sigma):
    """No pixels are held out: these runs see each pixel less than once."""
    header("loss", "steps", "seconds", "Set12, 1 view", "4 views")

    def run(name, alpha=None, **options):
        network, _ = fit(data, sigma, networks.Compact(), patch=48, held_out=0, **options)
        record = network.training
        if alpha:
            module = Recorrupting(network.module, alpha)
            network = networks.Network(module, noise=network.noise, **network.params)
        scores = (psnr(data, sigma, network.replace(views=count)) for count in (1, 4))
        row(name, record.steps, f"{record.seconds:.0f}", *scores)
        return record.seconds

    torch.manual_seed(0)
    budget = run("shift", steps=SHORT_STEPS)
    for alpha in (0.5, 1.0):
        loss = partial(Recorrupted, alpha=alpha)
        run(f"recorrupted, α = {alpha}", alpha, loss=loss, minutes=budget / 60)
    for squared, lr in ((True, 4e-3), (True, 1e-3), (False, 1e-3)):
        loss = partial(networks.LureLoss, method="taylor", K=1, squared=squared)
        name = f"taylor{', squared' * squared}, lr {lr}"
        run(name, loss=loss, lr=lr, precision="float32", steps=SHORT_STEPS)


def step_cost(data):
    """Both take eight patches of 48²."""
    header("our step, s", "the paper's, s", "speed")
    ours, paper = (
        step_seconds(data, networks.Compact(), 10, name, patch=48) for name in ("lure", "paper")
    )
    row(f"{ours:.3f}", f"{paper:.3f}", f"{paper / ours:.1f}×")


def large(data):
    """Scored with one view on Set12's first image."""
    size = {"batch": 32, "patch": 64} if HAS_GPU else {"batch": 2, "patch": 32}
    clean, noisy = (pictures[0] for pictures in images(data, "set12", 0.3))
    header("network", "steps", "before, dB", "after, dB", "seconds a step")
    for kind, few in (networks.UNet, 80), (networks.DRUNet, 25), (networks.GSDRUNet, 25):
        network, _ = fit(data, 0.3, kind(), steps=500 if HAS_GPU else few, held_out=0, **size)
        record, network = network.training, network.replace(views=1)
        untrained = networks.Network(kind(), noise=network.noise, **network.params)
        psnrs = (f"{decibels(255**2 / mse(f(noisy), clean)):.2f}" for f in (untrained, network))
        row(kind.__name__, record.steps, *psnrs, f"{record.seconds / record.steps:.3f}")


def applying(data):
    """One view of a 2048² image, and the risk of a 512² one."""
    noise, tile = lt.Lognormal(0.3), images(data, "set12", 0.3)[1][7]
    noisy = np.tile(tile, (4, 4))
    header("network", "MP/s", "in bfloat16", "risk, s", "with each pass copied back")
    for kind in (networks.Compact, networks.DRUNet)[: 1 + HAS_GPU]:
        exact, fast = (
            networks.Network(kind(), noise=noise, keep_targets=True, keep_mean=True, precision=p)
            for p in ("float32", "auto")
        )
        rates = (noisy.size / 1e6 / seconds(partial(f, noisy)) for f in (exact, fast))
        risks = (
            seconds(partial(lt.estimate_risk, f, tile, noise)) for f in (exact, partial(exact))
        )
        row(kind.__name__, *(f"{figure:.2f}" for figure in (*rates, *risks)))


def single_look(data):
    """Train on two sites. Each cell is the mean gain on the third, against its other dates."""
    folder = data / "real" / "s1_single_look"
    sites = sorted({path.stem.rpartition("_")[0] for path in folder.glob("*.npy")})
    header("site", "steps kept", "minutes", "tuned BM3D, dB", "network, dB")
    for site in sites:
        paths = sorted(folder.glob(f"{site}_*.npy"))
        others = sorted(set(folder.glob("*.npy")) - set(paths))
        network = networks.train(networks.Compact(), others, steps=REAL_STEPS)
        gains = [
            [decibels(error(noisy) / error(denoise(noisy))) for denoise in (lt.denoise, network)]
            for noisy, error in with_other_dates(paths)
        ]
        record, means = network.training, (f"{gain:.2f}" for gain in np.mean(gains, axis=0))
        row(site, record.best_step, f"{record.seconds / 60:.1f}", *means)


def oct_frames(data):
    """Train on three frames for 300 steps, and score the other three against their averages."""
    paths = sorted((data / "real" / "oct").glob("*_test.tif"))
    denoisers = {"tuned BM3D": lt.denoise}
    for name, method in (("network", None), ("network, insisting on LURE", "shift")):
        denoisers[name] = networks.train(networks.Compact(), paths[:3], steps=300, method=method)
    pairs = [
        [
            lt.read(path.with_name(path.name.replace("test", kind))).pixels
            for kind in ("test", "average")
        ]
        for path in paths[3:]
    ]
    header("method", "dB")
    for name, denoise in denoisers.items():
        scores = [decibels(255**2 / mse(denoise(y.astype(float)), x)) for y, x in pairs]
        row(name, f"{np.mean(scores):.2f}")


if __name__ == "__main__":
    parts = {
        "step_cost": step_cost,
        "large": large,
        "applying": applying,
        "single_look": single_look,
        "oct": oct_frames,
    }
    for tenths, sigma in ((3, 0.3), (6, 0.6)):
        parts[f"losses_{tenths}"] = partial(losses, sigma=sigma)
        for recipe in ("lure", "supervised"):
            run = parts[f"{recipe}_{tenths}"] = partial(long_run, sigma=sigma, recipe=recipe)
            parts[f"{recipe}_{tenths}_wide"] = partial(run, **WIDE)
    main(**parts)

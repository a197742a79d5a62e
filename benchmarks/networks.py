"""Networks trained on noisy images alone, against supervision, other losses and BM3D.

Every network trains on one fixed noisy copy of Train400 and is tested on Set12. Times are the CPU
time of one thread, so that they do not depend on what else the machine is doing.
"""

import time
from functools import cache, partial

import numpy as np
import torch
from common import decibels, grey_images, header, main, mse, row, with_other_dates

import lure_toolkit as lt
from lure_toolkit import networks

SIGMAS = 0.3, 0.6
STEPS = 400
LONG_STEPS = 7000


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
        z = sigma * torch.from_numpy(self.rng.standard_normal(noisy.shape, np.float32))
        target = noisy * torch.exp(-z / alpha - (sigma / alpha) ** 2 / 2) / self.noise.mean
        return (module(noisy * torch.exp(alpha * z)) - target) ** 2


def recorrupted_denoiser(network, alpha, passes):
    """Average the network over inputs that are corrupted as they were in training."""
    bare, rng = network.replace(keep_mean=False, keep_targets=False), np.random.default_rng(0)

    def denoise(noisy):
        factors = np.exp(alpha * network.noise.sigma * rng.standard_normal((passes, *noisy.shape)))
        return np.mean([bare(noisy * factor) for factor in factors], axis=0)

    return denoise


@cache
def images(data, folder, sigma):
    clean = grey_images(data, folder)
    rng = np.random.default_rng(len(clean))
    return clean, [lt.Lognormal(sigma).corrupt(image, rng) for image in clean]


def set12(data, sigma, denoise):
    pairs = zip(*images(data, "set12", sigma), strict=True)
    return np.mean([decibels(255**2 / mse(denoise(noisy), clean)) for clean, noisy in pairs])


def fit(data, sigma, network, *, supervised=False, **options):
    """Return the trained network, and the seconds that all of `train` took."""
    clean, noisy = images(data, "train400", sigma)
    options |= {"noise": lt.Lognormal(sigma), "clean": clean if supervised else None}
    start = time.process_time()
    return networks.train(network, noisy, **options), time.process_time() - start


def step_seconds(data, network, steps, recipe="lure", loss=None, **options):
    """Return the median time from one step to the next."""
    noise, starts = lt.Lognormal(0.3), []
    loss = loss or networks.RECIPES[recipe].loss(noise)
    errors = loss.errors

    def stamped(*arguments):
        starts.append(time.process_time())
        return errors(*arguments)

    loss.errors = stamped
    noisy = noise.corrupt(grey_images(data, "train400", slice(1))[0], 0)
    networks.train(network, noisy, recipe=recipe, loss=loss, steps=steps + 2, held_out=0, **options)
    return float(np.median(np.diff(starts)[1:]))


def long_run(data, sigma):
    header("σ", "method", "steps", "minutes", "Set12, dB")
    bm3d = lt.BM3D(noise=lt.Lognormal(sigma))
    row(sigma, "BM3D", "", "", f"{set12(data, sigma, bm3d):.2f}")
    for recipe in ("lure", "supervised"):
        options = {"recipe": recipe, "supervised": recipe == "supervised", "steps": LONG_STEPS}
        network, cost = fit(data, sigma, networks.Compact(), **options)
        psnr = set12(data, sigma, network)
        row(sigma, recipe, network.training.steps, f"{cost / 60:.1f}", f"{psnr:.2f}")


def losses(data):
    """No pixels are held out: these runs do not see each pixel even once."""
    header("σ", "loss", "steps", "seconds", "Set12, dB")
    for sigma in SIGMAS:

        def run(name, wrap=None, steps=STEPS, sigma=sigma, **options):
            network, cost = fit(data, sigma, networks.Compact(), steps=steps, held_out=0, **options)
            psnr = set12(data, sigma, wrap(network) if wrap else network)
            row(sigma, name, network.training.steps, f"{cost:.0f}", f"{psnr:.2f}")
            return cost

        run("supervised", recipe="supervised", supervised=True)
        budget = run("shift")
        for squared, lr in ((True, 1e-3), (True, 2e-4), (False, 1e-3)):
            loss = partial(networks.LureLoss, method="taylor", K=1, squared=squared)
            run(f"taylor{', squared' * squared}, lr {lr}", loss=loss, lr=lr, precision="float32")
        for alpha in (0.5, 1.0):
            loss = partial(Recorrupted, alpha=alpha)
            step = step_seconds(data, networks.Compact(), 30, loss=loss(lt.Lognormal(sigma)))
            network, cost = fit(
                data, sigma, networks.Compact(), loss=loss, steps=round(budget / step), held_out=0
            )
            for passes in (1, 16):
                psnr = set12(data, sigma, recorrupted_denoiser(network, alpha, passes))
                name = f"recorrupted, α = {alpha}, {passes} test passes"
                row(sigma, name, network.training.steps, f"{cost:.0f}", f"{psnr:.2f}")


def step_cost(data):
    header("our step, s", "the paper's, s", "speed")
    ours, paper = (step_seconds(data, networks.Compact(), 10, name) for name in ("lure", "paper"))
    row(f"{ours:.3f}", f"{paper:.3f}", f"{paper / ours:.1f}×")


def large(data):
    """Thirty steps of two 32² patches each, scored on a 128² crop of Set12's first image."""
    clean, noisy = (pictures[0][64:192, 64:192] for pictures in images(data, "set12", 0.3))
    header("network", "before, dB", "after, dB", "seconds a step")
    for kind in networks.UNet, networks.DRUNet, networks.GSDRUNet:
        network, _ = fit(data, 0.3, kind(), steps=30, batch=2, patch=32, held_out=0)
        untrained = networks.Network(kind(), noise=network.noise, **network.params)
        psnrs = (f"{decibels(255**2 / mse(f(noisy), clean)):.2f}" for f in (untrained, network))
        row(kind.__name__, *psnrs, f"{network.training.seconds / 30:.1f}")


def single_look(data):
    """Train on two sites. Each cell is the mean gain on the third, against its other dates."""
    folder = data / "real" / "s1_single_look"
    sites = sorted({path.stem.rpartition("_")[0] for path in folder.glob("*.npy")})
    header("site", "steps", "tuned BM3D, dB", "network, dB")
    for site in sites:
        paths = sorted(folder.glob(f"{site}_*.npy"))
        others = sorted(set(folder.glob("*.npy")) - set(paths))
        network = networks.train(networks.Compact(), others, steps=STEPS, held_out=0)
        gains = [
            [decibels(error(noisy) / error(denoise(noisy))) for denoise in (lt.denoise, network)]
            for noisy, error in with_other_dates(paths)
        ]
        row(site, network.training.steps, *(f"{gain:.2f}" for gain in np.mean(gains, axis=0)))


if __name__ == "__main__":
    torch.set_num_threads(1)
    main(
        long_3=partial(long_run, sigma=0.3), long_6=partial(long_run, sigma=0.6), losses=losses,
        step_cost=step_cost, large=large, single_look=single_look,
    )  # fmt: skip

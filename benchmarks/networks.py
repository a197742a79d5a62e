"""Networks trained on noisy images alone, against supervision, other losses and BM3D.

Every network trains on one fixed noisy copy of Train400 and is tested on Set12. Times are the CPU
time of one thread, so that they do not depend on what else the machine is doing.
"""

import os
import time
from functools import cache, partial

import numpy as np
import torch
from common import decibels, grey_images, header, main, mse, row
from scipy import ndimage

import lure_toolkit as lt
from lure_toolkit import networks

SIGMAS = [float(sigma) for sigma in os.environ.get("SIGMAS", "0.3 0.6").split()]
STEPS = 2000
LONG_STEPS = 12_000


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


def step_seconds(data, network, steps, **options):
    """Time steps alone: the difference between a run of 2 and one of 2 + steps."""
    noise, start = options.pop("noise", lt.Lognormal(0.3)), []
    recipe = networks.RECIPES[options.pop("recipe", "lure")]
    loss = recipe.loss(noise)
    errors = loss.errors

    def stamped(*arguments):
        start.append(time.process_time())
        return errors(*arguments)

    loss.errors = stamped
    noisy = noise.corrupt(grey_images(data, "train400", slice(1))[0], 0)
    networks.train(network, noisy, recipe=recipe, loss=loss, steps=steps + 2, held_out=0, **options)
    return float(np.median(np.diff(start)[1:]))


if __name__ == "__main__":
    torch.set_num_threads(1)
    main()

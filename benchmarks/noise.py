"""How well the noise is estimated from one simulated image."""

import itertools

import numpy as np
from common import grey_images, header, main, row, test_crops
from scipy import ndimage
from skimage.restoration import estimate_sigma

import lure_toolkit as lt

SIGMAS = 0.1, 0.2, 0.3, 0.4
ESTIMATORS = {
    "default": lt.estimate_sigma,
    "median": lambda noisy: lt.estimate_sigma(noisy, method="median"),
    "scikit-image on the log": lambda noisy: estimate_sigma(np.log(noisy)),
}


def sigma(data):
    """Mean absolute error of σ, in percent."""
    sets = {
        "Set12": grey_images(data, "set12"),
        "40 of Train400": grey_images(data, "train400", slice(3, None, 10)),
        "Kodak and 8 of AFHQ": grey_images(data, "kodak")
        + grey_images(data, "afhq", slice(20, 28)),
    }
    header("images", "estimator", *(f"σ = {level}" for level in SIGMAS), "mean")
    for name, images in sets.items():
        rng = np.random.default_rng(0)
        noisy = {level: [lt.Lognormal(level).corrupt(x, rng) for x in images] for level in SIGMAS}
        for label, estimate in ESTIMATORS.items():
            errors = [100 * np.mean([abs(estimate(y) / s - 1) for y in noisy[s]]) for s in SIGMAS]
            row(name, label, *(f"{error:.2f}" for error in [*errors, np.mean(errors)]))


def coherent_speckle(shape, looks, lag, rng):
    """Intensity of blurred complex fields: made as an instrument makes it, not by our models."""
    width = np.sqrt(-1 / (2 * np.log(lag))) if lag else 0
    fields = ndimage.gaussian_filter(
        rng.standard_normal((2 * looks, *shape)), (0, width, width), mode="wrap"
    )
    impulse = ndimage.gaussian_filter1d(np.eye(21)[10], width or 1e-3)
    true_lag = (impulse[1:] @ impulse[:-1] / (impulse @ impulse)) ** 2
    return np.mean(fields**2, axis=0) / (impulse @ impulse) ** 2, true_lag


def looks(data):
    """Mean and worst errors, with nothing told. Noise that is taken for additive has no looks."""
    header("looks", "lag 1", "error of the looks, %", "error of lag 1", "called gamma")
    rng = np.random.default_rng(0)
    for count, lag in itertools.product((1, 4, 16), (0, 0.3, 0.6)):
        errors, lag_errors, right = [], [], 0
        for clean in test_crops(data):
            speckle, true_lag = coherent_speckle(clean.shape, count, lag, rng)
            noise = lt.estimate_noise(clean * speckle)
            if noise.multiplicative:
                errors.append(100 * abs(noise.looks / count - 1))
            lag_errors.append(np.abs(np.subtract(noise.lag_one, true_lag)).max())
            right += noise.family == "gamma"
        row(
            count,
            f"{true_lag:.2f}",
            f"{np.mean(errors):.1f} / {np.max(errors):.1f}",
            f"{np.mean(lag_errors):.3f} / {np.max(lag_errors):.3f}",
            f"{right} of {len(lag_errors)}",
        )


if __name__ == "__main__":
    main(sigma=sigma, looks=looks)

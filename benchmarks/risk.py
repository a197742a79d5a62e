"""The bias of the risk estimators, and how often their error bars hold."""

import numpy as np
from common import header, main, mse, row, test_crops
from scipy import ndimage

import lure_toolkit as lt
from lure_toolkit.noise.correlation import bell_lags

DENOISERS = {
    "Gaussian blur": lambda image: ndimage.gaussian_filter(image, 1.5),
    "3×3 median": lambda image: ndimage.median_filter(image, 3),
    "Lee 7×7": lt.Lee(),
    "hard wavelet": lt.Wavelet(mode="hard", threshold=3.0),
    "BM3D": lt.BM3D(),
}


def bias_cell(denoiser, images, noise, method, draws):
    checks = [
        lt.check_unbiased(denoiser, clean, noise, method=method, draws=draws, rng=seed)
        for seed, clean in enumerate(images)
    ]
    bias = np.mean([check.bias for check in checks])
    stderr = np.linalg.norm([check.bias_stderr for check in checks]) / len(checks)
    coverage = np.mean([check.coverage for check in checks])
    return f"{100 * bias:+.1f} ± {100 * stderr:.1f} ({coverage:.0%})"


def bias_table(data, noises, method, draws):
    """Each cell is the bias in percent of the true MSE, and how often the error bar held."""
    header("denoiser", *noises)
    for name, denoiser in DENOISERS.items():
        count = max(draws // 4, 5) if name == "BM3D" else draws
        row(
            name,
            *(
                bias_cell(denoiser, test_crops(data)[::3], n, method, count)
                for n in noises.values()
            ),
        )


LOGNORMAL = {f"σ = {sigma}": lt.Lognormal(sigma) for sigma in (0.1, 0.3, 0.6)}
OTHERS = {
    "Gaussian, σ = 25": lt.Gaussian(25),
    "gamma, 4 looks": lt.Gamma(4),
    "Rayleigh": lt.Nakagami(1),
    "gamma, 4 looks, lag 1 = 0.6": lt.Gamma(4, correlation=bell_lags(0.6)),
}


def estimated_sigma(data):
    """How often the error bar holds when the whole noise model is estimated."""
    header("σ", "draws", "held", "median stderr / true MSE")
    for sigma in (0.1, 0.3, 0.6):
        rng, held, widths = np.random.default_rng(0), [], []
        for clean in test_crops(data) * 6:
            noisy = lt.Lognormal(sigma, mean=1).corrupt(clean, rng)
            noise = lt.estimate_noise(noisy)
            for denoiser in (lt.Lee(noise=noise), lt.Wavelet(noise=noise)):
                risk, true = lt.estimate_risk(denoiser, noisy, rng=rng), mse(denoiser(noisy), clean)
                held.append(abs(risk.mse - true) <= 1.96 * risk.stderr)
                widths.append(risk.stderr / true)
        row(sigma, len(held) // 2, f"{np.mean(held):.0%}", f"{np.median(widths):.0%}")


if __name__ == "__main__":
    main(
        shift=lambda data: bias_table(data, LOGNORMAL, "shift", 80),
        taylor=lambda data: bias_table(data, LOGNORMAL, "taylor", 8),
        other_noise=lambda data: bias_table(data, OTHERS, "shift", 20),
        estimated_sigma=estimated_sigma,
    )

"""What blind tuning loses against the best parameters chosen with the clean image."""

import itertools

import numpy as np
from common import decibels, grey_images, header, main, mse, row, test_crops
from scipy import ndimage
from skimage.restoration import calibrate_denoiser, denoise_tv_chambolle

import lure_toolkit as lt
from lure_toolkit.noise.correlation import bell_lags


def log_tv(image, weight):
    """A user's function: scikit-image's TV on the log, scaled to keep the mean."""
    smooth = np.exp(denoise_tv_chambolle(np.log(image), weight=weight, eps=0, max_num_iter=30))
    return smooth * image.mean() / smooth.mean()


METHODS = {
    "BM3D": (lt.BM3D(), None),
    "Wavelet": (lt.Wavelet(), None),
    "Lee": (lt.Lee(), None),
    "a user's log-TV": (log_tv, {"weight": lt.Range(0.01, 5.0)}),
    "a user's Gaussian blur": (ndimage.gaussian_filter, {"sigma": lt.Range(0.1, 10.0)}),
}


def grid(space, points, around=None, width=0.5):
    """Return the values of a grid over the whole space, or around some parameters."""
    axes = {}
    for name, domain in space.items():
        if isinstance(domain, list):
            axes[name] = domain if around is None else [around[name]]
        else:
            centre = 0.5 if around is None else domain.position(around[name])
            positions = np.clip(centre + np.linspace(-width, width, points), 0, 1)
            axes[name] = sorted({domain.at(position) for position in positions})
    return axes


def oracle_error(tuned, space, noisy, clean):
    """Return the least true error on a grid, refined twice around its best and around ours."""
    errors = {}

    def best_of(axes):
        for values in itertools.product(*axes.values()):
            if values not in errors:
                errors[values] = mse(
                    tuned.replace(**dict(zip(axes, values, strict=True)))(noisy), clean
                )
        return dict(zip(axes, min(errors, key=errors.get), strict=True))

    best_of({name: [tuned.params[name]] for name in space})
    best = best_of(grid(space, 5))
    for width, points in ((0.12, 5), (0.03, 3)):
        best = best_of(grid(space, points, best, width))
    return min(errors.values())


def spread(losses):
    return f"{np.mean(losses):.3f} / {np.max(losses):.3f}"


def independent(data):
    """Lognormal noise that the tuner is told. Each cell is the mean and the worst loss in dB."""
    sigmas = 0.1, 0.3, 0.6
    header("denoiser", *(f"σ = {sigma}" for sigma in sigmas), "all", "evaluations")
    for name, (denoiser, space) in METHODS.items():
        losses, evaluations = [], []
        for sigma, (seed, clean) in itertools.product(sigmas, enumerate(test_crops(data)[::2])):
            noise = lt.Lognormal(sigma, mean=1)
            noisy = noise.corrupt(clean, seed)
            result = lt.tune(denoiser, noisy, space, noise=noise)
            best = oracle_error(result.denoiser, space or denoiser.space, noisy, clean)
            losses.append(decibels(mse(result.image, clean) / best))
            evaluations.append(result.evaluations)
        cells = map(spread, np.reshape(losses, (len(sigmas), -1)))
        row(name, *cells, spread(losses), round(np.mean(evaluations)))


def correlated(data):
    """Gamma speckle that the tuner must estimate. The oracle has the true model."""
    header("denoiser", "looks", "lag 1", "tune", "calibrate_denoiser")
    for name, (looks, lag) in itertools.product(
        ("BM3D", "a user's log-TV"), ((1, 0.3), (1, 0.6), (4, 0.6))
    ):
        denoiser, space = METHODS[name]
        noise, losses = lt.Gamma(looks, correlation=bell_lags(lag)), []
        for seed, clean in enumerate(test_crops(data)[::3]):
            noisy = noise.corrupt(clean, seed)
            result = lt.tune(denoiser, noisy, space)
            informed, domains = result.denoiser.replace(noise=noise), space or denoiser.space
            best = oracle_error(informed, domains, noisy, clean)

            def call(image, informed=informed, **params):
                return informed.replace(**params)(image)

            candidates = grid(domains, 5 if len(domains) > 1 else 25)
            _, (tried, scores) = calibrate_denoiser(noisy, call, candidates, extra_output=True)
            peer = call(noisy, **tried[np.argmin(scores)])
            losses.append([decibels(mse(image, clean) / best) for image in (result.image, peer)])
        row(name, looks, lag, *map(spread, np.transpose(losses)))


def starts(data):
    """BM3D's start, on the images that chose it. Cells are dB over its defaults."""
    pictures = [x[:192, :192] for x in grey_images(data, "set12", slice(0, 7, 2))]
    noises = [lt.Lognormal(0.1), lt.Lognormal(0.3), lt.Gamma(4), lt.Gamma(1), lt.Gaussian(25)]
    noises += [lt.Gamma(4, correlation=bell_lags(lag)) for lag in (0.25, 0.5, 0.75)]
    header("noise", "the start", "the truly best")
    for noise in noises:
        default, gains = lt.BM3D(noise=noise), []
        started = default.replace(default.traits.start)
        for seed, clean in enumerate(pictures):
            noisy = noise.corrupt(clean, seed)
            errors = mse(started(noisy), clean), oracle_error(started, default.space, noisy, clean)
            gains.append(decibels(mse(default(noisy), clean) / np.array(errors)))
        row(noise, *(f"{gain:+.2f}" for gain in np.mean(gains, axis=0)))


if __name__ == "__main__":
    main(independent=independent, correlated=correlated, starts=starts)

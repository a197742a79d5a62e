"""How often bands and fill values are recognised rightly, on inputs that carry no labels."""

import itertools

import numpy as np
from common import grey_images, header, main, row
from scipy import fft

import lure_toolkit as lt
from lure_toolkit.images import open_images
from lure_toolkit.noise.correlation import bell_lags

SIDE = 180
SCALES = {
    "intensity": lambda values: values,
    "amplitude": lambda values: np.round(1000 * np.sqrt(values)),
    "dB": lambda values: 10 * np.log10(values),
}


def terrain(rng, exponent):
    """Return a field of unit deviation whose amplitude spectrum falls with this power."""
    radius = np.hypot(*np.ix_(fft.fftfreq(SIDE), fft.rfftfreq(SIDE))).clip(1 / SIDE)
    field = fft.irfft2(fft.rfft2(rng.standard_normal((SIDE, SIDE))) / radius**exponent)
    return (field - field.mean()) / field.std()


def slope(rng):
    down, across = np.gradient(terrain(rng, 2.5))
    return 38 + 8 * across / np.hypot(down, across).std()


OTHERS = {
    "a ramp of angles": lambda rng: np.linspace(30, 45, SIDE) * np.ones((SIDE, 1)),
    "heights": lambda rng: 900 + 200 * terrain(rng, rng.uniform(1.6, 2.2)),
    "angles over terrain": slope,
    "a mask of 3 classes": lambda rng: np.digitize(terrain(rng, 1.2), [-0.5, 0.7]),
    "a map of 40 classes": lambda rng: rng.permutation(40)[
        np.digitize(terrain(rng, 3), np.linspace(-2, 2, 39))
    ],
}


def radar(data, rng):
    """Yield two bands of backscatter for each scale, number of looks and correlation."""
    pictures = itertools.cycle(grey_images(data, "train400", slice(5, None, 7)))
    for (name, convert), looks, lag in itertools.product(SCALES.items(), (1, 4.4, 20), (0, 0.6)):
        noise = lt.Gamma(looks, correlation=bell_lags(lag))
        for clean in itertools.islice(pictures, 5):
            yield name, [convert(noise.corrupt((clean + 10) / n, rng)) for n in (1200, 6000)]


def found(bands):
    return open_images(np.dstack(bands).astype(np.float32)).images[0].bands


def bands(data):
    header("beside two radar bands", "cases", "left alone", "radar bands right")
    for label, make in OTHERS.items():
        rng, outcomes = np.random.default_rng(0), []
        for scale, pair in radar(data, rng):
            *noisy, other = found([*pair, make(rng)])
            is_right = all(b.has_noise and (b.scale == "db") == (scale == "dB") for b in noisy)
            outcomes.append((not other.has_noise, is_right))
        row(label, len(outcomes), *(f"{share:.0%}" for share in np.mean(outcomes, axis=0)))


def colours(data):
    """No colour of a noisy photograph may be left alone, and no value taken for a fill."""
    paths = sorted([*(data / "clean" / "kodak").iterdir(), *(data / "clean" / "afhq").iterdir()])
    header("noise", "photographs", "with a colour left alone", "with a false fill")
    correlated = lt.Gamma(4, correlation=bell_lags(0.6))
    for noise in lt.Lognormal(0.03), lt.Lognormal(0.3), correlated, lt.Gaussian(2), lt.Gaussian(25):
        noisy = (noise.corrupt(lt.read(path).pixels, 0).round().clip(0, 255) for path in paths)
        each = [found(np.moveaxis(image, -1, 0)) for image in noisy]
        left = sum(not all(band.has_noise for band in bands) for bands in each)
        row(noise, len(each), left, sum(any(band.fills for band in bands) for bands in each))


if __name__ == "__main__":
    main(bands=bands, colours=colours)

"""The classical speckle filters against slow twins that follow the textbook, pixel by pixel."""

import numpy as np
import pytest
from scipy import stats

from lure_toolkit.denoisers.registry import find_denoiser
from lure_toolkit.denoisers.window.lee_sigma import LeeSigma, sigma_interval
from lure_toolkit.noise import Gamma, Gaussian, Lognormal, Nakagami

NOISES = [Gamma(1), Gamma(6, correlation=[1, 0.5]), Nakagami(2), Lognormal(0.4), Gaussian(0.7)]
ADAPTIVE = ["enhanced-lee", "refined-lee", "lee-sigma", "gamma-map", "srad"]


def scene(noise):
    """An edge, a point target, a hole and scattered gaps; partly negative if noise is additive."""
    rng = np.random.default_rng(0)
    rows, columns = np.indices((13, 16))
    clean = np.where(rows + columns > 15, 5.0, 1.0) - (0 if noise.multiplicative else 3)
    image = noise.corrupt(clean, rng)
    image[rng.random(image.shape) < 0.08] = np.nan
    image[7:11, 2:6] = np.nan
    image[3, 4] = 100
    return image


def square(array, i, j, reach):
    return array[i - reach : i + reach + 1, j - reach : j + reach + 1]


def middle(window, reach):
    return square(window, len(window) // 2, len(window) // 2, reach)


def centre(window):
    return middle(window, 0).item()


def offsets(window):
    return np.indices(window.shape) - len(window) // 2


def moments(values):
    values = values[~np.isnan(values)]
    return values.mean(), values.var(ddof=1) if values.size > 1 else 0.0


def is_point_target(window, noise):
    others = window[offsets(window).any(axis=0) & ~np.isnan(window)]
    return others.size and centre(window) > noise.quantile(1 - 1e-6, others.mean() / noise.mean)


def lee_weight(m, v, f, share=1.0):
    return max(0, 1 - f.strength * share * f.noise.variance(m) / v) if v else 0


def kuan_on(values, y, f, share=1.0):
    m, v = moments(values)
    return m + lee_weight(m, v, f, share) / (1 + share * f.noise.relative_variance) * (y - m)


def lee(window, f):
    m, v = moments(window)
    return m + lee_weight(m, v, f) * (centre(window) - m)


def kuan(window, f):
    return kuan_on(window, centre(window), f)


def frost(window, f):
    m, v = moments(window)
    weights = np.exp(-f.damping * v / f.noise.variance(m) * np.hypot(*offsets(window)))
    valid = ~np.isnan(window)
    return np.average(window[valid], weights=weights[valid])


def enhanced_lee(window, f):
    (m, v), y = moments(window), centre(window)
    if v <= f.strength * f.noise.variance(m):
        return m
    if f.noise.multiplicative:
        ci, cu = np.sqrt(v) / m, np.sqrt(f.strength * f.noise.relative_variance)
        cmax = np.sqrt(1 + 2 * cu**2)
        k = f.damping * (cmax - cu) / cu
        weight = np.exp(-k * (ci - cu) / (cmax - ci)) if ci < cmax else 0
    else:
        weight = np.exp(-f.damping * (np.sqrt(v / f.strength) / f.noise.sigma - 1))
    return weight * m + (1 - weight) * y


def gamma_map(window, f):
    (m, v), y = moments(window), centre(window)
    expected = f.strength * f.noise.variance(m)
    if v <= expected:
        return m
    if v >= 2 * expected:
        return y
    if not f.noise.multiplicative:
        return lee(window, f)
    looks = m**2 / expected
    a = (1 + 1 / looks) / (v / m**2 - 1 / looks)
    b = a - looks - 1
    return (b * m + np.sqrt(b**2 * m**2 + 4 * a * looks * m * y)) / (2 * a)


def refined_lee(window, f):
    if is_point_target(window, f.noise):
        return centre(window)
    reach = len(window) // 2
    half, stride = {3: (0, 1), 5: (1, 1), 7: (1, 2), 9: (2, 2)}[len(window)]

    def block_mean(down, across):
        block = square(window, reach + stride * down, reach + stride * across, half)
        return np.nan if np.isnan(block).all() else np.nanmean(block)

    rows, columns = offsets(window)
    edges = [
        (block_mean(0, 1), block_mean(0, -1), columns >= 0, columns <= 0),
        (block_mean(1, 0), block_mean(-1, 0), rows >= 0, rows <= 0),
        (block_mean(1, 1), block_mean(-1, -1), rows >= -columns, rows <= -columns),
        (block_mean(1, -1), block_mean(-1, 1), rows >= columns, rows <= columns),
    ]
    edges = [edge for edge in edges if abs(edge[0] - edge[1]) > 0]
    if not edges:
        return kuan(window, f)
    first, second, first_side, second_side = max(edges, key=lambda edge: abs(edge[0] - edge[1]))
    nearer_first = abs(first - block_mean(0, 0)) <= abs(second - block_mean(0, 0))
    return kuan_on(window[first_side if nearer_first else second_side], centre(window), f)


def lee_sigma(window, f):
    first = kuan(middle(window, 1), f)
    low, high, share = sigma_interval(f.noise, f.coverage)
    relative = window / first if f.noise.multiplicative else window - first
    chosen = window[(low <= relative) & (relative <= high)]
    if is_point_target(window, f.noise) or not chosen.size:
        return centre(window)
    return kuan_on(chosen, centre(window), f, share)


TWINS = {
    "boxcar": lambda window, f: np.nanmean(window),
    "median": lambda window, f: np.nanmedian(window),
    "lee": lee,
    "kuan": kuan,
    "frost": frost,
    "enhanced-lee": enhanced_lee,
    "gamma-map": gamma_map,
    "refined-lee": refined_lee,
    "lee-sigma": lee_sigma,
}


def pixel_by_pixel(twin, f, image, centres):
    reach = f.window // 2
    padded, result = np.pad(image, reach, constant_values=np.nan), np.full(image.shape, np.nan)
    for i, j in np.argwhere(~np.isnan(image)):
        window = square(padded, i + reach, j + reach, reach).copy()
        window[reach, reach] = centres[i, j]
        result[i, j] = twin(window, f) / f.noise.mean
    return result


def srad(image, f):
    values = {(i, j): image[i, j] for i, j in np.argwhere(~np.isnan(image)).tolist()}
    around = {
        (i, j): [n for n in [(i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)] if n in values]
        for i, j in values
    }
    for time in 0.5 * np.arange(f.iterations):
        level, c = f.strength * np.exp(-time / 6) ** 2, {}
        for pixel, value in values.items():
            d = np.array([values[n] - value for n in around[pixel]])
            if f.noise.multiplicative:
                g, p = (d**2).sum() / value**2, d.sum() / value
                q2, noise2 = (g / 2 - p**2 / 16) / (1 + p / 4) ** 2, level * f.noise.variance(1)
                xi = (q2 - noise2) / (noise2 * (1 + noise2))
            else:
                xi = ((d**2).sum() / 2 - d.sum() ** 2 / 16) / (level * f.noise.sigma**2) - 1
            c[pixel] = 1 / (1 + max(xi, 0))
        values = {
            p: value + 0.5 / 4 * sum(min(c[p], c[n]) * (values[n] - value) for n in around[p])
            for p, value in values.items()
        }
    result = np.full(image.shape, np.nan)
    for pixel, value in values.items():
        result[pixel] = value / f.noise.mean
    return result


def assert_same_where_valid(actual, expected, image):
    valid = ~np.isnan(image)
    np.testing.assert_allclose(actual[valid], expected[valid], rtol=1e-9, equal_nan=False)


@pytest.mark.parametrize("noise", NOISES, ids=repr)
@pytest.mark.parametrize("name", TWINS)
def test_window_filter_equals_its_twin(name, noise):
    f, image = find_denoiser(name)(noise=noise), scene(noise)
    assert_same_where_valid(f.filter(image), pixel_by_pixel(TWINS[name], f, image, image), image)


@pytest.mark.parametrize("window", [3, 5, 9])
@pytest.mark.parametrize("name", TWINS)
def test_response_equals_the_twin_with_other_centres_and_settings(name, window):
    f = find_denoiser(name)(noise=Gamma(3, mean=1.2), window=window)
    f = f.replace(**{key: 0.8 * f.params[key] for key in f.space})
    image = scene(f.noise)
    centres = image * np.random.default_rng(1).uniform(0.2, 2, image.shape)
    expected = pixel_by_pixel(TWINS[name], f, image, centres)
    assert_same_where_valid(f.filter_response(image, centres), expected, image)


def test_median_of_an_image_wider_than_one_sort():
    f = find_denoiser("median")(noise=Gamma(1), window=5)
    image = f.noise.corrupt(np.ones((5, 150)), 0)
    expected = pixel_by_pixel(TWINS["median"], f, image, image)
    assert_same_where_valid(f.filter(image), expected, image)


@pytest.mark.parametrize("noise", NOISES, ids=repr)
def test_srad_equals_its_twin_and_keeps_the_sum(noise):
    f, image = find_denoiser("srad")(noise=noise, iterations=5), scene(noise)
    filtered = f.filter(image)
    assert_same_where_valid(filtered, srad(image, f), image)
    assert np.nansum(filtered) * noise.mean == pytest.approx(np.nansum(image))


@pytest.mark.parametrize(
    ("looks", "low", "high", "deviation"),
    [
        (1, 0.084, 3.941, 0.8191),
        (2, 0.221, 2.744, 0.5699),
        (3, 0.313, 2.320, 0.4624),
        (4, 0.378, 2.094, 0.3991),
    ],
)
def test_sigma_interval_matches_the_published_table(looks, low, high, deviation):
    interval = sigma_interval(Gamma(looks), 0.9)
    derived = (interval.low, interval.high, np.sqrt(interval.share / looks))
    # The table is rounded, and its intervals hold 90% only approximately.
    assert derived == pytest.approx((low, high, deviation), rel=3e-3)


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
@pytest.mark.parametrize(
    ("noise", "law"),
    [
        (Gamma(1), stats.expon()),
        (Gamma(4, mean=3), stats.gamma(4, scale=1 / 4)),
        (Nakagami(1), stats.rayleigh(scale=np.sqrt(2 / np.pi))),
        (Lognormal(1.0), stats.lognorm(1.0, scale=np.exp(-0.5))),
        (Gaussian(2.0), stats.norm(scale=2.0)),
    ],
)
def test_sigma_interval_has_its_probability_mean_and_variance(noise, law, coverage):
    low, high, share = sigma_interval(noise, coverage)
    within = {"lb": low, "ub": high, "conditional": True}
    assert law.cdf(high) - law.cdf(low) == pytest.approx(coverage)
    assert law.expect(**within) == pytest.approx(law.mean(), abs=1e-6)
    assert law.expect(lambda y: (y - law.mean()) ** 2, **within) == pytest.approx(share * law.var())


@pytest.mark.parametrize("coverage", [0.2, 1, 90, "wide"])
def test_lee_sigma_refuses_an_impossible_coverage(coverage):
    with pytest.raises(ValueError, match="coverage must be between"):
        LeeSigma(coverage=coverage)


@pytest.mark.parametrize("noise", NOISES, ids=repr)
@pytest.mark.parametrize("name", ADAPTIVE)
def test_point_targets_are_kept(name, noise):
    image = noise.corrupt(np.ones((48, 48)), 0)
    targets = np.s_[8::16, 8::16]
    image[targets] = 100 * noise.mean
    np.testing.assert_allclose(find_denoiser(name)(noise=noise)(image)[targets], 100, rtol=0.1)

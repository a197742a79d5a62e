"""A user's plain function, with its own keywords and its own limits."""

import json

import numpy as np
import pytest
from scipy import ndimage, signal

import lure_toolkit as lt
from lure_toolkit.cli import run

pytestmark = pytest.mark.filterwarnings("ignore:The best")

NOISE = lt.Lognormal(0.3, mean=1)


@pytest.fixture(scope="module")
def noisy(clean):
    return NOISE.corrupt(clean, 0)


def test_scipys_wiener_has_a_keyword_named_noise(clean, noisy, tmp_path):
    result = lt.tune(signal.wiener, noisy, {"noise": (10.0, 1e4)})
    assert not any(trial.error for trial in result.trials)
    np.testing.assert_array_equal(result.image, signal.wiener(noisy, **result.params))
    assert lt.metrics.psnr(clean, result.image) > lt.metrics.psnr(clean, noisy) + 4
    result.save(tmp_path / "t.json")
    loaded = lt.load(tmp_path / "t.json", signal.wiener)
    assert loaded.noise == result.noise
    np.testing.assert_array_equal(loaded.denoiser(noisy), result.image)


def test_the_same_on_the_command_line(noisy, tmp_path, capsys):
    np.save(tmp_path / "in.npy", noisy)
    line = f"tune {tmp_path}/in.npy --denoiser scipy.signal:wiener --json --param"
    for setting, low, high in ("noise=10.0:1e4", 1000, 1e4), ("noise=500", 500, 500):
        assert run([*line.split(), setting]) == 0
        assert low <= json.loads(capsys.readouterr().out)["params"]["noise"] <= high


@pytest.mark.parametrize(
    "name", ["scale", "noise", "reach", "function", "self", "params", "planes", "image", "nodata"]
)
def test_any_keyword_is_the_functions_own(noisy, name):
    def blur(values, /, *arguments, **keywords):
        return ndimage.gaussian_filter(values, keywords[name])

    space = {name: [0.1, 1.0, 9.0]}
    assert lt.tune(blur, noisy, space, noise=NOISE).params == {name: 1.0}
    assert lt.tune(lt.LogDomain(blur), noisy, space, noise=NOISE).params == {name: 1.0}
    assert lt.compare([(blur, space)], noisy, NOISE).rows[0].params == {name: 1.0}


@pytest.mark.parametrize("value", [5, "mirror", None, 0.5, np.ones((3, 3))])
def test_one_value_in_a_space_is_fixed(noisy, value):
    def blur(image, width, fixed):
        assert fixed is value
        return ndimage.gaussian_filter(image, width)

    result = lt.tune(blur, noisy, {"fixed": value, "width": (0.3, 5.0)}, noise=NOISE)
    assert result.params["fixed"] is value
    assert len(result.plot().axes) == 1
    assert lt.tune("lee", noisy, {"window": 5}, noise=NOISE).params == {"window": 5}


def by_default(image, sigma=1.0):
    return ndimage.gaussian_filter(image, sigma)


def by_annotation(image, sigma: float | None = None):
    return ndimage.gaussian_filter(image, sigma)


def by_neither(image, sigma=1):
    return ndimage.gaussian_filter(image, sigma)


def test_integer_bounds_give_a_real_range_to_a_real_parameter(noisy):
    def tried(denoiser, space):
        trials = lt.tune(denoiser, noisy, space, noise=NOISE).trials
        return {value % 1 == 0 for trial in trials for value in trial.params.values()}

    assert tried(by_default, {"sigma": (0, 3)}) == {True, False}
    assert tried(by_annotation, {"sigma": (0, 3)}) == {True, False}
    assert tried("lee", {"strength": (1, 4)}) == {True, False}
    assert tried(by_neither, {"sigma": (0, 3)}) == {True}
    assert tried(by_default, {"sigma": lt.Range(0, 3)}) == {True}


def test_the_denoiser_may_follow_the_image(noisy):
    np.testing.assert_array_equal(lt.denoise(noisy, "lee"), lt.denoise(noisy, denoiser="lee"))


@pytest.mark.parametrize("shape", [(3, 40, 40), (40, 40, 3), (2, 40, 40, 3)])
def test_a_function_of_one_plane_is_given_planes(shape):
    volume = NOISE.corrupt(np.full(shape, 100.0), 0)
    result = lt.tune(signal.medfilt2d, volume, {"kernel_size": [1, 3]}, noise=NOISE)
    sizes = (1, 3, 3, 1)[:3] if shape[-1] > 3 else (1, 3, 3, 1)[-len(shape) :]
    np.testing.assert_array_equal(result.image, signal.medfilt(volume, sizes))


@pytest.mark.parametrize("dtypes", [("uint8",), ("uint8", "float32")])
@pytest.mark.parametrize("shape", [(40, 40), (2, 40, 40)])
def test_a_function_that_refuses_float64_gets_its_wrapper(dtypes, shape):
    def opencv(image, size):
        if image.dtype not in dtypes or image.ndim != 2:
            raise RuntimeError("(-210:Unsupported format or combination of formats)")
        return ndimage.median_filter(image, size)

    noisy, space = NOISE.corrupt(np.full(shape, 100.0), 0), {"size": [1, 3]}
    with pytest.raises(ValueError, match=f"opencv takes {dtypes[-1]} and not float64") as caught:
        lt.tune(opencv, noisy, space, noise=NOISE)
    wrapper = eval(str(caught.value).partition("Wrap it: ")[2], {"opencv": opencv})
    assert lt.tune(wrapper, noisy, space, noise=NOISE).params == {"size": 3}

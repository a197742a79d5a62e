from pathlib import Path

import numba
import numpy as np
import pytest
from skimage import data

import lure_toolkit as lt
from lure_toolkit.denoisers.names import DENOISERS
from lure_toolkit.denoisers.registry import find_denoiser

LAGS = [1, 0.4, 0.0256]
NOISES = {
    "lognormal": lt.Lognormal(0.3),
    "gamma": lt.Gamma(4),
    "nakagami": lt.Nakagami(1),
    "gaussian": lt.Gaussian(15),
    "thermal floor": lt.Gamma(16, floor=40),
    "correlated lognormal": lt.Lognormal(0.3, mean=1, correlation=LAGS),
    "correlated gamma": lt.Gamma(2.2, correlation=LAGS),
    "correlated nakagami": lt.Nakagami(1, correlation=LAGS),
    "correlated gaussian": lt.Gaussian(15, correlation=LAGS),
}
# Their transforms and quantiles are approximate, so tests/noise/test_brightness_laws.py has those.
ALL_NOISES = NOISES | {
    "photons": lt.PoissonGaussian(2.0, 5.0, offset=10),
    "variance curve": lt.VarianceCurve([0, 100, 250], [8, 18, 10]),
}


@pytest.fixture
def shared_data():
    """The folder of public images beside the checkout; tests that need it skip without it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no ../shared/data folder")
    return folder


@pytest.fixture
def shared_files(shared_data):
    """A function from a pattern in that folder to its files, of which there must be some."""

    def find(pattern):
        paths = sorted(shared_data.glob(pattern))
        assert paths, f"nothing matches {pattern}"
        return paths

    return find


@pytest.fixture(scope="session")
def clean():
    """A 128² photograph with no black in it."""
    image = data.camera()[::4, ::4] * 0.9 + 20
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def scene():
    """The same at 256², averaged down. Plain decimation leaves aliasing, which is white noise."""
    image = data.camera().reshape(256, 2, 256, 2).mean(axis=(1, 3)) * 0.9 + 20
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def fields():
    """A function from a seed to 96² of flat patches from −20 to −6 dB, clean and speckled."""

    def make(seed=0):
        rng = np.random.default_rng(seed)
        clean = np.kron(10 ** (rng.uniform(-20, -6, (4, 4)) / 10), np.ones((24, 24)))
        return clean, lt.Gamma(4.4).corrupt(clean, rng)

    return make


@pytest.fixture
def threaded(monkeypatch):
    """Let the toolkit use two threads, although ``make test`` gives each process only one."""
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)


@pytest.fixture(params=DENOISERS)
def kind(request):
    """Each built-in class of denoiser."""
    if request.param == "bm3d-package":
        pytest.importorskip("bm3d")
    if request.param == "pretrained":
        pytest.importorskip("torch")
    return find_denoiser(request.param)


@pytest.fixture(params=NOISES.values(), ids=NOISES)
def exact_noise(request):
    """Each family that is exactly additive after its transform."""
    return request.param


@pytest.fixture(params=ALL_NOISES.values(), ids=ALL_NOISES)
def noise(request):
    """Each family of noise, with independent and with correlated pixels."""
    return request.param

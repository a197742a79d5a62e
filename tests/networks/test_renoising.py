import warnings

import numpy as np
import pytest
from test_training import NOISE, QUICK, small

import lure_toolkit as lt
from lure_toolkit import networks
from lure_toolkit.metrics import psnr
from lure_toolkit.networks.renoising import why_unsafe
from lure_toolkit.networks.trainer import Trainer

LAGS = [1, 0.4]


@pytest.mark.parametrize(
    ("noise", "clipped", "reason"),
    [
        (lt.Gamma(4, stderr=0.1), 0.001, None),
        (lt.Lognormal(0.3, correlation=LAGS), 0, None),
        (lt.Lognormal(0.3, correlation=[1, 0.02], stderr=0.01), 0, None),
        (lt.Gamma(4, correlation=LAGS), 0, "approximate"),
        (lt.Gaussian(9, correlation=LAGS, stderr=0.1), 0, "estimated"),
        (lt.Gaussian(9, doubts=["skewed"]), 0, "in doubt"),
        (NOISE, 0.03, "3.0% of the pixels"),
    ],
)
def test_reasons_why_lure_is_unsafe(noise, clipped, reason):
    found = why_unsafe(noise, clipped)
    assert found is None if reason is None else reason in found


def test_correlated_single_look_with_a_gap(clean, device):
    noise = lt.Nakagami(1, mean=1, correlation=LAGS)
    noisy = noise.corrupt(clean, 0)
    noisy[:20, :30] = np.nan
    options = QUICK | {"noise": noise, "steps": 150, "device": device}
    with pytest.warns(UserWarning, match="only approximate"):
        denoised = networks.train(small(), noisy, **options)(noisy)
    assert np.nanmean((denoised - clean) ** 2) < 0.2 * np.nanmean((noisy - clean) ** 2)


def test_a_band_without_data():
    noisy = NOISE.corrupt(np.ones((24, 24, 3)), 0)
    noisy[..., 0] = np.nan
    network = networks.train(
        networks.Compact(3, width=8), noisy, recipe="renoise", steps=2, **QUICK
    )
    np.testing.assert_array_equal(np.isnan(network(noisy)), np.isnan(noisy))


@pytest.mark.parametrize("ends", [(90, None), (None, 170)])
def test_clipping_is_seen_at_either_end(clean, ends):
    noise = lt.Gaussian(20)
    with pytest.warns(UserWarning, match="are clipped"):
        networks.train(small(), noise.corrupt(clean, 0).clip(*ends), noise=noise, steps=1, patch=24)


@pytest.fixture(scope="module")
def overstated(clean):
    """Noise that is far weaker than its model says."""
    return lt.Lognormal(0.2, mean=1).corrupt(clean, 0)


def test_a_risk_below_zero_starts_again_on_the_safe_loss(clean, overstated):
    with pytest.warns(UserWarning, match="fell below zero"):
        guarded = networks.train(small(), overstated, steps=150, **QUICK)
    with warnings.catch_warnings(action="error"):
        insisting = networks.train(small(), overstated, steps=150, method="shift", **QUICK)
    assert psnr(clean, guarded(overstated)) > psnr(clean, insisting(overstated)) + 3
    assert psnr(clean, guarded(overstated)) > psnr(clean, overstated) + 2


@pytest.mark.filterwarnings("ignore:LURE is not safe")
def test_it_resumes_after_starting_again(overstated, tmp_path, monkeypatch):
    options, step = QUICK | {"steps": 60, "device": "cpu"}, Trainer._step

    def interrupted(self):
        if self.state.first_step and self.state.step == self.state.first_step + 5:
            raise KeyboardInterrupt
        step(self)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_step", interrupted)
        with pytest.raises(KeyboardInterrupt):
            networks.train(small(), overstated, checkpoint=tmp_path / "run", **options)
    resumed = networks.train(small(), overstated, checkpoint=tmp_path / "run", **options)
    unbroken = networks.train(small(), overstated, **options)
    np.testing.assert_array_equal(resumed(overstated), unbroken(overstated))


def test_tune_insists_on_lure_when_it_is_named(clean):
    noise = lt.Gamma(4, correlation=LAGS)
    network, noisy = networks.Network(small(), noise=noise), noise.corrupt(clean[:48, :48], 0)
    with pytest.warns(UserWarning, match="LURE is not safe"):
        lt.tune(network, noisy, budget=1)
    assert not lt.tune(network, noisy, budget=1, method="shift").notes

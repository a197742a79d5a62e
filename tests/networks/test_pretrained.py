"""The shipped weights. What holds for every denoiser is tested with the others."""

import numpy as np
import pytest

import lure_toolkit as lt
from lure_toolkit.cli import run
from lure_toolkit.metrics import psnr
from lure_toolkit.networks.pretrained.architecture import WEIGHTS

NOISE = lt.Lognormal(0.3, mean=1)


def test_the_weights_are_small():
    assert WEIGHTS.stat().st_size <= 6e6


def test_it_beats_bm3d(noise, scene, device):
    noisy = noise.corrupt(scene, 0)
    ours, theirs = lt.Pretrained(noise=noise, device=device), lt.BM3D(noise=noise)
    assert psnr(scene, ours(noisy)) > psnr(scene, theirs(noisy))


def test_every_device_gives_the_cpus_result(clean, device):
    noisy = NOISE.corrupt(clean, 0)
    there, here = (lt.Pretrained(noise=NOISE, device=d)(noisy) for d in (device, "cpu"))
    np.testing.assert_allclose(there, here, rtol=1e-4)


def test_tuning_leaves_the_strength_near_one_and_is_saved(clean, tmp_path):
    result = lt.tune(lt.Pretrained(), noisy := NOISE.corrupt(clean, 0), noise=NOISE)
    assert result.params == {"strength": pytest.approx(1, abs=0.2)}
    result.save(tmp_path / "tuned.json")
    np.testing.assert_allclose(lt.load(tmp_path / "tuned.json").denoiser(noisy), result.image)


def test_views_turn_the_correlation_with_the_image(clean):
    lags = np.array([[0.1, 0.6, 1, 0.6, 0.1]])
    noise, turned = (lt.Lognormal(0.3, correlation=c) for c in (lags, lags.T))
    noisy = noise.corrupt(clean[:96], 0)
    eight = lt.Pretrained(noise=noise, views=8)(noisy)
    np.testing.assert_allclose(lt.Pretrained(noise=turned, views=8)(noisy.T).T, eight, rtol=1e-5)
    assert psnr(clean[:96], eight) > psnr(clean[:96], lt.Pretrained(noise=noise)(noisy))


def test_an_offset_costs_no_precision(clean):
    denoiser = lt.Pretrained(noise=lt.Gaussian(15))
    noisy = denoiser.noise.corrupt(clean, 0)
    np.testing.assert_allclose(denoiser(noisy + 1e9) - 1e9, denoiser(noisy), atol=1e-3)


def test_the_command_line(clean, tmp_path, monkeypatch, device):
    monkeypatch.chdir(tmp_path)
    np.save("in.npy", noisy := NOISE.corrupt(clean, 0))
    assert run(f"denoise in.npy -o out.npy --denoiser pretrained --device {device}".split()) == 0
    assert psnr(clean, np.load("out.npy")) > psnr(clean, noisy) + 6


def test_other_files_are_refused(clean, tmp_path):
    (path := tmp_path / "cut.safetensors").write_bytes(WEIGHTS.read_bytes()[:-100])
    with pytest.raises(ValueError, match="holds no weights for Pretrained"):
        lt.Pretrained(noise=NOISE, weights=str(path))(clean)
    with pytest.raises(FileNotFoundError, match="no such file"):
        lt.Pretrained(noise=NOISE, weights=str(tmp_path / "none"))(clean)

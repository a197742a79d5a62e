"""The program that trains the shipped weights."""

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

import lure_toolkit as lt
from lure_toolkit.metrics import psnr
from lure_toolkit.networks.pretrained import conditions, examples, fields
from lure_toolkit.networks.pretrained.__main__ import main
from lure_toolkit.networks.pretrained.loss import decibels
from lure_toolkit.networks.pretrained.pictures import Pictures
from lure_toolkit.networks.pretrained.run import Plan, train


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def folder(tmp_path):
    for name in "coins", "moon":
        Image.fromarray(getattr(data, name)()[:256, :256]).save(tmp_path / f"{name}.png")
    return tmp_path


def test_training_and_denoising_describe_a_noise_alike():
    noise = lt.Gamma(1, correlation=np.outer([0.2, 1, 0.2], [0.06, 0.5, 1, 0.5, 0.06]))
    logs = torch.tensor(noise.to_additive(noise.corrupt(np.ones((400, 400)), 0)))[None, None]
    measured = conditions.measured(logs / logs.std(), logs.std().reshape(1, 1))
    stated = conditions.stated(noise.additive_covariance, noise.additive_skewness, noise.sigma)
    np.testing.assert_allclose(measured, stated, atol=0.03)


def test_speckle_runs_from_one_look_up_and_from_white_to_correlated(device):
    logs = fields.log_speckle(torch.empty(200, 1, 64, 64, device=device))
    deviation, mean = torch.std_mean(logs, (2, 3), keepdim=True)
    told = conditions.measured((logs - mean) / deviation, deviation).cpu()
    down, across = told[:, 0], told[:, 1]
    assert deviation.quantile(0.9).item() == pytest.approx(lt.Gamma(1).sigma, rel=0.03)
    assert deviation.min() < lt.Gamma(30).sigma
    assert down.quantile(0.25).abs() < 0.02
    assert down.max() > 0.8
    assert (down - across).abs().max() > 0.4


def test_photon_noise_has_no_mean_at_any_count(device):
    noise = examples._photons(torch.ones(60, 1, 200, 200, device=device)).noise
    assert noise.mean((2, 3)).abs().max() < 0.02
    assert noise.std((2, 3)).min() < 0.8


def test_the_loss_is_least_at_the_mean_of_the_clean_value():
    clean = torch.tensor([1.0, 3.0]).log().reshape(1, 1, 1, 2)
    unknown = examples.Examples(clean, -clean, torch.ones(1, conditions.COUNT))
    guesses = torch.linspace(1.5, 2.5, 21)
    losses = [decibels(-guess.log().expand_as(clean), unknown) for guess in guesses]
    assert guesses[np.argmin(losses)] == pytest.approx(2)


def test_half_of_the_patches_keep_their_pixels(folder, device):
    pictures = Pictures([folder / "coins.png"], torch.device(device), generates=False)
    greys = 255 * pictures.patches(100, 32)
    assert 35 < ((greys - greys.round()).abs().amax((1, 2, 3)) < 0.02).sum() < 65


def test_the_command_learns(folder, clean, device, capsys):
    line = f"{folder} -o {folder}/w.safetensors --steps 40 --batch 8 --patch 16 --lr 0.02"
    main([*line.split(), "--device", device])
    assert "100%, 40 steps" in capsys.readouterr().out
    denoiser = lt.Pretrained(noise=lt.Lognormal(0.3), weights=f"{folder}/w.safetensors")
    noisy = denoiser.noise.corrupt(clean, 0)
    assert psnr(clean, denoiser(noisy)) > psnr(clean, noisy) + 3


def test_a_resumed_run_equals_an_unbroken_one(folder):
    plan, parts, whole = Plan(steps=3, batch=8, patch=16, lr=0.1), folder / "a", folder / "b"
    assert [check.steps for check in train(folder, parts, plan, pause=0, device="cpu")] == [1]
    assert [*train(folder, parts, plan, device="cpu")][-1].steps == 3
    assert [*train(folder, whole, plan, device="cpu")][-1].steps == 3
    assert parts.read_bytes() == whole.read_bytes()
    with pytest.raises(ValueError, match="give the same"):
        next(train(folder, parts, Plan(steps=4, batch=8, patch=16)))


def test_a_run_resumes_on_another_device(folder, device):
    plan, output = Plan(steps=3, batch=8, patch=16), folder / "w.safetensors"
    for count, where in enumerate([device, "cpu", device], 1):
        (check,) = train(folder, output, plan, pause=0, device=where)
        assert check.steps == count


def test_the_rate_follows_the_minutes_down_to_zero():
    rates = [Plan(minutes=2, lr=1).rate(1000, seconds) for seconds in (0, 60, 120)]
    assert rates == [1, 0.5, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [("", "minutes or of steps"), ("--steps 1 --patch 20", "multiple"), ("--steps 1", "exists")],
)
def test_mistakes_are_named(folder, options, message, capsys):
    (output := folder / "w.safetensors").touch()
    with pytest.raises(SystemExit):
        main([str(folder), "-o", str(output), *options.split()])
    assert message in capsys.readouterr().err

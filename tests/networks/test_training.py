import dataclasses
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch

import lure_toolkit as lt
from lure_toolkit import networks
from lure_toolkit.cli import run
from lure_toolkit.files import gdal
from lure_toolkit.metrics import psnr
from lure_toolkit.networks import devices, views
from lure_toolkit.networks.distributed import ProcessGroup
from lure_toolkit.networks.muon import Muon

NOISE = lt.Lognormal(0.3, mean=1)
QUICK = {"noise": NOISE, "batch": 4, "patch": 24}
SAMPLE = Path(__file__).parents[1] / "samples" / "model-v1.safetensors"


def small():
    return networks.Compact(width=16)


@pytest.fixture(scope="module")
def noisy(clean):
    return NOISE.corrupt(clean, 0)


@pytest.fixture(scope="module")
def trained(noisy):
    return networks.train(small(), noisy, steps=120, **QUICK)


class Tripping(networks.LureLoss):
    """A loss that goes wrong at one step."""

    def __init__(self, step, fault):
        super().__init__(NOISE)
        self.left, self.fault = step, fault

    def errors(self, *arguments):
        self.left -= 1
        return super().errors(*arguments) * (1 if self.left else self.fault())


def interrupt():
    raise KeyboardInterrupt


def test_it_learns_from_the_one_image_to_be_denoised(clean, noisy, device):
    network = networks.train(small(), noisy, steps=120, device=device, **QUICK)
    assert psnr(clean, network(noisy)) > psnr(clean, noisy) + 5
    risk = network.training.risk
    assert abs(risk.mse - np.mean((network(noisy) - clean) ** 2)) < 3 * risk.stderr


@pytest.mark.parametrize("name", networks.RECIPES)
def test_every_recipe_learns(name, clean, noisy):
    recipe = networks.RECIPES[name]
    shallow = {"width": 16, "depth": 4}
    sizes = {"sar2sar": {}, "dncnn": shallow, "speckle2void": shallow}
    module = recipe.new_network(**sizes.get(recipe.network, {"width": 8}))
    options = QUICK | {"patch": 16, "lr": 2e-3, "steps": 60}
    if recipe.loss(NOISE).needs_clean and name != "renoise":
        with pytest.raises(ValueError, match="clean"):
            networks.train(module, noisy, recipe=name, **options)
        options["clean"] = clean
    network = networks.train(module, noisy, recipe=name, **options)
    assert psnr(clean, network(noisy)) > psnr(clean, noisy) + 1.5


def test_tune_trains_a_users_module_and_leaves_it_as_it_was(clean, noisy):
    module = torch.nn.Conv2d(1, 1, 3, padding=1)
    module.weight.data[:], module.bias.data[:], module.lr = 0, 0, 0.02
    result = lt.tune(networks.Network(module), 1e-4 * noisy, budget=80)
    assert result.noise.sigma == pytest.approx(0.3, rel=0.1)
    assert psnr(clean, 1e4 * result.image) > psnr(clean, noisy) + 4
    assert not module.weight.any()
    assert len(result.plot().axes) == 2


def test_longer_training_on_a_small_image_is_no_worse(clean):
    clean = clean[24:40, 48:64]
    noisy, options = NOISE.corrupt(clean, 0), QUICK | {"batch": 2}
    short, long, unguarded = (
        psnr(clean, networks.train(small(), noisy, steps=steps, held_out=share, **options)(noisy))
        for steps, share in ((60, 0.15), (600, 0.15), (600, 0))
    )
    assert long > short - 0.1
    assert long > unguarded + 1


def test_it_keeps_a_point_target_but_not_the_brightest_speckle(trained):
    noisy = NOISE.corrupt(np.full((64, 64), 100.0), 0)
    noisy[20, 20], noisy[40, 40] = 10_000, NOISE.quantile(1 - 2e-7, 100)
    denoised, bare = trained(noisy), trained.replace(keep_targets=False)(noisy)
    assert denoised[20, 20] == pytest.approx(10_000)
    assert denoised[40, 40] == pytest.approx(bare[40, 40], rel=0.02)


def test_fine_tuning_starts_from_the_weights(trained, scene):
    other = NOISE.corrupt(scene, 1)
    tuned = networks.train(trained, other, steps=10, **QUICK)
    assert psnr(scene, tuned(other)) > psnr(scene, trained(other)) - 0.1


def test_a_resumed_run_equals_an_unbroken_one(noisy, tmp_path):
    options = QUICK | {"steps": 25, "checkpoint": tmp_path / "run", "device": "cpu"}
    with pytest.raises(KeyboardInterrupt):
        networks.train(small(), noisy, loss=Tripping(14, interrupt), **options)
    resumed = networks.train(small(), noisy, loss=Tripping(13, interrupt), **options)
    with pytest.raises(ValueError, match="not from a run with this"):
        networks.train(small(), noisy, rng=1, **options)
    unbroken = networks.train(small(), noisy, **options | {"checkpoint": None})
    np.testing.assert_array_equal(resumed(noisy), unbroken(noisy))


def test_a_loss_that_is_not_finite_keeps_the_last_good_weights(clean, noisy):
    with pytest.warns(UserWarning, match="step 50: the loss is nan"):
        network = networks.train(small(), noisy, loss=Tripping(50, lambda: np.nan), **QUICK)
    assert network.training.stopped == "failure"
    assert psnr(clean, network(noisy)) > psnr(clean, noisy) + 2


def test_the_time_budget_and_the_bar(noisy, capsys):
    network = networks.train(small(), noisy, minutes=0.005, progress=True, **QUICK)
    assert network.training.stopped == "time"
    assert "Training Compact" in capsys.readouterr().err


def test_patches_turn_only_as_the_correlation_allows():
    across, slanted = np.array([[0.5, 1, 0.5]]), np.diag([0.5, 1, 0.5])
    assert len(views.symmetries(across.T @ across)) == 8
    assert [transposes for _, transposes in views.symmetries(across)] == [False] * 4
    assert {flips for flips, _ in views.symmetries(slanted)} == {(), (-2, -1)}


def test_a_large_file_is_read_in_small_windows(scene, tmp_path, monkeypatch):
    lt.write(tmp_path / "large.tif", NOISE.corrupt(np.tile(scene, (12, 12)), 0))
    sizes, read = [], gdal.read_page

    def counted(*arguments):
        sizes.append((window := read(*arguments)).pixels.size)
        return window

    monkeypatch.setattr(gdal, "read_page", counted)
    networks.train(small(), tmp_path, steps=2, held_out=0, **QUICK)
    assert max(sizes) == 256**2
    assert sum(sizes) < 3072**2 / 2


def test_a_model_file_holds_everything(trained, noisy, tmp_path):
    trained.save(tmp_path / "model.safetensors")
    loaded = lt.load(tmp_path / "model.safetensors")
    assert (loaded.noise, loaded.training) == (trained.noise, trained.training)
    np.testing.assert_array_equal(loaded(noisy), trained(noisy))


@pytest.mark.parametrize(("version", "views", "decibels"), [(1, 1, 21.5), (2, 4, 21.72)])
def test_a_model_of_each_version_opens(version, views, decibels, clean, noisy):
    model = lt.load(SAMPLE.with_name(f"model-v{version}.safetensors"))
    assert (model.noise, model.training.steps, model.views) == (NOISE, 400, views)
    assert psnr(clean, model(noisy), peak=255) == pytest.approx(decibels, abs=0.01)


def test_a_model_of_version_3_opens_with_its_smoothing(noisy):
    older, model = (
        lt.load(SAMPLE.with_name(f"model-v{version}.safetensors")) for version in (2, 3)
    )
    assert (model.noise, model.smoothing_amount) == (NOISE, 0.5)
    np.testing.assert_allclose(model(noisy), (older(noisy) + noisy) / 2, rtol=1e-5)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("load", [networks.load_checkpoint, networks.load])
@pytest.mark.parametrize("is_zip", [True, False], ids=["zip", "before torch 1.6"])
def test_loading_runs_no_code(load, is_zip, tmp_path):
    content = {"model.0.weight": Trap(str(tmp_path / "ran"))}
    torch.save(content, tmp_path / "net.pth", _use_new_zipfile_serialization=is_zip)
    with pytest.raises(ValueError, match=r"net\.pth"):
        load(tmp_path / "net.pth")
    assert not (tmp_path / "ran").exists()


def test_a_damaged_model_is_refused(tmp_path):
    (path := tmp_path / "cut.safetensors").write_bytes(SAMPLE.read_bytes()[:-100])
    with pytest.raises(ValueError, match="cannot be read as a model"):
        lt.load(path)


def test_the_command_line(clean, noisy, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    lt.write("images/a.tif", noisy)
    line = "train images -o m.safetensors --steps 50 --batch 4 --patch 24 --curve c.png --json"
    line += " --network compact"
    assert run(line.split()) == 0
    assert json.loads(capsys.readouterr().out)["steps"] == 50
    line = "denoise images/a.tif -o out.tif --model m.safetensors"
    assert run(line.split()) == 0
    assert psnr(clean, lt.read("out.tif")) > psnr(clean, noisy) + 4
    assert sorted(os.listdir()) == ["c.png", "images", "m.safetensors", "out.tif"]


TEAM = """
import os, numpy as np, lure_toolkit as lt
from lure_toolkit import networks
noisy, options = np.load("noisy.npy"), {"batch": 4, "patch": 24, "device": "cpu"}
noise = lt.Lognormal(0.3, mean=1)
trained = networks.train(networks.Compact(width=16), noisy, noise=noise, steps=40, **options)
np.save(os.environ["RANK"], trained(noisy))
"""


def test_two_processes_train_one_network(clean, noisy, tmp_path):
    np.save(tmp_path / "noisy.npy", noisy)
    (tmp_path / "team.py").write_text(TEAM)
    launch = (
        "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --local-addr 127.0.0.1"
    )
    line = [sys.executable, *launch.split(), "--rdzv-endpoint", "127.0.0.1:0", "team.py"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run(line, cwd=tmp_path, env=environment, check=True, timeout=300)
    first, second = (np.load(tmp_path / f"{rank}.npy") for rank in range(2))
    np.testing.assert_array_equal(first, second)
    alone = networks.train(small(), noisy, steps=40, device="cpu", **QUICK)(noisy)
    assert not np.allclose(first, alone, rtol=1e-3)
    assert psnr(clean, first) > psnr(clean, noisy) + 2


def test_muon_against_torchs():
    ours = torch.zeros(24, 16, 3, 3, requires_grad=True)
    theirs = torch.zeros(24, 144, requires_grad=True)
    options = {"momentum": 0.9, "weight_decay": 0.3, "adjust_lr_fn": "match_rms_adamw"}
    optimisers = Muon([ours], 0.1), torch.optim.Muon([theirs], 0.1, **options)
    for seed in range(3):
        theirs.grad = torch.randn(24, 144, generator=torch.manual_seed(seed))
        ours.grad = theirs.grad.reshape(ours.shape).clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours.flatten(1) - theirs).norm() < 0.05 * theirs.norm()  # torch's rounds to bfloat16


def test_cudnn_is_told_not_to_round_and_the_users_setting_stays():
    with devices.convolutions_in(torch.device("cuda"), "float32"):
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"
    assert torch.backends.cudnn.allow_tf32


def test_a_recipe_is_checked():
    with pytest.raises(ValueError, match="lr must be"):
        dataclasses.replace(networks.RECIPES["lure"], lr=-1)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"lr": 0.5}, "learning rate"),
        ({"batch": 3}, "batch"),
        ({"patch": 16}, "patch"),
        ({"method": "shift"}, "loss"),
        ({"loss": networks.LureLoss(NOISE, groups=5)}, "loss"),
    ],
)
def test_resuming_with_other_settings_is_refused(noisy, tmp_path, change, named):
    options = QUICK | {"steps": 1, "checkpoint": tmp_path / "run"}
    options |= {"loss": networks.LureLoss(NOISE)} if "loss" in change else {}
    networks.train(small(), noisy[:32, :32], **options)
    with pytest.raises(ValueError, match=f"not from a run with this {named}\\."):
        networks.train(small(), noisy[:32, :32], **options | change)


def test_the_card_that_the_caller_chose_is_kept(monkeypatch):
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    monkeypatch.setattr(torch.cuda, "set_device", None)
    assert ProcessGroup(torch.device("cuda")).device == torch.device("cuda", 1)


def test_overlapping_threads_leave_the_precision_as_it_was():
    convolutions, card = torch.backends.cudnn.conv, torch.device("cuda")
    before, (entered, may_leave) = convolutions.fp32_precision, (threading.Event() for _ in "12")

    def second():
        with devices.without_tf32(card):
            entered.set()
            may_leave.wait()

    with devices.without_tf32(card):
        (thread := threading.Thread(target=second)).start()
        entered.wait()
    meanwhile = convolutions.fp32_precision
    may_leave.set()
    thread.join()
    assert (meanwhile, convolutions.fp32_precision) == ("ieee", before)
    assert before != "ieee"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_training_skips_fills_and_bands_without_noise(fields):
    decibels = 10 * np.log10(fields()[1])
    image = np.dstack([decibels, np.linspace(30, 45, 96) * np.ones((96, 1))])
    image[:, :10, 0], decibels[:, :10] = -9999, np.nan
    with_them, alone = (networks.train(small(), y, steps=3, patch=24) for y in (image, decibels))
    assert with_them.noise == alone.noise
    np.testing.assert_array_equal(with_them(image)[..., 1], image[..., 1])
    np.testing.assert_array_equal(with_them(image)[:, :10, 0], -9999)

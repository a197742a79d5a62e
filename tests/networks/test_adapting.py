import numpy as np
import pytest

import lure_toolkit as lt
from lure_toolkit import networks
from lure_toolkit.cli import run
from lure_toolkit.images import open_images
from lure_toolkit.networks.adaptation.adapting import _pilot
from lure_toolkit.networks.adaptation.batches import Batches
from lure_toolkit.networks.adaptation.lessons import find_lessons

NOISE = lt.Gamma(4)
# A pattern that is finer than anything in photographs, so the shipped weights smooth it away.
CLEAN = 100 + 25.0 * (np.indices((96, 96)).sum(axis=0) % 2 * 2 - 1) * (np.arange(96) < 64)
DATES = NOISE.corrupt(np.array([CLEAN] * 3), 0)
QUICK = {"noise": NOISE, "steps": 50, "batch": 4, "patch": 32}


def lessons_of(noisy):
    images = open_images(noisy).images
    return find_lessons(images, NOISE, lambda *given: _pilot(lt.Pretrained(device="cpu"), *given))


def test_it_learns_from_neighbours_and_is_saved(device, tmp_path):
    start = lt.Pretrained(noise=NOISE, device=device)
    before = start(DATES[0])
    adapted = networks.train(start, DATES, **QUICK)
    assert adapted.training.best_step == 50
    assert lt.metrics.psnr(CLEAN, adapted(DATES[0])) > lt.metrics.psnr(CLEAN, before) + 0.5
    np.testing.assert_array_equal(start(DATES[0]), before)
    lt.tune(adapted, DATES[0]).save(tmp_path / "model.safetensors")
    loaded = lt.load(tmp_path / "model.safetensors")
    np.testing.assert_allclose(loaded(DATES[1]), adapted(DATES[1]), rtol=1e-4)


def test_weights_that_do_not_surely_gain_are_not_kept():
    with pytest.warns(UserWarning, match="no sure gain"):
        adapted = networks.train(lt.Pretrained(), DATES, **QUICK | {"steps": 30, "lr": 0.5})
    np.testing.assert_array_equal(adapted(DATES[0]), lt.Pretrained(noise=NOISE)(DATES[0]))


def test_planes_that_share_their_noise_are_no_targets():
    assert [lesson.target for lesson in lessons_of(DATES[[0, 0, 0]])] == [None] * 3
    first, *_ = lessons_of(DATES[[0, 0, 1]])
    errors = np.log(DATES[0] / CLEAN), first.target - np.log(CLEAN)
    assert abs(np.corrcoef(*(error[first.weights > 0] for error in errors))[0, 1]) < 0.05


def test_what_has_changed_is_not_learnt_from(scene):
    clean = np.array([scene[:96, 64:160]] * 2)
    clean[1] *= 2
    clean[1, 40:48, 40:48] *= 8
    first, _ = lessons_of(NOISE.corrupt(clean, 0))
    assert not first.weights[41:47, 41:47].any()
    assert first.weights.mean() > 0.7
    assert np.mean(np.exp(first.target) / clean[0], where=first.weights > 0) == pytest.approx(
        1, abs=0.06
    )


def test_held_out_pixels_are_never_trained_on():
    (lesson,) = lessons_of(DATES[0])
    numbers = np.arange(CLEAN.size, dtype=float).reshape(CLEAN.shape)
    batches = Batches([lesson._replace(noisy=numbers)], 32, "cpu")
    drawn, (held,) = batches.drawn(200, np.random.default_rng(0)), batches.held_out()
    trained, checked = ({*batch.noisy[batch.weights > 0].tolist()} for batch in (drawn, held))
    assert 0.15 < len(checked) / CLEAN.size < 0.25
    assert not trained & checked


def test_one_image_is_learnt_by_lure_only_where_that_is_safe(noise, clean):
    noisy = noise.corrupt(clean[:64, :64], 0)
    options = QUICK | {"steps": 2, "noise": noise}
    training = networks.train(lt.Pretrained(), noisy, **options).training
    is_unsafe = noise.correlation is not None and not noise.has_exact_shift
    assert training.steps == (0 if is_unsafe else 2)
    assert ("not safe" in " ".join(training.notes)) == is_unsafe


def test_an_interrupted_run_goes_on(tmp_path):
    options = QUICK | {"checkpoint": tmp_path / "run"}
    networks.train(lt.Pretrained(), DATES, **options | {"steps": 3})
    checks = networks.train(lt.Pretrained(), DATES, **options | {"steps": 5}).training.checks
    assert [check.step for check in checks] == [0, 3, 5]


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("dates.npy", DATES)
    assert run(["train", "dates.npy", "-o", "model.safetensors", "--steps", "2"]) == 0
    assert "Adapted, 2 steps" in capsys.readouterr().out
    assert run(["denoise", "dates.npy", "-o", "a.npy", "--model", "model.safetensors"]) == 0
    assert run(["denoise", "dates.npy", "-o", "b.npy", "--adapt", "0.02"]) == 0
    assert np.load("b.npy").std() < DATES.std()
    assert run(["denoise", "dates.npy", "-o", "c.npy", "--adapt", "1", "--denoiser", "lee"]) == 1

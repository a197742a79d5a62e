import json
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

import lure_toolkit as lt
from lure_toolkit.images import open_images
from lure_toolkit.risk.observation import Observation, scored_pixels
from lure_toolkit.tuning.sample import Sampler
from lure_toolkit.tuning.search import search
from lure_toolkit.tuning.space import Space

pytestmark = pytest.mark.filterwarnings("ignore:The best")

NOISE = lt.Lognormal(0.3, mean=1)
SAMPLE = Path(__file__).parents[1] / "samples" / "tuning-v1.json"


@pytest.fixture(scope="module")
def noisy(clean):
    return NOISE.corrupt(clean, 0)


def blur(image, width=1.0):
    return ndimage.gaussian_filter(image, width)


def loss_in_db(result, candidates, clean):
    return max(lt.metrics.psnr(clean, c) for c in candidates) - lt.metrics.psnr(clean, result.image)


@pytest.mark.parametrize("method", ["shift", "taylor", "exact"])
def test_the_blind_choice_is_the_oracles(clean, noisy, method):
    result = lt.tune(lt.Wavelet(mode="soft"), noisy, noise=NOISE, method=method)
    grid = [result.denoiser.replace(threshold=t)(noisy) for t in np.geomspace(0.3, 8, 60)]
    assert loss_in_db(result, grid, clean) < 0.1
    assert result.risk.method == method
    assert result.params["mode"] == "soft"
    np.testing.assert_array_equal(result.image, result.denoiser(noisy))


def test_a_function_under_every_noise_model_estimated_blind(noise, scene):
    noisy = noise.corrupt(scene / noise.mean, 0)
    result = lt.tune(blur, noisy, {"width": (0.01, 30.0)})
    assert loss_in_db(result, [blur(noisy, w) for w in np.geomspace(0.3, 5, 60)], scene) < 0.2


def test_bm3d_finds_the_oracles_parameters(clean, noisy):
    result = lt.tune(lt.BM3D(), noisy, noise=NOISE)
    grid = [
        result.denoiser.replace(threshold=threshold, wiener=wiener)(noisy)
        for threshold in (2.3, 2.6, 2.9, 3.3)
        for wiener in (0.3, 0.6, 1.2)
    ]
    assert loss_in_db(result, grid, clean) < 0.2


def test_continuous_integer_and_categorical_together(clean, noisy):
    def smooth(image, kind, radius, share):
        assert type(radius) is int
        filters = {"box": ndimage.uniform_filter, "max": ndimage.maximum_filter}
        return share * image + (1 - share) * filters[kind](image, 2 * radius + 1)

    result = lt.tune(
        smooth, noisy, {"kind": ["max", "box"], "radius": (1, 6), "share": (0.0, 1.0)}, noise=NOISE
    )
    grid = [
        smooth(noisy, "box", radius, share)
        for radius in (1, 2, 3)
        for share in np.linspace(0, 1, 21)
    ]
    assert result.params["kind"] == "box"
    assert loss_in_db(result, grid, clean) < 0.1


def test_a_threshold_for_each_level_beats_one(clean, noisy):
    one, each = (
        lt.tune(lt.Wavelet(mode="soft", per_level=p), noisy, noise=NOISE) for p in (False, True)
    )
    assert len(each.params["threshold"]) == 4
    assert lt.metrics.psnr(clean, each.image) > lt.metrics.psnr(clean, one.image) + 0.1
    assert len(each.plot().axes) == 4


def test_log_domain_tunes_its_strength_and_the_functions_keywords(noisy):
    def gaussian(image, sigma, order=0):
        return ndimage.gaussian_filter(image, sigma, order)

    assert 2 < lt.tune(lt.LogDomain(gaussian), noisy, noise=NOISE).params["strength"] < 5
    result = lt.tune(lt.LogDomain(gaussian, strength=3.0), noisy, {"order": [1, 0]}, noise=NOISE)
    assert result.params == {"strength": 3.0, "order": 0}


def test_several_images_share_one_choice(clean, noisy):
    result = lt.tune(blur, [noisy, NOISE.corrupt(clean[:50, :70], 1)], {"width": (0.1, 5.0)})
    assert [image.shape for image in result.image] == [(128, 128), (50, 70)]
    assert 0.7 < result.params["width"] < 1.5


@pytest.mark.parametrize("budget", [1, 3, 12])
@pytest.mark.parametrize("denoiser", [lt.Lee(), lt.Wavelet(), lt.Boxcar()])
def test_the_budget_holds(noisy, denoiser, budget):
    assert 1 <= len(lt.tune(denoiser, noisy, noise=NOISE, budget=budget).trials) <= budget


def test_evaluations_are_counted_and_the_seed_fixes_the_result(noisy):
    calls = []
    first = lt.tune(
        lambda y, width=1.0: calls.append(1) or blur(y, width), noisy, {"width": (0.1, 5.0)}
    )
    assert first.evaluations == len(calls)
    assert first.trials == lt.tune(blur, noisy, {"width": (0.1, 5.0)}).trials


def test_a_best_value_on_a_bound_is_said(noisy):
    with pytest.warns(UserWarning, match="width lies on the upper bound"):
        result = lt.tune(blur, noisy, {"width": (0.1, 0.5)}, noise=NOISE)
    assert result.params == {"width": 0.5}
    assert "upper bound" in str(result)
    assert not lt.tune(blur, noisy, {"width": (0.1, 5.0)}, noise=NOISE).notes


def test_failing_candidates_are_recorded_and_never_win(noisy):
    faults = {
        "raises": lambda y: 1 / 0,
        "nan": lambda y: y * np.nan,
        "shape": lambda y: y[1:],
        "random": lambda y: blur(y) + np.random.default_rng().normal(size=y.shape),
        "sound": lambda y: blur(y, 0.4),
    }
    with pytest.warns(UserWarning, match="4 of 5 candidates failed"):
        result = lt.tune(
            lambda y, fault: faults[fault](y), noisy, {"fault": [*faults]}, noise=NOISE
        )
    assert result.params == {"fault": "sound"}
    assert [trial.mse is None for trial in result.trials] == [True] * 4 + [False]
    with pytest.raises(ValueError, match=r"Every candidate failed.*ZeroDivisionError"):
        lt.tune(lambda y, width: 1 / 0, noisy, {"width": (0.1, 1.0)}, noise=NOISE)


@pytest.mark.parametrize(
    "space", [None, {"width": (2.0, 1.0)}, {"width": (1, 2, 3)}, {"width": []}]
)
def test_a_bad_space_is_refused(noisy, space):
    with pytest.raises(ValueError, match=r"space|range"):
        lt.tune(blur, noisy, space, noise=NOISE)


def test_the_progress_bar(noisy, capsys):
    lt.tune(lt.Boxcar(), noisy, noise=NOISE, progress=True)
    assert "Tuning Boxcar" in capsys.readouterr().err


def test_ranges():
    assert lt.Range(1e-4, 1e2).at(0.5) == pytest.approx(0.1)
    assert lt.Range(1e-4, 1e2, log=False).at(0.5) == pytest.approx(50, abs=0.1)
    assert {lt.Range(3, 10, step=2).at(p) for p in np.linspace(0, 1, 50)} == {3, 5, 7, 9}


@pytest.mark.parametrize(
    ("space", "best"),
    [
        ({"a": (1e-6, 1e6)}, {"a": 3e-3}),
        ({"a": (1, 1000), "b": (0.1, 10.0)}, {"a": 137, "b": 4.0}),
        ({"a": (0.01, 10.0), "b": (0.01, 10.0), "c": (1.0, 2.0)}, {"a": 0.05, "b": 3.0, "c": 1.2}),
        ({"a": [1, 2, 3, 4, 5], "b": [1, 2, 3], "c": (0.1, 10.0)}, {"a": 4, "b": 1, "c": 0.3}),
    ],
)
def test_the_search_finds_the_bottom_of_a_slanted_valley(space, best):
    def valley(params):
        offsets = np.log([params[name] / best[name] for name in best])
        return offsets @ offsets + offsets.sum() ** 2 / 2

    assert search(valley, Space(space), {}, 150, np.random.default_rng(0)) == pytest.approx(
        best, rel=0.08
    )


@pytest.mark.parametrize("dip", [0.4, 0.5, 0.7])
def test_a_narrow_dip_between_a_plateau_and_a_wall(dip):
    def risk(params):
        width = max(params["width"] / dip, 0.65)  # a narrower blur does nothing
        return 1 + min(np.log(width) ** 2, 9)

    found = search(risk, Space({"width": (0.01, 30.0)}), {}, 50, np.random.default_rng(0))
    assert risk(found) < 1.01


def test_a_large_image_is_ranked_on_windows_of_its_valid_part():
    image = np.arange(1500 * 1500.0).reshape(1500, 1500)
    image[:, :500] = np.nan
    windows = Sampler([Observation.of(*open_images(image).images)], NOISE, False).draw(2**17)
    rows, columns = np.divmod([np.nanmean(w.planes[0, 0]) for w in windows], 1500)
    assert 0.9 * 2**17 <= scored_pixels(windows) < 1.2 * 2**17
    assert np.ptp(rows) > 1100
    assert np.ptp(columns) > 600


def test_a_saved_result_is_applied_to_another_image(clean, noisy, tmp_path):
    noise = lt.Gamma(4, correlation=[1, 0.3])
    result = lt.tune(
        lt.Wavelet(per_level=True, levels=2), noise.corrupt(clean, 0), noise=noise, budget=9
    )
    result.save(tmp_path / "tuned.json")
    loaded = lt.load(tmp_path / "tuned.json")
    for field in ("params", "noise", "risk", "trials", "notes", "evaluations"):
        assert getattr(loaded, field) == getattr(result, field)
    np.testing.assert_array_equal(loaded.denoiser(noisy), result.denoiser(noisy))
    with pytest.raises(FileExistsError):
        result.save(tmp_path / "tuned.json")


def test_a_users_function_must_be_named_again(noisy, tmp_path):
    result = lt.tune(blur, noisy, {"width": (0.1, 5.0)}, noise=NOISE)
    result.save(tmp_path / "tuned.json")
    np.testing.assert_array_equal(
        lt.load(tmp_path / "tuned.json", blur).denoiser(noisy), result.image
    )
    assert lt.load(tmp_path / "tuned.json").params == result.params
    with pytest.raises(ValueError, match="name it again"):
        lt.load(tmp_path / "tuned.json").denoiser(noisy)


def test_version_1_opens_whole():
    result, stored = lt.load(SAMPLE), json.loads(SAMPLE.read_text())
    assert isinstance(result.denoiser, lt.Lee)
    assert result.denoiser.params == stored["params"] | stored["defaults"]
    assert result.noise.to_dict().items() >= stored["noise"].items()
    assert (result.noise.bands, result.smoothing) == ((result.noise,), 1)
    assert result.risk.mse == stored["risk"]["mse"]
    assert len(result.trials) == len(stored["trials"])


def test_version_2_opens_whole():
    path = SAMPLE.with_name("tuning-v2.json")
    result, stored = lt.load(path), json.loads(path.read_text())
    assert [band.family for band in result.noise.bands] == ["gamma", "poissongaussian"]
    assert (result.noise.floor, result.smoothing) == (20, 0.5)
    assert json.loads(json.dumps(result.to_dict())).items() <= stored.items()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_an_editor(tmp_path, encoding):
    (tmp_path / "t.json").write_text(SAMPLE.read_text(), encoding, newline="\r\n")
    assert lt.load(tmp_path / "t.json").params == lt.load(SAMPLE).params


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 3}, "upgrade"),
        ({"format": "other"}, "its format"),
        ({"denoiser": "os:system"}, "no denoiser"),
        ({"params": {"window": 4}}, "odd"),
        ({"noise": {}}, "lacks"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, change, cause):
    (tmp_path / "t.json").write_text(json.dumps(json.loads(SAMPLE.read_text()) | change))
    with pytest.raises(ValueError, match=cause):
        lt.load(tmp_path / "t.json")


def test_a_function_whose_annotations_cannot_be_evaluated(noisy):
    def annotated(image: OnlyForTypeCheckers, width: float = 1.0):  # noqa: F821
        return blur(image, width)

    space = {"width": (0.3, 5.0)}
    assert lt.tune(annotated, noisy, space).params == lt.tune(blur, noisy, space).params
    assert lt.compare([annotated], noisy).rows[0].error is None

import numpy as np
import pytest
from skimage import data

import lure_toolkit as lt
from lure_toolkit.images import open_images
from lure_toolkit.images.stacks import LONGEST_RUN, runs_of
from lure_toolkit.noise.relations import groups_of

NOISE = lt.Lognormal(0.3, mean=1)


def groups(noisy):
    return groups_of(*open_images(noisy).images, NOISE)


def averaged(clean, count=6):
    """Frames of which each shares half of its noise with the next."""
    logs = np.random.default_rng(0).normal(0, 0.3 / np.sqrt(2), (count + 1, *clean.shape))
    return clean * np.exp(logs[1:] + logs[:-1] - 0.3**2 / 2)


@pytest.mark.parametrize("shape", [(1, 7, 2), (100, 1, 1), (3, 50, 2), (1, 1, 60)])
def test_runs_keep_each_plane_once_and_see_its_neighbours(shape):
    runs = runs_of(shape)
    kept = np.concatenate([numbers[marks].ravel() for numbers, marks in runs])
    assert sorted(kept) == [*range(np.prod(shape))]
    assert max(len(numbers) for numbers, _ in runs) <= LONGEST_RUN
    assert (sum(numbers.size for numbers, _ in runs) > kept.size) == (max(shape) > LONGEST_RUN)


def test_unrelated_planes_fall_into_groups(scene):
    other = data.coins()[:256, :256] + 1.0
    found = groups(NOISE.corrupt(np.array([scene, other, scene, other, scene.T[::-1]]), 0))
    assert [group.planes.tolist() for group in found] == [[0, 2], [1, 3], [4]]
    assert not any(group.shares_noise or np.ptp(group.shifts, axis=0).any() for group in found)


def test_flat_planes_stay_together_and_unmoved():
    (group,) = groups(NOISE.corrupt(np.ones((4, 96, 96)), 0))
    assert not group.shifts.any()


def test_displacements_are_found_and_undone(scene):
    corners = np.array([(20, 20), (23, 14), (9, 20), (30, 31)])
    frames = np.array([scene[y : y + 160, x : x + 160] for y, x in corners])
    (group,) = groups(NOISE.corrupt(frames, 0))
    np.testing.assert_array_equal(group.shifts, corners - corners[0])
    assert np.nanmax(np.ptp(group.aligned(frames, np.nan), axis=0)) == 0
    np.testing.assert_array_equal(group.unaligned(group.aligned(frames)), frames)


def test_shared_noise_is_measured(scene):
    (group,) = groups(averaged(scene))
    expected = np.eye(6) + (np.eye(6, k=1) + np.eye(6, k=-1)) / 2
    np.testing.assert_allclose(group.sharing, expected, atol=0.08)


def test_too_high_a_stated_level_is_not_taken_for_shared_noise(scene):
    noisy = lt.Lognormal(0.2).corrupt(np.array([scene] * 3), 0)
    assert not groups(noisy)[0].shares_noise


def test_differences_see_through_texture_and_past_shared_noise():
    grass = data.grass()[:160, :160] + 20.0
    weak = lt.Lognormal(0.02).corrupt(np.array([grass] * 4), 0)
    assert lt.estimate_noise(weak, stack=False).sigma > 0.03
    for stack in (weak, weak[[0, 0, 1, 2]]):
        assert lt.estimate_noise(stack).sigma == pytest.approx(0.02, rel=0.03)
    assert lt.estimate_noise(averaged(grass, 8)).sigma == pytest.approx(0.3, rel=0.05)


def test_noise_that_all_planes_share_is_kept_in_the_level_and_said(scene):
    logs = np.random.default_rng(0).normal(0, 0.3 / np.sqrt(2), (5, *scene.shape))
    found = lt.estimate_noise(scene * np.exp(logs[1:] + logs[0]))
    assert found.sigma == pytest.approx(0.3, rel=0.05)
    assert "share about" in found.doubts[0]


def test_the_risk_sees_noise_that_planes_share(scene):
    copies = np.array([NOISE.corrupt(scene, 0)] * 3)
    for method in ("shift", "taylor"):
        risk = lt.estimate_risk(lambda y: np.roll(y, 1, axis=0), copies, NOISE, method=method)
        assert risk.mse == pytest.approx(np.mean((copies - scene) ** 2), rel=0.1)


def test_the_real_series_has_one_date_twice(shared_data):
    series = np.load(shared_data / "real/s1_dual_pol_series/db_time_band_y_x.npy")
    noise = lt.estimate_noise(series, axes="TCYX")
    assert 0.15 < noise.sigma < 0.25
    group = groups_of(*open_images(series, axes="TCYX").images, noise)[0]
    assert group.sharing[0, group.frames == 1].max() > 0.99

"""The `Denoiser` interface, and users' subclasses of it."""

import copy
import threading
import time

import numpy as np
import pytest
from scipy import ndimage

import lure_toolkit as lt

NOISE = lt.Lognormal(0.3, mean=1)


class HalvedApply(lt.Lee):
    def apply(self, planes, layout):
        return super().apply(planes, layout) / 2


class HalvedCall(lt.Lee):
    def __call__(self, image):
        return super().__call__(image) / 2


class WiderFilter(lt.Lee):
    def filter(self, image):
        return ndimage.uniform_filter(super().filter(image), 9)


class OtherShrinkage(lt.Wavelet):
    def shrink(self, band, deviation, level, pixels):
        return band / 2


class OtherAdditiveFilter(lt.TotalVariation):
    iterations = lt.Parameter(1)

    def filter_additive(self, image):
        return ndimage.uniform_filter(image, 9)


class AfterTheLogarithm(lt.TotalVariation):
    def filter(self, image):
        return super().filter(image) / 2


class LogBox(lt.Homomorphic):
    filter_reach = 1  # of this method alone; the steps around it reach further

    def filter_additive(self, image):
        return ndimage.uniform_filter(image, 3)


class MeanOfPlanes(lt.Denoiser):
    def filter_stack(self, planes, image):
        return np.broadcast_to(planes.mean(axis=0), planes.shape)


SUBCLASSES = [
    HalvedApply, HalvedCall, WiderFilter, OtherShrinkage, OtherAdditiveFilter, AfterTheLogarithm,
    LogBox, MeanOfPlanes,
]  # fmt: skip


@pytest.mark.parametrize("method", ["shift", "taylor", "exact"])
@pytest.mark.parametrize("subclass", SUBCLASSES)
def test_the_risk_is_that_of_what_a_call_returns(clean, subclass, method):
    noisy, denoiser = NOISE.corrupt(np.stack([clean[40:50, 40:52]] * 2), 0), subclass(noise=NOISE)
    own, plain = (
        lt.estimate_risk(f, noisy, NOISE, method=method) for f in (denoiser, lambda y: denoiser(y))
    )
    assert own.mse == pytest.approx(plain.mse, rel=1e-9)
    tuned = lt.tune(denoiser, noisy, {})  # the input wins where the subclass does harm
    np.testing.assert_allclose(tuned.image, denoiser(noisy) if tuned.smoothing else noisy)
    np.testing.assert_allclose(lt.denoise(noisy, denoiser), denoiser(noisy))


def test_each_override_takes_effect(clean):
    noisy = NOISE.corrupt(clean, 0)
    for subclass in HalvedApply, HalvedCall, AfterTheLogarithm:
        parent = subclass.__base__(noise=NOISE)
        np.testing.assert_allclose(subclass(noise=NOISE)(noisy), parent(noisy) / 2)


def test_shortcuts_that_still_hold_are_kept(clean):
    class OtherRange(lt.Lee):
        window = lt.Parameter(5, [5, 9])

    class Box(lt.Denoiser):
        filter_reach = 1

        def filter(self, image):
            return ndimage.uniform_filter(image, 3)

    class RespondingBox(Box):
        def filter_response(self, image, replacement):
            return self.filter(image) + (replacement - image) / 9

    noisy, kinds = NOISE.corrupt(clean, 0), (OtherRange, Box, RespondingBox)
    risks = [lt.estimate_risk(kind(), noisy, NOISE, method="exact") for kind in kinds]
    assert [risk.evaluations for risk in risks] == [2, 10, 2]


def test_another_scale_starts_from_the_noise_as_it_was_given(clean):
    noise = lt.Nakagami(1, mean=1)
    lee = lt.Lee(noise=noise, scale="amplitude")
    assert lee.noise.mean == pytest.approx(0.886, abs=1e-3)
    assert lee.replace(scale="intensity").noise == noise
    tuned = lt.tune(lee, noise.corrupt(clean, 0), budget=1).denoiser
    assert (tuned.noise, tuned.replace(scale="intensity").noise) == (lee.noise, noise)


def test_copy_replace():
    assert copy.replace(lt.Lee(strength=2.0), window=5).given == {"strength": 2.0, "window": 5}


class Watchful(lt.Denoiser):
    """Fails if a second thread enters it."""

    inside = threading.Lock()

    def filter(self, image):
        assert self.inside.acquire(blocking=False), "two threads"
        time.sleep(0.02)
        self.inside.release()
        return image / 2


def test_dask_calls_what_is_not_thread_safe_from_one_thread_at_a_time():
    da = pytest.importorskip("dask.array")
    frames = NOISE.corrupt(np.ones((20, 330, 330)), 0)  # so large that they are done one by one
    lazy, watchful = da.from_array(frames, (1, -1, -1)), Watchful(noise=NOISE)
    for denoised in watchful(lazy), lt.denoise(lazy, watchful.filter, smoothing=2):
        np.testing.assert_allclose(denoised.compute(num_workers=4), frames / 2)


def test_the_bm3d_package_on_dask_and_with_workers():
    da = pytest.importorskip("dask.array")
    pytest.importorskip("bm3d")
    frames, package = NOISE.corrupt(np.ones((3, 1, 32, 32)), 0), lt.BM3DPackage(noise=NOISE)
    lazy = da.stack([package(da.from_array(frame)) for frame in frames])
    np.testing.assert_allclose(lazy.compute(num_workers=3), package(frames), rtol=1e-3)
    assert lt.estimate_risk(package, frames[0, 0], method="taylor", K=1, workers=2).evaluations == 3

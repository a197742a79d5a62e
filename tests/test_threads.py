import multiprocessing
import os
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from scipy import ndimage

import lure_toolkit as lt
from lure_toolkit.local_means import box_mean
from lure_toolkit.threads import in_threads, map_in_threads

NOISE = lt.Lognormal(0.3, mean=1)


def python(code, **environment):
    line = [sys.executable, "-c", code]
    return subprocess.run(
        line, env=os.environ | environment, capture_output=True, text=True, check=True
    )


def test_results_do_not_depend_on_the_number_of_threads():
    code = (
        "import hashlib, lure_toolkit as lt, skimage.data\n"
        "noisy = lt.Gamma(9).corrupt(skimage.data.camera(), 0)\n"
        "for name in 'bm3d', 'lee':\n"
        "    print(hashlib.sha1(lt.denoise(noisy, denoiser=name)).hexdigest())"
    )
    assert python(code, NUMBA_NUM_THREADS="1").stdout == python(code, NUMBA_NUM_THREADS="3").stdout


def test_several_threads_may_denoise_at_once(clean):
    images = [NOISE.corrupt(clean[:64, :64], seed) for seed in range(4)]
    np.testing.assert_array_equal(in_threads(lt.denoise, images, 4), [*map(lt.denoise, images)])


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_forked_workers_may_denoise_after_their_parent(clean):
    noisy, denoiser = NOISE.corrupt(clean, 0), lt.BM3D(noise=NOISE)
    expected = denoiser(noisy)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        np.testing.assert_array_equal(pool.map_async(denoiser, [noisy] * 2).get(60), [expected] * 2)


@pytest.mark.parametrize("method", ["shift", "taylor", "exact"])
def test_a_function_is_called_by_several_threads_only_when_asked(clean, method):
    callers = set()

    def blur(image, width):
        callers.add(threading.current_thread().name.rpartition("_")[2])
        time.sleep(0.001)
        return ndimage.gaussian_filter(image, width, radius=2)

    noisy, space = NOISE.corrupt(clean[:48, :48], 0), {"width": [0.5, 1.0, 2.0]}
    options = {"noise": NOISE, "method": method, "reach": 2}
    alone = lt.tune(blur, noisy, space, **options)
    assert callers == {"MainThread"}
    together = lt.tune(blur, noisy, space, workers=2, **options)
    assert len(callers) == 3
    assert (together.trials, together.risk) == (alone.trials, alone.risk)


def test_few_jobs_are_taken_ahead_of_their_results():
    jobs = iter(range(100))
    results = map_in_threads(str, jobs, 2)
    assert next(results) == "0"
    assert next(jobs) == 5


def test_compiling_is_announced_once_and_cached(tmp_path):
    code = "import numpy, lure_toolkit.local_means as m; m.box_mean(numpy.eye(3), 3)"
    first, second = (python(code, NUMBA_CACHE_DIR=str(tmp_path)).stderr for _ in range(2))
    assert (first.count("Compiling"), second) == (1, "")


def test_importing_loads_no_heavy_library():
    code = "import sys, lure_toolkit, lure_toolkit.cli; print(*sys.modules)"
    heavy = {"torch", "bm3d", "matplotlib", "rasterio", "dask", "numba"}
    assert not heavy & set(python(code).stdout.split())


@pytest.mark.parametrize("shape", [(1, 1), (2, 9, 4), (1, 30), (20, 17)])
@pytest.mark.parametrize("window", [1, 5, 65])
def test_box_means_against_a_loop(shape, window):
    planes, reach = np.random.default_rng(0).uniform(size=shape), window // 2
    expected = np.empty(shape)
    for *plane, i, j in np.ndindex(shape):
        box = np.s_[max(i - reach, 0) : i + reach + 1, max(j - reach, 0) : j + reach + 1]
        expected[*plane, i, j] = planes[*plane, *box].mean()
    np.testing.assert_allclose(box_mean(planes, window), expected)
    torch = pytest.importorskip("torch")
    np.testing.assert_allclose(box_mean(torch.from_numpy(planes), window), expected)

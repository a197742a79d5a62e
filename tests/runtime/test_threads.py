import gc
import multiprocessing
import operator
import os
import subprocess
import sys
import threading
import time

import numba
import numpy as np
import pytest
from scipy import ndimage
from skimage import data

import lure_toolkit as lt
from lure_toolkit.images.local_means import box_mean
from lure_toolkit.runtime.cluster import map_on
from lure_toolkit.runtime.threads import in_threads, map_in_threads

pytestmark = pytest.mark.usefixtures("threaded")

NOISE = lt.Lognormal(0.3, mean=1)


def python(code, **environment):
    line = [sys.executable, "-c", code]
    return subprocess.run(
        line, env=os.environ | environment, capture_output=True, text=True, check=True
    )


@pytest.mark.parametrize("name", ["bm3d", "lee"])
def test_results_do_not_depend_on_the_number_of_threads(name, monkeypatch):
    noisy, results = lt.Gamma(9).corrupt(data.camera(), 0), []
    for threads in 1, 3:
        monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", threads)
        result = lt.tune(name, noisy, budget=3)
        results.append((result.trials, result.risk, result.image.tobytes()))
    assert results[0] == results[1]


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
    code = "import numpy, lure_toolkit.images.local_means as m; m.box_mean(numpy.eye(3), 3)"
    first, second = (python(code, NUMBA_CACHE_DIR=str(tmp_path)).stderr for _ in range(2))
    assert (first.count("Compiling"), second) == (1, "")


def test_importing_loads_no_heavy_library():
    code = "import sys, lure_toolkit, lure_toolkit.cli; print(*sys.modules)"
    heavy = {"torch", "bm3d", "matplotlib", "rasterio", "dask", "numba"}
    assert not heavy & set(python(code).stdout.split())


def test_a_function_made_by_exec_still_compiles():
    box_mean(np.eye(3), 3)
    exec("def double(x): return 2 * x", names := {})
    assert numba.njit(names["double"])(2) == 4


def test_a_cluster_returns_every_result_with_few_jobs_ahead():
    distributed = pytest.importorskip("distributed")
    options = {
        "processes": False,
        "dashboard_address": "127.0.0.1:0",
        "protocol": "tcp",
        "host": "127.0.0.1",
    }
    with distributed.Client(n_workers=1, threads_per_worker=1, **options) as client:
        results = map_on(client, str, jobs := iter(range(20)), is_thread_safe=True)
        first = next(results)
        gc.collect()
        assert operator.length_hint(jobs) > 10
        assert [first, *results] == [*map(str, range(20))]

"""How kernels are compiled and spread over cores.

Kernels release the GIL and run on plain threads. Numba's own parallel back ends are each unsafe
either after a fork or when called from several threads.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba

Job = TypeVar("Job")
Result = TypeVar("Result")

# Everything of fast-math that keeps NaN, which marks missing pixels.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}

kernel: Any = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH)


def in_threads(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """Return ``[work(job) for job in jobs]``, computed on ``NUMBA_NUM_THREADS`` threads."""
    jobs = list(jobs)
    threads = min(len(jobs), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if threads <= 1:
        return [work(job) for job in jobs]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, jobs))

"""How kernels are compiled and spread over cores.

Kernels release the GIL and run on plain threads. Numba's own parallel back ends are each unsafe
either after a fork or when called from several threads.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba

Job = TypeVar("Job")
Result = TypeVar("Result")

# Everything of fast-math that keeps NaN, which marks missing pixels.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}

kernel: Any = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH)

_this_thread = threading.local()


def free_threads() -> int:
    """Return ``NUMBA_NUM_THREADS``, or 1 inside a pool, whose other threads have the other cores."""
    is_pooled = getattr(_this_thread, "is_pooled", False)
    return 1 if is_pooled else numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def thread_pool(threads: int) -> ThreadPoolExecutor:
    """Return a pool whose jobs, if several run at once, start no threads of their own."""
    return ThreadPoolExecutor(
        threads, initializer=setattr, initargs=(_this_thread, "is_pooled", threads > 1)
    )


def in_threads(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int | None = None
) -> list[Result]:
    """Return ``[work(job) for job in jobs]``, computed by default on all free threads."""
    jobs = list(jobs)
    if (threads := min(len(jobs), threads or free_threads())) <= 1:
        return [work(job) for job in jobs]
    with thread_pool(threads) as pool:
        return list(pool.map(work, jobs))

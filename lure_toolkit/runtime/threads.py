"""Work spread over plain threads.

Numba's own parallel back ends are each unsafe either after a fork or when called from several
threads.
"""

import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial

import numba

_this_thread = threading.local()
_one_at_a_time = threading.RLock()


def free_threads() -> int:
    """Return ``NUMBA_NUM_THREADS``, or 1 in a pool, whose other threads have the other cores."""
    is_pooled = getattr(_this_thread, "is_pooled", False)
    return 1 if is_pooled else numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def on_one_thread[Job, Result](work: Callable[[Job], Result], job: Job) -> Result:
    """Do a job whose kernels start no threads, since other jobs have the other cores."""
    before, _this_thread.is_pooled = getattr(_this_thread, "is_pooled", False), True
    try:
        return work(job)
    finally:
        _this_thread.is_pooled = before


def on_worker[Job, Result](work: Callable[[Job], Result], is_thread_safe: bool, job: Job) -> Result:
    """Do a job on one of Dask's threads. Jobs that are not thread-safe wait for each other."""
    with nullcontext() if is_thread_safe else _one_at_a_time:
        return on_one_thread(work, job)


def in_threads[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int | None = None
) -> list[Result]:
    """Return ``[work(job) for job in jobs]``, computed by default on all free threads."""
    jobs = list(jobs)
    return list(map_in_threads(work, jobs, min(len(jobs), threads or free_threads()), len(jobs)))


def map_in_threads[Job, Result](
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int, ahead: int | None = None
) -> Generator[Result]:
    """Yield the results in order, with only a few jobs taken ahead of them."""
    if threads <= 1:
        yield from map(work, jobs)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(partial(on_one_thread, work), jobs, buffersize=ahead or 2 * threads)

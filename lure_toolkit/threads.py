"""Work spread over plain threads.

Numba's own parallel back ends are each unsafe either after a fork or when called from several
threads.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numba

Job = TypeVar("Job")
Result = TypeVar("Result")

_this_thread = threading.local()


def free_threads() -> int:
    """Return ``NUMBA_NUM_THREADS``, or 1 in a pool, whose other threads have the other cores."""
    is_pooled = getattr(_this_thread, "is_pooled", False)
    return 1 if is_pooled else numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def on_one_thread(work: Callable[[Job], Result], job: Job) -> Result:
    """Do a job whose kernels start no threads, since other jobs have the other cores."""
    before, _this_thread.is_pooled = getattr(_this_thread, "is_pooled", False), True
    try:
        return work(job)
    finally:
        _this_thread.is_pooled = before


def in_threads(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int | None = None
) -> list[Result]:
    """Return ``[work(job) for job in jobs]``, computed by default on all free threads."""
    jobs = list(jobs)
    return list(map_in_threads(work, jobs, min(len(jobs), threads or free_threads()), len(jobs)))


def map_in_threads(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int, ahead: int | None = None
) -> Generator[Result, None, None]:
    """Yield the results in order, with only a few jobs taken ahead of them."""
    if threads <= 1:
        yield from map(work, jobs)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from map_ahead(pool, partial(on_one_thread, work), jobs, ahead or 2 * threads)


def map_ahead(
    executor: Executor, work: Callable[[Job], Result], jobs: Iterable[Job], ahead: int
) -> Generator[Result, None, None]:
    """Do as ``executor.map`` does, which would take all the jobs at once."""
    running: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            running.append(executor.submit(work, job))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()

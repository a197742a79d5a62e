"""Work spread over plain threads.

Numba's own parallel back ends are each unsafe either after a fork or when called from several
threads.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

import numba

Job = TypeVar("Job")
Result = TypeVar("Result")

_this_thread = threading.local()


def free_threads() -> int:
    """Return ``NUMBA_NUM_THREADS``, or 1 in a pool, whose other threads have the other cores."""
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
    return list(map_in_threads(work, jobs, min(len(jobs), threads or free_threads()), len(jobs)))


def map_in_threads(
    work: Callable[[Job], Result], jobs: Iterable[Job], threads: int, ahead: int | None = None
) -> Iterator[Result]:
    """Yield the results in order, with only a few jobs taken ahead of them."""
    if threads <= 1:
        yield from map(work, jobs)
        return
    with thread_pool(threads) as pool:
        yield from map_ahead(pool, work, jobs, ahead or 2 * threads)


def map_ahead(
    executor: Executor, work: Callable[[Job], Result], jobs: Iterable[Job], ahead: int
) -> Iterator[Result]:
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

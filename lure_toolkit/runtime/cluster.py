"""Work on a dask.distributed cluster that exists already."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from typing import Any

from lure_toolkit.runtime.threads import on_worker

_CONNECT_SECONDS = 10
_MOST_AHEAD = 64  # each job and its result pass through this process


@contextmanager
def on_cluster(address: str | None) -> Iterator[Any]:
    """Yield a client of the scheduler at this address, or None if there is none."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("A scheduler needs Dask: pip install 'lure_toolkit[dask]'") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {address}; check it.") from error
    with client:
        yield client


def map_on[Job, Result](
    client: Any,
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    *,
    is_thread_safe: bool,
    most: int = _MOST_AHEAD,
) -> Generator[Result]:
    """Yield the results in order. Dask gives the jobs of a worker that dies to the others."""
    ahead = min(2 * max(sum(client.nthreads().values()), 1), most)
    # `map` holds its executor weakly and drops the remaining jobs once it is gone, so this variable
    # must outlive the loop. Dask's own `map` has no `buffersize`, so the base class's is called.
    executor = client.get_executor(pure=False)
    yield from Executor.map(
        executor, partial(on_worker, work, is_thread_safe), jobs, buffersize=ahead
    )

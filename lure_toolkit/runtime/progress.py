"""Progress bars, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


@contextmanager
def progress_bar(
    title: str, total: int, show: bool | None, *, may_end_early: bool = False
) -> Iterator[Callable[[], None]]:
    """Yield a function that advances a bar by one. If `show` is None, only terminals get it."""
    if not (sys.stderr.isatty() if show is None else show):
        yield lambda: None
        return
    from rich import markup, progress

    columns = ["{task.description}", progress.BarColumn(), progress.MofNCompleteColumn()]
    columns += [progress.TimeElapsedColumn()]
    columns += [] if may_end_early else [progress.TimeRemainingColumn(), "left"]
    bar = progress.Progress(
        *columns,  # type: ignore[arg-type]
        console=_terminal(),
        transient=show is None,
        redirect_stdout=sys.stdout.isatty(),
        speed_estimate_period=3600,
    )
    with bar:
        task = bar.add_task(markup.escape(title), total=total)
        yield lambda: bar.advance(task)
        bar.update(task, total=bar.tasks[0].completed)


@cache
def _terminal() -> Any:
    """Return the one console, so that bars can stand under each other."""
    from rich.console import Console

    return Console(stderr=True)

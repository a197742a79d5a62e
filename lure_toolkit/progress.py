"""Progress bars, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(title: str, total: int, show: bool | None) -> Iterator[Callable[[], None]]:
    """Yield a function that advances a bar by one. If `show` is None, only terminals get it."""
    if not (sys.stderr.isatty() if show is None else show):
        yield lambda: None
        return
    from rich import console, markup, progress

    columns = "{task.description}", progress.BarColumn(), progress.MofNCompleteColumn()
    terminal = console.Console(stderr=True)
    bar = progress.Progress(
        *columns, progress.TimeElapsedColumn(), console=terminal, transient=show is None
    )
    with bar:
        task = bar.add_task(markup.escape(title), total=total)
        yield lambda: bar.advance(task)
        bar.update(task, total=bar.tasks[0].completed)  # a search may end before its budget

"""A progress bar on standard error, drawn only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def row_progress() -> Iterator[Callable[[int, int | None], None]]:
    """Yields a function to call with the rows done and the rows expected, if that is known."""
    if not sys.stderr.isatty():
        yield lambda done, expected: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeRemainingColumn

    columns = (BarColumn(), "{task.completed:,.0f} rows", TimeRemainingColumn())
    console = Console(stderr=True)
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task("", total=None)

    def show(done: int, expected: int | None) -> None:
        bar.update(task, completed=done, total=expected)
        bar.start()  # not before, since the line is the compiler's until then

    try:
        yield show
    finally:
        bar.stop()

"""Shows a running demo: on the whole screen, or as plain lines where there is no terminal."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from driftline.demo.run import Demo

_FRAME_SECONDS = 0.25
_LINE_SECONDS = 2.0
_LAST_CHART_HEIGHT = 7


class View(ABC):
    """How one kind of demo looks."""

    demo: Demo

    @abstractmethod
    def story(self) -> str:
        """What is being learned."""

    @abstractmethod
    def plain_line(self) -> str:
        """How it is going."""

    @abstractmethod
    def frame(self, width: int, height: int) -> RenderableType:
        """The whole screen."""

    @abstractmethod
    def chart(self, width: int, height: int) -> list[Text]:
        """The run so far, and a row more for the axis."""

    @abstractmethod
    def print_results(self, console: Console) -> None:
        """What was learned, once the stream is over."""


@contextmanager
def showing(view: View, console: Console) -> Iterator[Callable[[], None]]:
    """Yields a function to call often, which draws when that is due."""
    demo = view.demo
    if not sys.stdout.isatty() or console.is_dumb_terminal or console.options.ascii_only:
        print(view.story(), flush=True)
        yield _every(
            _LINE_SECONDS,
            demo,
            lambda: print(f"{demo.seconds:2.0f} s {view.plain_line()}", flush=True),
        )
        return
    with Live(console=console, screen=True, auto_refresh=False) as live:
        yield _every(
            _FRAME_SECONDS, demo, lambda: live.update(view.frame(*console.size), refresh=True)
        )
    console.print(*view.chart(console.width, _LAST_CHART_HEIGHT), sep="\n")


def _every(seconds: float, demo: Demo, draw: Callable[[], None]) -> Callable[[], None]:
    due = _FRAME_SECONDS

    def draw_if_due() -> None:
        nonlocal due
        if demo.seconds >= due:
            due = (demo.seconds // seconds + 1) * seconds
            draw()

    return draw_if_due


def line(*parts: str | Text | tuple[str, str]) -> Text:
    return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")


def ends(left: Text, right: Text) -> Table:
    grid = Table.grid(expand=True)
    grid.add_column(no_wrap=True, ratio=1)
    grid.add_column(no_wrap=True, justify="right")
    grid.add_row(left, right)
    return grid

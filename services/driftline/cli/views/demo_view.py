"""The running demo, for people: a full-screen view, or plain lines where there is no terminal."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from driftline.cli.terminal import percent
from driftline.cli.views.chart import Line, chart
from driftline.cli.views.rule_table import rule_table
from driftline.demo.run import DEFAULT_SOURCE, DRIFT_EVERY, Demo
from driftline.demo.scoreboard import Board
from driftline.demo.watcher import Watcher
from driftline.errors import printable

_FRAME_SECONDS = 0.25
_LINE_SECONDS = 2.0

_MODEL, _LAST, _USUAL, _NEW = "bold cyan", "magenta", "yellow", "bold green"
# All but the chart and the rules themselves.
_FIXED_LINES = 10


@contextmanager
def showing(demo: Demo, console: Console) -> Iterator[Callable[[], None]]:
    """Show the demo. Yields a function to call often, which draws when that is due."""
    if not sys.stdout.isatty() or console.is_dumb_terminal or console.options.ascii_only:
        print(_story(demo), flush=True)
        yield _every(_LINE_SECONDS, demo, lambda: print(plain_line(demo), flush=True))
        return
    with Live(console=console, screen=True, auto_refresh=False) as live:
        yield _every(
            _FRAME_SECONDS, demo, lambda: live.update(frame(demo, *console.size), refresh=True)
        )
    if demo.watcher.scores.curve:
        console.print(*_chart(demo, console.width, 7), sep="\n")


def _every(seconds: float, demo: Demo, draw: Callable[[], None]) -> Callable[[], None]:
    due = _FRAME_SECONDS

    def draw_if_due() -> None:
        nonlocal due
        if demo.seconds >= due:
            due = (demo.seconds // seconds + 1) * seconds
            draw()

    return draw_if_due


def plain_line(demo: Demo) -> str:
    watcher = demo.watcher
    line = f"{demo.seconds:2.0f} s {watcher.predicted:>9,} events {watcher.throughput:>7,.0f}/s"
    if watcher.scores.curve:
        readings = ", ".join(f"{name} {value}" for name, value, _ in _readings(watcher.scores))
        line += f"  {readings}"
    if watcher.snapshot:
        line += f"  {len(watcher.snapshot.rules)} rules, {len(watcher.new_rules)} new"
    return line


def frame(demo: Demo, width: int, height: int) -> RenderableType:
    watcher = demo.watcher
    room = max(4, height - _FIXED_LINES)
    chart_height = min(14, room // 2)
    progress = (
        f"{watcher.predicted:,} of {demo.survey.rows:,} events  "
        f"{watcher.throughput:,.0f}/s, paced  {demo.seconds:.0f} s"
    )
    return Group(
        _ends(Text("driftline demo", "bold"), Text(progress)),
        _line((_story(demo), "dim")),
        "",
        _legend(watcher.scores),
        *_chart(demo, width, chart_height),
        _latest(watcher),
        _reason(watcher),
        "",
        *_rules(watcher, room - chart_height),
    )


def _story(demo: Demo) -> str:
    if demo.source.name == DEFAULT_SOURCE:
        return f"A lender changes its policy every {DRIFT_EVERY:,} loans. Nobody tells the model."
    target, features = demo.config.target, len(demo.config.features)
    if target is None:
        return printable(f"What goes together in {demo.source.name}, and what that recommends")
    return printable(
        f"{target.task} of {target.name!r} from {features} features of {demo.source.name}"
    )


def _readings(scores: Board) -> list[tuple[str, str, str]]:
    """Name, present value and style, for each line of the chart."""
    values = (_score(scores, value) for value in scores.curve[-1][1:])
    return list(zip(scores.names, values, (_MODEL, _LAST, _USUAL), strict=True))


def _score(scores: Board, value: float) -> str:
    return f"{value:.4g}" if scores.regression else percent(value)


def _legend(scores: Board) -> RenderableType:
    if not scores.curve:
        return _line(("Waiting for labels", "dim"))
    parts = [
        (f"{'━' if style == _MODEL else '┈'} {name} {value}  ", style)
        for name, value, style in _readings(scores)
    ]
    note = Text(f"over {scores.window:,} events", "dim")
    if (best := scores.setback) is not None:
        direction = "up" if scores.regression else "down"
        note = Text(f"{direction} from {_score(scores, best)}", "bold red")
    return _ends(_line(*parts), note)


def _chart(demo: Demo, width: int, height: int) -> list[Text]:
    scores = demo.watcher.scores
    rows, model, last, usual = ([point[at] for point in scores.curve] for at in range(4))
    # The first points rest on few labels, and would stretch the scale for the whole run.
    settled = [point for point in scores.curve if point.row >= scores.window] or scores.curve
    values = [value for point in settled for value in point[1:]]
    if scores.regression:
        low, high = 0.0, max(values, default=0) or 1
        ticks = {0: f"{high:.3g}", height - 1: "0"}
    else:
        low, high = min(0.9, math.floor(10 * min(values, default=0)) / 10), 1
        ticks = {0: "100%", height - 1: f"{low:.0%}"}
    lines = [
        Line([(value - low) / (high - low) for value in series], style, dotted=style != _MODEL)
        for series, style in ((usual, _USUAL), (last, _LAST), (model, _MODEL))
    ]
    margin = max(map(len, ticks.values()))
    plot_width = max(1, width - margin - 2)
    plot = chart([row / demo.survey.rows for row in rows], lines, plot_width, height)
    axis = [f"{ticks[n]:>{margin}} ┤" if n in ticks else f"{'':{margin}} │" for n in range(height)]
    floor = f"{'':{margin}} └" + f" {demo.survey.rows:,} events".rjust(plot_width, "─")
    body = [_line((left, "dim"), row) for left, row in zip(axis, plot, strict=True)]
    return [*body, _line((floor, "dim"))]


def _latest(watcher: Watcher) -> Text:
    answer = watcher.latest
    if answer is None or answer.prediction is None:
        return _line(("Latest  ", "bold"), "no prediction yet")
    if isinstance(answer.prediction, list):
        said, sure = printable(", ".join(answer.prediction)) or "nothing to recommend", ""
    elif isinstance(answer.prediction, str):
        said = printable(answer.prediction)
        sure = f" ({(answer.probabilities or {})[answer.prediction]:.0%})"
    else:
        said, sure = f"{answer.prediction:.4g}", ""
    return _line(("Latest  ", "bold"), f"event {answer.offset:,}: ", (said, _MODEL), sure)


def _reason(watcher: Watcher) -> Text:
    return _line(("Reason  ", "bold"), printable((watcher.latest and watcher.latest.reason) or ""))


def _rules(watcher: Watcher, most: int) -> list[RenderableType]:
    if (snapshot := watcher.snapshot) is None:
        return []
    new = watcher.new_rules
    marked = [
        rule.model_copy(update={"text": ("+ " if rule.text in new else "  ") + rule.text})
        for rule in snapshot.rules[:most]
    ]
    table = rule_table(snapshot.model_copy(update={"rules": marked}))
    # One line a rule, so that the view keeps still.
    table.expand, table.caption, table.box = True, None, None
    table.header_style = "dim"
    for column in table.columns:
        column.no_wrap, column.overflow = True, "ellipsis"
    table.columns[0].ratio, table.columns[1].max_width = 1, 12
    for row, rule in zip(table.rows, snapshot.rules, strict=False):
        row.style = _NEW if rule.text in new else None
    count = f"the top {len(marked)} of " if len(marked) < len(snapshot.rules) else ""
    title = _line(
        ("Rules   ", "bold"),
        f"{count}{len(snapshot.rules)}  ",
        (f"+ {len(new)} new" if new else "", _NEW),
    )
    return [_ends(title, Text("Ctrl-C stops", "dim")), table]


def _line(*parts: str | Text | tuple[str, str]) -> Text:
    return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")


def _ends(left: Text, right: Text) -> Table:
    line = Table.grid(expand=True)
    line.add_column(no_wrap=True, ratio=1)
    line.add_column(no_wrap=True, justify="right")
    line.add_row(left, right)
    return line

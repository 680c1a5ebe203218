"""The demo of a given source, for people: a rolling score, the latest answer and the rules."""

import math

from rich.console import Console, Group, RenderableType
from rich.text import Text

from driftline.cli.terminal import percent
from driftline.cli.views.chart import Line, framed_chart
from driftline.cli.views.demo_screen import View, ends, line
from driftline.cli.views.rule_table import rule_table
from driftline.cli.views.score_table import score_table
from driftline.demo.run import SourceDemo
from driftline.demo.scoreboard import Board
from driftline.demo.watcher import Watcher
from driftline.errors import printable

_MODEL, _LAST, _USUAL, _NEW = "bold cyan", "magenta", "yellow", "bold green"
# All but the chart and the rules themselves.
_FIXED_LINES = 10
_RULES_AT_THE_END = 4


class SourceView(View):
    demo: SourceDemo

    def __init__(self, demo: SourceDemo) -> None:
        self.demo = demo

    def story(self) -> str:
        config, name = self.demo.config, self.demo.source.name
        if (target := config.target) is None:
            return printable(f"What goes together in {name}, and what that recommends")
        features = len(config.features)
        return printable(f"{target.task} of {target.name!r} from {features} features of {name}")

    def plain_line(self) -> str:
        watcher, scores = self.demo.watcher, self.demo.scores
        text = f"{watcher.predicted:>9,} events {watcher.throughput:>7,.0f}/s"
        if scores.curve:
            text += "  " + ", ".join(f"{name} {value}" for name, value, _ in _readings(scores))
        if watcher.snapshot:
            text += f"  {len(watcher.snapshot.rules)} rules, {len(watcher.new_rules)} new"
        return text

    def frame(self, width: int, height: int) -> RenderableType:
        demo, watcher = self.demo, self.demo.watcher
        room = max(4, height - _FIXED_LINES)
        chart_height = min(14, room // 2)
        progress = (
            f"{watcher.predicted:,} of {demo.survey.rows:,} events  "
            f"{watcher.throughput:,.0f}/s, paced  {demo.seconds:.0f} s"
        )
        return Group(
            ends(Text("driftline demo", "bold"), Text(progress)),
            line((self.story(), "dim")),
            "",
            _legend(demo.scores),
            *self.chart(width, chart_height),
            _latest(watcher),
            _reason(watcher),
            "",
            *_rules(watcher, room - chart_height),
        )

    def chart(self, width: int, height: int) -> list[Text]:
        scores, total = self.demo.scores, self.demo.survey.rows
        rows, model, last, usual = ([point[at] for point in scores.curve] for at in range(4))
        # The first points rest on few labels, and would stretch the scale for the whole run.
        settled = [point for point in scores.curve if point.row >= scores.window] or scores.curve
        values = [value for point in settled for value in point[1:]]
        if scores.regression:
            low, high = 0.0, max(values, default=0) or 1
            scale = "0", f"{high:.3g}"
        else:
            low, high = min(0.9, math.floor(10 * min(values, default=0)) / 10), 1
            scale = f"{low:.0%}", "100%"
        lines = [
            Line([(value - low) / (high - low) for value in series], style, dotted=style != _MODEL)
            for series, style in ((usual, _USUAL), (last, _LAST), (model, _MODEL))
        ]
        across = [row / total for row in rows]
        return framed_chart(across, lines, width, height, scale, f"{total:,} events")

    def print_results(self, console: Console) -> None:
        demo = self.demo
        console.print("", rule_table(demo.final_rules, _RULES_AT_THE_END), "")
        if demo.config.target is None:
            console.print(f"Over the last {demo.scores.window:,} events:")
        console.print(score_table(demo.scores.overall()), "")


def _readings(scores: Board) -> list[tuple[str, str, str]]:
    """Name, present value and style, for each line of the chart."""
    values = (_score(scores, value) for value in scores.curve[-1][1:])
    return list(zip(scores.names, values, (_MODEL, _LAST, _USUAL), strict=True))


def _score(scores: Board, value: float) -> str:
    return f"{value:.4g}" if scores.regression else percent(value)


def _legend(scores: Board) -> RenderableType:
    if not scores.curve:
        return line(("Waiting for labels", "dim"))
    parts = [
        (f"{'━' if style == _MODEL else '┈'} {name} {value}  ", style)
        for name, value, style in _readings(scores)
    ]
    note = Text(f"over {scores.window:,} events", "dim")
    if (best := scores.setback) is not None:
        direction = "up" if scores.regression else "down"
        note = Text(f"{direction} from {_score(scores, best)}", "bold red")
    return ends(line(*parts), note)


def _latest(watcher: Watcher) -> Text:
    answer = watcher.latest
    if answer is None or answer.prediction is None:
        return line(("Latest  ", "bold"), "no prediction yet")
    if isinstance(answer.prediction, list):
        said, sure = printable(", ".join(answer.prediction)) or "nothing to recommend", ""
    elif isinstance(answer.prediction, str):
        said = printable(answer.prediction)
        sure = f" ({(answer.probabilities or {})[answer.prediction]:.0%})"
    else:
        said, sure = f"{answer.prediction:.4g}", ""
    return line(("Latest  ", "bold"), f"event {answer.offset:,}: ", (said, _MODEL), sure)


def _reason(watcher: Watcher) -> Text:
    return line(("Reason  ", "bold"), printable((watcher.latest and watcher.latest.reason) or ""))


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
    title = line(
        ("Rules   ", "bold"),
        f"{count}{len(snapshot.rules)}  ",
        (f"+ {len(new)} new" if new else "", _NEW),
    )
    return [ends(title, Text("Ctrl-C stops", "dim")), table]

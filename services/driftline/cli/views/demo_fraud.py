"""The fraud demo, for people: how much of each attack is caught, and by which rule."""

from collections.abc import Iterator
from textwrap import wrap

from rich.console import Console, Group, RenderableType
from rich.text import Text

from driftline.cli.views.chart import Line, framed_chart
from driftline.cli.views.demo_screen import View, ends, line
from driftline.demo.fraud import REVIEWED, STREAM, WINDOW_DAYS, FraudDemo
from driftline.sources.generators.payments import ATTACKS

_STORY = (
    "Synthetic card payments stream through Kafka. Chargebacks come a day late.",
    f"The model sends the riskiest {REVIEWED:.0%} to review, and writes its own rules.",
)
_METHODS = {
    "card testing": "A script tries many cards at one shop.",
    "cash-outs": "One card pays an accomplice again and again.",
}
# By kind, from 1.
_STYLES = dict(enumerate(("yellow", "magenta", "cyan", "green"), 1))
_INDENT, _RULE_LINES = "    ", 2
_LOWEST_CHART, _TALLEST_CHART = 2, 14


class FraudView(View):
    def __init__(self, demo: FraudDemo) -> None:
        self.demo, self._catches = demo, demo.catches

    def story(self) -> str:
        return "\n".join(_STORY)

    def plain_line(self) -> str:
        _, *attacks = self._catches.recent()
        caught = ", ".join(
            f"{name} {tally.share:.0%}"
            for name, tally in zip(ATTACKS, attacks, strict=True)
            if tally.payments
        )
        return f"day {_day(self._catches.rows - 1):>2}  caught: {caught or 'nothing yet'}"

    def frame(self, width: int, height: int) -> RenderableType:
        watcher = self.demo.watcher
        progress = (
            f"day {_day(self._catches.rows - 1)}  {watcher.predicted:,} payments  "
            f"{watcher.throughput:,.0f}/s, paced"
        )
        top: list[RenderableType] = [
            ends(Text("driftline demo", "bold"), Text(progress)),
            *(line((sentence, "dim")) for sentence in _STORY),
            self._news(),
            Text(),
            ends(self._heading(), Text("Ctrl-C stops", "dim")),
        ]
        table = [*self._table(width, _RULE_LINES)]
        room = height - len(top) - len(table) - 1
        chart = self.chart(width, min(_TALLEST_CHART, max(_LOWEST_CHART, room)))
        return Group(*[*top, *chart, *table][:height])

    def chart(self, width: int, height: int) -> list[Text]:
        curve, rows = self._catches.curve, self.demo.survey.rows
        lines = [
            Line([shares[kind] for shares in curve.values()], style, dotted=kind != self._new_kind)
            for kind, style in _STYLES.items()
        ]
        across, end = [row / rows for row in curve], f"day {_day(rows - 1)}"
        return framed_chart(across, lines, width, height, ("0%", "100%"), end)

    def print_results(self, console: Console) -> None:
        table = self._table(console.width, None)
        console.print("", self._news(), self._heading(), *table, "", sep="\n")
        console.print(
            "A decayed_count(card_id, 1h) is about the card's payments in the last hour,",
            "and a decayed_rate(is_fraud, merchant_id, 7d) the merchant's share of",
            "chargebacks in the last week.\n",
            sep="\n",
        )

    @property
    def _new_kind(self) -> int | None:
        newest = self._catches.newest_attack()
        return newest and newest[0]

    def _news(self) -> Text:
        if newest := self._catches.newest_attack():
            kind, row = newest
            news = (
                f"Day {_day(row)}: a new attack, {ATTACKS[kind - 1]}. {_METHODS[ATTACKS[kind - 1]]}"
            )
            return line((news, f"bold {_STYLES[kind]}"))
        day = STREAM.attack_days
        return line(f"After day {day} the thieves will try something new. Nobody tells the model.")

    def _heading(self) -> Text:
        return line((f"Fraud caught in the last {WINDOW_DAYS} days", "bold"))

    def _table(self, width: int, rule_lines: int | None) -> Iterator[Text]:
        """With `rule_lines`, each rule takes just so many, so that the view keeps still."""
        for kind, tally in enumerate(self._catches.recent()):
            if not kind or not tally.payments:
                continue
            rule, count = self._catches.best_rule(kind) or ("", 0)
            # Only the screen is sure to have these characters.
            mark = " " if not rule_lines else "━" if kind == self._new_kind else "┈"
            yield line(
                (f"{mark} {ATTACKS[kind - 1]:<18}{tally.share:>4.0%}", f"bold {_STYLES[kind]}"),
                f"  {tally.reviewed} of {tally.payments}",
                f", and {count} of those because" if count else "",
            )
            texts = wrap(
                rule.replace(", ", ",\N{NO-BREAK SPACE}"),  # keeps a feature on one line
                max(width, 20),
                initial_indent=_INDENT,
                subsequent_indent=_INDENT,
                max_lines=rule_lines,
                placeholder=" …",
            )
            texts = [text.replace("\N{NO-BREAK SPACE}", " ") for text in texts]
            yield from map(line, texts + [""] * ((rule_lines or 0) - len(texts)))
        yield self._honest()

    def _honest(self) -> Text:
        tally = self._catches.recent()[0]
        share = f"{tally.share:.1%}" if tally.payments else "none"
        return line((f"Honest payments sent to review: {share}", "dim"))


def _day(row: int) -> int:
    return max(0, row) // STREAM.per_day + 1

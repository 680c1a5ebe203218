"""What the demo says when it is over."""

import shlex
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console

from driftline.cli.views.rule_table import rule_table
from driftline.cli.views.score_table import score_table
from driftline.demo.run import Demo
from driftline.errors import printable

_RULES_SHOWN = 4


def print_summary(demo: Demo, console: Console, interrupted: bool) -> None:
    watcher = demo.watcher
    console.print("", rule_table(demo.final_rules, _RULES_SHOWN), "")
    console.print(
        f"{watcher.predicted:,} events went through Kafka in {demo.seconds:.0f} s, "
        "each predicted and then learned."
    )
    if not demo.complete:
        why = "Interrupted" if interrupted else "The source is too long for a one-minute demo"
        console.print(f"{why}: the rest was not sent.")
    if watcher.rejections:
        row, detail = min(watcher.rejections.items())
        rejected = f"The service rejected {len(watcher.rejections):,}, the first at event {row:,}"
        console.print(printable(f"{rejected}: {detail}."))
    if demo.config.target is None:
        console.print(f"Over the last {watcher.scores.window:,} of them:")
    console.print(score_table(watcher.scores.overall()))
    console.print(
        "The embedded broker is at-least-once; on real Kafka the service is exactly-once."
    )


def print_next_steps(source: str, options: Iterable[tuple[str, object]]) -> None:
    """Suggest commands. With `options`, `evaluate` gives this run's predictions."""
    given = [word for name, value in options if value for word in (f"--{name}", str(value))]
    other = "agrawal" if source.startswith("sea") else "sea"
    steps = {
        "The same predictions at full speed, without Kafka": ["evaluate", source, *given],
        "Another stream. Or name a CSV, JSON Lines or Parquet file": ["demo", other],
        "Write a config for a topic of your own, for `serve`": ["init", "--topic", "TOPIC"],
    }
    print("\nTry next:")
    for purpose, arguments in steps.items():
        print(f"  # {purpose}\n  {printable(shlex.join([*_program(), *arguments]))}")


def _program() -> list[str]:
    """How to run driftline from here: `make demo` leaves it off the PATH."""
    started = Path(sys.argv[0])
    if started.name == "__main__.py":
        return [sys.executable, "-m", "driftline"]
    on_path = shutil.which(started.name)
    if on_path and started.samefile(on_path):
        return [started.name]
    here = Path.cwd()
    return [str(started.relative_to(here) if here in started.parents[1:] else started)]

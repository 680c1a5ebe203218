"""What the demo says when it is over."""

import shlex
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console

from driftline.cli.views.demo_screen import View
from driftline.errors import printable


def print_summary(view: View, console: Console, interrupted: bool) -> None:
    demo, watcher = view.demo, view.demo.watcher
    view.print_results(console)
    console.print(
        f"{watcher.predicted:,} events went through Kafka in {demo.seconds:.0f} s, "
        "each predicted before it was learned."
    )
    if not demo.complete:
        why = "Interrupted" if interrupted else "The source is too long for a one-minute demo"
        console.print(f"{why}: the rest was not sent.")
    if watcher.rejections:
        row, detail = min(watcher.rejections.items())
        rejected = f"The service rejected {len(watcher.rejections):,}, the first at event {row:,}"
        console.print(printable(f"{rejected}: {detail}."))
    console.print(
        "The embedded broker is at-least-once; on real Kafka the service is exactly-once."
    )


def print_fraud_steps() -> None:
    """Suggest commands after the fraud demo."""
    backtest = "evaluate payments --time time --entity card_id,merchant_id --label-delay 1d"
    _print_steps(
        {
            "A backtest without Kafka; docs/tutorial.md goes on from it": backtest.split(),
            "Another stream. Or name a CSV, JSON Lines or Parquet file": [
                "demo",
                "agrawal:drift_every=25000",
            ],
        }
    )


def print_source_steps(source: str, options: Iterable[tuple[str, object]]) -> None:
    """Suggest commands. With `options`, `evaluate` gives this run's predictions."""
    given = [word for name, value in options if value for word in (f"--{name}", str(value))]
    _print_steps(
        {
            "The same predictions at full speed, without Kafka": ["evaluate", source, *given],
            "Card payments, late chargebacks and a new attack": ["demo"],
        }
    )


def _print_steps(steps: dict[str, list[str]]) -> None:
    steps["Write a config for a topic of your own, for `serve`"] = ["init", "--topic", "TOPIC"]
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

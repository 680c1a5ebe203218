"""driftline demo"""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from driftline.cli.arguments import (
    ClassesOption,
    IgnoreOption,
    LearnerOption,
    NominalOption,
    NumericOption,
    PredictionsOption,
    RowsOption,
    SetOption,
    TargetOption,
    TaskOption,
    column_choices,
)

if TYPE_CHECKING:
    from driftline.cli.views.demo_screen import View

# What column options apply to when no source is named: the fraud demo's columns are fixed.
_LOANS, _LOAN_ROWS = "agrawal:drift_every=8000", 32_000


def demo(
    source: Annotated[
        str | None,
        Argument(help="As for evaluate. Default: card payments, with a new attack among them."),
    ] = None,
    rows: RowsOption = None,
    learner: LearnerOption = None,
    target: TargetOption = None,
    task: TaskOption = None,
    nominal: NominalOption = "",
    numeric: NumericOption = "",
    ignore: IgnoreOption = "",
    classes: ClassesOption = "",
    assignments: SetOption = None,
    predictions: PredictionsOption = None,
) -> None:
    """Watch a model learn through an embedded Kafka broker, for under a minute."""
    # Until the stream starts there is nothing to tidy, and numba swallows KeyboardInterrupt.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    print("Starting a producer, the service and an embedded Kafka broker.", flush=True)

    from driftline.autoconfig.sample import ColumnChoices
    from driftline.cli.terminal import explain_inference
    from driftline.cli.views.demo_fraud import FraudView
    from driftline.cli.views.demo_summary import print_fraud_steps, print_source_steps
    from driftline.cli.views.demo_view import SourceView
    from driftline.demo.fraud import FraudDemo
    from driftline.demo.run import SourceDemo
    from driftline.evaluation.job import Evaluation
    from driftline.evaluation.setup import default_options, learner_options
    from driftline.sources.open import allow_rereading

    choices = column_choices(target, task, nominal, numeric, ignore, classes)
    options = learner_options(default_options(source or ""), learner, assignments or [])
    if source is None and choices == ColumnChoices() and options.takes_target:
        _show(FraudView(FraudDemo(options, rows)), predictions)
        print_fraud_steps()
        return
    if source is None:
        source, rows = _LOANS, rows or _LOAN_ROWS
    allow_rereading(source)
    job = Evaluation(source, choices, options, rows)
    explain_inference(job.inference)
    _show(SourceView(SourceDemo(job)), predictions)
    named = {"rows": rows, "learner": learner, "target": target, "task": task}
    listed = {"nominal": nominal, "numeric": numeric, "ignore": ignore, "classes": classes}
    given = [*(named | listed).items(), *(("set", each) for each in assignments or [])]
    print_source_steps("-" if source == "-" else job.source.name, given)


def _show(view: "View", predictions: Path | None) -> None:
    """Run the view's demo to its end, or to Ctrl-C, and sum it up."""
    from driftline.cli.signals import stop_on_signals
    from driftline.cli.terminal import plain_console, warn_of_unreadable_cells
    from driftline.cli.views.demo_screen import showing
    from driftline.cli.views.demo_summary import print_summary
    from driftline.evaluation.outputs import output_files

    run, console = view.demo, plain_console()
    with (
        stop_on_signals() as stop,
        output_files([predictions], run.source.paths) as (copy,),
        run.running(copy),
        showing(view, console) as show,
    ):
        while run.advance() and not stop.is_set():
            show()
    warn_of_unreadable_cells(run.source)
    print_summary(view, console, interrupted=stop.is_set())

"""driftline demo"""

import signal
from typing import Annotated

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


def demo(
    source: Annotated[
        str | None,
        Argument(help="As for evaluate. Default: 32,000 loan decisions with three drifts."),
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

    from driftline.cli.signals import stop_on_signals
    from driftline.cli.terminal import explain_inference, plain_console, warn_of_unreadable_cells
    from driftline.cli.views.demo_summary import print_next_steps, print_summary
    from driftline.cli.views.demo_view import showing
    from driftline.demo.run import DEFAULT_ROWS, DEFAULT_SOURCE, Demo
    from driftline.evaluation.job import Evaluation
    from driftline.evaluation.outputs import output_files
    from driftline.evaluation.setup import default_options, learner_options
    from driftline.sources.open import allow_rereading

    if source is None:
        source, rows = DEFAULT_SOURCE, rows or DEFAULT_ROWS
    allow_rereading(source)
    choices = column_choices(target, task, nominal, numeric, ignore, classes)
    job = Evaluation(
        source, choices, learner_options(default_options(source), learner, assignments or []), rows
    )
    explain_inference(job.inference)
    run = Demo(job)
    console = plain_console()
    with (
        stop_on_signals() as stop,
        output_files([predictions], run.source.paths) as (copy,),
        run.running(copy),
        showing(run, console) as show,
    ):
        while run.advance() and not stop.is_set():
            show()
    warn_of_unreadable_cells(run.source)
    print_summary(run, console, interrupted=stop.is_set())
    named = {"rows": rows, "learner": learner, "target": target, "task": task}
    listed = {"nominal": nominal, "numeric": numeric, "ignore": ignore, "classes": classes}
    options = [*(named | listed).items(), *(("set", each) for each in assignments or [])]
    print_next_steps("-" if source == "-" else run.source.name, options)

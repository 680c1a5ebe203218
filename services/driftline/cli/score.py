"""driftline score"""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from driftline.cli.arguments import SOURCE_HELP, RowsOption


def score(
    snapshot: Annotated[
        Path, Argument(help="From `driftline rules --json` or `driftline evaluate --snapshot`.")
    ],
    source: Annotated[str, Argument(help=SOURCE_HELP)],
    rows: RowsOption = None,
) -> None:
    """Print JSON Lines predictions from a rule snapshot alone."""
    from driftline.cli.terminal import warn_of_unreadable_cells
    from driftline.evaluation import job

    warn_of_unreadable_cells(job.score(snapshot, source, rows, sys.stdout.buffer))

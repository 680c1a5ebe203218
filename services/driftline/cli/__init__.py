"""The command line. Commands import what they need when they run, so that --help is instant."""

import sys

import typer

from driftline.cli.produce import produce
from driftline.errors import DriftlineError

app = typer.Typer(
    help="A model that keeps learning, and says why it answered, on a Kafka topic.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def _root() -> None:
    pass


app.command()(produce)


def main() -> None:
    try:
        app(prog_name="driftline")
    except DriftlineError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)

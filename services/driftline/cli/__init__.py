"""The command line. Commands import what they need when they run, so that --help is instant."""

import gc
import io
import sys
from typing import Annotated

import typer

from driftline.cli.access import access
from driftline.cli.demo import demo
from driftline.cli.evaluate import evaluate
from driftline.cli.generators import generate, generators
from driftline.cli.init import init
from driftline.cli.model import model
from driftline.cli.produce import produce
from driftline.cli.reset import reset
from driftline.cli.rules import rules
from driftline.cli.score import score
from driftline.cli.serve import serve
from driftline.cli.status import status
from driftline.cli.usage import show_usage_error
from driftline.errors import DriftlineError

# Imports and batches make tens of thousands of objects, and hardly any garbage with a cycle.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000

app = typer.Typer(
    help="A model that keeps learning, and says why it answered, on a Kafka topic.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "token_normalize_func": str.lower},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"driftline {version('driftline')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


app.command()(demo)
app.command()(evaluate)
app.command()(generators)
app.command()(generate)
app.command()(produce)
app.command()(init)
app.command()(serve)
app.command()(status)
app.command()(rules)
app.command()(score)
app.add_typer(model, name="model")
app.command()(reset)
app.command()(access)


def main() -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack some characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(prog_name="driftline", standalone_mode=False))
    except typer.Abort:
        sys.exit("Aborted!")
    except typer.TyperException as error:
        show_usage_error(error)
        sys.exit(error.exit_code)
    except DriftlineError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # or Python would spend a fifth of a second on collecting its modules

"""driftline generators, and driftline generate"""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from driftline.cli.arguments import RowsOption

if TYPE_CHECKING:
    from pydantic import BaseModel


def generators() -> None:
    """List the synthetic streams that can be a SOURCE, and how to add drift to any source."""
    from driftline.sources.generators import GENERATORS
    from driftline.sources.mixing import Transition

    print("Write NAME or NAME:KEY=VALUE,KEY=VALUE. The values below are the defaults.")
    for name, kind in GENERATORS.items():
        _print_options(name, kind)
    _print_options("drift", Transition)


def generate(
    source: Annotated[str, Argument(help="A generator, such as payments or sea:seed=3.")],
    rows: RowsOption = None,
) -> None:
    """Print a generator's rows as CSV, or as JSON Lines if they hold lists."""
    from driftline.evaluation.job import GENERATED_ROWS
    from driftline.sources.open import open_source

    opened = open_source(source, rows=rows)
    if opened.endless:
        opened = open_source(source, rows=GENERATED_ROWS)
    has_lists = "items" in opened.columns.values()
    for number, frame in enumerate(opened.frames()):
        text = frame.write_ndjson() if has_lists else frame.write_csv(include_header=number == 0)
        sys.stdout.buffer.write(text.encode())
    sys.stdout.flush()


def _print_options(name: str, kind: "type[BaseModel]") -> None:
    print(f"\n{name}: {kind.__doc__}")
    for key, field in kind.model_fields.items():
        option = f"{key}={'' if field.default is None else field.default}"
        print(f"  {option:<20}{field.description}")

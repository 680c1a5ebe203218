"""driftline generators"""

from typing import TYPE_CHECKING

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


def _print_options(name: str, kind: "type[BaseModel]") -> None:
    print(f"\n{name}: {kind.__doc__}")
    for key, field in kind.model_fields.items():
        option = f"{key}={'' if field.default is None else field.default}"
        print(f"  {option:<20}{field.description}")

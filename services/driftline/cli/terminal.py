"""What commands share for talking to a person."""

import sys
from typing import TYPE_CHECKING

from rich.console import Console

if TYPE_CHECKING:
    from driftline.sources.source import Source


def plain_console(*, stderr: bool = False) -> Console:
    """Prints users' text as it is, never as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """With control characters spelled out, so that they cannot drive the terminal."""
    return text if text.isprintable() else ascii(text)


def warn_of_unreadable_cells(source: "Source") -> None:
    for column, cells in (+source.unreadable).items():
        notice = (
            f"Warning: column {column!r} has {cells:,} cell(s) with no number, read as missing."
        )
        print(notice, file=sys.stderr)

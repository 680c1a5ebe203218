"""The look that all tables share."""

from collections.abc import Sequence

from rich import box
from rich.table import Table


def plain_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


def figure_table(corner: str, headings: Sequence[str]) -> Table:
    """A column of names, and then columns of figures."""
    table = plain_table()
    table.add_column(corner, overflow="fold")
    for heading in headings:
        table.add_column(heading, justify="right", no_wrap=True)
    return table

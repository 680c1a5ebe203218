"""The look that all tables share."""

from rich import box
from rich.table import Table


def plain_table() -> Table:
    return Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)

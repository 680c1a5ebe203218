"""A snapshot, for people."""

from rich.table import Table
from rich.text import Text

from driftline.cli.views.tables import plain_table
from driftline.records.rule_listing import rule_listing
from driftline.records.snapshot import Snapshot


def rule_table(snapshot: Snapshot, most: int | None = None) -> Table:
    """The `most` important rules, or all."""
    listing, table = rule_listing(snapshot, most), plain_table()
    table.title = Text(listing.title) if listing.title else None
    table.caption = Text(listing.caption, "table.caption") if listing.caption else None
    table.title_justify = table.caption_justify = "left"
    for heading in listing.words:
        table.add_column(heading, overflow="fold")
    for heading in listing.figures:
        table.add_column(heading, justify="right", no_wrap=True)
    for row in listing.rows:
        table.add_row(*map(Text, row))
    return table

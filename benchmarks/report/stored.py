"""The stored figures, as the report reads them."""

from benchmarks.data import LEARNERS
from benchmarks.report.markdown import TITLES, table
from benchmarks.run import Grid
from benchmarks.store import Result


class NotMeasuredError(Exception):
    """Its argument is the section."""


class Stored:
    def __init__(self, results: dict[str, Result]) -> None:
        self.results = results

    def grid(self, section: str, name: str) -> Grid:
        if section not in self.results or name not in self.results[section].figures:
            raise NotMeasuredError(section)
        return self.results[section].figures[name]

    def scores(self, name: str) -> Grid:
        """Ours and then the peers', where one that `peers` measured outranks that in peers.csv."""
        measured = self.results["peers"].figures.get(name, {}) if "peers" in self.results else {}
        rows = {
            key: row | measured.get(key, {}) for key, row in self.grid("accuracy", name).items()
        }
        return {
            key: {column: row[column] for column in [*LEARNERS, *TITLES] if column in row}
            for key, row in rows.items()
        }


def peers_in(row: dict[str, float]) -> dict[str, float]:
    """Repeating the last label is a baseline, and no peer."""
    return {name: row[name] for name in row if name in TITLES and name != "moa-nochange"}


def grid_block(section: str, name: str, title: str, form: str = "", forms=None, **options):
    """A block that is one stored grid, with the arguments of `table`."""
    return lambda stored: table(title, stored.grid(section, name), form, forms, **options)

"""Read files as people publish them, and compare each with its known size.

    python benchmarks/formats.py FOLDER [--columns]

FOLDER holds the files and `sources.json`, a list of {"file", "rows", "columns"}.
"""

import argparse
import json
import sys
from pathlib import Path

import polars as pl

from driftline.errors import InputError
from driftline.sources.opening import open_source

COLUMNS_SHOWN = 25


def compare(path: Path, rows: int, columns: int, show_columns: bool) -> bool:
    try:
        source = open_source(str(path))
        table = pl.concat(source.frames(), how="vertical_relaxed")
    except InputError as error:
        print(f"| {path.name} | {rows} x {columns} | Refused: {error} | | | |")
        return False
    numeric = list(source.columns.values()).count("numeric")
    missing = sum(column.null_count() for column in table)
    read = f"{table.height} x {table.width}"
    unreadable = source.unreadable.total()
    print(f"| {path.name} | {rows} x {columns} | {read} | {numeric} | {missing} | {unreadable} |")
    for column in table.get_columns()[: COLUMNS_SHOWN if show_columns else 0]:
        values = f"{column.n_unique()} values, {column.min()!r} to {column.max()!r}"
        print(f"    {column.name!r}: {source.columns[column.name]}, {values}")
    return table.shape == (rows, columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--columns", action="store_true", help="show each column's type and range")
    arguments = parser.parse_args()
    known = json.loads((arguments.folder / "sources.json").read_bytes())
    print("| File | Expected | Read | Numeric columns | Missing cells | Unreadable cells |")
    print("|---|---|---|---|---|---|")
    matches = sum(
        compare(arguments.folder / each["file"], each["rows"], each["columns"], arguments.columns)
        for each in known
    )
    print(f"\n{matches} of {len(known)} files have the expected rows and columns.")
    sys.exit(matches < len(known))


if __name__ == "__main__":
    main()

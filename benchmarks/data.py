"""The tables of a data folder."""

import gzip
import json
import math
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from driftline.autoconfig.sample import ColumnChoices
from driftline.evaluation.job import Evaluation, Outputs
from driftline.evaluation.protocols import Protocol
from driftline.learners.registry import parse_options

LEARNERS = ["oga", "l2gp", "iblstreams", "ensemble"]
ROWS, LABEL_DELAY = 50_000, 500
# The static tables of the two papers. Both chess tables stand for the one that the first names.
OGA_TABLES = ["car", "kr_vs_kp", "krkopt", "nursery", "letter", "segment", "solar_flare", "yeast"]
MIXED_TABLES = ["credit_a", "credit_g", "heart_c", "hepatitis", "horse_colic"]


@dataclass(frozen=True)
class Table:
    name: str
    kind: str
    task: str
    target: str  # the last column
    nominal: list[str]
    path: Path  # uncompressed CSV
    rows: int

    @property
    def features(self) -> dict[str, str]:
        columns = pl.read_csv(self.path, n_rows=0).columns[:-1]
        return {name: "nominal" if name in self.nominal else "numeric" for name in columns}

    def frame(self) -> pl.DataFrame:
        """Categories and classes are text, as spelled."""
        cells = pl.read_csv(self.path, infer_schema=False)
        numbers = [name for name, kind in self.features.items() if kind == "numeric"]
        numbers += [self.target] * (self.task == "regression")
        return cells.cast(dict.fromkeys(numbers, pl.Float64))

    def evaluate(
        self,
        learner: str,
        protocol: Protocol | None = None,
        rows: int | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """What `driftline evaluate --json` prints."""
        choices = ColumnChoices(self.target, self.task, self.nominal)
        chosen = parse_options({"kind": learner, **options}, learner)
        return Evaluation(str(self.path), choices, chosen, rows).run(Outputs(), protocol=protocol)


class DataFolder:
    """Holds manifest.json, peers.csv and a NAME.csv.gz for each table."""

    def __init__(self, path: Path, scratch: Path, thinned_to: int) -> None:
        self.path, self._scratch, self._thinned_to = path, scratch, thinned_to
        entries = json.loads((path / "manifest.json").read_bytes())
        self._entries = {entry["name"]: entry for entry in entries}

    def names(self, *kinds: str) -> list[str]:
        return [name for name, entry in self._entries.items() if entry["kind"] in kinds]

    def tables(self, *kinds: str) -> list[Table]:
        return list(map(self.table, self.names(*kinds)))

    def named(self, names: list[str]) -> list[Table]:
        """Those of them that the folder has."""
        return [self.table(name) for name in names if name in self._entries]

    def table(self, name: str) -> Table:
        """Its first ROWS rows. A trial takes some from all over, since a table may be sorted."""
        entry, path = self._entries[name], self._scratch / f"{name}.csv"
        with gzip.open(self.path / f"{path.name}.gz") as packed:
            header, *lines = islice(packed, 1 + ROWS)
        lines = lines[:: math.ceil(len(lines) / self._thinned_to)]
        path.write_bytes(b"".join([header, *lines]))
        columns = entry["task"], entry["target"], entry["nominal_columns"]
        return Table(name, entry["kind"], *columns, path, len(lines))

    def published(self, table: Table, delay: int = 0, column: str = "score") -> dict[str, float]:
        """Each peer's figure in peers.csv."""
        peers = pl.read_csv(self.path / "peers.csv", infer_schema_length=None)
        return dict(peers.filter(data=table.name, delay=delay).select("peer", column).rows())

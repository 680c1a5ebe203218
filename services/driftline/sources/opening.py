"""From what a user types as SOURCE to a Source."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from driftline.errors import ConfigError, InputError
from driftline.sources.delimited import read_delimited
from driftline.sources.files import is_gzipped
from driftline.sources.generators import GENERATORS, generator_from_spec
from driftline.sources.json_lines import read_json_lines
from driftline.sources.parquet import read_parquet
from driftline.sources.source import Source

_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".data"], read_delimited),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json_lines),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
}


def open_source(
    spec: str, *, rows: int | None = None, text_columns: Collection[str] = ()
) -> Source:
    """Open a file, or a generator such as `agrawal:seed=3`.

    `rows` ends the source early. `text_columns` are nominal whatever they look like, and keep
    their spelling: `007` stays apart from `7`.
    """
    if rows is not None and rows < 1:
        raise ConfigError(f"rows must be at least 1, not {rows}.")
    if spec.partition(":")[0] in GENERATORS:
        chunks = partial(generator_from_spec(spec).chunks, rows, text_columns)
        return Source(spec, chunks, rows=rows, endless=True)
    path = Path(spec)
    suffix = Path(path.stem if is_gzipped(path) else path.name).suffix.lower()
    if suffix not in _READERS:
        raise InputError(
            f"{spec} is neither a generator ({', '.join(GENERATORS)}) nor a file whose name ends "
            f"in {', '.join(_READERS)}, with or without .gz."
        )
    return Source(spec, partial(_READERS[suffix], path, rows, text_columns), rows=rows)

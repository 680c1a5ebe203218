"""From what a user types as SOURCE to a Source."""

import re
from collections.abc import Collection
from functools import partial
from pathlib import Path

from driftline.errors import ConfigError, InputError
from driftline.sources.delimited import read_delimited
from driftline.sources.files import is_gzipped
from driftline.sources.generators import GENERATORS
from driftline.sources.json_lines import read_json_lines
from driftline.sources.mixing import Mixture, Transition
from driftline.sources.parquet import read_parquet
from driftline.sources.source import Source
from driftline.sources.specs import settings_from_spec

_READERS = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".data"], read_delimited),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json_lines),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
}
# The last transition splits the spec, so that a chain reads from left to right.
_MIXTURE = re.compile(r"(.+)\+(drift(?::[^+]*)?)\+(.+)")
_MAX_TRANSITIONS = 50


def open_source(
    spec: str, *, rows: int | None = None, text_columns: Collection[str] = ()
) -> Source:
    """Open a file, a generator such as `agrawal:seed=3`, or `A+drift:at=5000+B`.

    `rows` ends the source early. `text_columns` are nominal whatever they look like, and keep
    their spelling: `007` stays apart from `7`.
    """
    if rows is not None and rows < 1:
        raise ConfigError(f"rows must be at least 1, not {rows}.")
    if parts := _MIXTURE.fullmatch(spec):
        if spec.count("+drift") > _MAX_TRANSITIONS:
            raise ConfigError(f"A source may chain at most {_MAX_TRANSITIONS} drifts.")
        transition = settings_from_spec(Transition, parts[2])
        first, second = (open_source(part, text_columns=text_columns) for part in parts.group(1, 3))
        mixture = Mixture(first, transition, second)
        return Source(
            spec,
            mixture.chunks,
            rows=rows,
            endless=mixture.endless,
            drifts=mixture.drifts,
            paths=[*first.paths, *second.paths],
        )
    if kind := GENERATORS.get(spec.partition(":")[0]):
        generator = settings_from_spec(kind, spec)
        chunks = partial(generator.chunks, rows, text_columns)
        return Source(spec, chunks, rows=rows, endless=True, drifts=generator.drifts)
    path = Path(spec)
    suffix = Path(path.stem if is_gzipped(path) else path.name).suffix.lower()
    if suffix not in _READERS:
        raise InputError(
            f"{spec} is neither a generator ({', '.join(GENERATORS)}) nor a file whose name ends "
            f"in {', '.join(_READERS)}, with or without .gz."
        )
    return Source(
        spec, partial(_READERS[suffix], path, rows, text_columns), rows=rows, paths=[path]
    )

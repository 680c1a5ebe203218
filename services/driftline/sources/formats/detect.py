"""Which reader a file needs: by its name's ending or, failing that, by how it starts."""

import re
from collections.abc import Callable, Collection, Iterator
from pathlib import PurePath

from driftline.errors import InputError
from driftline.sources.formats.arff import read_arff
from driftline.sources.formats.baskets import read_basket_file
from driftline.sources.formats.csv import read_delimited
from driftline.sources.formats.json import read_json
from driftline.sources.formats.parquet import read_parquet
from driftline.sources.formats.workbook import read_workbook
from driftline.sources.io.lines import LineReader, opened
from driftline.sources.io.origins import File, Origin
from driftline.sources.source import SourceChunk

# Takes the rows that are wanted, and the columns to keep as text.
Reader = Callable[[Origin, int | None, Collection[str]], Iterator[SourceChunk]]

READERS: dict[str, Reader] = {
    **dict.fromkeys([".csv", ".tsv", ".txt", ".data"], read_delimited),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    ".arff": read_arff,
    ".basket": read_basket_file,
}
_PARQUET_MAGIC = b"PAR1\x15"
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_MAGIC = {
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91": "compressed with bzip2",
}
_STARTS: dict[bytes, Reader] = {
    rb"\s*(\{|\x22\{\\|\[\s*([{\[\]]|$))": read_json,
    rb"(?i)(\s*+%.*+)*+\s*+(@relation|@attribute|\Z)": read_arff,
}
_MARKUP = re.compile(rb"\s*<(!doctype|html|head|body|script|meta|\?xml|!--)", re.IGNORECASE)


def named_reader(name: str) -> Reader | None:
    return READERS.get(PurePath(name.lower().removesuffix(".gz")).suffix)


def choose_reader(origin: Origin) -> Reader:
    with opened(origin) as stream:
        magic = stream.read(len(_PARQUET_MAGIC))
    if magic == _PARQUET_MAGIC:
        return read_parquet
    if magic.startswith(_WORKBOOK_MAGIC):
        return read_workbook
    for start, kind in _OTHER_MAGIC.items():
        if magic.startswith(start):
            raise InputError(f"{origin} is {kind}. Unpack it, or save it as CSV.")
    with opened(origin) as stream:
        start = LineReader(origin, stream).start()
    if _MARKUP.match(start):
        advice = "" if isinstance(origin, File) else " Use the link to the raw file, with no login."
        raise InputError(f"{origin} is an HTML or XML page, not a table.{advice}")
    if b"\0" in start[:2]:
        raise InputError(f"{origin} is binary, or UTF-16 without a BOM. Save it as UTF-8 text.")
    if not start.strip():
        raise InputError(f"{origin} is empty, so it has no rows.")
    by_content = (reader for pattern, reader in _STARTS.items() if re.match(pattern, start))
    return named_reader(origin.name) or next(by_content, read_delimited)

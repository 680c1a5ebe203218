"""Reading many Avro records of one schema at once with numpy, a field at a time.

This is only a shortcut, and rejects nothing. A record that is unusual in any way is set aside for
fastavro to read or to refuse.
"""

from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.bodies import Row

# With fewer records at one place in the schema, numpy's calls cost more than fastavro does.
FEWEST_RECORDS = 128
_MAX_DEPTH = 50
_FLOATS = {"float": "<f4", "double": "<f8"}

Indexes = NDArray[np.intp]


class AvroColumns:
    """Some records, each with a position that moves on as its values are read.

    A record is set aside by moving past its end, and its values then mean nothing.
    """

    def __init__(self, payloads: Sequence[bytes], start: int, max_bytes: int) -> None:
        sizes = np.fromiter(map(len, payloads), np.intp, len(payloads))
        self._joined = b"".join([*payloads, bytes(8)])
        self._bytes = np.frombuffer(self._joined, np.uint8)
        self._ends = sizes.cumsum()
        self._at = self._ends - sizes + start
        self._set_aside(np.flatnonzero(sizes > max_bytes))

    def read(self, schema: Any, row: type[Row] | None) -> tuple[list[Any], list[int]]:
        """Each record's value, and the indexes of those that were set aside.

        Args:
            schema: from a `SchemaRewriter` without a budget, so that every value takes a byte.
            row: what to make in place of a dict.
        """
        rows = np.arange(len(self._ends))
        if row:
            columns = self._fields(schema, rows, True, 0)
            values = list(map(row, *(columns.get(key, [None] * len(rows)) for key in row.slots)))
        else:
            values = self._values(schema, rows, True, 0)
        return values, np.flatnonzero(self._at != self._ends).tolist()

    def _values(self, schema: Any, rows: Indexes, keep: bool, depth: int) -> list[Any]:
        """The next value of each of `rows`. Without `keep`, they are only checked and passed."""
        if isinstance(schema, list):
            return self._union(schema, rows, keep, depth + 1)
        details = schema if isinstance(schema, dict) else {}
        kind = details.get("type", schema)
        if kind == "record":
            columns = self._fields(schema, rows, keep, depth + 1)
            cells = zip(*columns.values(), strict=True) if columns else repeat((), keep * len(rows))
            values = list(map(dict, map(zip, repeat(list(columns)), cells)))
        elif kind in ("array", "map"):
            values = self._collection(schema, rows, keep, depth + 1)
        else:
            values = self._scalars(kind, details, rows, keep)
        return self._converted(details["hook"], values, rows) if "hook" in details else values

    def _scalars(self, kind: str, details: Any, rows: Indexes, keep: bool) -> list[Any]:
        if kind in ("string", "bytes", "fixed"):
            sizes = np.full(len(rows), details["size"]) if kind == "fixed" else self._longs(rows)
            sizes = self._below(sizes, self._ends[rows] - self._at[rows] + 1, rows)
            starts = self._advance(rows, sizes)
            if not keep and kind != "string":
                return []
            joined, spans = (
                self._joined,
                zip(starts.tolist(), (starts + sizes).tolist(), strict=True),
            )
            pieces = [joined[start:end] for start, end in spans]
            return self._converted(bytes.decode, pieces, rows) if kind == "string" else pieces
        values: NDArray[Any]
        if kind in _FLOATS:
            # A number at every byte, since Avro aligns nothing.
            numbers = np.ndarray(len(self._joined) - 7, _FLOATS[kind], self._joined, strides=(1,))
            starts = self._advance(rows, numbers.itemsize)
            values = numbers[np.minimum(starts, len(numbers) - 1)]
        elif kind == "boolean":
            values = self._below(self._next_bytes(rows), 2, rows) == 1
        elif kind == "enum":
            symbols = np.array([*details["symbols"].values(), None], object)
            values = symbols[self._below(self._longs(rows), len(symbols) - 1, rows)]
        else:
            values = self._longs(rows)
        return values.tolist() if keep else []

    def _fields(self, schema: Any, rows: Indexes, keep: bool, depth: int) -> dict[str, list[Any]]:
        columns = {}
        for field in schema["fields"]:
            if self._gives_up(rows, depth):
                return {}
            wanted = keep and field["name"] is not None
            values = self._values(field["type"], rows, wanted, depth)
            if wanted:
                columns[field["name"]] = values
        return columns

    def _union(self, branches: list[Any], rows: Indexes, keep: bool, depth: int) -> list[Any]:
        values = np.empty(keep * len(rows), object)
        if not branches or depth > _MAX_DEPTH:
            self._set_aside(rows)
        else:
            choices = self._below(self._longs(rows), len(branches), rows)
            for choice in np.flatnonzero(np.bincount(choices)).tolist():
                if branches[choice] != "null":
                    chosen = np.flatnonzero(choices == choice)
                    found = self._values(branches[choice], rows[chosen], keep, depth)
                    if keep:
                        values[chosen] = np.fromiter(found, object, len(chosen))
        return list(values.tolist())

    def _collection(self, schema: Any, rows: Indexes, keep: bool, depth: int) -> list[Any]:
        """Reads every record's first item, then every second one, and so on."""
        is_map = schema["type"] == "map"
        collections: list[list[Any]] = [[] for _ in range(keep * len(rows))]
        unfinished, left_in_block = np.arange(len(rows)), np.zeros(len(rows), np.int64)
        while True:
            if len(at_block := unfinished[left_in_block[unfinished] == 0]):
                counts = self._longs(rows[at_block])
                left_in_block[at_block] = self._below(counts, len(self._joined), rows[at_block])
                unfinished = unfinished[left_in_block[unfinished] > 0]
            if self._gives_up(going := rows[unfinished], depth):
                return list(map(dict, collections)) if is_map else collections
            left_in_block[unfinished] -= 1
            keys = self._scalars("string", None, going, keep) if is_map else []
            items = self._values(schema["values" if is_map else "items"], going, keep, depth)
            if keep:
                items = list(zip(keys, items, strict=True)) if is_map else items
                for index, item in zip(unfinished.tolist(), items, strict=True):
                    collections[index].append(item)

    def _longs(self, rows: Indexes) -> NDArray[np.int64]:
        """Zigzag varints."""
        byte = self._next_bytes(rows)
        numbers, longer = (byte & 0x7F).astype(np.uint64), np.flatnonzero(byte > 0x7F)
        for shift in range(7, 64, 7):
            if not len(longer):
                break
            byte = self._next_bytes(rows[longer])
            numbers[longer] |= (byte & 0x7F).astype(np.uint64) << shift
            longer = longer[byte > (0x7F if shift < 63 else 1)]
        self._set_aside(rows[longer])
        return (numbers >> 1 ^ -(numbers & 1)).view(np.int64)

    def _next_bytes(self, rows: Indexes) -> NDArray[np.uint8]:
        return self._bytes.take(self._advance(rows, 1), mode="clip")

    def _advance(self, rows: Indexes, sizes: int | NDArray[np.int64]) -> Indexes:
        """Returns where they were."""
        starts: Indexes = self._at[rows]
        self._at[rows] = starts + sizes
        return starts

    def _below(self, numbers: NDArray[Any], limit: Any, rows: Indexes) -> NDArray[Any]:
        """`numbers`, with 0 for any that is negative or not below `limit`, which is set aside."""
        wrong = np.flatnonzero((numbers < 0) | (numbers >= limit))
        self._set_aside(rows[wrong])
        numbers[wrong] = 0
        return numbers

    def _converted(
        self, convert: Callable[[Any], Any], values: list[Any], rows: Indexes
    ) -> list[Any]:
        try:
            return list(map(convert, values))
        except (ValueError, OverflowError, KeyError):
            for index, value in enumerate(values):
                try:
                    values[index] = convert(value)
                except (ValueError, OverflowError, KeyError):
                    self._set_aside(rows[index])
            return values

    def _gives_up(self, rows: Indexes, depth: int) -> bool:
        """Sets `rows` aside if few are left, which also bounds the work that a record can cause."""
        left = np.count_nonzero(self._at[rows] <= self._ends[rows])
        if giving_up := left < FEWEST_RECORDS or depth > _MAX_DEPTH:
            self._set_aside(rows)
        return bool(giving_up)

    def _set_aside(self, rows: Indexes) -> None:
        self._at[rows] = self._ends[rows] + 1

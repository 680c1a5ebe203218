"""A fast way to read JSON records whose keys and types are those of earlier records."""

from collections.abc import Collection, Iterable, Mapping
from operator import attrgetter
from typing import Any

import msgspec
import polars as pl

from driftline.decoding.json_objects import UNFIT_FOR_STRUCT, without_nans

_EXACT_FLOATS = 2**53
_TYPES: dict[Any, Any] = {pl.Boolean: bool, pl.Int64: int, pl.Float64: float, pl.String: str}
_TYPES |= {pl.List(pl.Int64): list[int], pl.List(pl.String): list[str]}


class Shape:
    """Decodes into slots, which is several times as fast as building and searching dicts."""

    def __init__(self, dtypes: Mapping[str, pl.DataType], nested: Collection[str]) -> None:
        """`nested` are the dotted names, each with a final dot, that held nested objects."""
        self._dtypes = dtypes
        self._nested = nested
        self._getters: dict[str, attrgetter[Any]] = {}
        names = [name for name in dtypes if not UNFIT_FOR_STRUCT.search(name)]
        self._decode = msgspec.json.Decoder(self._struct(names, "", "")).decode

    def read(self, texts: list[bytes]) -> dict[str, pl.Series] | None:
        """The columns, or None if some record has another shape or is broken."""
        records = self._records(texts) or self._records(map(without_nans, texts))
        if not records:
            return None
        try:
            columns = {
                name: pl.Series(name, list(map(getter, records)), self._dtypes[name])
                for name, getter in self._getters.items()
            }
        except (TypeError, OverflowError):  # a whole number past 64 bits
            return None
        floats = (column for column in columns.values() if column.dtype == pl.Float64)
        return None if any((abs(c.to_numpy()) >= _EXACT_FLOATS).any() for c in floats) else columns

    def _records(self, texts: Iterable[bytes]) -> list[Any]:
        try:
            return list(map(self._decode, texts))
        except (ValueError, RecursionError):
            return []

    def _struct(self, names: list[str], parent: str, slots: str) -> type[msgspec.Struct]:
        """For the object at the dotted name `parent`, which the attribute path `slots` reaches."""
        leaves: dict[str, str] = {}
        branches: dict[str, list[str]] = {}
        for name in names:
            key, dot, _ = name.removeprefix(parent).partition(".")
            if dot and f"{parent}{key}." in self._nested:
                branches.setdefault(key, []).append(name)
            else:
                leaves[name.removeprefix(parent)] = name
        fields: list[tuple[str, Any, Any]] = []
        for key, below in branches.items():
            slot = f"slot{len(fields)}"
            inner = self._struct(below, f"{parent}{key}.", f"{slots}{slot}.")
            fields.append((slot, inner, msgspec.field(default_factory=inner, name=key)))
        for key, name in leaves.items():
            if key not in branches:
                slot = f"slot{len(fields)}"
                self._getters[name] = attrgetter(slots + slot)
                kind = _TYPES[self._dtypes[name]] | None
                fields.append((slot, kind, msgspec.field(default=None, name=key)))
        return msgspec.defstruct("Record", fields, forbid_unknown_fields=True, gc=False)

"""Finding a field by its name, in any letter case, and down its dots into nested objects."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from operator import is_not
from typing import Any

from driftline.decoding.wrappers import (
    PAYLOAD,
    SCHEMA,
    object_in_text,
    unwrapped,
    with_logical_types,
)

Columns = dict[str, list[Any]]  # each record's value, by name


def same_names(present: Iterable[str], wanted: Iterable[str]) -> dict[str, str]:
    """The wanted name of each present one that has one: exactly, or else but for letter case."""
    wanted = dict.fromkeys(wanted)
    found = {}
    others: dict[str, list[str]] = {}
    for name in present:
        if name in wanted:
            found[name] = name
        else:
            others.setdefault(str(name).casefold(), []).append(name)
    for name in [name for name in wanted if name not in found]:
        if len(alike := others.get(name.casefold(), [])) == 1:
            found.setdefault(alike[0], name)
    return found


def respelled(record: Mapping[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    """A record's wanted fields, under the wanted spelling."""
    return {key: record[own] for own, key in same_names(record, keys).items()}


class FieldPaths:
    """Dotted names, and the keys of a record under which their values may lie.

    Attributes:
        keys: the names, each way to cut one at a dot, and a Connect envelope's schema.
        reads_connect_schema: whether that schema is among them for no other reason.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = list(dict.fromkeys(names))
        inner: dict[str, list[str]] = {}
        for name in self._names:
            for at in (at for at, letter in enumerate(name) if letter == "."):
                inner.setdefault(name[:at], []).append(name[at + 1 :])
        self._inner = {parent: tuple(inner[parent]) for parent in sorted(inner, key=len)}
        self.keys = list(dict.fromkeys([*self._names, *inner]))
        self.reads_connect_schema = PAYLOAD in inner and SCHEMA not in self.keys
        self.keys += [SCHEMA] * self.reads_connect_schema
        self._key_set = set(self.keys)
        self._folded = {key.casefold() for key in self.keys}

    def resembles(self, key: str) -> bool:
        """Whether `key` is one of the keys, in some letter case."""
        return str(key).casefold() in self._folded

    def may_hide_values(self, record: dict[str, Any]) -> bool:
        """Whether a record may hold a value that looking its name up would miss."""
        return bool(self._inner) or any(map(self.resembles, record.keys() - self._key_set))

    def read(self, objects: Sequence[dict[str, Any]]) -> Columns:
        """The column of each name."""
        return self.resolve(self.pick(objects))

    def pick(self, objects: Sequence[dict[str, Any]]) -> Columns:
        """The column of each key."""
        if any(map(self.resembles, set().union(*objects).difference(self.keys))):
            objects = [respelled(each, self.keys) for each in objects]
        return {key: list(map(dict.get, objects, repeat(key))) for key in self.keys}

    def resolve(self, picked: Columns) -> Columns:
        """The names' columns, from the keys'. A literal key wins over a nested one."""
        columns = {name: picked[name] for name in self._names}
        for parent, rests in self._inner.items():
            if not _any_present(parents := picked[parent]):
                continue
            if parent == PAYLOAD and _any_present(picked[SCHEMA]):
                parents = list(map(with_logical_types, picked[SCHEMA], parents))
            if set(map(type, parents)) != {dict} or 1 in map(len, parents):
                parents = list(map(_as_object, parents))
            for rest, nested in paths_of(rests).read(parents).items():
                name = f"{parent}.{rest}"
                if _any_present(columns[name]):
                    pairs = zip(columns[name], nested, strict=True)
                    nested = [b if a is None else a for a, b in pairs]
                columns[name] = nested
        return columns


@lru_cache(maxsize=8192)
def paths_of(names: tuple[str, ...]) -> FieldPaths:
    return FieldPaths(names)


def _any_present(values: list[Any]) -> bool:
    """Compares by identity, since an array or pandas' NA has no truth value."""
    return any(map(is_not, values, repeat(None)))


def _as_object(value: Any) -> dict[str, Any]:
    """What dots can reach in a value. A name may go through a wrapper's tag, or leave it out."""
    if not isinstance(value, dict):
        return object_in_text(value) or {}
    if len(value) > 1 or (inner := unwrapped(value)) is value:
        return value
    return value | (inner if isinstance(inner, dict) else _as_object(inner))

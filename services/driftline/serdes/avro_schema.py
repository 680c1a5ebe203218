"""A writer's Avro schema as a program for `avro_machine`."""

import json
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

import numpy as np
from msgspec.msgpack import encode

from driftline.decoding.values import shown
from driftline.serdes import avro_machine as machine

# The dotted names that are read below some place. None is everything.
Wanted = frozenset[str] | None

_NOTHING: Wanted = frozenset()
_ARRAY_32, _MAP_32 = b"\xdd\xdf"
_NAMED = ("record", "error", "enum", "fixed")
_PLAIN = {
    "boolean": (machine.BOOLEAN, 0),
    "int": (machine.LONG, 0),
    "long": (machine.LONG, 0),
    "float": (machine.FLOAT, 4),
    "double": (machine.FLOAT, 8),
}
# Seconds in a unit, and units in a second. Debezium's types go by `connect.name`.
_TIME_UNITS = {
    "date": (86_400, 1),
    "io.debezium.time.Date": (86_400, 1),
    "timestamp-millis": (1, 10**3),
    "local-timestamp-millis": (1, 10**3),
    "io.debezium.time.Timestamp": (1, 10**3),
    "timestamp-micros": (1, 10**6),
    "local-timestamp-micros": (1, 10**6),
    "io.debezium.time.MicroTimestamp": (1, 10**6),
    "timestamp-nanos": (1, 10**9),
    "local-timestamp-nanos": (1, 10**9),
    "io.debezium.time.NanoTimestamp": (1, 10**9),
}


class AvroSchemaError(Exception):
    pass


def compile_schema(text: str, references: Iterable[str], wanted: Wanted) -> machine.Program:
    """`references` are the schemas whose named types it uses."""
    compiler = _Compiler()
    try:
        schema = json.loads(text)
        for each in (*map(json.loads, references), schema):
            compiler.define(each, "")
        return compiler.program(schema, wanted)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        raise AvroSchemaError("it is not a valid Avro schema") from None


class _Compiler:
    def __init__(self) -> None:
        self._named: dict[str, dict[str, Any]] = {}
        self._code: list[list[int]] = []
        self._literals: list[bytes] = []
        self._first_symbols: dict[str, int] = {}
        self._calls: list[tuple[int, str, Wanted]] = []

    def define(self, schema: Any, namespace: str) -> None:
        """Note the named types in `schema`."""
        if isinstance(schema, list):
            for branch in schema:
                self.define(branch, namespace)
        elif isinstance(schema, dict):
            if schema["type"] in _NAMED:
                name = _full_name(schema, namespace)
                self._named[name], namespace = schema, name.rpartition(".")[0]
            fields = schema["fields"] if schema["type"] in ("record", "error") else ()
            inner = [schema.get(key) for key in ("type", "items", "values")]
            self.define([*inner, *(field["type"] for field in fields)], namespace)

    def program(self, schema: Any, wanted: Wanted) -> machine.Program:
        self._value(schema, "", wanted)
        self._emit(machine.HALT)
        # A record's code is written once for all its uses, which lets it contain itself.
        places: dict[tuple[str, Wanted], int] = {}
        while self._calls:
            call, name, wanted = self._calls.pop()
            if (name, wanted) not in places:
                places[name, wanted] = len(self._code)
                self._record(name, wanted)
            self._code[call][1] = places[name, wanted]
        return machine.Program(
            np.array(self._code, np.int64),
            np.frombuffer(b"".join(self._literals), np.uint8),
            np.array([0, *accumulate(map(len, self._literals))], np.int64),
        )

    def _value(self, schema: Any, namespace: str, wanted: Wanted) -> None:
        if isinstance(schema, list):
            self._union(schema, namespace, wanted)
            return
        details = schema if isinstance(schema, dict) else {}
        kind = details.get("type", schema)
        time = _TIME_UNITS.get(str(details.get("logicalType") or details.get("connect.name")))
        if not isinstance(kind, str):
            self._value(details["type"], namespace, wanted)
        elif kind == "null":
            self._literal(encode(None))
        elif time and kind in ("int", "long"):
            self._emit(machine.TIME, *time)
        elif kind in _PLAIN:
            self._emit(*_PLAIN[kind])
        elif kind in ("string", "bytes"):
            self._bytes({**details, "type": kind}, -1, wanted)
        elif kind in ("array", "map"):
            self._collection(details, namespace, wanted if wanted == _NOTHING else None)
        elif kind in _NAMED:
            self._use(_full_name(details, namespace), wanted)
        else:
            local = f"{namespace}.{kind}"
            self._use(local if "." not in kind and local in self._named else kind, wanted)

    def _use(self, name: str, wanted: Wanted) -> None:
        if (schema := self._named.get(name)) is None:
            raise AvroSchemaError(f"it uses the type {shown(name)}, which nothing defines")
        if schema["type"] == "fixed":
            self._bytes(schema, max(0, schema["size"]), wanted)
        elif schema["type"] == "enum":
            if name not in self._first_symbols:
                self._first_symbols[name] = len(self._literals)
                self._literals += [encode(str(symbol)) for symbol in schema["symbols"]]
            self._emit(machine.ENUM, self._first_symbols[name], len(schema["symbols"]))
        else:
            self._calls.append((self._emit(machine.CALL), name, wanted))

    def _record(self, name: str, wanted: Wanted) -> None:
        fields = [(each["type"], *_choice(each, wanted)) for each in self._named[name]["fields"]]
        kept = sum(inner != _NOTHING for _, _, inner in fields)
        self._literal(bytes([_MAP_32]) + kept.to_bytes(4))
        for schema, key, inner in fields:
            # Inside a field that is dropped, nothing needs dropping again.
            dropped = inner == _NOTHING and wanted != _NOTHING
            if dropped:
                self._emit(machine.MARK)
            elif inner != _NOTHING:
                self._literal(encode(key))
            self._value(schema, name.rpartition(".")[0], inner)
            if dropped:
                self._emit(machine.DROP)
        self._emit(machine.RETURN)

    def _union(self, branches: list[Any], namespace: str, wanted: Wanted) -> None:
        self._emit(machine.UNION, len(branches))
        entries, exits = [self._emit(machine.JUMP) for _ in branches], []
        for entry, branch in zip(entries, branches, strict=True):
            self._point_here(entry)
            self._value(branch, namespace, wanted)
            exits.append(self._emit(machine.JUMP))
        for jump in exits:
            self._point_here(jump)

    def _collection(self, schema: dict[str, Any], namespace: str, wanted: Wanted) -> None:
        is_map = schema["type"] == "map"
        self._emit(machine.OPEN, _MAP_32 if is_map else _ARRAY_32)
        loop = self._emit(machine.NEXT)
        if is_map:
            self._value("string", namespace, wanted)
        self._value(schema["values" if is_map else "items"], namespace, wanted)
        self._emit(machine.JUMP, loop)
        self._point_here(loop)

    def _bytes(self, schema: dict[str, Any], size: int, wanted: Wanted) -> None:
        if wanted == _NOTHING:
            self._emit(machine.SKIP, size)
        elif schema["type"] == "string":
            self._emit(machine.STRING, size)
        elif schema.get("logicalType") != "decimal":
            self._emit(machine.HEX, size)
        elif 0 <= (scale := int(schema.get("scale", 0))) <= machine.MAX_SCALE:
            self._emit(machine.DECIMAL, size, scale)
        else:
            raise AvroSchemaError(f"a decimal's scale is not from 0 to {machine.MAX_SCALE}")

    def _literal(self, packed: bytes) -> None:
        self._emit(machine.LITERAL, len(self._literals))
        self._literals.append(packed)

    def _emit(self, operation: int, a: int = 0, b: int = 0) -> int:
        self._code.append([operation, a, b])
        return len(self._code) - 1

    def _point_here(self, instruction: int) -> None:
        self._code[instruction][1] = len(self._code)


def _full_name(schema: dict[str, Any], namespace: str) -> str:
    name: str = schema["name"]
    if schema.get("namespace") is not None:
        namespace = schema["namespace"]
    return f"{namespace}.{name}" if namespace and "." not in name else name


def _choice(field: dict[str, Any], wanted: Wanted) -> tuple[str, Wanted]:
    """The name that a field is read under, which may be a former one, and what is wanted of it."""
    for name in map(str, (field["name"], *field.get("aliases", ()))):
        if wanted is None or name in wanted:
            return name, None
        prefix = f"{name}."
        if inner := frozenset(w.removeprefix(prefix) for w in wanted if w.startswith(prefix)):
            return name, inner
    return "", _NOTHING

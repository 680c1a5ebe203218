"""Rewriting a writer's Avro schema, so that fastavro gives values that the rules for JSON fit."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from operator import itemgetter
from typing import Any

from driftline.decoding.values import short_repr

# The dotted names that are read below some place. None is everything.
Wanted = frozenset[str] | None
# Called with each record or null, after the number of values that it counts as.
Budget = Callable[[int, Any], Any]

MAX_DECIMAL_BYTES, MAX_SCALE = 255, 127
# Within this depth, a schema whose every leaf takes a byte gives few values for each byte.
_PLAIN_DEPTH = 12
_NOTHING: Wanted = frozenset()
_NAMED = ("record", "error", "enum", "fixed")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Nanoseconds in a unit. Debezium's types go by `connect.name`.
_TIME_UNITS = {
    name: nanoseconds
    for nanoseconds, logical, debezium in [
        (86_400 * 10**9, "date", "Date"),
        (10**6, "timestamp-millis", "Timestamp"),
        (10**3, "timestamp-micros", "MicroTimestamp"),
        (1, "timestamp-nanos", "NanoTimestamp"),
    ]
    for name in (logical, f"local-{logical}", f"io.debezium.time.{debezium}")
}


class AvroSchemaError(Exception):
    """A schema cannot be used."""


class NeedsBudgetError(Exception):
    """A schema may give many values for each byte."""


class SchemaRewriter:
    """Rewrites the last of `schemas` with its names resolved, aliases applied and hooks added.

    A reader's schema could do some of this, but fastavro would resolve it anew for each record.
    """

    def __init__(self, schemas: list[Any], budget: Budget | None) -> None:
        self.field_count = 0
        self._schema, self._budget = schemas[-1], budget
        self._named: dict[str, dict[str, Any]] = {}
        self._records: dict[tuple[str, Wanted, int], Any] = {}
        self._define(schemas, "")

    def root(self, wanted: Wanted) -> dict[str, Any]:
        """The rewritten schema, marked as parsed so that fastavro does not parse it again."""
        schema = self._value(self._schema, "", wanted, 0)
        if not isinstance(schema, dict) or schema["type"] != "record":
            wrapper = {"type": "record", "fields": [{"name": "value", "type": schema}]}
            schema = _hooked(wrapper, itemgetter("value"))
        return {**_parsed_record(), **schema}

    def _define(self, schema: Any, namespace: str) -> None:
        if isinstance(schema, list):
            for branch in schema:
                self._define(branch, namespace)
        elif isinstance(schema, dict):
            if schema["type"] in _NAMED:
                name = _full_name(schema, namespace)
                self._named[name], namespace = schema, name.rpartition(".")[0]
            fields = schema["fields"] if schema["type"] in ("record", "error") else ()
            inner = [schema.get(key) for key in ("type", "items", "values")]
            self._define([*inner, *(field["type"] for field in fields)], namespace)

    def _value(self, schema: Any, namespace: str, wanted: Wanted, depth: int) -> Any:
        if isinstance(schema, list):
            # A union's null is paid for by the byte that chooses it.
            return [s if s == "null" else self._value(s, namespace, wanted, depth) for s in schema]
        details = schema if isinstance(schema, dict) else {}
        kind = details.get("type", schema)
        if not isinstance(kind, str):
            return self._value(details["type"], namespace, wanted, depth)
        if kind == "null":
            return self._counted({"type": "null"}, 1, unbounded=True)
        if kind in ("array", "map"):
            key = "items" if kind == "array" else "values"
            inner = self._value(details[key], namespace, None if wanted else wanted, depth)
            return {"type": kind, key: inner}
        if kind in ("boolean", "int", "long", "float", "double", "string", "bytes"):
            return _scalar(kind, details, wanted)
        name = _full_name(details, namespace) if kind in _NAMED else kind
        if kind not in _NAMED and "." not in kind and f"{namespace}.{kind}" in self._named:
            name = f"{namespace}.{kind}"
        if (named := self._named.get(name)) is None:
            raise AvroSchemaError(f"it uses the type {short_repr(name)}, which nothing defines")
        if named["type"] in ("enum", "fixed"):
            return _scalar(named["type"], named, wanted)
        return self._record(name, wanted, depth)

    def _record(self, name: str, wanted: Wanted, depth: int) -> Any:
        """Made once for all its uses, which lets it contain itself."""
        if (key := (name, wanted, 0 if self._budget else depth)) not in self._records:
            declared, fields = self._named[name]["fields"], list[Any]()
            record, unbounded = {"type": "record", "fields": fields}, depth > _PLAIN_DEPTH
            self._records[key] = self._counted(record, 1 + len(declared), unbounded or not declared)
            self.field_count += 2 * len(declared)
            for field in declared:
                read_as, inner = _field_name(field, wanted)
                schema = self._value(field["type"], name.rpartition(".")[0], inner, depth + 1)
                fields.append({"name": read_as, "type": schema})
        return self._records[key]

    def _counted(self, schema: dict[str, Any], values: int, unbounded: bool) -> dict[str, Any]:
        if self._budget:
            return _hooked(schema, partial(self._budget, values))
        if unbounded:
            raise NeedsBudgetError
        return schema


def _scalar(kind: str, details: dict[str, Any], wanted: Wanted) -> Any:
    if kind == "enum":
        # A list would take a negative index.
        return {"type": kind, "symbols": dict(enumerate(map(str, details["symbols"])))}
    if kind not in ("bytes", "fixed"):
        unit = _TIME_UNITS.get(str(details.get("logicalType") or details.get("connect.name")))
        if unit and kind in ("int", "long") and wanted != _NOTHING:
            return _hooked({"type": "long"}, partial(_time, unit))
        return "bytes" if kind == "string" and wanted == _NOTHING else kind
    binary = {"type": kind, "size": int(details["size"]) if kind == "fixed" else 1}
    if binary["size"] not in range(1, 2**31):
        raise AvroSchemaError("the size of a fixed type is not from 1 byte to 2 GiB")
    if wanted == _NOTHING:
        return binary
    if details.get("logicalType") != "decimal":
        return _hooked(binary, lambda data: f"0x{data.hex()}")
    if not 0 <= (scale := int(details.get("scale", 0))) <= MAX_SCALE:
        raise AvroSchemaError(f"a decimal's scale is not from 0 to {MAX_SCALE}")
    return _hooked(binary, partial(_decimal, 10**scale))


def _time(nanoseconds: int, count: int) -> datetime | None:
    """A time that no calendar shows, such as the largest long for `never`, is missing."""
    try:
        return _EPOCH + timedelta(0, 0, count * nanoseconds // 1000)
    except OverflowError:
        return None


def _decimal(divisor: int, digits: bytes) -> float:
    if len(digits) > MAX_DECIMAL_BYTES:
        raise OverflowError
    unscaled = int.from_bytes(digits, signed=True)
    return unscaled / divisor if divisor > 1 else unscaled


def _hooked(schema: dict[str, Any], hook: Callable[[Any], Any]) -> dict[str, Any]:
    """`schema` as a logical type of our own, whose values fastavro passes through `hook`."""
    return schema | {"logicalType": "driftline", "hook": hook}


@cache
def _parsed_record() -> Any:
    """Registers the logical type. fastavro is an extra, and so is imported late."""
    import fastavro

    readers: dict[str, Any] = fastavro.read.LOGICAL_READERS
    for kind in ("null", "long", "bytes", "fixed", "record"):
        readers[f"{kind}-driftline"] = lambda value, schema, _: schema["hook"](value)
    return fastavro.parse_schema({"type": "record", "name": "Root", "fields": []})


def _full_name(schema: dict[str, Any], namespace: str) -> str:
    name: str = schema["name"]
    if schema.get("namespace") is not None:
        namespace = schema["namespace"]
    return f"{namespace}.{name}" if namespace and "." not in name else name


def _field_name(field: dict[str, Any], wanted: Wanted) -> tuple[str | None, Wanted]:
    """The name that a field is read under, which may be a former one, and what is wanted of it."""
    for name in map(str, (field["name"], *field.get("aliases", ()))):
        if wanted is None or name in wanted:
            return name, None
        prefix = f"{name}."
        if inner := frozenset(w.removeprefix(prefix) for w in wanted if w.startswith(prefix)):
            return name, inner
    return None, _NOTHING

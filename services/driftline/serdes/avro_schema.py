"""Rewriting a writer's Avro schema, so that fastavro gives values that the rules for JSON fit."""

from collections.abc import Callable
from functools import cache, partial
from operator import itemgetter
from typing import Any

from driftline.decoding.values import short_repr
from driftline.decoding.wrappers import MAX_SCALE, TIME_UNITS, as_decimal, as_time
from driftline.serdes.fields import NOTHING, SchemaError, Wanted, as_hex, wanted_as

# Called with each record or null, after the number of values that it counts as.
Budget = Callable[[int, Any], Any]

# Within this depth, a schema whose every leaf takes a byte gives few values for each byte.
_PLAIN_DEPTH = 12
_NAMED = ("record", "error", "enum", "fixed")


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
            raise SchemaError(f"it uses the type {short_repr(name)}, which nothing defines")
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
                names = map(str, (field["name"], *field.get("aliases", ())))
                read_as, inner = wanted_as(names, wanted)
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
        unit = TIME_UNITS.get(str(details.get("logicalType") or details.get("connect.name")))
        if unit and kind in ("int", "long") and wanted != NOTHING:
            return _hooked({"type": "long"}, partial(as_time, unit))
        return "bytes" if kind == "string" and wanted == NOTHING else kind
    binary = {"type": kind, "size": int(details["size"]) if kind == "fixed" else 1}
    if binary["size"] not in range(1, 2**31):
        raise SchemaError("the size of a fixed type is not from 1 byte to 2 GiB")
    if wanted == NOTHING:
        return binary
    if details.get("logicalType") != "decimal":
        return _hooked(binary, as_hex)
    if not 0 <= (scale := int(details.get("scale", 0))) <= MAX_SCALE:
        raise SchemaError(f"a decimal's scale is not from 0 to {MAX_SCALE}")
    return _hooked(binary, partial(as_decimal, scale))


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

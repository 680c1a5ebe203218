"""Values in a serializer's wrapping: Avro's JSON unions, Mongo's extended JSON, Connect's types."""

import re
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import Any

import msgspec

MAX_DECIMAL_BYTES, MAX_SCALE = 255, 127
# The two fields of what Kafka Connect's JsonConverter writes.
SCHEMA, PAYLOAD = "schema", "payload"
# Nanoseconds in a unit, by the type's name in Avro, Connect or Debezium.
TIME_UNITS = {
    name: nanoseconds
    for nanoseconds, avro, connect in [
        (86_400 * 10**9, "date", "Date"),
        (10**6, "timestamp-millis", "Timestamp"),
        (10**3, "timestamp-micros", "MicroTimestamp"),
        (1, "timestamp-nanos", "NanoTimestamp"),
    ]
    for name in (
        avro,
        f"local-{avro}",
        f"io.debezium.time.{connect}",
        f"org.apache.kafka.connect.data.{connect}",
    )
}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CONNECT_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_MISFITS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
# A union's branch must hold its own type, so that `{"bytes": 512}` stays an object.
_BRANCHES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(["int", "long"], (int,)),
    **dict.fromkeys(["float", "double"], (int, float, str)),
    **dict.fromkeys(["string", "bytes"], (str,)),
    "boolean": (bool,),
    "array": (list,),
    "map": (dict,),
}
_FULL_NAME = re.compile(r"(?:\w+\.)+[A-Z]\w*")

Converter = Callable[[Any], Any]


def as_time(nanoseconds: int, count: int, seconds: int = 0) -> datetime | None:
    """`count` units and `seconds` after 1970. A time that no calendar shows is missing."""
    try:
        return _EPOCH + timedelta(0, seconds, count * nanoseconds // 1000)
    except OverflowError:
        return None


def as_decimal(scale: int, digits: bytes) -> float:
    if len(digits) > MAX_DECIMAL_BYTES or abs(scale) > MAX_SCALE:
        raise OverflowError
    unscaled = int.from_bytes(digits, signed=True)
    number: float = unscaled / 10**scale if scale > 0 else unscaled * 10**-scale
    return number


def _decimal_from_text(scale: int, text: str) -> float:
    """Bytes are base64 in JSON, and hex once they are read from Avro."""
    is_hex = re.fullmatch("0x(?:[0-9a-f]{2})+", text)
    return as_decimal(scale, bytes.fromhex(text[2:]) if is_hex else b64decode(text, validate=True))


def _mongo_date(value: Any) -> Any:
    count = int(value["$numberLong"]) if type(value) is dict else value
    return count if type(count) is str else as_time(10**6, count)


_MONGO: dict[str, Converter] = {
    **dict.fromkeys(["$numberInt", "$numberLong"], int),
    **dict.fromkeys(["$numberDouble", "$numberDecimal"], float),
    **dict.fromkeys(["$oid", "$uuid", "$symbol"], str.__str__),
    "$date": _mongo_date,
    "$timestamp": lambda value: as_time(10**9, value["t"]),
    "$binary": lambda value: str.__str__(value["base64"]),
}
_TAG = re.compile(rf"\.(?:{'|'.join(map(re.escape, [*_BRANCHES, *_MONGO]))})(?=\.|$)")


def unwrapped(value: Any) -> Any:
    """What a wrapper holds. Anything else, such as a broken wrapper, is given back as it is."""
    if type(value) is not dict or len(value) > 2:
        return value
    with suppress(*_MISFITS):
        if value.keys() == {"scale", "value"}:  # Debezium's VariableScaleDecimal
            return _decimal_from_text(value["scale"], value["value"])
        ((tag, inner),) = value.items()
        if tag in _MONGO:
            return _MONGO[tag](inner)
        if type(inner) in _BRANCHES.get(tag, ()):
            return inner
        if type(inner) in (dict, str) and _FULL_NAME.fullmatch(tag):
            return unwrapped(inner)
    return value


def without_tags(name: str) -> str:
    """A dotted name that reaches into a wrapper, such as `amount.double`, as that of its value."""
    return _TAG.sub("", name)


def object_in_text(value: Any) -> dict[str, Any] | None:
    """The object that a string holds as JSON, if it does."""
    if type(value) is str and value.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            found: dict[str, Any] = msgspec.json.decode(value)
            return found
    return None


def is_connect_envelope(record: dict[str, Any]) -> bool:
    if record.keys() != {SCHEMA, PAYLOAD}:
        return False
    schema = record[SCHEMA]
    return schema is None or (type(schema) is dict and "type" in schema)


def with_logical_types(schema: Any, payload: Any) -> Any:
    """A Connect envelope's payload, with decimals and times as its schema describes them."""
    try:
        convert = _converter_for(msgspec.json.encode(schema)) if schema else None
    except _MISFITS:
        return payload
    return convert(payload) if convert else payload


@lru_cache(maxsize=16)
def _converter_for(schema: bytes) -> Converter | None:
    """Every record repeats its schema, which is often most of its bytes."""
    return _converter(msgspec.json.decode(schema))


def _converter(schema: dict[str, Any]) -> Converter | None:
    """None if nothing under this schema needs converting."""
    name = schema.get("name")
    if name == _CONNECT_DECIMAL:
        return partial(_converted, str, _decimal_from_text, int(schema["parameters"]["scale"]))
    if name in TIME_UNITS:
        return partial(_converted, int, as_time, TIME_UNITS[name])
    if schema["type"] == "map" and (each := _converter(schema["values"])):
        return lambda value: _with_fields(value, lambda key: each)
    fields = {field["field"]: _converter(field) for field in schema.get("fields", ())}
    return (lambda value: _with_fields(value, fields.get)) if any(fields.values()) else None


def _converted(kind: type, convert: Callable[[int, Any], Any], setting: int, value: Any) -> Any:
    try:
        return convert(setting, value) if type(value) is kind else value
    except _MISFITS:
        return value


def _with_fields(value: Any, converter_of: Callable[[str], Converter | None]) -> Any:
    if type(value) is not dict:
        return value
    return {k: convert(v) if (convert := converter_of(k)) else v for k, v in value.items()}

"""Protobuf's well-known types, as the single values that they stand for."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from driftline.decoding.wrappers import as_decimal, as_time


def _date(year: int, month: int, day: int) -> datetime | None:
    """A date without its year or its day is missing."""
    try:
        return datetime(year, month, day, tzinfo=UTC)
    except ValueError:
        return None


def _itself(value: Any) -> Any:
    return value


def _chosen(*choices: Any) -> Any:
    return next((choice for choice in choices if choice is not None), None)


_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")

# For each type, the fields that make its value, and the function that takes them.
WELL_KNOWN: dict[str, tuple[tuple[str, ...], Callable[..., Any]]] = {
    **{f"google.protobuf.{kind}Value": (("value",), _itself) for kind in _WRAPPED},
    "google.protobuf.Timestamp": (("nanos", "seconds"), partial(as_time, 1)),
    "google.protobuf.Duration": (("seconds", "nanos"), lambda s, n: s + n / 1e9),
    "google.protobuf.FieldMask": (("paths",), ",".join),
    "google.protobuf.Struct": (("fields",), _itself),
    "google.protobuf.ListValue": (("values",), _itself),
    "google.protobuf.Value": (
        ("number_value", "string_value", "bool_value", "struct_value", "list_value"),
        _chosen,
    ),
    "google.type.Date": (("year", "month", "day"), _date),
    "google.type.Decimal": (("value",), _itself),
    "confluent.type.Decimal": (
        ("scale", "value"),
        lambda scale, digits: as_decimal(scale, bytes.fromhex(digits[2:])),
    ),
}

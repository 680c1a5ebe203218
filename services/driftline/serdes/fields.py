"""What Avro and Protobuf share: which fields are read, how, and up to what limit."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from driftline.decoding.bodies import Unreadable

# The dotted names that are read below some place. None is everything.
Wanted = frozenset[str] | None
NOTHING: Wanted = frozenset()

MAX_DECIMAL_BYTES, MAX_SCALE = 255, 127
# Some values take no bytes, so a short record could otherwise ask for endless work.
MAX_VALUES, VALUES_PER_BYTE = 2**20, 32
UNFOLDS = Unreadable(
    "too_large",
    f"the record unfolds to over {MAX_VALUES:,} values, or {VALUES_PER_BYTE} for each byte",
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class SchemaError(Exception):
    """A writer's schema cannot be used."""


def wanted_as(names: Iterable[str], wanted: Wanted) -> tuple[str | None, Wanted]:
    """Which of a field's names it is read under, if any, and what is wanted of it."""
    for name in names:
        if wanted is None or name in wanted:
            return name, None
        prefix = f"{name}."
        if inner := frozenset(w.removeprefix(prefix) for w in wanted if w.startswith(prefix)):
            return name, inner
    return None, NOTHING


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


def as_hex(data: bytes) -> str:
    return f"0x{data.hex()}"

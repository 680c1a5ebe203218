"""What Avro and Protobuf share: which fields are read, how, and up to what limit."""

from collections.abc import Iterable
from itertools import product

from driftline.decoding.bodies import Unreadable

# The dotted names that are read below some place. None is everything.
Wanted = frozenset[str] | None
NOTHING: Wanted = frozenset()

# Some values take no bytes, so a short record could otherwise ask for endless work.
MAX_VALUES, VALUES_PER_BYTE = 2**20, 32
UNFOLDS = Unreadable(
    "too_large",
    f"the record unfolds to over {MAX_VALUES:,} values, or {VALUES_PER_BYTE} for each byte",
)


class SchemaError(Exception):
    """A writer's schema cannot be used."""


def wanted_as(names: Iterable[str], wanted: Wanted) -> tuple[str | None, Wanted]:
    """Which of a field's names it is read under, if any, and what is wanted of it."""
    # Spelled as wanted, if possible. Otherwise decoding will settle the letter case.
    for fold, name in product((str.__str__, str.casefold), names):
        if wanted is None or fold(name) in map(fold, wanted):
            return name, None
        size = len(name) + 1
        if inner := frozenset(w[size:] for w in wanted if fold(w[:size]) == fold(f"{name}.")):
            return name, inner
    return None, NOTHING


def as_hex(data: bytes) -> str:
    return f"0x{data.hex()}"

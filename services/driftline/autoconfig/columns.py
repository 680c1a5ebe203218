"""What one column holds: a feature of some type, or something that no learner can use."""

from dataclasses import dataclass
from enum import StrEnum
from statistics import median

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftline.autoconfig.names import (
    names_a_code,
    names_a_date,
    names_a_serial,
    names_a_time,
    names_an_entity,
    names_metadata,
)
from driftline.autoconfig.sample import TableSample
from driftline.decoding.timestamps import are_like_days, looks_like_timestamp, read_instants
from driftline.decoding.values import is_padded_base64
from driftline.decoding.wrappers import object_in_text
from driftline.records.categories import MAX_CATEGORY_LENGTH, category_text, truth_of
from driftline.records.schema import FeatureType, columns_of
from driftline.sources.source import ID_COLUMN

# Fewer values than this may all differ by chance.
FEWEST_TO_JUDGE = 12
# Enough to tell text apart, and quick on a wide table.
_TEXTS_READ = 5000
_GLANCE = 32
_MOSTLY = 0.9
_TWOS_MISSED = 5
_MOST_STRAYS = 0.005
# A rule can name a category that comes twice, and once in this many rows.
_RAREST_USEFUL = 1000
_LEAST_USEFUL_SHARE = 0.2
_WORDS_IN_PROSE = 4
_LONG_NUMBER = 10**9
_LOCAL_DATE = r"^\d{1,4}[/.-]\d{1,2}[/.-]\d{2,4}([ T,]+\d{1,2}:\d\d.*)?$"
_SHORT_BASE64 = r"^([A-Za-z0-9+/=]{4}){1,4}$"


class Unusable(StrEnum):
    """Why a column is left out."""

    IDENTIFIER = "an identifier"
    COUNTER = "a counter"
    TEXT = "free text"
    DATE = "dates that are ambiguous or not in ISO 8601"
    SPLIT = "a time whose hour or weekday is a column already"
    BASE64 = "base64, as of a Connect Decimal with no schema: set decimal.format=NUMERIC"
    JSON = "JSON inside text, which is read only in JSON records"
    ENVELOPE = "the change record's envelope"
    METADATA = "a tool's metadata"
    LIST = "a list"
    MAP = "an object with no fixed fields"
    EMPTY = "no value in the sample"
    MIXED = "values of mixed types"
    RARE = "hardly ever present"
    NAMELESS = "a field with no name"
    IGNORED = "as --ignore asks"


@dataclass(frozen=True, slots=True)
class InferredFeature:
    """A column that can be learned from, and its type."""

    type: FeatureType
    remark: str = ""  # why, where the values do not make it plain


ColumnRole = InferredFeature | Unusable


def read_column(sample: TableSample, name: str) -> ColumnRole:
    if not name:
        return Unusable.NAMELESS
    if not name.lower().startswith(sample.root):
        return Unusable.ENVELOPE
    if sample.own_name(name).lower() == ID_COLUMN:
        return Unusable.IDENTIFIER
    if names_metadata(sample.own_name(name)):
        return Unusable.METADATA
    if name in sample.mixed:
        return Unusable.MIXED
    values = sample.values(name)
    if values.is_empty():
        return Unusable.EMPTY
    holds_times = _hold_times(sample, name, values)
    if values.dtype == pl.List and not holds_times:
        return Unusable.LIST
    if sample.from_topic and len(values) * _RAREST_USEFUL < sample.frame.height:
        return Unusable.RARE
    if holds_times:
        taken = not sample.columns.keys().isdisjoint(columns_of(name, "timestamp"))
        return (
            Unusable.SPLIT
            if taken
            else InferredFeature("timestamp", "gives the hour and the weekday")
        )
    if sample.columns[name] == "numeric":
        return _read_numbers(sample, name, values)
    if values.dtype == pl.String:
        return _read_text(name, values.head(_TEXTS_READ))
    return InferredFeature("boolean" if values.dtype == pl.Boolean else "nominal")


def as_numbers(values: pl.Series) -> NDArray[np.float64]:
    """The values as floats, with NaN where there is no finite number."""
    numbers = values.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _hold_times(sample: TableSample, name: str, values: pl.Series) -> bool:
    if sample.columns[name] == "numeric" and names_a_date(name) and _count_days(values):
        return True
    if not any(map(looks_like_timestamp, values.gather([0, len(values) // 2]).to_list())):
        return False
    strays = _MOST_STRAYS * len(values)
    if sample.columns[name] != "numeric":
        return len(read_instants(values.to_list(), np.empty(len(values)))) <= strays
    # An amount or an id can be as large as a time, but is not named like one and does not rise.
    numbers = as_numbers(values)
    rising = len(numbers) >= FEWEST_TO_JUDGE and np.mean(np.diff(numbers) >= 0) > _MOSTLY
    if names_a_code(name) or names_a_serial(name) or not (names_a_time(name) or rising):
        return False
    unlikely = sum(not looks_like_timestamp(value) for value in values.head(_GLANCE))
    unread = read_instants(values.to_list(), np.empty(len(values)))
    return unlikely <= _GLANCE // 10 and len(unread) <= strays


def _count_days(values: pl.Series) -> bool:
    numbers = as_numbers(values)
    return are_like_days(numbers) and not (numbers < 0).any()


def counts_rows(numbers: NDArray[np.float64]) -> bool:
    """Whether they are 0, 1, 2 and so on, or start from 1."""
    return bool(len(numbers) and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())


def _read_numbers(sample: TableSample, name: str, values: pl.Series) -> ColumnRole:
    if values.dtype != pl.String and not names_a_code(name):
        first = values.head(_GLANCE).to_list()
        if set(first) <= {-1, 0, 1} and _are_flags(as_numbers(values)):
            return InferredFeature("nominal")
        if len(set(first)) < _MOSTLY * len(first) or any(number % 1 for number in first):
            return InferredFeature("numeric")
    numbers = as_numbers(values)
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers) or (numbers % 1).any():
        return InferredFeature("numeric")
    if names_a_code(name) or _are_padded_codes(values, numbers):
        if _seldom_repeat(values.head(_TEXTS_READ).unique_counts().to_numpy()):
            return Unusable.IDENTIFIER
        return InferredFeature("nominal", "numbers that are codes")
    if len(numbers) < FEWEST_TO_JUDGE:
        return InferredFeature("numeric")
    if _count_up(sample, name, numbers):
        return Unusable.COUNTER
    # Quantities vary in length, while card and phone numbers do not.
    long = numbers.min() >= _LONG_NUMBER and np.ptp(np.floor(np.log10(numbers))) == 0
    if (long or names_a_serial(name)) and values.n_unique() > _MOSTLY * len(values):
        return Unusable.IDENTIFIER
    return InferredFeature("numeric")


def _are_flags(numbers: NDArray[np.float64]) -> bool:
    """Only 0, 1 and -1, and so many ones that a count would have reached 2 several times."""
    sizes = np.abs(numbers[~np.isnan(numbers)])
    enough = sizes.sum() ** 2 >= 2 * _TWOS_MISSED * len(sizes)
    return bool(enough and ((sizes == 0) | (sizes == 1)).all() and np.nanstd(numbers))


def _are_padded_codes(values: pl.Series, numbers: NDArray[np.float64]) -> bool:
    """As in `02134`. A padded quantity, unlike a code, is sometimes zero."""
    if values.dtype != pl.String or values.str.len_bytes().n_unique() > 1:
        return False
    return bool(values.str.starts_with("0").any() and len(values[0]) > 2 and numbers.min() > 0)


def _count_up(sample: TableSample, name: str, numbers: NDArray[np.float64]) -> bool:
    if sample.from_topic:
        return bool(np.mean(np.diff(numbers) > 0) > _MOSTLY)
    return name in (next(iter(sample.columns)), list(sample.columns)[-1]) and counts_rows(numbers)


def _read_text(name: str, values: pl.Series) -> ColumnRole:
    distinct: list[str] = values.unique(maintain_order=True).head(_GLANCE).to_list()
    spelled = set(map(category_text, distinct))
    if spelled & {"true", "false"} and None not in map(truth_of, spelled):
        return InferredFeature("boolean")
    if len(distinct) >= FEWEST_TO_JUDGE:
        if all(map(object_in_text, distinct)):
            return Unusable.JSON
        is_key = names_a_code(name) or names_an_entity(name)
        if (
            not is_key
            and any(map(is_padded_base64, distinct))
            and values.str.contains(_SHORT_BASE64).all()
        ):
            return Unusable.BASE64
    if all(text.startswith("[") and text.endswith("]") for text in distinct) and (
        values.str.contains(r"""^\[(\]|["'{\[]|-?[\d.]+(\]|, ?\d))""").all()
    ):
        return Unusable.LIST
    if distinct[0][:1].isdigit() and len(distinct) > 2 and values.str.contains(_LOCAL_DATE).all():
        return Unusable.DATE
    if median(map(len, distinct)) > MAX_CATEGORY_LENGTH:
        return Unusable.TEXT
    if 2 * len(distinct) < FEWEST_TO_JUDGE:
        return InferredFeature("nominal")
    counts = values.unique_counts().to_numpy()
    if median(len(text.split()) for text in distinct) >= _WORDS_IN_PROSE and np.median(counts) < 2:
        return Unusable.TEXT
    return Unusable.IDENTIFIER if _seldom_repeat(counts) else InferredFeature("nominal")


def _seldom_repeat(counts: NDArray[np.integer]) -> bool:
    rows = int(counts.sum())
    useful = counts[counts >= max(2, rows / _RAREST_USEFUL)].sum()
    return bool(rows >= FEWEST_TO_JUDGE and useful < _LEAST_USEFUL_SHARE * rows)

"""Timestamps as an event's time, or as an hour and a weekday.

All are in UTC, so that one instant gives one answer however it is spelled. A time without an
offset is taken as it stands.
"""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.values import RowErrors, is_blank, short_repr
from driftline.decoding.wrappers import unwrapped
from driftline.records.categories import category_code
from driftline.records.metadata import NO_TIME

# Seconds, milliseconds, microseconds and nanoseconds: each unit ends in the year 5138.
UNIT_ENDS = (10**11, 10**14, 10**17, 10**20)
# As seconds these are a few weeks of 1970; far more often they are a date such as 20240302.
COMPACT_DATES = (19000101, 20991231)
_LIKELY_SECONDS = (946_684_800, 4_102_444_800)  # the years 2000 to 2099
# Smaller numbers count days: from 1970 or, past what would be 2050, as spreadsheets do.
FIRST_DAY, FIRST_SHEET_DAY, END_OF_DAYS = -36_525, 29_221, 73_051
SHEET_DAYS_TO_1970 = 25_569
_DAY_OF_2000 = 10_957
DAYS_AS_EVENT_TIME = (
    "holds numbers that may be days, but an event's time takes them for seconds since 1970. "
    "Save the column as dates."
)

# Each shape of a date that is not in ISO 8601, and what it may mean.
DATE_FORMATS = {
    r"\d{4}/\d\d?/\d\d?": ["%Y/%m/%d"],
    r"\d\d?\.\d\d?\.\d{4}": ["%d.%m.%Y"],
    r"\d\d?/\d\d?/\d{4}": ["%d/%m/%Y", "%m/%d/%Y"],
    r"\d\d?/\d\d?/\d\d": ["%d/%m/%y", "%m/%d/%y"],
    r"\d\d?-\d\d?-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d?-[A-Z]{3}-\d{4}": ["%d-%m-%Y"],
    r"\d\d?-[A-Z]{3}-\d\d": ["%d-%m-%y"],
    r"\d\d? [A-Z]{3,9} \d{4}": ["%d %m %Y"],
    r"[A-Z]{3,9} \d\d?, \d{4}": ["%m %d, %Y"],
    r"[A-Z]{3,9} \d\d? \d{4}": ["%m %d %Y"],
}
_LOCAL_TIME = re.compile(
    rf"(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? )?({'|'.join(DATE_FORMATS)})"
    r"(?:[ T,]+(\d\d?):(\d\d)(:\d\d(?:\.\d+)?)?(?:\s?([AP])M)?(?: ?([+-]\d\d:?\d\d))?)?"
)
_MONTHS = (
    *("JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE", "JULY", "AUGUST", "SEPTEMBER"),
    *("OCTOBER", "NOVEMBER", "DECEMBER"),
)
_PRINTED_PARTS = re.compile(r"\[\d{4}(?:, ?\d{1,9}){2,6}\]")

_EPOCH, _EPOCH_UTC = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"([+-]?[0-9]{1,20})|[+-]?[0-9]+(?:[.,][0-9]*)?(?:E[+-]?[0-9]+)?")
_ZONE_NAME = re.compile(r" ?(?:UTC|GMT)$|(?<=[+-]\d\d:\d\d)\[[\w/+-]+\]$|(?<=Z)\[[\w/+-]+\]$")
_LEAP_SECOND = re.compile(r"(?<=:\d\d):60")
_LONGEST_TEXT = 80

_WEEKDAY_NAMES: dict[float, str] = {}
# 1 January 1970 was a Thursday.
WEEKDAYS = ("Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed")
WEEKDAY_CODES = np.array([category_code(day, _WEEKDAY_NAMES) for day in WEEKDAYS])


def looks_like_timestamp(value: object) -> bool:
    """Whether a value is probably a time. Of numbers, only those of 2000 to 2099 count."""
    seconds = _seconds(value)
    if seconds is None or math.isnan(seconds):
        return False
    return not _is_number(value) or _LIKELY_SECONDS[0] <= seconds < _LIKELY_SECONDS[1]


def are_like_days(numbers: NDArray[np.float64]) -> bool:
    """Whether all that are present could be day counts of this century."""
    present = numbers[numbers >= 0]
    return bool(len(present) and present.min() >= _DAY_OF_2000 and present.max() < END_OF_DAYS)


def read_timestamps(values: Sequence[Any], out: NDArray[np.float64]) -> RowErrors:
    """As `read_instants`, but a small number counts days.

    An event's time does not read them so, since a stream's seconds may well count from 0.
    """
    errors = read_instants(values, out)
    for row in np.flatnonzero((out >= FIRST_DAY) & (out < END_OF_DAYS)).tolist():
        if _is_number(values[row]):
            if (days := float(out[row])) >= FIRST_SHEET_DAY:
                out[row] = round((days - SHEET_DAYS_TO_1970) * 86_400)
            elif days.is_integer():
                out[row] = days * 86_400
    return errors


def date_formats(text: str) -> list[str]:
    """What a date in a local spelling may mean. Empty if the text is no such date."""
    found = _LOCAL_TIME.fullmatch(text.upper())
    return _formats_of(found[1]) if found else []


def as_iso(text: str, date_format: str | None = None) -> str | None:
    """A date in a local spelling, with any time, in ISO 8601. None if it is none.

    Args:
        date_format: which of `date_formats` holds. Without it, an ambiguous shape is no date.
    """
    if not (found := _LOCAL_TIME.fullmatch(text.upper())):
        return None
    day, hour, minute, second, half, offset = found.groups("")
    if not (iso := _iso_day(day, date_format)) or not hour:
        return iso
    hours = int(hour) % 12 + 12 * (half == "P") if half else int(hour)
    if int(hour) > (12 if half else 23) or minute > "59" or second[1:3] > "59":
        return None
    return f"{iso} {hours:02}:{minute}{second or ':00'}{offset}"


def _formats_of(day: str) -> list[str]:
    return next(formats for shape, formats in DATE_FORMATS.items() if re.fullmatch(shape, day))


@lru_cache(maxsize=16_384)
def _iso_day(day: str, date_format: str | None) -> str | None:
    if len(formats := _formats_of(day)) > 1 and date_format not in formats:
        return None
    if name := re.search("[A-Z]+", day):  # strptime would read it in the process's language.
        months = (str(at) for at, month in enumerate(_MONTHS, 1) if month.startswith(name[0]))
        day = day.replace(name[0], next(months, "?"))
    try:
        return str(
            datetime.strptime(day, formats[0] if len(formats) == 1 else str(date_format)).date()
        )
    except ValueError:
        return None


def _is_number(value: Any) -> bool:
    value = unwrapped(value)
    return isinstance(value, int | float) or bool(_NUMBER.fullmatch(str(value).strip().upper()))


def read_event_times(values: Sequence[Any]) -> tuple[NDArray[np.int64], RowErrors]:
    """Milliseconds since 1970, and NO_TIME for a value that is missing or an error."""
    seconds = np.empty(len(values))
    errors = read_instants(values, seconds)
    for row in np.flatnonzero(seconds < 0).tolist():
        errors[row] = f"{short_repr(values[row])} is before 1970"
    return np.where(seconds >= 0, np.round(1000 * seconds), NO_TIME).astype(np.int64), errors


def read_instants(values: Sequence[Any], out: NDArray[np.float64]) -> RowErrors:
    """Fill `out` with seconds since 1970, and their fractions."""
    if set(map(type, values)) <= {int, float, type(None)}:
        with suppress(OverflowError):
            out[:] = np.fromiter(values, np.float64, len(values))
            if scale_to_seconds(out):
                return {}
    seconds = list(map(_seconds, values))
    out[:] = np.fromiter(seconds, np.float64, len(values))
    unread = (row for row in np.flatnonzero(np.isnan(out)).tolist() if seconds[row] is None)
    return {row: f"{short_repr(values[row])} is not an ISO 8601 or epoch time" for row in unread}


def scale_to_seconds(numbers: NDArray[np.float64]) -> bool:
    """Turn epoch numbers into seconds in place. False, with no change, if some are unusual."""
    sizes = np.abs(numbers)
    compact = (numbers >= COMPACT_DATES[0]) & (numbers <= COMPACT_DATES[1])
    if (compact | (sizes >= 2**53)).any():
        return False
    finer = sizes >= UNIT_ENDS[0]
    numbers[finer] = numbers[finer] // np.where(sizes[finer] < UNIT_ENDS[1], 1, 1000) / 1000
    return True


def split_instants(
    seconds: NDArray[np.float64], weekdays: NDArray[np.float64], names: dict[float, str]
) -> None:
    """Turn `seconds` into hours in place, and fill `weekdays` with category codes."""
    missing = np.isnan(seconds)
    days, hours = np.divmod(np.floor(np.where(missing, 0, seconds)).astype(np.int64) // 3600, 24)
    seconds[:], weekdays[:] = hours, WEEKDAY_CODES[days % 7]
    seconds[missing] = weekdays[missing] = np.nan
    names.update(_WEEKDAY_NAMES)


def _seconds(value: Any) -> float | None:
    """NaN if `value` is missing, and None if it is no time."""
    if isinstance(value, str):
        # Only the usual spelling: fromisoformat would also take some epoch numbers for dates.
        if value[4:5] == "-":
            try:
                return _since_epoch(datetime.fromisoformat(value))
            except ValueError:
                pass
        return _from_unusual_text(value)
    if isinstance(value, np.datetime64):
        return math.nan if np.isnat(value) else int(value.astype("M8[ms]").astype(np.int64)) / 1000
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in (int, float):
        return _from_number(value)
    if isinstance(value, datetime):
        return _since_epoch(value)
    if isinstance(value, date):
        return (value - _EPOCH.date()).total_seconds()
    if isinstance(value, list | tuple):
        return _from_parts(value)
    if isinstance(value, dict) and (inner := unwrapped(value)) is not value:
        return _seconds(inner)
    return math.nan if value is None else None


def _from_parts(parts: Sequence[Any]) -> float | None:
    """As Jackson writes a time: the year, month and day, and then up to the nanoseconds."""
    if not 3 <= len(parts) <= 7 or set(map(type, parts)) != {int} or parts[0] < 1000:
        return None
    try:
        return _since_epoch(datetime(*parts[:6], *(nanos // 1000 for nanos in parts[6:])))
    except (ValueError, OverflowError):
        return None


def _since_epoch(moment: datetime) -> float:
    elapsed = moment - (_EPOCH_UTC if moment.tzinfo else _EPOCH)
    return elapsed.days * 86_400 + elapsed.seconds + elapsed.microseconds // 1000 / 1000


def _from_unusual_text(text: str) -> float | None:
    if is_blank(text):
        return math.nan
    text = text.strip().upper()
    if len(text) > _LONGEST_TEXT:
        return None
    if number := _NUMBER.fullmatch(text):
        return _from_number(int(text) if number[1] else float(text.replace(",", ".")))
    if _PRINTED_PARTS.fullmatch(text):
        return _from_parts(list(map(int, text[1:-1].split(","))))
    text = _LEAP_SECOND.sub(":59", _ZONE_NAME.sub("", text))
    try:
        return _since_epoch(datetime.fromisoformat(as_iso(text) or text))
    except ValueError:
        return None


def _from_number(number: float) -> float | None:
    if isinstance(number, float) and not math.isfinite(number):
        return math.nan
    if COMPACT_DATES[0] <= number <= COMPACT_DATES[1] and number == int(number):
        with suppress(ValueError):
            return _since_epoch(datetime.fromisoformat(str(int(number))))
    for power, end in enumerate(UNIT_ENDS):
        if abs(number) < end:
            return float(math.floor(number) // 1000 ** (power - 1) / 1000 if power else number)
    return None

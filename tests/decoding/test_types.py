"""Timestamps, booleans and keys, value by value."""

import json
import math
from datetime import UTC, date, datetime, timedelta, timezone
from uuid import UUID

import numpy as np
import polars as pl
import pytest

from driftline import DriftlineError, Model
from driftline.api.inputs import unlabelled_batch
from driftline.decoding.events import Decoder
from driftline.decoding.timestamps import looks_like_timestamp
from driftline.records.categories import category_name
from driftline.records.schema import SupervisedSchema, Target

TIMED = SupervisedSchema(features={"at": "timestamp"}, target=Target(name="y"))
FLAGGED = SupervisedSchema(features={"at": "boolean"}, target=Target(name="y"))
LATE_SATURDAY = datetime(2024, 3, 2, 23, 59, 59, tzinfo=UTC)
SECONDS = int(LATE_SATURDAY.timestamp())


def decoded(schema, *values):
    payloads = [json.dumps({"at": value}).encode() for value in values]
    return Decoder(schema, None).decode(payloads)


def shown(batch):
    return [
        tuple(None if math.isnan(code) else category_name(code, batch.names) for code in row)
        for row in batch.values.T
    ]


@pytest.mark.parametrize(
    "value",
    [
        "2024-03-02T23:59:59Z",
        "2024-03-02t23:59:59z",
        "2024-03-02 23:59:59",
        " 2024-03-02T23:59 ",
        "2024-03-02T23:59:59.999999999",
        "2024-03-02T23:59:60Z",
        "2024-03-03T05:29:59+05:30",
        "2024-03-02T15:59:59-0800",
        "2024-03-03T00:59:59+01:00[Europe/Paris]",
        "2024-03-02 23:59:59 UTC",
        "20240302T235959Z",
        SECONDS,
        SECONDS + 0.999,
        str(SECONDS),
        SECONDS * 1000 + 999,
        f"{SECONDS}999.0",
        SECONDS * 10**6 + 999_999,
        SECONDS * 10**9 + 999_999_999,
        f"{SECONDS}999999999",
    ],
)
def test_every_spelling_of_an_instant_gives_its_hour_and_weekday_in_utc(value):
    assert shown(decoded(TIMED, value).batch) == [("23", "Sat")]
    assert shown(decoded(TIMED, value, "2024-03-04").batch) == [("23", "Sat"), ("0", "Mon")]
    assert shown(unlabelled_batch(pl.DataFrame({"at": [value]}), TIMED)) == [("23", "Sat")]
    assert looks_like_timestamp(value)


@pytest.mark.parametrize("value", ["2024-03-02", "20240302", 20240302, "2024-W09-6"])
def test_a_date_is_its_midnight(value):
    assert shown(decoded(TIMED, value).batch) == [("0", "Sat")]


def test_hours_and_weekdays_match_the_calendar():
    seconds = np.random.default_rng(0).integers(-(10**9), 4 * 10**9, 2000).tolist()
    moments = [datetime(1970, 1, 1) + timedelta(seconds=each) for each in seconds]
    days = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
    expected = [(str(moment.hour), days[moment.weekday()]) for moment in moments]
    assert shown(decoded(TIMED, *seconds).batch) == expected
    assert shown(decoded(TIMED, *map(str, moments)).batch) == expected
    assert shown(unlabelled_batch(pl.DataFrame({"at": moments}), TIMED)) == expected


@pytest.mark.parametrize(
    "rows",
    [
        [[LATE_SATURDAY], [None]],
        [[LATE_SATURDAY.astimezone(timezone(timedelta(hours=9)))], [math.nan]],
        [[np.datetime64("2024-03-02T23:10")], [np.datetime64("NaT")]],
        np.array([["2024-03-02T23:10"], ["NaT"]], "M8[ns]"),
        np.array([["2024-03-02T23:10"], ["NaT"]], "M8[s]"),
        np.array([[SECONDS], [np.nan]]),
        pl.DataFrame({"at": [LATE_SATURDAY, None]}),
        pl.DataFrame({"at": [LATE_SATURDAY, None]}).cast(pl.Datetime("ns", "Asia/Tokyo")),
    ],
)
def test_python_and_polars_times_are_read(rows):
    assert shown(unlabelled_batch(rows, TIMED)) == [("23", "Sat"), (None, None)]


def test_python_and_polars_dates_are_read():
    for rows in ([[date(1969, 12, 31)]], pl.DataFrame({"at": [date(1969, 12, 31)]})):
        assert shown(unlabelled_batch(rows, TIMED)) == [("0", "Wed")]


@pytest.mark.parametrize("schema", [TIMED, FLAGGED])
def test_blanks_are_missing(schema):
    assert np.isnan(decoded(schema, None, "", " ", "-", "?", math.nan).batch.values).sum() == (
        6 * len(schema.feature_names)
    )


@pytest.mark.parametrize(
    "value", ["yesterday", "02/03/2024", "2024-13-01", "23:10", True, [1], {}, 1e30, 10**400]
)
def test_what_is_no_time_is_rejected_alone(value):
    found = decoded(TIMED, SECONDS, value, SECONDS)
    assert [(reject.index, reject.cause) for reject in found.rejects] == [(1, "bad_feature")]
    assert shown(found.batch) == [("23", "Sat")] * 2
    assert not looks_like_timestamp(value)


@pytest.mark.parametrize("value", [None, "", 0, 17, "250000", 3.5e10])
def test_an_ordinary_number_does_not_look_like_a_time(value):
    assert not looks_like_timestamp(value)


def test_a_timestamp_cannot_hide_another_feature():
    with pytest.raises(DriftlineError, match=r"'at' already gives the feature 'at\.hour'"):
        Model({"at": "timestamp", "at.hour": "numeric"}, "y")


def test_booleans_are_read_in_every_spelling():
    yes, no = [True, 1, 1.0, "1", "TRUE", " Yes", "t", "Y"], [False, 0, "0.0", "fAlse", "NO", "n"]
    found = decoded(FLAGGED, *yes, 2, "maybe", [True], *no)
    assert shown(found.batch) == [("true",)] * len(yes) + [("false",)] * len(no)
    assert [reject.index - len(yes) for reject in found.rejects] == [0, 1, 2]
    for column in ([True, False], [1, 0], ["yes", "no"], [1.0, 0.0]):
        batch = unlabelled_batch(pl.DataFrame({"at": column}), FLAGGED)
        assert shown(batch) == [("true",), ("false",)]


@pytest.mark.parametrize(
    ("key", "key_format", "expected"),
    [
        (b"p17", "auto", "p17"),
        ("订单 7".encode(), "auto", "订单 7"),
        ((17).to_bytes(8), "auto", "17"),
        ((-17).to_bytes(4, signed=True), "auto", "-17"),
        (UUID(int=255).bytes, "auto", f"0x{255:032x}"),
        (b"abcd", "integer", str(0x61626364)),
        (b"abcd", "binary", "0x61626364"),
        (b"a\tb", "text", "a\tb"),
    ],
)
def test_a_key_is_an_id(key, key_format, expected):
    decoder = Decoder(TIMED, "$key", key_format=key_format)
    assert decoder.decode([None, b"{", b"{}"], [b"x", b"y", key]).ids == [expected]


@pytest.mark.parametrize(
    ("key", "key_format", "detail"),
    [
        (None, "auto", "the id is missing"),
        (b"\xff", "text", "the key is not UTF-8 text"),
        (b"17", "integer", "the key is not an integer of 4 or 8 bytes"),
        (b"k" * 300, "auto", "the id is longer than 256 characters"),
    ],
)
def test_an_unusable_key_is_rejected(key, key_format, detail):
    (reject,) = Decoder(TIMED, "$key", key_format=key_format).decode([b"{}"], [key]).rejects
    assert (reject.cause, reject.detail) == ("bad_id", f"'$key': {detail}")

import json
import uuid
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

from driftline.autoconfig.columns import Unusable
from driftline.autoconfig.entities import find_time
from driftline.autoconfig.leaks import find_leaks
from driftline.autoconfig.sample import ColumnChoices, TableSample
from driftline.autoconfig.schema import infer
from driftline.errors import DriftlineError
from driftline.evaluation.setup import infer_schema
from driftline.sources.open import open_source

ROWS = 600
rng = np.random.default_rng(0)
X = rng.normal(size=ROWS)
COIN = rng.integers(0, 2, ROWS)
SECONDS = 1_700_000_000 + np.cumsum(rng.integers(1, 900, ROWS))
MOMENTS = [datetime(2024, 1, 1) + timedelta(hours=7 * row) for row in range(ROWS)]


def pick(*values):
    return [values[at] for at in rng.integers(0, len(values), ROWS)]


def listed(values):
    return values.tolist() if isinstance(values, np.ndarray) else values


@pytest.fixture
def inferred(tmp_path):
    def infer(columns, ending="csv", **choices):
        frame = pl.DataFrame({name: listed(values) for name, values in columns.items()})
        path = tmp_path / f"table.{ending}"
        (frame.write_csv if ending == "csv" else frame.write_ndjson)(path)
        choices = ColumnChoices(**choices)
        source = open_source(str(path), text_columns=choices.text_columns)
        return infer_schema(source, choices, labelled=True)

    return infer


COLUMNS = [
    ("amount", X * 100, "numeric"),
    ("visits", rng.integers(0, 5, ROWS), "numeric"),
    ("cents", rng.integers(0, 10**7, ROWS), "numeric"),
    ("orders_per_country", rng.integers(0, 9, ROWS), "numeric"),
    ("padded_age", [f"{age:03}" for age in pick(0, 7, 45, 101)], "numeric"),
    ("bytes", rng.integers(10**9, 2 * 10**9, ROWS) * COIN, "numeric"),
    ("response_time", rng.integers(5, 900, ROWS), "numeric"),
    ("retries", (np.arange(ROWS) % 100 == 0).astype(int), "numeric"),
    ("holiday", COIN, "nominal"),
    ("vote", pick(-1, 0, 1, None), "nominal"),
    ("colour", pick("red", "green"), "nominal"),
    ("answer", pick("yes", "no"), "nominal"),
    ("job", pick(*(f"head of the {n} office" for n in range(20))), "nominal"),
    ("tag", pick("[bold]", "[red]"), "nominal"),
    ("merchantId", rng.integers(100, 130, ROWS), "nominal"),
    ("http_status", pick(200, 404, 500), "nominal"),
    ("area", pick("02134", "10001", "00501"), "nominal"),
    ("new", pick(True, False, None), "boolean"),
    ("old", pick("TRUE", "false"), "boolean"),
    ("when", [moment.isoformat() for moment in MOMENTS], "timestamp"),
    ("day", [moment.date().isoformat() for moment in MOMENTS], "timestamp"),
    ("t", SECONDS, "timestamp"),
    ("t", SECONDS + 0.25, "timestamp"),
    ("created_at", rng.permutation(SECONDS) * 1000, "timestamp"),
    ("order_id", SECONDS, Unusable.IDENTIFIER),
    ("invoice no", rng.permutation(ROWS), Unusable.IDENTIFIER),
    ("card", rng.integers(4 * 10**15, 5 * 10**15, ROWS), Unusable.IDENTIFIER),
    ("trace", [str(uuid.UUID(int=row)) for row in range(ROWS)], Unusable.IDENTIFIER),
    ("instant", np.arange(1, ROWS + 1), Unusable.COUNTER),
    ("note", [f"it broke on day {n}" for n in rng.integers(0, 900, ROWS)], Unusable.TEXT),
    ("body", pick("a" * 300, "b" * 300), Unusable.TEXT),
    ("sold", [moment.strftime("%m-%d-%y") for moment in MOMENTS], Unusable.DATE),
    ("nothing", [None] * ROWS, Unusable.EMPTY),
]


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
@pytest.mark.parametrize(("name", "values", "expected"), COLUMNS, ids=[c[0] for c in COLUMNS])
def test_a_column_is_read_for_what_it_holds(inferred, name, values, expected, ending):
    found = inferred({name: values, "x": X, "label": COIN}, ending)
    assert (found.schema.features | found.left_out)[name] == expected


def test_the_users_word_beats_the_inference(inferred):
    columns = {"user": [f"u{row}" for row in range(ROWS)], "ts": SECONDS, "x": X, "y": COIN}
    found = inferred(columns, nominal=["user"], numeric=["ts"], ignore=["x"])
    assert found.schema.features == {"user": "nominal", "ts": "numeric"}
    with pytest.raises(DriftlineError, match="both --nominal and --numeric"):
        inferred(columns, nominal=["x"], numeric=["x"])


def test_a_time_with_many_strays_or_a_clash_is_no_timestamp(inferred):
    times = [moment.isoformat() for moment in MOMENTS]
    columns = {"a": [*times[:-19], *["soon"] * 19], "b": times, "b.hour": X}
    columns |= {"c": [*times[:-1], "soon"], "y": COIN}
    assert inferred(columns).schema.features == {"b.hour": "numeric", "c": "timestamp"}


def test_the_only_column_is_kept_whatever_it_holds(inferred):
    found = inferred({"job": [f"j{row}" for row in range(ROWS)], "pay": X})
    assert found.schema.features == {"job": "nominal"}


@pytest.mark.parametrize(
    ("ending", "names", "target", "guessed"),
    [
        ("csv", ["a", "outcome", "b"], "b", False),
        ("csv", ["label", "a", "b"], "b", True),
        ("jsonl", ["label", "is_fraud", "b"], "label", False),
        ("jsonl", ["a", "review.isFraud", "b"], "review.isFraud", False),
        ("jsonl", ["fraud_score", "seat.class", "b"], "b", True),
        ("jsonl", ["x", "y", "b"], "b", True),
    ],
)
def test_a_table_ends_in_its_target_and_json_names_it(inferred, ending, names, target, guessed):
    trailing = {"ts": SECONDS, "user": [f"u{row}" for row in range(ROWS)]}
    found = inferred(dict.fromkeys(names, COIN) | trailing, ending).target
    assert (found.name, found.guessed) == (target, guessed)


def test_many_whole_numbers_are_classes_only_if_their_order_means_nothing(inferred):
    labels = rng.integers(0, 30, ROWS)
    noise = rng.normal(0, 0.3, (6, ROWS))

    def task(features):
        return inferred({**dict(zip("abcdef", features, strict=True)), "y": labels}).schema.target

    assert task(rng.normal(size=(6, 30))[:, labels] + noise).task == "classification"
    assert task(labels / 10 + noise).task == "regression"
    assert task(noise).task == "regression"


A, B = rng.integers(1, 300, (2, ROWS))
THIRDS = rng.integers(0, 3, ROWS)
RARE = rng.random(ROWS) < 0.04
SORTED = np.sort(THIRDS)
LEAKS = {
    "a copy": ({"a": [f"c{n}" for n in THIRDS], "y": THIRDS}, ["a"]),
    "a copy in a sorted table": ({"a": -SORTED, "y": SORTED}, ["a"]),
    "a copy with slips": ({"a": COIN ^ (np.arange(ROWS) < 2), "y": COIN}, ["a"]),
    "a score with a cut": ({"a": A + X, "y": A + X > 100}, ["a"]),
    "filled in for one class": ({"a": [1.5 if n else None for n in RARE], "y": RARE}, ["a"]),
    "a time for one class": ({"a": ["2024-01-01" if n else None for n in RARE], "y": RARE}, ["a"]),
    "a sum": ({"a": A, "b": B, "y": A + B}, ["a", "b"]),
    "a difference": ({"a": A * 50 + B, "b": A * 50, "y": B}, ["a", "b"]),
    "a product": ({"a": A, "b": B / 7, "y": (A * B / 7).round(2)}, ["a", "b"]),
    "another scale": ({"a": np.log(A + B / 300), "y": A + B / 300}, ["a"]),
    "a strong feature": ({"a": THIRDS + rng.normal(0, 0.25, ROWS), "y": THIRDS}, []),
    "a strong one, sorted": ({"a": SORTED + rng.normal(0, 0.25, ROWS), "y": SORTED}, []),
    "a rare class": ({"a": COIN, "b": A, "y": RARE}, []),
    "one class": ({"a": COIN, "y": [1] * ROWS}, []),
    "a close fit": ({"a": A, "b": B, "y": A + B + rng.normal(0, 8, ROWS)}, []),
    "a constant": ({"a": A, "y": [0.5] * ROWS}, []),
    "huge numbers": ({"a": A * 1e300, "y": X[::-1] * 1e300}, []),
}


@pytest.mark.parametrize(("columns", "expected"), LEAKS.values(), ids=LEAKS)
def test_only_a_feature_that_gives_the_target_away_is_named(inferred, columns, expected):
    found = inferred({"noise": X, **columns})
    leaks = find_leaks(found.sample, found.schema)
    assert [name for leak in leaks for name in leak.features] == expected


def _sample_of_changes(tmp_path, operations):
    rows = [{"x": at % 7, "label": at % 2} for at in range(len(operations))]
    records = [
        {"op": op, "before": row, "after": row} if op else {"ts_ms": 5}
        for op, row in zip(operations, rows, strict=True)
    ]
    (path := tmp_path / "changes.jsonl").write_text("\n".join(map(json.dumps, records)))
    return TableSample.of(open_source(str(path)))


def test_a_heartbeat_among_change_records_does_not_make_before_a_feature(tmp_path):
    sample = _sample_of_changes(tmp_path, ["c", "u"] * 20 + [None])
    assert list(infer(sample, ColumnChoices()).schema.features) == ["after.x"]


def test_records_whose_op_is_a_list_are_no_change_records(tmp_path):
    assert _sample_of_changes(tmp_path, [["c"]] * 20).updates is None


def test_day_counts_are_no_event_time_and_a_total_to_date_is_no_date(tmp_path):
    paid = np.random.default_rng(1).integers(20_000, 60_000, ROWS)
    table = {"due_date": 19_000 + np.arange(ROWS), "paid_to_date": paid, "label": COIN}
    pl.DataFrame(table).write_csv(path := tmp_path / "loans.csv")
    inferred = infer(TableSample.of(open_source(str(path))), ColumnChoices())
    assert find_time(inferred) is None
    assert inferred.schema.features == {"due_date": "timestamp", "paid_to_date": "numeric"}

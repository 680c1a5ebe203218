"""On each real database, `rules --sql` answers as `score` does."""

import json
import math
import sqlite3
from datetime import UTC, datetime, timedelta, timezone
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from driftline import Model
from driftline.cli import app
from driftline.errors import InputError
from driftline.sql.dialects import DIALECTS
from tests.sql.databases import connected
from tests.streams import mixed_model, mixed_stream

RELEASED = Path(__file__).parents[1] / "model" / "released"
HOSTILE = [
    "x'); DROP TABLE events; --",
    'say "hi"',
    "back\\",
    "\\'",
    "two\nlines\r\n",
    "%s ? :a $1 {0}",
    "/* \x1b[31m",
    "Größe 😀",
    " select ",
    "events",
    "score0",
]


@pytest.fixture(scope="module", params=DIALECTS)
def database(request):
    with connected(request.param) as database:
        yield database


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def driftline(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout_bytes.decode()


def sql_of(snapshot, name, *options):
    Path("rules.json").write_text(snapshot)
    return driftline("rules", "rules.json", "--sql", name, *options)


def check(database, snapshot, frame, **loading):
    """Compares the two, and returns what the query gave."""
    database.load(frame, **loading)
    found = database.select(sql_of(snapshot, database.name))
    frame.write_parquet("events.parquet")
    scored = list(map(json.loads, driftline("score", "rules.json", "events.parquet").splitlines()))
    assert found["prediction"] == [message["prediction"] for message in scored]
    shares = [text and json.loads(text) for text in found.get("probabilities", [None] * len(frame))]
    expected = (message["probabilities"] for message in scored)
    assert shares == [each and pytest.approx(each, rel=1e-12) for each in expected]
    return found


def written(features, conditions, classes=(), task="regression", weights=None, **fields):
    """A snapshot with a rule for each condition. Their weights tell just which of them held."""
    weights = weights or [[0.0], *([2.0**place] for place in range(len(conditions)))]
    figures = {"text": "", "prediction": 0, "support": 1, "confidence": None, "importance": 1}
    trees = any(condition["op"] == "tree" for condition in conditions)
    snapshot = {
        **{"model": "m", "shard": 0, "examples_learned": 9, "learner": "l2gp" if trees else "oga"},
        **{"features": features, "target": {"name": "y", "task": task}, "classes": classes},
        "default_weights": weights[0],
        "rules": [
            {"conditions": [condition], "weights": own, **figures}
            for condition, own in zip(conditions, weights[1:], strict=True)
        ],
    }
    return json.dumps(snapshot | fields)


def among(feature, *values):
    return {"feature": feature, "op": "in", "values": values}


def above(feature, value, op=">"):
    return {"feature": feature, "op": op, "value": value}


def missing(feature):
    return {"feature": feature, "op": "is missing"}


def tree(*branches):
    return {"op": "tree", "branches": branches}


def sum_above(threshold, *terms):
    """A term is its constant, its factors' letters and perhaps its divisor."""
    terms = [
        {"constant": constant, "factors": list(factors), "divisor": over[0] if over else None}
        for constant, factors, *over in terms
    ]
    return {"op": "sum above", "terms": terms, "threshold": threshold}


@pytest.mark.parametrize("task", ["classification", "ordinal", "regression"])
@pytest.mark.parametrize("learner", ["oga", "l2gp"])
def test_learned_rules(database, learner, task):
    model = mixed_model(task, learner)
    check(database, model.snapshot().to_json().decode(), mixed_stream(task, 5))
    model.learn(mixed_stream(task, 3000))
    # Features that are shuffled apart and stretched reach sums that no example had.
    frame = mixed_stream(task, 600, seed=1).with_columns(pl.col("size").shuffle(1) * 2 - 10)
    found = check(database, model.snapshot().to_json().decode(), frame)
    assert len(set(found["prediction"])) > 1
    assert found["size"] == frame["size"].to_list()


@pytest.mark.parametrize("learner", ["oga", "l2gp"])
def test_two_classes_with_history_columns(database, learner):
    rng = np.random.default_rng(0)
    cards = rng.integers(0, 40, 3000)
    rows = {"card": cards, "amount": rng.random(3000), "y": (cards % 4 == 0).astype(int)}
    model = Model({"card": "entity", "amount": "numeric"}, "y", time="at", learner=learner)
    model.learn(pl.DataFrame({**rows, "at": 1_700_000_000 + 60 * np.arange(3000)}))
    snapshot = model.snapshot()
    assert any("(y, card" in rule.text for rule in snapshot.rules)
    frame = pl.DataFrame({name: rng.random(300) for name in snapshot.features})
    assert set(check(database, snapshot.to_json().decode(), frame)["prediction"]) == {"0", "1"}


@pytest.mark.parametrize("name", ["oga-classification", "l2gp-regression"])
def test_released_snapshots(database, name):
    snapshot = (RELEASED / f"v1-{name}.snapshot.json").read_text()
    check(database, snapshot, mixed_stream("regression", 200))


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Int64, pl.String])
def test_numbers_at_their_thresholds(database, dtype):
    bounds = [0.1, 0.7, -0.3, 0.0, 16777216.0, 1e37, -1e37, 1 / 3]
    near = [math.nextafter(bound, way) for bound in bounds for way in (-1e99, bound, 1e99)]
    odd = [None, math.nan, math.inf, -math.inf, 1e38, -1e38, 16777217.0]
    column = pl.Series("a", near + odd).cast(dtype, strict=False)
    if dtype == pl.String:
        column = pl.Series("a", ["0.1", "0.7", "", None, "12", "-1e3", "NaN"])
    conditions = [missing("a"), *(above("a", bound, op) for bound in bounds for op in (">", "<="))]
    check(database, written({"a": "numeric"}, conditions), column.to_frame())


def test_sqlite_reads_each_number_back():
    numbers = np.random.default_rng(0).normal(size=20_000).tolist()
    connection = sqlite3.connect(":memory:")
    literals = map(DIALECTS["sqlite"].number, numbers)
    assert [connection.execute(f"SELECT {each}").fetchone()[0] for each in literals] == numbers
    connection.close()


def test_arithmetic_with_zeros_extremes_and_missing_values(database):
    values = [0.0, -0.0, 0.1, 0.2, 0.3, -3.0, 1e300, 1e-300, None]
    rows = list(product(values, repeat=3))
    frame = pl.DataFrame(rows, dict.fromkeys("abc", pl.Float64), orient="row")
    leaves = [
        sum_above(0.3, (1, "a"), (1, "b")),
        sum_above(0.1, (1, "a"), (-1, "b")),
        sum_above(-0.1, (-1, "a")),
        sum_above(0.002, (0.1, "abc")),
        sum_above(2, (1, "a", "b")),
        sum_above(-2, (-1.5, "a", "b")),
        sum_above(0.5, (1, "a", "c"), (1, "b", "c")),
        sum_above(0.5, (1, "a", "c"), (-1, "b", "c")),
        sum_above(-5, (-1, "a", "c"), (-1, "b", "c")),
        sum_above(0.05, (3, "ab", "c")),
    ]
    snapshot = written(dict.fromkeys("abc", "numeric"), [tree([leaf]) for leaf in leaves])
    if database.name == "postgres":  # only the size of a tiny number is lost, as documented
        tiny = pl.any_horizontal(pl.all().eq_missing(1e-300))
        database.load(frame.filter(tiny))
        assert None not in database.select(sql_of(snapshot, "postgres"))["prediction"]
        frame = frame.filter(~tiny)
    check(database, snapshot, frame)


def test_a_missing_category_is_none_of_those_named(database):
    none = {"op": "none", "tests": [among("k", "a", "b")]}
    either = {"op": "any", "tests": [among("k", "a"), missing("a")]}
    conditions = [tree([none]), tree([none, sum_above(1, (1, "a"))], [either]), tree([either])]
    rows = list(product(["a", "b", "c", "", None], [0.0, 2.0, None]))
    frame = pl.DataFrame(rows, {"k": pl.String, "a": pl.Float64}, orient="row")
    check(database, written({"k": "nominal", "a": "numeric"}, conditions), frame)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "1.0", "1.00", "1.", "01", "10", "10.0", "100", "-2.0", "0.0", "1.5", "1.50", None],
        ["true", "True", "TRUE", "tRue", "FALSE", "red", "Red", "red ", "", "NaN", "Inf"],
        [1.0, 10.0, -2.0, 0.0, 1.5, math.nan, math.inf, None],
        [1, 10, 100, 0, -2, None],
    ],
)
def test_categories_however_spelled(database, cells):
    named = ["1", "10", "-2", "0", "1.5", "true", "false", "red", "nul\0"]
    snapshot = written({"k": "nominal"}, [missing("k"), *(among("k", name) for name in named)])
    text = "TEXT" if database.name == "postgres" else "TEXT COLLATE NOCASE"
    check(database, snapshot, pl.DataFrame({"k": cells}), text=text)


@pytest.mark.parametrize(
    "cells",
    [
        [True, False, None],
        [1, 0, None],
        [1.0, 0.0, math.nan],
        ["Yes", " n ", "T", "false", "", "?"],
    ],
)
def test_booleans(database, cells):
    conditions = [missing("b"), among("b", "true"), among("b", "false")]
    check(database, written({"b": "boolean"}, conditions), pl.DataFrame({"b": cells}))


def test_a_boolean_column_can_be_a_number(database):
    snapshot = written({"a": "numeric"}, [missing("a"), above("a", 0.5)])
    check(database, snapshot, pl.DataFrame({"a": [True, False, None]}))


SPELLINGS = {
    "aware": lambda time: time,
    "naive": lambda time: time.replace(tzinfo=None),
    "date": datetime.date,
    "date as text": lambda time: str(time.date()),
    "compact date": lambda time: int(f"{time:%Y%m%d}"),
    "days": lambda time: math.floor(time.timestamp() / 86_400),
    "a spreadsheet's days": lambda time: 25_569 + abs(time.timestamp()) / 86_400 + 3700,
    "zulu": lambda time: f"{time:%Y-%m-%dT%H:%M:%S.%f}Z",
    "naive text": lambda time: f"{time:%Y-%m-%d %H:%M}",
    "east": lambda time: time.astimezone(timezone(timedelta(hours=5.75))).isoformat(),
    "west": lambda time: f"{time.astimezone(timezone(timedelta(hours=-0.5))):%Y-%m-%d %H:%M:%S%z}",
    "seconds": lambda time: math.floor(time.timestamp()),
    "fractions": lambda time: math.floor(time.timestamp()) + 0.5,
    "milliseconds": lambda time: math.floor(time.timestamp()) * 10**3,
    "nanoseconds": lambda time: math.floor(time.timestamp()) * 10**9,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_timestamps(database, spelling):
    times = [
        datetime(year, 3, 1, tzinfo=UTC) + timedelta(hours=5 * step, microseconds=-(step % 2))
        for year in (1955, 2024)
        for step in range(40)
    ]
    conditions = [
        *(missing(f"at.{part}") for part in ("hour", "weekday")),
        *(above("at.hour", hour) for hour in range(23)),
        *(among("at.weekday", day) for day in ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")),
    ]
    frame = pl.DataFrame({"at": [*map(SPELLINGS[spelling], times), None]})
    found = check(database, written({"at": "timestamp"}, conditions), frame)
    assert len(set(found["prediction"])) >= 8


def test_hostile_names_categories_and_classes_stay_text(database):
    count = len(HOSTILE)
    frame = pl.DataFrame({name: np.roll(HOSTILE, at) for at, name in enumerate(HOSTILE)})
    conditions = [among(name, HOSTILE[-2 * at % count]) for at, name in enumerate(HOSTILE)]
    weights = [[0.0] * count, *np.eye(count).tolist()]
    features = dict.fromkeys(HOSTILE, "nominal")
    snapshot = written(features, conditions, HOSTILE, "classification", weights)
    found = check(database, snapshot, frame)
    assert sorted(found["prediction"]) == sorted(HOSTILE)
    assert list(found) == ["prediction", "probabilities", *HOSTILE]


def test_a_feature_named_prediction_gives_way_to_the_answer(database):
    features = {"prediction": "numeric", "a": "numeric"}
    snapshot = written(features, [above(name, 1) for name in features])
    found = check(database, snapshot, pl.DataFrame({"prediction": [0, 5], "a": [5, 0]}))
    assert found == {"prediction": [2, 1], "a": [5, 0]}


@pytest.mark.parametrize(
    ("task", "classes", "rules"),
    [
        ("regression", 0, 1100),
        ("regression", 0, 0),
        ("classification", 1, 1),
        ("classification", 2, 101),
        ("classification", 256, 3),
        ("ordinal", 12, 3),
    ],
)
def test_few_and_many_rules_and_classes(database, task, classes, rules):
    rng = np.random.default_rng(0)
    names = list(map(str, rng.permutation(classes)))
    # Whole weights tie, and those of the first rule put probabilities below what a double holds.
    weights = rng.normal(size=(rules + 1, classes or 1)).round(0 if classes else 17)
    weights[1:2] *= 900
    conditions = [above("a", bound) for bound in [0.7, *rng.random(rules)][:rules]]
    snapshot = written({"a": "numeric"}, conditions, names, task, weights.tolist())
    assert len(check(database, snapshot, pl.DataFrame({"a": rng.random(30)}))["a"]) == 30


def test_a_column_that_the_table_lacks_is_an_error(database):
    database.load(pl.DataFrame({"other": [1]}))
    query = sql_of(written({"size": "numeric"}, [above("size", 1)]), database.name)
    with pytest.raises(Exception, match="size"):
        database.select(query)


def test_one_of_several_shards_must_be_chosen():
    shards = [written({"a": "numeric"}, [above("a", 7 + shard)], shard=shard) for shard in (0, 1)]
    both = "\n".join(shards)
    with pytest.raises(InputError, match=r"2 shards.*--shard"):
        sql_of(both, "duckdb")
    with pytest.raises(InputError, match="no rules of shard 2"):
        sql_of(both, "duckdb", "--shard", 2)
    assert sql_of(both, "duckdb", "--shard", 1) == sql_of(shards[1], "duckdb")
    indented = json.dumps(json.loads(shards[0]), indent=2)
    assert sql_of(both, "duckdb", "--shard", 0) == sql_of(indented, "duckdb")


@pytest.mark.parametrize(
    ("snapshot", "name", "message"),
    [
        (RELEASED / "v1-ensemble-regression.snapshot.json", "sqlite", "model is ensemble"),
        (RELEASED / "v1-iblstreams-regression.snapshot.json", "sqlite", "model is iblstreams"),
        (RELEASED.parent / "associations" / "v1.json", "sqlite", "model is armga"),
        (written({"a": "numeric"}, [], rules_omitted=3), "sqlite", "lacks 3 rules"),
        (written({"a": "numeric", "A": "numeric"}, []), "duckdb", "'a' and 'A' for one column"),
        (written({"a" * 63 + end: "numeric" for end in "12"}, []), "postgres", "for one column"),
        (written({"a\0": "numeric"}, []), "sqlite", "No column can be named"),
        (written({"a": "numeric"}, [], ["\0"], "classification"), "postgres", "cannot hold"),
        (written({"a": "numeric"}, [])[:-9], "sqlite", "rules.json is not one JSON snapshot"),
    ],
    ids=range(9),
)
def test_what_sql_cannot_say_is_refused(snapshot, name, message):
    with pytest.raises(InputError, match=message):
        sql_of(snapshot.read_text() if isinstance(snapshot, Path) else snapshot, name)

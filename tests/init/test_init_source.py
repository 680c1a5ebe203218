import json
import random
import subprocess
import sys

import polars as pl
import pytest
from typer.testing import CliRunner

from driftline.cli import app
from driftline.errors import DriftlineError
from driftline.sources.open import open_source
from tests.cli.test_evaluate import summary
from tests.streams import mixed_stream

AWKWARD = [
    *("on", "No", "null", "~", "007", "1e3", "1.10", "2024-01-01", "12:30", "<<", "=", "-", "? a"),
    *("a: b", "a #b", "a:", " a ", "*a", "&a", "!a", "[a]", "{a}", "a,b", "'", '"', "\\", "%a"),
    *("${HOME}", "a\nb: c", "a\u2028b", "a\x85b", "\x1b[2J", "\ufeff", "金額", "😀", "x" * 1500),
]


@pytest.fixture
def table(tmp_path):
    frame = mixed_stream("classification").with_columns(
        user=pl.format("u{}", pl.row_index()),
        seen=pl.from_epoch(pl.row_index().cast(pl.Int64) * 999 + 1_700_000_000),
    )
    frame.write_csv(tmp_path / "shop.2024.csv")
    return tmp_path / "shop.2024.csv"


def test_evaluate_gives_the_same_result_with_the_config_as_without(init, table):
    printed = init(table, "--learner", "oga")
    assert (printed.config.name, printed.config.input.topic) == ("shop-y", "shop")
    assert printed.config.features["seen"] == "timestamp"
    assert "# Left out (an identifier): user\n" in printed.text
    assert "The target is 'y', because it is the last column that can" in printed.notes
    with_config, without = (
        summary(table, "--config", printed.path),
        summary(table, "--time", "seen"),
    )
    assert with_config["log_loss"] == without["log_loss"]


def test_the_time_the_entities_and_their_numbers_are_found(init):
    printed = init("payments")
    config = printed.config
    assert (config.input.time, config.history.of, config.learner.kind) == (
        "time",
        ("amount",),
        "ensemble",
    )
    entities = [name for name, kind in config.features.items() if kind == "entity"]
    assert entities == ["card_id", "merchant_id"]
    assert "Entities: 'card_id', 'merchant_id', following 'amount'" in printed.notes

    chosen = init("payments", "--entity", "CATEGORY").config.features
    assert [name for name, kind in chosen.items() if kind == "entity"] == ["category"]
    assert init("payments", "--nominal", "merchant_id").config.features["merchant_id"] == "nominal"


def test_a_time_that_does_not_follow_the_rows_is_only_a_feature(init, tmp_path):
    frame = next(open_source("payments", rows=2000).frames())
    frame.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "shuffled.csv")
    config = init(tmp_path / "shuffled.csv").config
    assert (config.input.time, config.history_options) == (None, None)


def test_evaluate_only_suggests_the_time_and_the_entities():
    result = CliRunner().invoke(app, ["evaluate", "payments", "--rows", "2000"])
    assert "add: --time time --entity card_id,merchant_id" in result.stderr
    assert "decayed" not in result.stdout


def test_options_reach_the_config_in_the_files_spelling(init, table):
    config = init(
        *(table, "--topic", "t", "--name", "m", "--id", "USER", "--target", "Colour"),
        *("--ignore", "Y", "--learner", "ensemble", "--set", "oga.window=512"),
    ).config
    assert (config.name, config.input.topic, config.input.id) == ("m", "t", "user")
    assert (config.target.name, "y" in config.features) == ("colour", False)
    assert config.learner.oga.window == 512


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ({}, "id"),
        ({"id": range(40)}, "id"),
        ({"id": [None, *range(39)]}, None),
        ({"user_id": range(40), "order_id": range(40)}, "order_id"),
        ({"user_id": [1, 2] * 20}, "id"),
    ],
)
def test_the_id_is_one_that_every_produced_record_has(init, tmp_path, ids, expected):
    pl.DataFrame({**ids, "x": [0.5] * 40, "y": 1}).write_csv(tmp_path / "orders.csv")
    assert init(tmp_path / "orders.csv").config.input.id == expected


@pytest.mark.parametrize("seed", range(5))
def test_any_name_or_class_survives_the_trip_through_yaml(init, tmp_path, seed):
    rng = random.Random(seed)
    made_up = ["".join(rng.choices("a1é.:/- #_", k=rng.randint(1, 5))) for _ in range(200)]
    names = list(dict.fromkeys(AWKWARD + made_up))
    rng.shuffle(names)
    target, *features = names
    classes = ["no", "1.10", "null", "a: b", "[x]", "#", "é\t"]
    row = {f"{name}?": None for name in AWKWARD} | dict.fromkeys(features, 0.5)
    (tmp_path / "a\n.jsonl").write_text(json.dumps(row | {target: "no"}))
    config = init(
        tmp_path / "a\n.jsonl", f"--target={target}", "--classes", ",".join(classes)
    ).config
    assert list(config.features) == features
    assert (config.target.name, config.target.classes) == (target, tuple(map(str.strip, classes)))


def test_secrets_are_printed_as_references(init, tmp_path, monkeypatch):
    monkeypatch.setenv("USER_NAME", "alice")
    (file := tmp_path / "kafka.properties").write_text("ssl.key.password=swordfish\n")
    options = "--kafka", "sasl.password=hunter2", "--kafka", "sasl.username=${USER_NAME}"
    options += "--kafka", "sasl.oauthbearer.token.endpoint.url=https://bob:opensesame@127.0.0.1/t"
    printed = init("sea", "--kafka-config", file, *options)
    assert printed.config.kafka["sasl.password"] == "${SASL_PASSWORD}"
    assert "${SASL_PASSWORD}" in printed.notes
    for secret in ("hunter2", "swordfish", "alice", "opensesame"):
        assert secret not in printed.text + printed.notes


@pytest.mark.parametrize(
    ("more", "options", "features"),
    [
        ({}, [], {"goods": "items"}),
        ({"shop": "a"}, ["--learner", "armga"], {"goods": "items", "shop": "nominal"}),
        ({"shop": "a", "label": 1}, [], {"shop": "nominal"}),
    ],
)
def test_a_list_is_the_items_unless_there_is_a_target(init, tmp_path, more, options, features):
    rows = [{"order_id": row, "goods": ["tea", f"g{row % 3}"], **more} for row in range(30)]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    config = init(tmp_path / "t.jsonl", *options).config
    assert (config.features, config.target is None) == (features, "goods" in features)


def test_a_leak_is_marked_where_it_stands(init, tmp_path):
    rng = random.Random(0)
    rides = pl.DataFrame({name: [rng.randrange(400) for _ in range(99)] for name in "abc"})
    rides.with_columns(total=pl.col("a") + pl.col("c")).write_csv(tmp_path / "t.csv")
    printed = init(tmp_path / "t.csv")
    assert "'a' and 'c' together give 'total' away" in printed.notes
    assert [line[2] for line in printed.text.splitlines() if "WARNING" in line] == ["a", "c"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Name what to sample"),
        (["sea", "--label-value", "1"], "need --labels-topic"),
        (["sea", "--target", "statu"], "Did you mean 'status'"),
        (["sea", "--registry", "http://127.0.0.1:1"], "for sampling a topic"),
        (["sea", "--topic", "a b"], "input.topic"),
    ],
)
def test_a_mistake_names_its_cause(init, arguments, cause):
    with pytest.raises(DriftlineError, match=cause):
        init(*arguments)


def test_init_loads_no_kernel(table):
    command = [sys.executable, "-X", "importtime", "-m", "driftline", "init", table]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert loaded & {"polars", "numba"} == {"polars"}

"""However events are encoded, `init`, `evaluate`, `serve` and Python find the same in them."""

import json
import random

import pandas as pd
import polars as pl
import pytest
import yaml

from driftline import Model
from driftline.decoding.events import Decoder
from driftline.decoding.keys import key_values
from driftline.decoding.values import warn_once
from driftline.records.schema import SupervisedSchema
from tests.cli.test_evaluate import lines, notes_of, run, summary
from tests.inputs.encodings import (
    ENCODINGS,
    base64,
    change,
    change_in_connect,
    in_unions,
    orders,
    with_keys,
)

FEATURES = {"amount": "numeric", "placed": "timestamp", "shop.country": "nominal"}
ORDERS = list(orders())


@pytest.fixture(scope="module")
def expected():
    return Model(FEATURES, "label").learn(ORDERS).values


@pytest.fixture
def saved(tmp_path):
    def save(records):
        (path := tmp_path / "orders.jsonl").write_text("\n".join(map(json.dumps, records)))
        return path

    return save


def evaluated(path, settings=None):
    config, out = path.with_suffix(".yaml"), path.with_suffix(".out")
    config.write_text(yaml.safe_dump(settings))
    summary(path, "--predictions", out, *["--config", config] * bool(settings))
    return [each["prediction"] for each in lines(out.read_text())]


def served(driver, settings, records):
    driver.settings |= {key: settings[key] for key in ("features", "target")}
    driver.settings["input"]["id"] = settings["input"]["id"]
    driver.send([None if each is None else json.dumps(each).encode() for each in records])
    driver.run()
    assert driver.read("rejected") == []
    return driver.read("predictions")


def in_python(settings):
    target = settings["target"]
    return Model(
        settings["features"],
        target["name"],
        default=target.get("default"),
        classes=target.get("classes"),
    )


def drafted(path):
    return yaml.safe_load(run("init", path, "--learner", "oga"))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_encoding_changes_no_answer(encoding, expected, saved, driver):
    records = list(map(ENCODINGS[encoding], ORDERS))
    settings = drafted(path := saved(records))
    assert list(settings["features"].values()) == list(FEATURES.values())
    if classes := settings["target"].get("classes"):
        expected = Model(FEATURES, "label", classes=classes).learn(ORDERS).values
    assert evaluated(path) == evaluated(path, settings) == expected
    answers = served(driver, settings, records)
    assert [each["prediction"] for each in answers] == expected
    assert [each["id"] for each in answers] == [str(row["id"]) for row in ORDERS]
    if isinstance(records[0], dict):
        assert in_python(settings).learn(records).values == expected
        if encoding != "either case":
            assert in_python(settings).learn(pd.DataFrame(records)).values == expected
        model = in_python(settings)
        assert [model.learn([each]).values[0] for each in records[:60]] == expected[:60]


@pytest.mark.parametrize(
    "spell", [str.upper, str.title, lambda key: key.replace("la", "lA").replace("cou", "Cou")]
)
def test_fields_are_found_in_any_letter_case(spell, expected, saved, driver):
    records = [with_keys(spell, row) for row in ORDERS]
    settings = driver.settings | {"features": FEATURES, "target": {"name": "label"}}
    assert evaluated(saved(records), settings) == expected
    assert [each["prediction"] for each in served(driver, settings, records)] == expected
    for rows in records, pl.DataFrame(records), pd.DataFrame(records):
        assert Model(FEATURES, "label").learn(rows).values == expected


def test_a_field_of_the_very_name_wins_whatever_came_before():
    schema = SupervisedSchema(features={"p": "numeric", "Qt": "numeric"}, target={"name": "y"})
    shapes = [
        ({"p": 1, "P": 2, "Qt": 3}, [3, 1]),
        ({"p": None, "P": 2, "qt": 3}, [3, None]),
        ({"P": 2, "QT": 3, "qt": 4}, [None, 2]),
        ({"other": 5, "Qt": 3}, [3, None]),
        ({"P": 2, "QT": 3}, [3, 2]),
    ]
    for seed in range(10):
        records, values = zip(*random.Random(seed).choices(shapes, k=700), strict=True)
        for bodies in [json.dumps(each).encode() for each in records], records:
            found = Decoder(schema, None).decode(bodies).batch.values.T.tolist()
            assert [[x if x == x else None for x in row] for row in found] == list(values)


def test_names_that_reach_into_a_wrapper_still_work(expected, saved, driver):
    records = [in_unions(row) | {"shop": row["shop"]} for row in ORDERS]
    features = {"amount.double": "numeric", "placed.int": "timestamp", "shop.country": "nominal"}
    settings = driver.settings | {"features": features, "target": {"name": "label.boolean"}}
    assert evaluated(saved(records), settings) == expected
    assert [each["prediction"] for each in served(driver, settings, records)] == expected


def life_of(row, wrap, label_comes_late, with_before):
    """A row's changes. Its label is a coin toss."""
    final = row | {"label": random.Random(row["id"]).random() < 0.5}
    first = final | {"label": None} if label_comes_late else final
    yield wrap("c", None, first)
    for before in first, final, final:
        yield wrap("u", before if with_before else None, final)
    yield wrap("d", final, None)
    yield None if wrap is change else {"schema": {"type": "struct"}, "payload": None}


@pytest.mark.parametrize("wrap", [change, change_in_connect])
@pytest.mark.parametrize(("late", "with_before"), [(False, True), (True, True), (False, False)])
def test_a_rows_label_is_learned_once(wrap, late, with_before, saved, driver, caplog):
    warn_once.cache_clear()
    records = [each for row in ORDERS[:150] for each in life_of(row, wrap, late, with_before)]
    settings, root = (
        drafted(path := saved(records)),
        "after." if wrap is change else "payload.after.",
    )
    assert settings["features"] == {root + name: kind for name, kind in FEATURES.items()}
    assert (settings["input"]["id"], settings["target"]["name"]) == (root + "id", root + "label")
    found = summary(path, "--target", "label")
    assert (found["rows"], found["labels"]) == (600, 150)
    assert found["accuracy"] < 0.62
    assert ("REPLICA IDENTITY FULL" in caplog.text) != with_before
    driver.settings["http"] = {"port": 0}
    answers = [each["prediction"] for each in served(driver, settings, records)]
    assert driver.replica.metric("skipped_records_total") == 300
    events = [each for at, each in enumerate(records) if at % 6 < 4]
    assert answers == evaluated(path) == in_python(settings).learn(events).values
    assert driver.replica.ask([records[4]])[0].cause == "not_an_object"


def test_flattened_updates_get_a_warning(saved):
    rows = [row | {"__deleted": "false"} for row in ORDERS for _ in range(2)]
    notes = notes_of("evaluate", saved(rows))
    assert "300 of 600 rows repeat an earlier row's 'id' and label" in notes
    assert "'__deleted' (a tool's metadata)" in notes


def test_an_encoding_that_cannot_be_read_is_named(saved, tmp_path):
    rows = [row | {"amount": base64(row["amount"])} for row in ORDERS]
    assert "'amount' (base64, as of a Connect Decimal" in notes_of("evaluate", saved(rows))
    schema = SupervisedSchema(features=FEATURES, target={"name": "label"})
    (reject,) = Decoder(schema, None).decode([b'{"amount": "XUE="}']).rejects
    assert "Connect Decimal" in reject.detail
    rows = [row | {"shop": json.dumps({"n": row["id"]})} for row in ORDERS]
    pl.DataFrame(rows).write_csv(tmp_path / "a.csv")
    assert "'shop' (JSON inside text" in notes_of("evaluate", tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("key", "id"),
    [
        (b'{"id": 17}', "17"),
        (b'{\n  "ID": "a17"\n}', "a17"),
        (b'"a17"', "a17"),
        (b'{"schema": {"type": "struct"}, "payload": {"id": 17}}', "17"),
        (b'{"id": {"long": 17}}', "17"),
        (rb'{"id": "{\"$oid\": \"65f1\"}"}', "65f1"),
        (b"Struct{id=17}", "17"),
        (b'{"shop": 1, "id": 17}', '{"shop": 1, "id": 17}'),
        (b"{17", "{17"),
    ],
)
def test_a_key_of_one_field_is_that_field(key, id):
    assert key_values([key, b"plain"], "auto") == [id, "plain"]
    assert b"\n" in key or key_values([key], "text") == [key.decode()]


def test_with_a_labels_topic_the_default_is_for_labels_only(driver):
    driver.settings |= {"features": FEATURES, "target": {"name": "label", "default": False}}
    driver.settings["labels"] = {"topic": "labels"}
    driver.send([{k: v for k, v in row.items() if k != "label"} for row in ORDERS])
    driver.run()
    assert driver.replica.metric("examples_learned", shard="0") == 0
    driver.send_labels(list(map(ENCODINGS["false left out"], ORDERS)))
    driver.run(seconds=60)
    assert driver.replica.metric("examples_learned", shard="0") == len(ORDERS)
    assert set(driver.replica.pipeline().model.classes) == {"true", "false"}


def test_one_class_is_warned_of_and_a_default_mends_the_live_model(saved, driver, caplog):
    warn_once.cache_clear()
    records = list(map(ENCODINGS["false left out"], ORDERS))
    settings = driver.settings | {"features": FEATURES, "target": {"name": "label"}}
    evaluated(path := saved(records), settings)
    warning = "Every label so far is 'true'"
    assert warning in notes_of("evaluate", path, "--config", path.with_suffix(".yaml"))
    Model(FEATURES, "label").learn(records)
    assert caplog.text.count(warning) == 1
    served(driver, settings, records)
    driver.run(seconds=5)
    assert caplog.text.count(warning) == 2
    driver.replica.stop()
    driver.settings["target"]["default"] = False
    driver.run(seconds=60)
    driver.replica.stop()
    driver.send(records)
    driver.run(seconds=60)
    assert driver.replica.metric("config_pending") == 0
    model = driver.replica.pipeline().model
    assert model.examples_learned == len(ORDERS) + sum(row["label"] for row in ORDERS)
    assert model.classes == ["true", "false"]

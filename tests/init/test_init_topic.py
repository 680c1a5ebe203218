import json
import random
import time
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from itertools import chain
from uuid import UUID

import pytest
import yaml

from driftline import Model
from driftline.broker.cluster import Cluster, Topic
from driftline.errors import DriftlineError
from driftline.init import topic_records
from driftline.init.topic_records import read_records
from tests.cli.test_evaluate import run
from tests.consumer.deployment import Deployment
from tests.inputs.encodings import change, change_in_connect, days, orders, with_keys
from tests.serdes.registry import StandInRegistry, record_schema

NOW = int(time.time() * 1000) - 86_400_000
FEATURES = {
    "created": "timestamp",
    "amount.value": "numeric",
    "card.country": "nominal",
    "card.present": "boolean",
    "merchant.mcc": "nominal",
}


def payments(count):
    """Each event and whether it is a fraud."""
    rng = random.Random(0)
    for number in range(count):
        moment = datetime.fromtimestamp(1_700_000_000 + 613 * number, UTC)
        value, mcc = round(rng.expovariate(0.01), 2), rng.choice([5411, 5812, 5999, 7995])
        card = {"country": rng.choice(["FR", "ES", "NO"]), "present": rng.random() < 0.5}
        event = {
            "payment_id": str(UUID(int=rng.getrandbits(128))),
            "created": moment.isoformat(),
            "amount": {"value": f"{value:.2f}"},
            "card": card | {"number": rng.randrange(4 * 10**15, 5 * 10**15)},
            "merchant": {"mcc": mcc},
            "headers": {f"h{rng.randrange(5000)}": 1},
            "tags": rng.sample(["a", "b", "c"], rng.randrange(3)),
            "memo": f"order {rng.randrange(10**6)} from the web shop",
        }
        yield event, (moment.hour < 5 and not card["present"]) or (mcc == 7995 and value > 60)


def encoded(records):
    return [json.dumps(record).encode() for record in records]


@pytest.fixture
def deployment(kafka, tmp_path):
    return Deployment(Cluster({"bootstrap.servers": kafka}), tmp_path)


@pytest.fixture
def sample(init, kafka, deployment):
    return lambda *options: init("--topic", deployment.input, "--brokers", kafka, *options)


def serve(deployment, printed, count):
    """Each prediction by its id."""
    deployment.settings = yaml.safe_load(printed.text) | {"metrics": {"port": 0}}
    deployment.name = printed.config.name
    deployment.serve(count)
    return {each["id"]: each["prediction"] for each in deployment.read("predictions")}


def accuracy(predicted, labelled):
    return sum(predicted[e["payment_id"]] == str(y).lower() for e, y in labelled) / len(labelled)


def send_with_labels(deployment, events, labels, suffix="labels", keys=None):
    """A second apart. `labels` holds None for an event that gets none."""
    times = [NOW + 1000 * row for row in range(len(events))]
    deployment.send(encoded(events), keys, timestamps=times)
    topic = f"{deployment.name}-{suffix}"
    deployment.settings["labels"] = {"topic": topic}
    rows = [row for row, label in enumerate(labels) if label is not None]
    deployment.send_labels(
        encoded(labels[row] for row in rows),
        timestamps=[times[row] + 30_000 for row in rows],
        keys=keys and [keys[row] for row in rows],
    )
    return "--labels-topic", topic


def test_init_then_serve_predicts_a_nested_topic_and_init_leaves_no_trace(deployment, sample):
    labelled = list(payments(4000))
    values = encoded({"review": {"is_fraud": fraud}, **event} for event, fraud in labelled)
    deployment.create_input(partitions=3)
    deployment.send(
        [b"{broken", b"[1]", None, b"\xff", b'{"a":"\\ud800"}', b'{"amount":{"value":1}}']
    )
    for partition in range(3):
        times = range(NOW + partition, NOW + 4000, 3)
        deployment.send(values[partition::3], partition=partition, timestamps=times)
    admin = deployment.cluster.admin

    def traces():
        groups = {group.group_id for group in admin.list_consumer_groups().result().valid}
        return groups, set(admin.list_topics().topics) - {"__consumer_offsets"}

    before = traces()
    printed = sample()
    assert traces() == before
    config = printed.config
    assert (config.input.id, config.target.name) == ("payment_id", "review.is_fraud")
    assert config.features == FEATURES
    for said in ("2 malformed_json", "1 not_an_object", "1 empty", "would send 1 of these 4,001"):
        assert said in printed.notes
    for said in ("identifier): card.number", "text): memo", "list): tags", "fields): headers"):
        assert said in printed.text
    assert accuracy(serve(deployment, printed, 4000), labelled[2000:]) > 0.98


def test_an_avro_topic_is_read_through_its_registry(deployment, sample, monkeypatch):
    when = {"type": "long", "logicalType": "timestamp-millis"}
    card = record_schema("Card", present=["null", "boolean"], chip="bytes")
    schema = record_schema(at=when, fraud="boolean", amount="double", card=card)
    rng = random.Random(0)
    events = [
        {
            "at": NOW + row,
            "amount": (amount := rng.random()),
            "fraud": amount + rng.gauss(0, 0.05) > 0.7,
            "card": {"present": rng.choice([None, True, False]), "chip": rng.randbytes(8)},
        }
        for row in range(1000)
    ]
    with closing(StandInRegistry("alice:hunter2")) as registry:
        keys = registry.framed(
            {"type": "string"}, [f"p{row}" for row in range(1000)], subject="key"
        )
        deployment.send(registry.framed(schema, events), keys)
        with pytest.raises(DriftlineError, match="Add --registry URL"):
            sample()
        login = "--registry-set", "basic.auth.user.info=alice:hunter2"
        printed = sample("--registry", registry.url, *login)
        assert "hunter2" not in printed.text + printed.notes
        assert "Warning" not in printed.notes
        features = {"at": "timestamp", "amount": "numeric", "card.present": "boolean"}
        assert printed.config.features == features
        monkeypatch.setenv("REGISTRY_BASIC_AUTH_USER_INFO", "alice:hunter2")
        predicted = serve(deployment, printed, 1000)
    labelled = [({"payment_id": f"p{row}"}, each["fraud"]) for row, each in enumerate(events)]
    assert accuracy(predicted, labelled[500:]) > 0.9


def test_a_files_config_serves_what_produce_sends(deployment, init, kafka, tmp_path):
    labelled = list(payments(2000))
    lines = encoded({**event, "headers": None, "fraud": fraud} for event, fraud in labelled)
    (file := tmp_path / "payments.jsonl").write_bytes(b"\n".join(lines))
    where = file, "--topic", deployment.input, "--brokers", kafka
    run("produce", *where)
    assert accuracy(serve(deployment, init(*where), 2000), labelled[1000:]) > 0.97


def test_labels_on_their_own_topic_are_joined_and_learned(deployment, sample):
    labelled = list(payments(3000))
    labels = [
        {"id": row, "ref": event["payment_id"], "bad": fraud, "analyst": f"a{row % 3}"}
        for row, (event, fraud) in enumerate(labelled)
    ]
    printed = sample(*send_with_labels(deployment, [event for event, _ in labelled], labels))
    config = printed.config
    assert (config.input.id, config.labels.id, config.target.name) == ("payment_id", "ref", "bad")
    assert (config.features, config.labels.default) == (FEATURES, None)
    assert accuracy(serve(deployment, printed, 3000), labelled[2000:]) > 0.97


@pytest.mark.parametrize(
    ("fields", "options", "expected"),
    [
        ({"reason": "stolen", "sum": 1.5}, [], ("chargebacks", "1", "0")),
        ({"fraud": True}, [], ("fraud", "true", "false")),
        ({}, ["--target", "y", "--label-value", "bad"], ("y", "bad", "not bad")),
    ],
)
def test_a_topic_of_positives_gets_a_default_and_a_wait(
    deployment, sample, fields, options, expected
):
    events = [{"x": row % 7} for row in range(200)]
    labels = [None if row % 10 else fields for row in range(200)]
    keys = [row.to_bytes(8) for row in range(200)]
    config = sample(
        *send_with_labels(deployment, events, labels, "chargebacks", keys), *options
    ).config
    assert (config.target.name, config.labels.value, config.labels.default) == expected
    assert (config.input.id, config.labels.id, config.labels.wait) == ("$key", "$key", "32s")


@pytest.mark.parametrize(("distinct_keys", "expected"), [(50, "$key"), (5, None)])
def test_the_key_is_the_id_if_it_does_not_repeat(deployment, sample, distinct_keys, expected):
    keys = [f"k{row % distinct_keys}" for row in range(50)]
    deployment.send(encoded({"x": row % 7, "z": row % 3} for row in range(50)), keys)
    printed = sample()
    assert printed.config.input.id == expected
    assert "Warning: The target is 'z', only because it is the last field" in printed.notes


def test_a_topic_of_baskets_gets_recommendations(deployment, sample):
    baskets = [["tea", "milk"], ["beer", "nuts"], ["tea", "milk", "jam"]] * 200 + [["tea"]]
    records = [
        {"order_id": f"o{row}", "at": NOW + row, "goods": b} for row, b in enumerate(baskets)
    ]
    deployment.send(encoded(records))
    assert "milk" in serve(deployment, sample(), 601)["o600"]


def test_odd_fields_and_stray_values_spoil_nothing(deployment, sample):
    deep = {}
    for _ in range(40):
        deep = {"d": deep}
    records = [
        {"": 1, "^a$": row % 4, "seq": row, "ts": "2024-01-01T00:00:00Z", "label": row % 3}
        for row in range(1200)
    ]
    for row, record in enumerate(records):
        record["shop"] = "web" if row % 5 else {}
    records[0] |= {"ts": "soon", "once": 1, "deep": deep}
    deployment.send(encoded(records))
    printed = sample()
    assert printed.config.features == {"^a$": "numeric", "ts": "timestamp"}
    assert "mixed types): shop" in printed.text
    assert "would send 1 of these 1,200" in printed.notes


def test_a_long_topic_is_read_at_both_ends_and_between_in_every_partition(deployment):
    deployment.create_input(partitions=4)
    for partition, count in {0: 9000, 1: 10, 3: 3000}.items():
        deployment.send([b"{}"] * count, partition=partition)
    deployment.delete_records(deployment.input, 1000)
    found = read_records(deployment.cluster, deployment.input, 410)
    places = [(message.partition(), message.offset()) for message in found.messages]
    assert (len(places), len(set(places)), found.size) == (410, 410, 11_010)
    assert {(0, 1000), (0, 8999), (1, 0), (1, 9), (3, 0), (3, 2999)} <= set(places)
    assert {offset // 2000 for partition, offset in places if partition == 0} == {0, 1, 3, 4}


def test_large_records_are_read_up_to_a_limit(deployment, monkeypatch):
    monkeypatch.setattr(topic_records, "MAX_BYTES", 100_000)
    deployment.send([b" " * 10_000] * 100)
    offsets = [
        m.offset() for m in read_records(deployment.cluster, deployment.input, 1000).messages
    ]
    assert len(offsets) <= 12
    assert max(offsets) >= 75


def test_aborted_and_open_transactions_are_neither_read_nor_waited_for(deployment):
    deployment.send([b"kept"] * 5)
    producer = deployment.open_transaction("writer")
    producer.produce(deployment.input, b"aborted")
    producer.flush()
    producer.abort_transaction()
    producer.begin_transaction()
    producer.produce(deployment.input, b"still open")
    producer.flush()
    found = read_records(deployment.cluster, deployment.input, 100)
    producer.abort_transaction()
    assert [message.value() for message in found.messages] == [b"kept"] * 5


def test_a_missing_empty_or_unreadable_topic_is_named(deployment, sample):
    deployment.cluster.create_topics([Topic(f"{deployment.input}2")])
    with pytest.raises(DriftlineError, match=f"no topic .* Did you mean '{deployment.input}2'"):
        sample()
    deployment.create_input()
    with pytest.raises(DriftlineError, match="is empty"):
        sample()
    deployment.send([b"a,b", b"c,d"])
    with pytest.raises(DriftlineError, match="no readable record, only 2 malformed_json"):
        sample()


@pytest.mark.parametrize("form", ["connect", "avro"])
def test_change_records_are_read_from_after_and_learned_once(deployment, sample, form):
    rows = list(orders(400))
    steps = [[("c", None, row), ("u", row, row), ("d", row, None)] for row in rows]
    with closing(StandInRegistry()) as registry:
        if form == "connect":
            root, values = "payload.after.", encoded(change_in_connect(*s) for s in chain(*steps))
        else:
            row = record_schema(
                "Value",
                id="long",
                amount={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
                placed={"type": "int", "connect.name": "io.debezium.time.Date"},
                label="boolean",
            )
            source = record_schema("Source", txId="long")
            schema = record_schema(
                before=["null", row], after=["null", "Value"], source=source, op="string"
            )
            for each in rows:
                each |= {"amount": Decimal(f"{each['amount']:.2f}"), "placed": days(each)}
            root, values = "after.", registry.framed(schema, [change(*s) for s in chain(*steps)])
        deployment.send([*values[:3], None, *values[3:]])
        printed = sample("--registry", registry.url, "--learner", "oga")
        config = printed.config
        assert (config.input.id, config.target.name) == (f"{root}id", f"{root}label")
        assert list(config.features.items())[:2] == [
            (f"{root}amount", "numeric"),
            (f"{root}placed", "timestamp"),
        ]
        assert "Warning" not in printed.notes
        serve(deployment, printed, 800)
    answers = deployment.read("predictions")
    assert (answers[-1]["examples_learned"], deployment.read("rejected")) == (400, [])
    pairs = zip(answers[400::2], rows[200:], strict=True)
    assert sum(each["prediction"] == str(row["label"]).lower() for each, row in pairs) > 180


@pytest.mark.parametrize("form", ["json", "avro"])
def test_a_lower_case_config_serves_upper_case_fields(deployment, sample, form):
    rows = [with_keys(str.upper, row) for row in orders(400)]
    shop = record_schema("Shop", COUNTRY="string")
    schema = record_schema(ID="long", AMOUNT="double", PLACED="string", SHOP=shop, LABEL="boolean")
    with closing(StandInRegistry()) as registry:
        deployment.send(encoded(rows) if form == "json" else registry.framed(schema, rows))
        printed = sample("--registry", registry.url, "--learner", "oga", "--name", deployment.name)
        printed.text = printed.text.lower()
        predicted = serve(deployment, printed, 400)
    features = {"amount": "numeric", "placed": "timestamp", "shop.country": "nominal"}
    assert list(predicted.values()) == Model(features, "label").learn(list(orders(400))).values


def test_json_keys_join_labels_with_a_plain_id(deployment, sample):
    rows = list(orders(400))
    events = [{name: row[name] for name in ("amount", "placed")} for row in rows]
    keys = encoded({"id": row["id"]} for row in rows)
    deployment.send(encoded(events), keys, timestamps=range(NOW, NOW + 800, 2))
    deployment.settings["labels"] = {"topic": (topic := f"{deployment.name}-labels")}
    labels = (
        {"order_id": row["id"]} | {"label": True} if row["label"] else {"order_id": row["id"]}
        for row in rows
    )
    deployment.send_labels(encoded(labels), timestamps=range(NOW + 1, NOW + 801, 2))
    printed = sample("--labels-topic", topic, "--learner", "oga")
    config = printed.config
    assert (config.input.id, config.labels.id, config.target.default) == (
        "$key",
        "order_id",
        "false",
    )
    predicted = serve(deployment, printed, 400)
    assert sum(predicted[str(row["id"])] == str(row["label"]).lower() for row in rows[200:]) > 180

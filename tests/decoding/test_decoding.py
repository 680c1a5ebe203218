import json
import math
import random

import numpy as np
import pytest

from driftline.decoding.events import MAX_DETAIL_LENGTH, MAX_ID_LENGTH, Decoder
from driftline.records.batch import MAX_MAGNITUDE
from driftline.records.categories import category_name
from driftline.records.schema import SupervisedSchema, Target

SCHEMA = SupervisedSchema(features={"amount": "numeric", "zip": "nominal"}, target=Target(name="y"))


def record(**fields):
    return json.dumps({"id": "r", **fields}).encode()


def texts(codes, batch):
    return [None if math.isnan(code) else category_name(code, batch.names) for code in codes]


@pytest.mark.parametrize(
    ("payload", "amount"),
    [
        (record(), math.nan),
        (record(amount=None), math.nan),
        (record(amount=""), math.nan),
        (record(amount=math.nan), math.nan),
        (record(amount=-math.inf), math.nan),
        (b'{"id": 1, "amount": 1e999}', math.nan),
        (record(amount=1e300), MAX_MAGNITUDE),
        (record(amount=-(10**400)), -MAX_MAGNITUDE),
        (record(amount="0.5"), 0.5),
        (record(amount=True), 1),
        (record(amount=2, other=[math.nan, "\ud800"]), 2),
        (b'{\r\n  "amount": 3,\n  "id": "\xc3\xa9"\n}\n', 3),
        (b"\xef\xbb\xbf" + record(amount=4), 4),
    ],
)
def test_numeric_feature_is_read_as_declared(payload, amount):
    decoded = Decoder(SCHEMA, "id").decode([payload, record(amount=7)])
    assert decoded.rejects == []
    np.testing.assert_array_equal(decoded.batch.values[0], [amount, 7])


def test_spellings_of_one_category_or_class_are_one():
    values = [1, 1.0, "1", True, "true", 0, False, 75001, "007", 10**30, "None", math.nan, ""]
    expected = ["1"] * 3 + ["true"] * 2 + ["0", "false", "75001", "007", str(10**30), "None"]
    batch = Decoder(SCHEMA, None).decode([record(zip=value, y=value) for value in values]).batch
    assert texts(batch.values[1], batch) == [*expected, None, None]
    assert texts(batch.targets, batch) == [*expected, None, None]


def test_nan_inside_text_stays_text_beside_a_real_nan():
    values = ["NaN", "a: -Infinity,", "\\NaN"]
    batch = Decoder(SCHEMA, None).decode([record(amount=math.nan, zip=v) for v in values]).batch
    assert texts(batch.values[1], batch) == values


BAD_RECORDS = [
    (b'{"id": 1, "amount": ', "malformed_json"),
    (b" ", "malformed_json"),
    (record() + b"\n" + record(), "malformed_json"),
    (b'{"id": 1, "other": ' + b"[" * 100_000, "malformed_json"),
    (b'{"id": 1, "amount": ' + b"9" * 100_000 + b"}", "malformed_json"),
    (b"[1, 2]", "not_an_object"),
    (b"null", "not_an_object"),
    (b'{"id": 1, "zip": "\xff"}', "not_utf8"),
    (b'{"id": 1, "other": "\xff"}', "not_utf8"),
    (record(amount="n/a"), "bad_feature"),
    (record(amount="x" * 100_000), "bad_feature"),
    (record(amount=[1]), "bad_feature"),
    (record(amount="\ud800"), "bad_feature"),
    (record(zip={"a": 1}), "bad_feature"),
    (record(zip="\ud800"), "bad_feature"),
    (record(y=["a"]), "bad_label"),
    (record(y="a" * 201), "bad_label"),
    (b"{}", "bad_id"),
    (record(amount="n/a", id=None), "bad_id"),
    *[(record(id=bad), "bad_id") for bad in ("", True, [1], math.nan, "\ud800")],
    (record(id="x" * (MAX_ID_LENGTH + 1)), "bad_id"),
]


@pytest.mark.parametrize(("payload", "cause"), BAD_RECORDS, ids=lambda value: ascii(value[:30]))
def test_bad_record_is_rejected_and_its_neighbours_keep_their_ids(payload, cause):
    payloads = [None, record(id="a", amount=1), payload, b"", record(id="b", amount=2)]
    decoded = Decoder(SCHEMA, "id").decode(payloads)
    [reject] = decoded.rejects
    assert (reject.index, reject.cause) == (2, cause)
    assert 0 < len(reject.detail.encode()) <= MAX_DETAIL_LENGTH
    assert (decoded.kept.tolist(), decoded.ids, decoded.skipped) == ([1, 4], ["a", "b"], 2)
    assert decoded.batch.values[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    "target", [{"classes": ("1", "2")}, {"task": "ordinal"}, {"task": "regression"}]
)
def test_label_that_the_target_cannot_take_is_rejected(target):
    schema = SupervisedSchema(features={"x": "numeric"}, target=Target(name="y", **target))
    decoded = Decoder(schema, None).decode([record(y=y) for y in (1.0, "high", "2", None)])
    assert [(reject.index, reject.cause) for reject in decoded.rejects] == [(1, "bad_label")]
    np.testing.assert_array_equal(decoded.batch.targets, [1, 2, math.nan])
    assert decoded.ids is None


def test_number_and_text_are_one_id():
    decoded = Decoder(SCHEMA, "id").decode([record(id=i) for i in (17, "17", 17.0, "017", 0)])
    assert decoded.ids == ["17", "17", "17", "017", "0"]


def test_dots_reach_into_objects_unless_the_key_is_literal():
    schema = SupervisedSchema(features={"a.b.c": "numeric"}, target=Target(name="a.y"))
    records = [
        {"a": {"b": {"c": 1}, "y": 8}},
        {"a.b.c": 2, "a": {"b": {"c": 9}}},
        {"a.b": {"c": 3}},
        {"a": {"b.c": 4}},
        {"a": {"b": [5]}},
        {"a": "text"},
    ]
    decoded = Decoder(schema, "m.id").decode([record(**r, m={"id": 5}) for r in records])
    np.testing.assert_array_equal(decoded.batch.values, [[1, 2, 3, 4, math.nan, math.nan]])
    assert (decoded.batch.targets[0], decoded.ids) == (8, ["5"] * 6)


@pytest.mark.parametrize("name", ["class", "__init__", "a b", "価格", 'a"b', "a\\b", "a\nb", "."])
def test_any_feature_name_is_read(name):
    decoder = Decoder(SupervisedSchema(features={name: "numeric"}, target=Target(name="y")), name)
    decoded = decoder.decode([record(**{name: 3}), b"{"])
    assert (decoded.batch.values.tolist(), decoded.ids, len(decoded.rejects)) == ([[3]], ["3"], 1)


def test_no_records_give_an_empty_batch():
    decoded = Decoder(SCHEMA, "id").decode([])
    assert (decoded.batch.values.shape, decoded.ids) == ((2, 0), [])


def test_damaged_records_never_raise_and_decode_as_they_would_alone():
    rng = random.Random(5)
    values = [None, True, 1, -0.5, "2", "a", "\udc00", "", math.inf, 10**400, [], [1], {}, {"a": 1}]
    payloads = []
    for number in range(3000):
        fields = {key: rng.choice(values) for key in ("amount", "zip", "y") if rng.random() < 0.6}
        payload = bytearray(record(id=rng.choice([number] * 40 + values), **fields))
        for _ in range(rng.choice([0, 0, 1, 3])):
            at = rng.randrange(len(payload))
            payload[at : at + rng.randrange(3)] = rng.randbytes(rng.randrange(3))
        payloads.append(bytes(payload))

    decoder = Decoder(SCHEMA, "id")
    together = decoder.decode(payloads)
    alone = [decoder.decode([payload]) for payload in payloads]
    assert 300 < len(together.batch) < 2700
    assert together.kept.tolist() == [at for at, one in enumerate(alone) if not one.rejects]
    assert [r.cause for r in together.rejects] == [r.cause for one in alone for r in one.rejects]
    assert together.ids == [text for one in alone for text in one.ids]
    np.testing.assert_array_equal(together.batch.values, np.hstack([a.batch.values for a in alone]))
    np.testing.assert_array_equal(
        together.batch.targets, np.hstack([one.batch.targets for one in alone])
    )

"""Protobuf's values, limits and mistakes, read with a descriptor set."""

import random
import sys
from datetime import UTC, datetime

import pytest
from google.protobuf.json_format import MessageToDict, ParseDict

from driftline.decoding.bodies import Unreadable, whole_object
from driftline.errors import ConfigError
from driftline.serdes.deserializer import DescriptorDeserializer
from tests.serdes.protos import Compiled
from tests.serdes.registry import frame

WELL_KNOWN = ("timestamp", "duration", "wrappers", "struct", "field_mask")
TYPES = "".join(f'import "google/protobuf/{name}.proto";' for name in WELL_KNOWN)
TYPES += """
import "google/type/date.proto";
enum Kind { DEBIT = 0; CREDIT = 1; }
message Plain {
  sint32 a = 1; double b = 2; bool c = 3; string d = 4; Kind e = 5; optional fixed32 f = 6;
  oneof choice { string g = 7; Plain h = 8; }
  Plain next = 9; repeated Kind kinds = 10; repeated Plain list = 11; map<int32, string> names = 12;
}
message Known {
  google.protobuf.Timestamp at = 1; google.protobuf.Duration took = 2; google.type.Date day = 3;
  google.protobuf.Int64Value count = 4; google.protobuf.Struct extra = 5; bytes raw_bytes = 6;
  google.protobuf.FieldMask mask = 7; map<string, google.protobuf.BoolValue> flags = 8;
}
"""
NUMBERS = "".join(f"double x{n} = {n};" for n in range(2, 500))
TYPES += f"message Wide {{ repeated Wide more = 1; {NUMBERS} }}"
OLD = """syntax = "proto2";
message Old { optional int32 a = 1 [default = 7]; optional int32 b = 2; required string c = 3;
              optional group G = 4 { optional int32 x = 5; } }"""


@pytest.fixture(scope="module")
def types(tmp_path_factory):
    return Compiled(tmp_path_factory.mktemp("protos"), types=TYPES, old=OLD)


def read(types, name, *payloads, wanted=None):
    bodies = DescriptorDeserializer(types.config(name), wanted).deserialize(payloads, 0)
    return [None if body is None else whole_object(body) for body in bodies]


def random_plain(chance, depth=0):
    made = {
        "a": chance.randint(-2, 2),
        "b": chance.choice([0, 0.25]),
        "c": chance.random() < 0.5,
        "d": chance.choice(["", "é"]),
        "e": chance.choice(["DEBIT", "CREDIT", 9]),
        "f": chance.randrange(2),
        "kinds": chance.choices(["DEBIT", "CREDIT"], k=2),
        "names": {"0": "", "-1": "x"},
    }
    made |= {"g": ""} if depth > 2 or chance.random() < 0.5 else {"h": {"a": 1}}
    if depth < 3:
        made |= {"next": random_plain(chance, depth + 1), "list": [random_plain(chance, depth + 1)]}
    return {key: value for key, value in made.items() if chance.random() < 0.6}


def present(value):
    if isinstance(value, dict):
        return {key: present(each) for key, each in value.items() if each is not None}
    return list(map(present, value)) if isinstance(value, list) else value


def test_random_messages_read_as_googles_json_mapping_has_them(types):
    chance, plain = random.Random(0), types.message_class("Plain")
    parts = [ParseDict(random_plain(chance), plain()).SerializeToString() for _ in range(300)]
    payloads = [*parts, parts[0] + b"\x4a\x02\x08\x02\x4a\x02\x18\x01"]  # `next`, in two parts
    expected = [MessageToDict(plain.FromString(each), True, True) for each in payloads]
    assert present(read(types, "Plain", *payloads)) == expected
    picked = read(types, "Plain", *payloads, wanted=["e", "f", "next.c", "h.a", "absent"])
    for found, whole in zip(picked, expected, strict=True):
        inner = {k: {n: whole[k][n]} if k in whole else None for k, n in (("next", "c"), "ha")}
        assert found == {"e": whole["e"], "f": whole.get("f"), **inner}


def test_a_default_is_a_value_and_only_a_null_record_is_none(types):
    defaults = {"a": 0, "c": False, "e": "DEBIT", "f": None}
    assert read(types, "Plain", b"", None, wanted="acef") == [defaults, None]
    assert read(types, "Old", b"", b"\x08\0") == [{"a": a, "b": None, "c": None} for a in (7, 0)]
    assert "is a group" in read(types, "Old", b"", wanted=["g.x"])[0].detail


def test_well_known_types_are_single_values(types):
    extra = {"a": [1, None, {"b": False}], "c": ""}
    given = {"at": "1969-12-31T23:59:59.5Z", "took": "-1.5s", "count": "0", "extra": extra}
    given |= {"day": {"year": 2024, "month": 3, "day": 2}, "mask": "a,b", "flags": {"x": False}}
    message = ParseDict(given | {"raw_bytes": "Chs="}, types.message_class("Known")())
    never = type(message)(at={"seconds": 2**62}, day={"month": 1})
    full, odd = read(types, "Known", message.SerializeToString(), never.SerializeToString())
    assert full == given | {
        "at": datetime(1969, 12, 31, 23, 59, 59, 500_000, UTC),
        "day": datetime(2024, 3, 2, tzinfo=UTC),
        "took": -1.5,
        "count": 0,
        "raw_bytes": "0x0a1b",
    }
    assert present(odd) == {"raw_bytes": "0x", "flags": {}}
    by_json_name = read(types, "Known", message.SerializeToString(), wanted=["rawBytes", "extra.c"])
    assert by_json_name == [{"rawBytes": "0x0a1b", "extra": extra}]


def test_a_frame_is_passed_over_if_it_names_that_type(types):
    bodies = [b"\2\2", b"\0", b"\2\x82\0", b"", b"\1", b"\xff" * 999]
    own, other, padded, *broken = read(
        types, "Known", *(frame(9, b) for b in bodies), wanted=["at"]
    )
    assert own == padded == {"at": None}
    assert {each.cause for each in (other, *broken)} == {"malformed_protobuf"}


@pytest.mark.parametrize("wanted", [None, ["a", "d", "next.e"]])
def test_a_damaged_record_reads_the_same_alone_and_among_others(types, wanted):
    chance, plain, payloads = random.Random(1), types.message_class("Plain"), []
    for _ in range(500):
        data = bytearray(ParseDict(random_plain(chance), plain(a=1)).SerializeToString() or b"x")
        data[chance.randrange(len(data))] = chance.randrange(256)
        payloads.append(bytes(data))
    reader = DescriptorDeserializer(types.config("Plain"), wanted)
    together = reader.deserialize(payloads, 0)
    assert repr(together) == repr([reader.deserialize([each], 0)[0] for each in payloads])
    assert 50 < sum(isinstance(each, Unreadable) for each in together) < 450


def test_nesting_is_read_up_to_the_limit(types):
    root = message = types.message_class("Plain")()
    payloads = []
    for _ in range(100):
        message = message.next
        message.SetInParent()
        payloads.append(root.SerializeToString())
    within, beyond = read(types, "Plain", *payloads[-2:])
    assert within["next"]["next"]["a"] == 0
    assert beyond.detail == "the record is nested more than 100 levels deep"


def test_size_and_unfolding_are_limited(types):
    few, many = b"\x0a\0", b"\x0a\0" * 2**20
    within, beyond = read(types, "Wide", few, many)
    assert (within["more"][0]["x2"], beyond.cause) == (0, "too_large")
    fits, too_long = read(types, "Wide", few * 2**22, few * (2**22 + 1), wanted=["x2"])
    assert (fits, too_long.cause) == ({"x2": 0}, "too_large")


def test_a_mistake_in_the_descriptor_set_is_named(types, tmp_path, monkeypatch):
    def refusal(config, **changes):
        with pytest.raises(ConfigError) as raised:
            DescriptorDeserializer(config.model_copy(update=changes))
        return str(raised.value)

    config = types.config("Plain")
    assert "Did you mean 'shop.Plain'" in refusal(config, message="shop.Plane")
    assert "No such file" in refusal(config, descriptor_set=str(tmp_path / "none"))
    assert "other kind of file" in refusal(config, descriptor_set=__file__)
    (tmp_path / "card.proto").write_text('syntax = "proto3";')
    partial = Compiled(tmp_path, imports=False, a='import "card.proto"; message A {}')
    assert "imports 'card.proto', which is missing" in refusal(partial.config("A"))
    monkeypatch.setitem(sys.modules, "driftline.serdes.protobuf", None)
    assert "driftline[protobuf]" in refusal(config)

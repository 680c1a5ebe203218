import json
import math

import pytest

from driftline.errors import InputError
from driftline.sources.io import lines as files
from driftline.sources.open import open_source
from tests.sources.reading import rows_of


@pytest.fixture
def opened(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 512)

    def opened(records, **options):
        lines = [line if isinstance(line, str) else json.dumps(line) for line in records]
        (tmp_path / "data.jsonl").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
        return open_source(str(tmp_path / "data.jsonl"), **options)

    return opened


def column(source, name):
    return [value for frame in source.frames() for value in frame[name]]


def test_nested_objects_become_dotted_columns_in_file_order(opened):
    source = opened(
        [
            {"card": None, "y": True},
            "",
            {"x": "0.5", "card": {"country": "NA", "tags": ["a"]}, "y": False},
            {"card.country": "FR", "card": {"country": "ES"}, "x": 2},
        ]
    )
    assert list(source.columns.items()) == [
        ("x", "numeric"),
        ("card.country", "nominal"),
        ("card.tags", "items"),
        ("y", "nominal"),
    ]
    assert next(source.frames()).rows() == [
        (None, None, None, True),
        (0.5, "NA", ["a"], False),
        (2, "FR", None, None),
    ]


def test_later_surprises_keep_a_column_numeric(opened):
    late = [{"x": 0.5}, {"x": "?"}, {"x": math.nan}, {"new": 1}]
    source = opened([{"x": n} for n in range(200)] + late)
    assert source.columns == {"x": "numeric"}
    assert column(source, "x")[199:] == [199, 0.5, None, None, None]
    assert source.unreadable == {"x": 1}
    assert list(source.frames())[-1]["new"][-1] == 1


def test_declared_text_keeps_its_spelling(opened):
    source = opened([{"zip": z} for z in ("1.50", 75001, 2**70 + 1)], text_columns=["zip"])
    assert source.columns == {"zip": "nominal"}
    assert column(source, "zip") == ["1.50", "75001", str(2**70 + 1)]


def test_rows_past_the_limit_are_not_parsed(opened):
    assert column(opened([{"x": 1}, "", {"x": 2}, "{"], rows=2), "x") == [1, 2]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([""], "has no rows"),
        ([{"x": 1}] * 5 + ['{"x":'], "line 6: broken JSON"),
        ([{"x": 1}, [{"x": 1}]], "line 2: the record is JSON, but not an object"),
        ([{"x": 1}] * 5 + ['{"x": 1} {"x": 2}'], "line 6: broken JSON"),
        (['[{"x": 1},', '{"x": 2}'], "array is cut short"),
        (['[{"x": 1},', "", '{"x": }]'], "line 3: broken JSON"),
        (['[{"x": 1},', '{"x": 2'], "line 2: broken JSON"),
        (["[[1, 2], [3, 4]]"], "line 1: .* must be one JSON object"),
        ([{"x": "\ud800"}], "not valid Unicode"),
        ([[{"\ud800": 1}]], "not valid Unicode"),
        (['{"a":' * 40 + "1" + "}" * 40], "nested more than 32 deep"),
        ([dict.fromkeys(range(40_000), 1)], "40,000 columns; the limit"),
    ],
)
def test_unreadable_file_is_refused_with_the_cause(opened, records, message):
    with pytest.raises(InputError, match=message):
        list(opened(records).frames())


def test_stray_broken_lines_are_skipped_and_counted(opened, caplog):
    good = [{"x": row} for row in range(100)]
    source = opened([*good[:70], '{"x":', *good[70:], *["[1]"] * 9])
    assert (column(source, "x"), source.skipped) == (list(range(100)), 10)
    assert "line 71: broken JSON" in caplog.text


RECORDS = [{"n": n, "note": 'a}, {"[\\', "card": {"tags": [n, {}]}} for n in range(100)]
DOCUMENTS = {
    "array on one line": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2),
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "pages": f"{json.dumps(RECORDS[:50])}\n{json.dumps(RECORDS[50:])}",
}


@pytest.mark.parametrize("rows", [None, 37])
@pytest.mark.parametrize("document", DOCUMENTS)
def test_whole_file_json_gives_the_rows_of_json_lines(opened, document, rows):
    expected = rows_of(opened(RECORDS))
    assert len(expected) == len(RECORDS)
    assert rows_of(opened([DOCUMENTS[document]], rows=rows)) == expected[:rows]


def test_array_may_be_longer_than_a_line_may_be(opened, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 1000)
    assert len(rows_of(opened([DOCUMENTS["array on one line"]]))) == len(RECORDS)


def test_array_holds_what_python_writes_wherever_a_block_ends(opened):
    records = [{"x": math.nan, "id": 2**70, "note": "NaN in 東京" * n} for n in range(1, 60)]
    in_array = rows_of(opened([json.dumps(records, ensure_ascii=False)], text_columns=["id"]))
    assert [row[1:] for row in in_array] == [(str(2**70), each["note"]) for each in records]


@pytest.mark.parametrize("wrapper", [{"data": RECORDS}, {"x": {"0": 1, "1": 2}}])
def test_one_object_around_the_rows_is_pointed_out(opened, caplog, wrapper):
    rows_of(opened([wrapper] * 2))
    assert not caplog.text
    assert len(rows_of(opened([wrapper]))) == 1
    assert "is one JSON object, and so one row" in caplog.text

import csv
import json
import math
import random
from itertools import chain, islice

import numpy as np
import polars as pl
import pytest

from driftline.decoding.events import Decoder
from driftline.decoding.frames import batch_from_frame
from driftline.producer.encoding import encoded_rows
from driftline.records.schema import SupervisedSchema, Target
from driftline.sources.io import lines as files
from driftline.sources.open import open_source

ROWS = 2100
NUMBERS = {
    "real": [0.1, 1 / 3, -2.5e-300, 1e300, 5.0, math.nan, math.inf, None],
    "whole": [0, -2, 900, 2**24 + 1, 2**62 + 1, None],
    "zip": ["007", "7", "75001", None],
}
CATEGORIES = {
    "coded": [-2, 40, 900, 2**62 + 1, None],
    "decimal": [0.5, 2.0, None],
    "flag": [True, False, None],
    "padded": ["007", "7", "1.50", "1.0"],
    'odd "name"': ["None", "a,b", 'say "hi"', "two\nlines", "=1", "é\u2028x", "x" * 300, "", None],
}


def write(path, columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if path.suffix == ".parquet":
        pl.DataFrame(columns).cast({"decimal": pl.Float32}).write_parquet(path)
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, rows)))
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([list(columns), *(row.values() for row in rows)])


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
@pytest.mark.parametrize("seed", range(4))
def test_sent_rows_decode_to_the_batch_that_the_file_gives(tmp_path, monkeypatch, suffix, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(files, "BLOCK_BYTES", [2**14, 2**20][seed % 2])
    choices = {**NUMBERS, **CATEGORIES, "y": ["a", "b", "1", None]}
    columns = {
        name: rng.choices(rng.sample(values, rng.randint(2, len(values))), k=ROWS)
        for name, values in choices.items()
    }
    write(path := tmp_path / f"data{suffix}", columns)
    features = dict.fromkeys(NUMBERS, "numeric") | dict.fromkeys(CATEGORIES, "nominal")
    schema = SupervisedSchema(features=features, target=Target(name="y"))

    frames = open_source(str(path), text_columns=[*CATEGORIES, "y"]).frames()
    batches = [batch_from_frame(frame, schema) for frame in frames]
    # The producer need be told only of categories that spell one number in two ways.
    sent = encoded_rows(open_source(str(path), text_columns=["padded"]))
    payloads = list(chain.from_iterable(sent))
    decoded = Decoder(schema, "id").decode(payloads)

    assert decoded.ids == [str(number) for number in range(ROWS)]
    np.testing.assert_array_equal(decoded.batch.values, np.hstack([b.values for b in batches]))
    np.testing.assert_array_equal(decoded.batch.targets, np.hstack([b.targets for b in batches]))
    assert decoded.batch.names == {code: text for b in batches for code, text in b.names.items()}


def first_rows(path, count):
    chunks = encoded_rows(open_source(str(path)), loop=True)
    return list(islice(chain.from_iterable(chunks), count))


def test_row_numbers_go_on_across_loops(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,a\n2,\n")
    assert first_rows(tmp_path / "a.csv", 3) == [
        b'{"id":0,"x":1,"y":"a"}',
        b'{"id":1,"x":2,"y":null}',
        b'{"id":2,"x":1,"y":"a"}',
    ]


def test_own_ids_are_kept_and_objects_are_flattened(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"card": {"zip": "007"}, "id": "p1"}')
    assert first_rows(tmp_path / "a.jsonl", 2) == [b'{"card.zip":"007","id":"p1"}'] * 2

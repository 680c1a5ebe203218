"""Whatever a file holds, reading it gives rows or an InputError, in bounded work and memory."""

import gzip
import json
import random
import tracemalloc

import polars as pl
import pytest

from driftline.errors import InputError
from driftline.sources.io import lines as files

TABLE = pl.DataFrame({"x": [n / 4 for n in range(40)], "n": range(40), "y": ["a", "é, b"] * 20})
NESTED = [{"x": n / 4, "card": {"zip": str(n), "tags": [n]}, "y": n > 9} for n in range(20)]
SAMPLES = {
    "a.csv": TABLE.write_csv().encode(),
    "a.tsv": TABLE.write_csv(separator=";", decimal_comma=True).encode("utf-16"),
    "a.csv.gz": gzip.compress(TABLE.write_csv().encode(), mtime=0),
    "a.basket": b'milk,"tea, green",eggs\n' * 30,
    "a.jsonl": "\n".join(map(json.dumps, NESTED)).encode(),
    "a.json": json.dumps(NESTED, indent=1).encode(),
    "a.arff": b"@relation r\n@attribute x real\n@attribute 'y z' {a,'b c'}\n"
    b"@attribute d date 'yyyy-MM-dd HH:mm'\n@data\n"
    + b"1.5,a,'2001-04-03 12:30'\n?,'b c',?\n" * 20
    + b"{0 2,1 a} % sparse\n",
}
PIECES = [
    *(bytes([byte]) for byte in b"\"',;\t\n\r \0\xff\xc3-#%?0.{}[]:\\@"),
    *(b"NaN", b"null", b"1e999", b"9" * 30, b"\\ud800", b"\xef\xbb\xbf", b"@data\n", "٣".encode()),
]


def damaged(rng, sample):
    if rng.random() < 0.1:
        return rng.choice([rng.randbytes(rng.randrange(99)), b"".join(rng.choices(PIECES, k=30))])
    content = bytearray(sample if rng.random() < 0.7 else sample[: rng.randrange(1, len(sample))])
    for _ in range(rng.randrange(4)):
        at = rng.randrange(len(content))
        content[at : at + rng.randrange(3)] = rng.choice(PIECES)
    return bytes(content)


def outcome(opened, content, name):
    try:
        source = opened(content, name)
        for frame in source.frames():
            assert set(frame.columns) >= set(source.columns)
            assert frame.height * frame.width <= 2 * max(files.BLOCK_CELLS, len(content))
    except InputError:
        return "refused"
    return "read"


@pytest.mark.usefixtures("block_size")
@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_file_gives_rows_or_an_input_error(opened, name):
    rng = random.Random(name)
    names = [name, name, "unnamed"]
    outcomes = {outcome(opened, damaged(rng, SAMPLES[name]), rng.choice(names)) for _ in range(150)}
    assert outcomes == {"read", "refused"}


ARFF = b"@attribute x real\n@attribute y string\n@data\n"
STARTS = [b"", b"x,y\n1,a\n", b'{"x":1}\n', b"[", b"@attribute ", ARFF, ARFF + b"{", ARFF + b"'a',"]


@pytest.mark.parametrize("start", STARTS)
def test_long_run_of_one_mark_takes_neither_quadratic_time_nor_much_memory(opened, start):
    """A pattern that backtracks over runs this long would not finish."""
    outcome(opened, SAMPLES["a.csv"], "unnamed")
    for run in [
        b" ",
        b"\n",
        b" \n",
        b"%",
        b",",
        b'"',
        b"'",
        b"{",
        b"[",
        b"\\",
        b"1",
        b", {",
        b"1,",
    ]:
        content = start + run * 100_000 + b"x}\n"
        tracemalloc.start()
        try:
            outcome(opened, content, "unnamed")
            assert tracemalloc.get_traced_memory()[1] < 2**25
        finally:
            tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("a.arff", "".join(f"@attribute c{n} real\n" for n in range(20)) + "@data\n", "{}\n"),
        ("a.csv", "x,y" + "," * 18 + "\n" + ("1,a" + "," * 18 + "\n") * 50, "1,a\n"),
    ],
    ids=["sparse", "short"],
)
def test_rows_that_leave_cells_out_come_in_bounded_blocks(opened, monkeypatch, name, header, row):
    monkeypatch.setattr(files, "BLOCK_CELLS", 2000)
    assert max(frame.height for frame in opened(header + row * 1000, name).frames()) == 100

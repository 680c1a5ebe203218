import gzip
import subprocess
import sys
from datetime import date
from decimal import Decimal

import polars as pl
import pytest

from driftline.errors import InputError
from driftline.sources.formats import parquet
from driftline.sources.open import open_source


def test_structs_are_flattened_and_other_dtypes_become_numbers_or_text(tmp_path):
    row = {"card": {"zip": 7, "fee": Decimal("1.5")}, "day": date(2024, 2, 1), "tags": [1]}
    pl.DataFrame([row | {"key": b"\xff"}]).write_parquet(tmp_path / "a[1].parquet")
    source = open_source(str(tmp_path / "a[1].parquet"), text_columns=["card.zip"])
    assert list(source.columns) == ["card.zip", "card.fee", "day", "tags", "key"]
    assert [name for name, kind in source.columns.items() if kind == "numeric"] == ["card.fee"]
    assert next(source.frames()).rows() == [(7, 1.5, "2024-02-01", [1], "ff")]


@pytest.mark.parametrize("name", ["data.parquet", "data.parquet.gz"])
@pytest.mark.parametrize("rows", [None, 250])
def test_file_is_read_in_pieces(tmp_path, monkeypatch, name, rows):
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 1600)
    plain = tmp_path / "data.parquet"
    pl.DataFrame({"n": range(1000)}).write_parquet(plain, row_group_size=300)
    (tmp_path / "data.parquet.gz").write_bytes(gzip.compress(plain.read_bytes()))
    source = open_source(str(tmp_path / name), rows=rows)
    assert source.expected_rows == (rows or 1000)
    frames = list(source.frames())
    assert max(frame.height for frame in frames) == 100
    assert pl.concat(frames)["n"].to_list() == list(range(rows or 1000))


def test_other_bytes_are_refused(tmp_path):
    (tmp_path / "data.parquet").write_text("x,y\n1,2\n3,4\n5,6\n")
    with pytest.raises(InputError, match=r"Cannot read .*data\.parquet"):
        open_source(str(tmp_path / "data.parquet"))


# A child's peak counts from its own start, where the test runner's would not.
PEAK = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)
"""
ENCODE = """
from driftline.producer.encoding import encoded_rows
from driftline.sources.open import open_source
assert sum(map(len, encoded_rows(open_source("long.parquet")))) == 6000
"""
NOTE = pl.lit("lorem ipsum " * 9000)


@pytest.mark.parametrize(
    ("note", "program"),
    [
        (NOTE.cast(pl.Categorical), "-m|driftline|init|long.parquet|--ignore|note"),
        (NOTE.cast(pl.Binary), "-m|driftline|init|long.parquet|--ignore|note"),
        (pl.when(pl.col("x") > 99).then(NOTE), f"-c|{ENCODE}"),
    ],
    ids=["category", "binary", "produce"],
)
def test_a_long_repeated_text_takes_bounded_memory(tmp_path, note, program):
    """Written out, the column takes 650 MB."""
    frame = pl.DataFrame({"x": range(6000)}).with_columns(note=note, y=pl.col("x") % 2)
    frame.write_parquet(tmp_path / "long.parquet", statistics=False)
    command = [sys.executable, "-c", PEAK, *program.split("|")]
    assert int(subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.DEVNULL)) < 500


@pytest.mark.parametrize(
    "cell", ["x" * 2000, b"x" * 2000, [1] * 200, ["x" * 600] * 2, {"a": {"b": ["x" * 2000]}}]
)
def test_a_row_past_the_limit_is_refused(tmp_path, monkeypatch, cell):
    monkeypatch.setattr(parquet, "MAX_LINE_BYTES", 1000)
    pl.DataFrame({"*": [None, cell]}).write_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match=r"row 1 \(counting from 0\) holds more than"):
        open_source(str(tmp_path / "a.parquet"))


def test_a_damaged_size_that_aborts_polars_is_an_error(tmp_path):
    path = tmp_path / "a.parquet"
    pl.DataFrame({"s": ["a", "b"] * 4}).write_parquet(path, compression="uncompressed")
    # The dictionary page says that it has 2 ** 31 - 1 values, and not 2.
    path.write_bytes(path.read_bytes().replace(b"\x4c\x15\x04", b"\x4c\x15\xfe\xff\xff\xff\x07", 1))
    with pytest.raises(InputError, match=r"a\.parquet: it is damaged"):
        open_source(str(path))

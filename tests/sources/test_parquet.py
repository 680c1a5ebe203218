import gzip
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

import numpy as np
import polars as pl
import pytest

from driftline.errors import InputError
from driftline.sources import mixing
from driftline.sources.open import open_source
from driftline.sources.source import Drift


def table(spec, rows=None):
    return pl.concat(open_source(spec, rows=rows).frames(), how="vertical_relaxed")


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"n": range(5000), "file": "a"}).write_csv("a.csv")
    pl.DataFrame({"file": "b", "n": range(5000)}).write_parquet("b+1.parquet")


def test_an_abrupt_drift_starts_the_second_source_and_ends_with_it():
    mixed = table("a.csv+drift:at=100+b+1.parquet")
    assert mixed.rows() == [(n, "a") for n in range(100)] + [(n, "b") for n in range(5000)]


def test_a_gradual_drift_follows_the_sigmoid_and_skips_no_row():
    mixed = table("a.csv+drift:at=3000,width=2000+b+1.parquet", 6000)
    chances = 1 / (1 + np.exp(-4 * (np.arange(6000) - 3000) / 2000))
    shares = (mixed["file"] == "b").to_numpy().reshape(6, -1).mean(axis=1)
    assert shares == pytest.approx(chances.reshape(6, -1).mean(axis=1), abs=0.04)
    for part in mixed.partition_by("file"):
        assert part["n"].to_list() == list(range(part.height))


def test_a_recurring_drift_goes_back_and_forth_until_a_source_ends():
    spec = "a.csv+drift:every=3+b+1.parquet"
    assert "".join(table(spec, 13)["file"]) == "aaabbbaaabbba"
    assert table(spec).height == 2 * 4998 + 2
    assert "".join(table("a.csv+drift:at=1,every=4+b+1.parquet", 10)["file"]) == "abbbbaaaab"


@pytest.mark.parametrize("timing", ["at=5000,width=900", "every=700,width=300"])
def test_a_mixture_does_not_depend_on_chunking(timing, monkeypatch):
    whole = table(f"a.csv+drift:{timing}+b+1.parquet")
    monkeypatch.setattr(mixing, "CHUNK_ROWS", 97)
    assert table(f"a.csv+drift:{timing}+b+1.parquet").equals(whole)
    assert whole.height > 9000


def test_a_file_that_ends_before_its_drift_is_refused():
    with pytest.raises(InputError, match="ends after 5,000 rows, before the drift at 6,000"):
        table("a.csv+drift:at=6000+b+1.parquet")


def test_a_chain_knows_its_own_drifts_and_those_of_its_sources():
    source = open_source(
        "sea:concept=1+drift:at=100+sea:drift_every=150+drift:at=380,width=8+sea:concept=4"
    )
    assert source.endless
    assert source.drifts(1000) == [Drift(100), Drift(250), Drift(380, 8)]


def test_unreadable_cells_of_both_sources_are_counted(tmp_path):
    (tmp_path / "c.csv").write_text("n,file\n" + "1,c\n" * 50 + "-,c\n")
    source = open_source("c.csv+drift:at=51+c.csv")
    assert sum(frame.height for frame in source.frames()) == 102
    assert source.unreadable == {"n": 2}

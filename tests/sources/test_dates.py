from datetime import datetime, timedelta

import polars as pl
import pytest

from driftline import DriftlineError
from driftline.sources.io import lines as files
from driftline.sources.open import open_source
from tests.cli.test_evaluate import summary

MOMENTS = [datetime(2024, 1, 1) + timedelta(minutes=617 * step) for step in range(200)]


def saved(tmp_path, cells):
    pl.DataFrame({"when": cells, "y": 1}).write_csv(path := tmp_path / "a.csv")
    return str(path)


def read(tmp_path, cells):
    return pl.concat(open_source(saved(tmp_path, cells)).frames())["when"].to_list()


@pytest.mark.parametrize(
    "date",
    ["%d.%m.%Y", "%-m/%-d/%Y", "%d/%m/%y", "%Y/%m/%d", "%d-%b-%y", "%-d %B %Y", "%b %-d, %Y"],
)
@pytest.mark.parametrize("time", ["", " %H:%M", " %-I:%M:%S %p", ", %-I:%M%P"])
def test_every_spelling_gives_the_iso_date(tmp_path, monkeypatch, date, time):
    monkeypatch.setattr(files, "BLOCK_BYTES", 2048)
    cells = [moment.strftime(date + time) for moment in MOMENTS]
    expected = [str(moment if time else moment.date()) for moment in MOMENTS]
    assert read(tmp_path, [*cells, None, "soon"]) == [*expected, None, "soon"]


@pytest.mark.parametrize("cells", [["1/2/2024", "3/4/2024"], ["1.2.10", "1.2.11"], ["13/13/13"]])
def test_what_is_ambiguous_or_no_date_stays_as_it_is(tmp_path, cells):
    assert read(tmp_path, cells) == cells


@pytest.mark.parametrize("days", [[45292.25, 45300], [19_723, 19_731]])
def test_day_counts_are_not_taken_for_an_events_seconds(tmp_path, days):
    with pytest.raises(DriftlineError, match="Save the column as dates"):
        summary(saved(tmp_path, days), "--time", "when")
    assert summary(saved(tmp_path, [0.0, *days]), "--time", "when")["rows"] == 3

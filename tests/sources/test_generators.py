from itertools import islice

import polars as pl
import pytest

from driftline.sources.generators import GENERATORS, generator
from driftline.sources.opening import open_source


def table(spec, rows):
    return pl.concat(open_source(spec, rows=rows).frames())


@pytest.mark.parametrize("name", GENERATORS)
def test_rows_depend_on_the_seed_and_not_on_chunking(name, monkeypatch):
    whole = table(f"{name}:seed=3,drift_every=70", 500)
    monkeypatch.setattr(generator, "CHUNK_ROWS", 37)
    assert table(f"{name}:seed=3,drift_every=70", 300).equals(whole.head(300))
    assert not table(f"{name}:seed=4,drift_every=70", 500).equals(whole)


def test_generator_is_endless_without_rows_and_restarts():
    source = open_source("sea")
    assert (source.endless, source.expected_rows) == (True, None)
    first, _, third = islice(source.frames(), 3)
    assert next(source.frames()).equals(first)
    assert not third.equals(first)
    assert not open_source("sea", rows=5).endless


def test_sea_threshold_drifts_and_returns():
    rows = table("sea:drift_every=400,noise=0", 2000).rows()
    for number, (heat, vibration, _, status) in enumerate(rows):
        threshold = [8, 9, 7, 9.5, 8][number // 400]
        assert status == ("alarm" if heat + vibration > threshold else "normal")


def test_agrawal_follows_each_policy_in_turn():
    def by_age(age, young, middle, old):
        return young if age < 40 else middle if age < 60 else old

    for number, row in enumerate(table("agrawal:drift_every=400,noise=0", 2000).to_dicts()):
        age, income = row["age"], row["salary"] + row["commission"]
        low, high = by_age(age, (50e3, 100e3), (75e3, 125e3), (25e3, 75e3))
        schooling = by_age(
            age, "none school", "school college bachelor", "college bachelor graduate"
        )
        policies = [
            by_age(age, True, False, True),
            low <= row["salary"] <= high,
            row["education"] in schooling.split(),
            2 * income / 3 - row["loan"] / 5 > 20e3,
            low <= income <= high,
        ]
        assert (row["decision"] == "approve") == policies[number // 400]
        assert (row["commission"] == 0) == (row["salary"] >= 75e3)


def test_noise_flips_that_share_of_labels():
    flipped = table("sea:noise=0.2", 10_000)["status"] != table("sea:noise=0", 10_000)["status"]
    assert flipped.mean() == pytest.approx(0.2, abs=0.015)

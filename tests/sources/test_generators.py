from itertools import islice

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from driftline.cli import app
from driftline.sources.generators import GENERATORS, generator
from driftline.sources.open import open_source
from driftline.sources.source import Drift


def table(spec, rows):
    return pl.concat(open_source(spec, rows=rows).frames())


MOVING = "sea:drift_every=70,", "rbf:speed=0.01,", "rotating_hyperplane:mode=cubic_distance,"


@pytest.mark.parametrize("spec", [*(f"{name}:" for name in GENERATORS), *MOVING])
def test_rows_depend_on_the_seed_and_not_on_chunking(spec, monkeypatch):
    whole = table(f"{spec}seed=3", 500)
    monkeypatch.setattr(generator, "CHUNK_ROWS", 37)
    assert table(f"{spec}seed=3", 297).equals(whole.head(297))
    assert not table(f"{spec}seed=4", 500).equals(whole)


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


def test_a_concept_stays_unless_drift_is_asked_for():
    late = table("sea:concept=3,noise=0", 21_000).tail(500)
    assert ((late["heat"] + late["vibration"] > 7) == (late["status"] == "alarm")).all()
    assert open_source("sea:concept=3").drifts(50_000) == []
    assert open_source("sea:concept=3,drift_every=40").drifts(100) == [Drift(40), Drift(80)]


@pytest.mark.parametrize(
    ("seed", "weights"),
    [(1, [0.7309, 0.4101, 0.2077, 0.3327]), (13, [0.7298, 0.4446, 0.0513, 0.7201])],
)
def test_hyperplane_seeds_give_the_manuals_weights(seed, weights):
    def rows(mode):
        frame = table(f"hyperplane:seed={seed},features=4,mode={mode}", 2000)
        return frame[:, :4].to_numpy() @ weights, frame[:, 4].to_numpy()

    for power, mode in enumerate(["distance", "square_distance", "cubic_distance"], start=1):
        sums, labels = rows(mode)
        assert labels == pytest.approx((sums / np.linalg.norm(weights)) ** power, abs=1e-3)
    sums, labels = rows("binary")
    assert ((labels == "above") == (sums >= sum(weights) / 2)).mean() > 0.999


@pytest.mark.parametrize(("reversal", "steps"), [(0, np.arange(50)), (1, np.arange(50) % 2)])
def test_hyperplane_weights_move_and_turn_round(reversal, steps):
    spec = f"hyperplane:seed=1,features=2,mode=distance,drifting=1,step=0.1,reversal={reversal}"
    x1, x2, distance = table(spec, 50).to_numpy().T
    w1, w2 = 0.7309 + 0.1 * steps, 0.4101
    assert distance == pytest.approx((w1 * x1 + w2 * x2) / np.hypot(w1, w2), abs=1e-3)


@pytest.mark.parametrize("mode", ["binary", "distance"])
def test_hyperplane_noise_disturbs_that_share_of_labels(mode):
    clean, noisy = (table(f"hyperplane:mode={mode},noise={n}", 10_000)[:, -1] for n in (0, 0.2))
    assert (clean != noisy).mean() == pytest.approx(0.2, abs=0.015)


def test_stagger_follows_each_concept_in_turn():
    for number, (size, colour, shape, wanted) in enumerate(
        table("stagger:drift_every=99", 297).rows()
    ):
        concepts = [
            size == "small" and colour == "red",
            colour == "green" or shape == "circle",
            size in ("medium", "large"),
        ]
        assert (wanted == "yes") == concepts[number // 99]


@pytest.mark.parametrize(("concept", "lamps"), [(1, range(1, 8)), (2, [8, 9, 10, 4, 5, 6, 7])])
def test_led_lights_each_digits_segments(concept, lamps):
    frame = table(f"led:noise=0,concept={concept}", 500)
    patterns = frame.select("digit", *(f"lamp_{lamp}" for lamp in lamps)).unique().sort("digit")
    assert [row.count("on") for row in patterns.rows()] == [6, 2, 5, 5, 4, 5, 6, 3, 7, 6]


@pytest.mark.parametrize(("concept", "inputs"), [(1, [0, 1, 2, 3, 4]), (2, [3, 5, 1, 0, 2])])
def test_friedman_is_its_formula_plus_gaussian_noise(concept, inputs):
    columns = table(f"friedman:concept={concept},noise=2", 5000).to_numpy().T
    a, b, c, d, e = columns[inputs]
    noise = columns[-1] - (10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e)
    assert (noise.mean(), noise.std()) == pytest.approx((0, 2), abs=0.08)


def test_an_rbf_blob_moves_at_its_speed_and_bounces_off_the_walls():
    still, moving = (table(f"rbf:centroids=1,features=1,speed={s}", 400)["x1"] for s in (0, 0.01))
    track = (moving - still).to_numpy()
    assert np.median(np.abs(np.diff(track))) == pytest.approx(0.01, abs=1e-5)
    assert np.ptp(track) == pytest.approx(1, abs=0.02)


def test_the_command_lists_every_generator_with_its_defaults():
    listed = CliRunner().invoke(app, ["generators"]).stdout
    assert all(f"\n{name}: " in listed for name in [*GENERATORS, "drift"])
    assert "drift_every=20000" in listed


@pytest.mark.parametrize("spec", ["payments:per_day=100,fraud=0.2", "shops:shops=7"])
def test_days_do_not_depend_on_chunking_and_come_in_time_order(spec, monkeypatch):
    whole = table(spec, 3000)
    monkeypatch.setattr(generator, "CHUNK_ROWS", 37)
    assert table(spec, 2222).equals(whole.head(2222))
    assert whole["time"].is_sorted()


def test_each_kind_of_fraud_shows_in_the_past_of_its_card_or_merchant():
    time = pl.col("time")
    frame = table("payments", 120_000).with_columns(time.str.to_datetime(time_zone="UTC"))
    assert frame["is_fraud"].mean() == pytest.approx(0.01, abs=0.002)
    assert open_source("payments").drifts(120_000) == [Drift(40_000), Drift(80_000)]

    def fraud_within(seconds, *keys):
        """In each period of an attack, the share of fraud soon after two such payments."""
        soon = (time - time.shift(2)).over(*keys).dt.total_seconds() < seconds
        periods = (frame.slice(start, 40_000) for start in (0, 40_000, 80_000))
        return [period.filter(soon)["is_fraud"].mean() for period in periods]

    assert min(fraud_within(1800, "card_id")) > 5 * frame["is_fraud"].mean()
    before, testing, after = fraud_within(120, "merchant_id")
    assert testing > 5 * max(before, after)
    *before, cash_outs = fraud_within(4 * 3600, "card_id", "merchant_id")
    assert cash_outs > 3 * max(before)
    # A merchant's chargebacks of one week tell of its next.
    first, second = frame[:14_000], frame[14_000:28_000]
    worst = first.group_by("merchant_id").agg(pl.sum("is_fraud")).top_k(3, by="is_fraud")
    assert second.join(worst, "merchant_id", "semi")["is_fraud"].mean() > 0.15


def test_shops_differ_in_size_keep_a_weekly_rhythm_and_halve_when_asked():
    def sales(options):
        return table(f"shops:{options}", 200 * 70)["sales"].to_numpy().reshape(70, 200)

    noisy, exact, halved = sales(""), sales("noise=0"), sales("noise=0,halve_day=30")
    assert np.ptp(np.log10(exact.mean(axis=0))) > 2
    assert (noisy / exact).std(axis=0) == pytest.approx(np.full(200, 0.1), abs=0.04)
    logs = np.log(exact)
    assert np.abs(logs[7:] - logs[:-7]).mean() < np.abs(logs[3:] - logs[:-3]).mean() / 3
    ratios = (halved / exact).round(2)
    assert (ratios[:30] == 1).all()
    assert (np.sort(ratios[30:]) == [0.5] * 40 + [1] * 160).all()
    assert open_source("shops:halve_day=30").drifts(10_000) == [Drift(6000)]

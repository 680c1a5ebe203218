import io
import json
import re

import numpy as np
import polars as pl
import pytest

from driftline.cli.terminal import plain_console
from driftline.cli.views.demo_fraud import FraudView
from driftline.cli.views.demo_summary import print_summary
from driftline.demo import pacing, run
from driftline.demo.fraud import SOURCE, STREAM, WINDOW_DAYS, CatchBoard, FraudDemo
from driftline.demo.watcher import SeenPrediction
from driftline.learners.options import OgaOptions
from driftline.sources.generators.payments import ATTACKS
from driftline.sources.open import open_source
from tests.demo.test_demo import finished, rendered

CARD_TESTING = ATTACKS.index("card testing") + 1
SIZES = (80, 24), (200, 60), (40, 14), (10, 3)


@pytest.fixture(scope="module")
def whole_run():
    """The demo at full speed, its published answers, and its screens of each day by size."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pacing, "MIN_RATE", 1e9)
        patch.setattr(run, "SENDING_SECONDS", 600)
        demo, copy, screens = FraudDemo(OgaOptions()), io.BytesIO(), []
        view = FraudView(demo)

        def look():
            if demo.watcher.predicted >= len(screens) * 4 * STREAM.per_day:
                screens.append({size: rendered(view.frame(*size), size[0]) for size in SIZES})

        finished(demo, copy, look)
    return demo, list(map(json.loads, copy.getvalue().splitlines())), screens


def test_the_new_attack_gets_through_at_first_and_is_then_caught(whole_run):
    demo, _, _ = whole_run
    assert demo.complete
    shares = [each[CARD_TESTING] for each in demo.catches.curve.values()]
    shares = [share for share in shares if not np.isnan(share)]
    assert np.mean(shares[:8]) < 0.35
    assert np.mean(shares[-20:]) > 0.5
    assert demo.catches.recent()[0].share < 0.04


def test_the_figures_are_those_of_the_published_decisions(whole_run, capsys):
    demo, answers, _ = whole_run
    print_summary(FraudView(demo), plain_console(), interrupted=False)
    printed = " ".join(capsys.readouterr().out.split())
    recent = [*zip(STREAM.attacks(len(answers)), answers, strict=True)]
    recent = recent[-WINDOW_DAYS * STREAM.per_day :]
    for kind, name in enumerate(ATTACKS[:CARD_TESTING], 1):
        frauds = [answer for each, answer in recent if each == kind]
        reasons = [answer["reason"] for answer in frauds if answer["decision"] == "review"]
        start = rf"{name} \d+% {len(reasons)} of {len(frauds)}, and \d+ of those because "
        shown = re.search(f"{start}(.*)", printed)[1]
        assert shown.startswith(tuple(reasons))


def test_the_screen_fits_and_names_the_attack_only_once_it_has_begun(whole_run):
    _, _, screens = whole_run
    for (_, height), screen in (each for sized in screens for each in sized.items()):
        assert len(screen.splitlines()) <= height
    assert "card testing" not in screens[1][80, 24]
    assert "Day 21: a new attack, card testing" in screens[-1][80, 24]
    assert "Honest payments" in screens[-1][80, 24]


def test_a_rule_whose_threshold_moved_is_counted_once_and_quoted_as_it_is_now():
    reasons = ["b > 5", "a > 1", "b > 5", "a > 2", "a > 3", "c > 1"]
    board = CatchBoard(np.array([1, 1, 1, 1, 1, 0]))
    board.record([SeenPrediction(row, "1", {}, x, "review") for row, x in enumerate(reasons)])
    assert (board.best_rule(1), board.best_rule(2)) == (("a > 3", 3), None)


def test_every_fraud_has_an_attack_and_each_main_one_keeps_to_its_days():
    period = STREAM.attack_days * STREAM.per_day
    kinds = STREAM.attacks(3 * period)
    rows = pl.concat(open_source(SOURCE, rows=3 * period).frames())
    assert np.array_equal(kinds > 0, rows["is_fraud"])
    assert [set(each) for each in np.split(kinds, 3)] == [{0, 1, 2}, {0, 1, 2, 3}, {0, 1, 2, 4}]
    assert set(rows["channel"].filter(kinds == CARD_TESTING)) == {"online"}

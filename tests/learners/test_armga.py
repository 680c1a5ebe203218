"""What ARMGA and Apriori find."""

from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from mlxtend.frequent_patterns import apriori, association_rules

from driftline import AssociationModel, DriftlineError
from driftline.learners.armga.items import NOMINAL, NUMERIC, frequent_items
from driftline.learners.armga.rulebook import TRIED, Rulebook
from driftline.records.batch import Batch
from driftline.sources.open import open_source
from tests.learners import naive_associations as naive

SLIDES = ["123", "24", "23", "124", "13", "23", "13", "1235", "123"]
EVERY_RULE = {"max_rules": 100_000, "min_novelty": 0}

both_searches = pytest.mark.parametrize("search", ["genetic", "apriori"])


def independent(rows, items, seed, share=0.2):
    rng = np.random.default_rng(seed)
    bought = rng.random((rows, items)) < share * 2 * rng.random(items)
    return [{f"i{item}" for item in np.flatnonzero(row)} for row in bought]


def planted(baskets, antecedent, consequent, seed, strength=0.9):
    rng = np.random.default_rng(seed)
    cues = [{item for item in antecedent if rng.random() < 0.4} for _ in baskets]
    follows = rng.random(len(baskets))
    return [
        basket | cue | ({consequent} if luck < (strength if cue == antecedent else 0.1) else set())
        for basket, cue, luck in zip(baskets, cues, follows, strict=True)
    ]


def mined(baskets, **options):
    model = AssociationModel(**options)
    model.learn(baskets)
    return model.snapshot().rules


def sides(rules):
    return {(frozenset(rule.antecedent), rule.consequent[0]): rule for rule in rules}


@both_searches
def test_the_slides_example(search):
    baskets = [[f"I{digit}" for digit in digits] for digits in SLIDES]
    rule = sides(mined(baskets, search=search, significance=1))[frozenset(["I1"]), "I3"]
    assert rule.text == "{I1} => {I3}"
    assert (rule.support, rule.confidence, rule.relative_confidence) == (5 / 9, 5 / 6, 1 / 4)


@pytest.mark.parametrize("seed", range(4))
def test_apriori_agrees_with_mlxtend(seed):
    baskets = independent(300 + 700 * seed, 11, seed, share=0.4 - 0.1 * seed)
    names = sorted(set().union(*baskets))
    table = pd.DataFrame([[name in basket for name in names] for basket in baskets], columns=names)
    itemsets = apriori(table, 3.5 / len(baskets), use_colnames=True, max_len=4)
    theirs = {
        (rule.antecedents, *rule.consequents): rule
        for rule in association_rules(itemsets, len(baskets), min_threshold=0).itertuples()
        if len(rule.consequents) == 1
    }
    productive = {
        (left, right): rule
        for (left, right), rule in theirs.items()
        if rule.lift > 1 + 1e-9
        and all(
            rule.confidence > theirs[frozenset(part), right].confidence + 1e-9
            for size in range(1, len(left))
            for part in combinations(left, size)
        )
    }
    ours = sides(mined(baskets, search="apriori", significance=1, min_count=4, **EVERY_RULE))
    assert len(ours) > 50
    assert ours.keys() == productive.keys()
    for key, rule in ours.items():
        expected = [getattr(theirs[key], name) for name in ("support", "confidence", "lift")]
        assert [rule.support, rule.confidence, rule.lift] == pytest.approx(expected)
        assert rule.relative_confidence == pytest.approx(theirs[key].certainty)


@both_searches
@pytest.mark.parametrize("significance", [0.01, 0.9])
def test_the_significance_test_matches_its_naive_twin(search, significance):
    for seed in range(3):
        baskets = planted(independent(400, 4, seed), {"a", "b"}, "c", seed, strength=0.7)
        baskets = planted(baskets, {"d"}, "e", seed + 9, strength=0.25)
        ours = mined(baskets, search=search, significance=significance, **EVERY_RULE)
        assert ours
        assert sides(ours).keys() == naive.rules(baskets, 5, 3, significance)


def meets(row, item):
    value = row[item.feature]
    if value is None or item.value is not None:
        return item.value in (value if isinstance(value, list) else [value]) and value is not None
    return (item.above is None or value > item.above) and (
        item.up_to is None or value <= item.up_to
    )


def orders(rows, seed=0):
    rng = np.random.default_rng(seed)
    baskets = [sorted(each) for each in planted(independent(rows, 9, seed), {"a"}, "b", seed)]
    total = [len(basket) * 3 + rng.random() for basket in baskets]
    store = ["big" if "a" in basket and rng.random() < 0.8 else "small" for basket in baskets]
    frame = pl.DataFrame({"cart": baskets, "total": total, "store": store})
    return frame.with_columns(
        pl.when(pl.Series(rng.random(rows) > 0.1)).then(pl.col(name)) for name in frame.columns
    )


ORDERS = {"cart": "items", "total": "numeric", "store": "nominal"}


@both_searches
def test_every_statistic_equals_a_recount_of_the_window(search):
    frame, model = orders(1700), AssociationModel(ORDERS, window=500, search=search)
    for start, stop in [(0, 333), (333, 1001), (1001, 1700)]:
        model.learn(frame[start:stop])
        window, rules = frame[:stop].tail(500).to_dicts(), model.snapshot().rules
        assert {item.feature for rule in rules for item in rule.items} == set(ORDERS)
        for rule in rules:
            covered = [row for row in window if all(meets(row, item) for item in rule.items[:-1])]
            hits = sum(meets(row, rule.items[-1]) for row in covered)
            usual = np.mean([meets(row, rule.items[-1]) for row in window])
            confidence = hits / len(covered)
            assert (rule.count, rule.support) == (hits, hits / len(window))
            assert [rule.confidence, rule.lift, rule.relative_confidence] == pytest.approx(
                [confidence, confidence / usual, (confidence - usual) / (1 - usual)]
            )


def test_independent_items_give_no_rules():
    runs = [mined(independent(1000, 30, seed), seed=seed) for seed in range(100)]
    assert sum(map(bool, runs)) <= 5


@both_searches
@pytest.mark.parametrize("antecedent", [{"a"}, {"a", "b"}, {"a", "b", "d"}])
def test_a_planted_rule_appears_alone_and_leaves_within_half_a_window(search, antecedent):
    model, key = AssociationModel(window=4000, search=search), (frozenset(antecedent), "c")
    model.learn(planted(independent(4000, 40, 1), antecedent, "c", 1))
    rules = sides(model.snapshot().rules)
    assert key in rules
    assert all({*left, right} <= {*antecedent, "c"} for left, right in rules)
    model.learn(planted(independent(2000, 40, 2), antecedent, "c", 2, strength=0.1))
    assert key not in sides(model.snapshot().rules)


@both_searches
def test_one_finding_is_not_told_many_times(search):
    kit = {f"part{number}" for number in range(20)}
    baskets = [
        each | kit if row % 9 == 0 else each for row, each in enumerate(independent(900, 5, 0))
    ]
    assert len(mined(baskets, search=search)) == 4
    assert len(mined(baskets, search=search, **EVERY_RULE)) == 20 * 19


def test_the_genetic_search_comes_close_to_the_exact_one_among_many_rare_items():
    rng = np.random.default_rng(3)
    kits = [rng.choice(3000, rng.integers(2, 5), replace=False) for _ in range(300)]
    baskets = [
        [*(rng.zipf(1.3, 6) % 3000), *(i for i in kits[rng.integers(300)] if rng.random() < 0.6)]
        for _ in range(8000)
    ]
    genetic, exact = (
        sum(rule.relative_confidence for rule in mined(baskets, search=search, max_rules=50))
        for search in ("genetic", "apriori")
    )
    assert genetic > 0.95 * exact > 25


def test_apriori_names_the_limits_where_it_would_explode():
    with pytest.raises(DriftlineError, match=r"Raise min_count \(now 1\), lower max_antecedent"):
        mined(independent(30, 900, 0), search="apriori", min_count=1)


def test_recommendations_follow_true_rules_and_beat_popular_items():
    frame, model = pl.concat(open_source("baskets", rows=6000).frames()), AssociationModel()
    answers = model.learn(frame)
    assert answers.values[0] is None
    for basket, items, reason in zip(frame["items"], answers.values, answers.reasons, strict=True):
        assert bool(items) == bool(reason)
        if items:
            left, right = (side.strip("{}").split(", ") for side in reason.split(" => "))
            assert set(left) <= set(basket)
            assert right == items[:1]
            assert len({*items, *basket}) == len(items) + len(basket)
    scores = model.quality.overall()
    assert scores.hit_rate > 1.5 * scores.full_popular_hit_rate > scores.popular_hit_rate > 0


def test_the_hit_rate_counts_what_was_held_out():
    model = AssociationModel(max_recommendations=1)
    model.learn([["a", "b"], ["c"], ["c"], ["c", "d"], ["c", "e"], ["c"], ["c"], ["f"]] * 10)
    model.pipeline.frozen, before = True, model.quality.tally()
    model.learn([["a", "b"]] * 30 + [["c"]] * 5 + [["y", "z"]] * 10)
    scores = model.quality.since(before)
    assert (scores.labels, scores.hit_rate, scores.popular_hit_rate) == (40, 0.75, 0)
    model.learn([["c", "z"]] * 2000)
    assert model.quality.recent().full_popular_hit_rate == pytest.approx(0.5, abs=0.01)
    assert model.examples_learned == 80


def test_a_feature_that_has_a_value_gets_no_other():
    model = AssociationModel({"size": "numeric", "kind": "nominal"}, intervals=2)
    model.learn([[1, "mouse"], [900, "cow"]] * 40)
    rows = [[2000, None], [2000, "mouse"], [None, "mouse"]]
    assert model.predict(rows).values == [["kind=cow"], [], ["size <= 1"]]


def test_items_are_counted_among_more_distinct_values_than_there_is_first_room_for():
    ids, numbers = np.append(np.arange(20_000), [7, 7]), np.arange(20_002) % 3.0
    numbers[0] = np.nan
    window = Batch(np.array([ids, numbers]), np.full(len(ids), np.nan), {})
    cuts = np.array([[np.inf], [0.5]])
    words, counts, events = frequent_items(window, np.array([NOMINAL, NUMERIC]), cuts, 3)
    found = zip(words.features.tolist(), words.codes.tolist(), counts.tolist(), strict=True)
    assert list(found) == [(1, 1, 13_334), (1, 0, 6667), (0, 7, 3)]
    assert events.items[events.starts[6] : events.starts[8]].tolist() == [-1, 1, 2, 0]


def test_only_learning_holds_items_out(monkeypatch):
    held_out, recommend = [], Rulebook.recommend

    def counting(*arguments):
        rules, outcomes = recommend(*arguments)
        held_out.append(outcomes[:, TRIED].sum())
        return rules, outcomes

    monkeypatch.setattr(Rulebook, "recommend", counting)
    model, baskets = AssociationModel(), independent(200, 8, seed=0)
    model.learn(baskets)
    assert sum(held_out) > 0
    held_out.clear()
    model.predict(baskets)
    assert held_out == [0]

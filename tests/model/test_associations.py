"""The association model's invariants, its inputs and its saved form."""

import json
import tracemalloc
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from driftline import AssociationModel, DriftlineError, Model
from driftline.model.scorer import scorer_for
from driftline.pipeline import storage
from driftline.records.snapshot import parse_snapshot
from tests.learners.test_armga import ORDERS, both_searches, orders
from tests.streams import messages

RELEASED = Path(__file__).parent / "associations"


@both_searches
def test_batches_snapshots_and_saving_change_nothing(search):
    frame = orders(1500)
    whole, cut = (AssociationModel(ORDERS, window=300, search=search) for _ in range(2))
    expected, answers = messages(whole.learn(frame)), []
    ends = sorted([0, 0, 1, 32, *np.random.default_rng(0).integers(1500, size=25), 1500])
    for start, stop in pairwise(ends):
        answers += messages(cut.learn(frame[start:stop]))
        cut.predict(frame[:9])
        cut.snapshot()
        cut = AssociationModel.from_bytes(cut.to_bytes())
    assert answers == expected
    assert cut.to_bytes() == whole.to_bytes()


def test_other_options_keep_the_window():
    frame, model = orders(900), AssociationModel(ORDERS)
    model.learn(frame)
    options = {"window": 400, "max_antecedent": 1, "intervals": 3, "search": "apriori"}
    fresh = AssociationModel(ORDERS, **options)
    fresh.learn(frame)
    changed = AssociationModel.from_bytes(model.to_bytes(), fresh.options)
    assert changed.snapshot() == fresh.snapshot()
    changed.learn(frame)
    assert changed.examples_learned == 1800


def test_a_snapshot_alone_recommends_as_the_model_does_after_a_search():
    model, probe = AssociationModel(ORDERS, window=256, search="apriori"), orders(300, seed=5)
    model.learn(orders(256))
    for _ in range(64):
        snapshot = parse_snapshot(model.snapshot().to_json())
        scored = scorer_for(snapshot).predict(model.read(probe))
        if messages(scored) == messages(model.predict(probe)):
            break
        model.learn(orders(1, seed=model.examples_learned).cast(probe.schema))
    assert messages(scored) == messages(model.predict(probe))
    assert any("total" in item for items in scored.values for item in items)


def test_endless_new_items_take_bounded_memory():
    model, sizes = AssociationModel(window=500), []
    tracemalloc.start()
    for start in range(0, 40_000, 5000):
        model.learn([[f"id-{row}", "milk"] for row in range(start, start + 5000)])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] < sizes[1] + 1_500_000


def test_items_are_read_as_people_write_them():
    odd = 'a, "b" {c}\n'
    spellings = [[odd, 7], [7.0, odd, odd, None, ""], (odd, "7"), json.dumps([odd, 7])]
    model = AssociationModel()
    model.learn([*spellings, None, [], "x, y", ["x" * 999]] * 20)
    rules = {rule.text: rule for rule in model.snapshot().rules}
    rule = rules[f"{{7}} => {{{json.dumps(odd)}}}"]
    assert (rule.consequent, rule.count, rule.support) == ([odd], 80, 0.5)
    assert "{x} => {y}" in rules


HAT = ["[new] hat", "it's"]


@pytest.mark.parametrize("cell", ["[new] hat, it's", """ ["[new] hat", "it's"]""", str(HAT)])
def test_a_cell_of_text_is_read_as_the_list_that_it_spells(cell):
    from_text, from_lists = AssociationModel(), AssociationModel()
    from_text.learn([cell, "tea"] * 40)
    from_lists.learn(pl.Series([HAT, ["tea"]] * 40))
    assert from_text.to_bytes() == from_lists.to_bytes()


@pytest.mark.parametrize(
    ("basket", "cause"),
    [
        (3, "3 is not a list"),
        ('["a", "b', "is not a list"),
        ([{1}], "is not a category"),
        ([["a"]], "an array is not"),
        ([1] * 4097, "the limit is 4,096"),
    ],
)
def test_a_bad_basket_is_named_and_changes_nothing(basket, cause):
    model = AssociationModel()
    with pytest.raises(DriftlineError, match=f"row 1 .*{cause}"):
        model.learn([["a", "b"], basket])
    assert model.to_bytes() == AssociationModel().to_bytes()


def test_rules_that_would_take_gigabytes_are_refused():
    with pytest.raises(DriftlineError, match="max_rules can be at most 2,000"):
        AssociationModel(window=1_000_000, max_rules=100_000)


def test_each_kind_of_model_points_to_the_other():
    with pytest.raises(DriftlineError, match="Load it as an AssociationModel"):
        Model.from_bytes(AssociationModel().to_bytes())
    with pytest.raises(DriftlineError, match="Load it as a Model"):
        AssociationModel.from_bytes(Model(["x"], "y").to_bytes())
    with pytest.raises(DriftlineError, match="only armga reads"):
        Model({"cart": "items"}, "y")


def test_a_tampered_model_is_refused_or_works():
    frame, model, rng = orders(400), AssociationModel(ORDERS), np.random.default_rng(0)
    model.learn(frame)
    settings, parts = storage.unpack(model.to_bytes())
    refused = 0
    for key in sorted(parts["learner"]) * 12:
        array = parts["learner"][key].copy()
        wrong = np.array(rng.choice([-9, -1, 0, 5, 250, 2**40])).astype(array.dtype)
        array.flat[rng.integers(array.size)] = wrong
        damaged = parts | {"learner": parts["learner"] | {key: array}}
        try:
            loaded = AssociationModel.from_bytes(storage.pack(settings, damaged))
        except DriftlineError:
            refused += 1
        else:
            assert len(messages(loaded.learn(frame[:80]))) == 80
    assert 20 < refused < 110


def test_the_first_format_still_opens():
    model = AssociationModel.load(RELEASED / "v1.model")
    snapshot = parse_snapshot((RELEASED / "v1.json").read_bytes())
    assert model.examples_learned == snapshot.examples_learned == 300
    assert model.snapshot().rules[0] == snapshot.rules[0]
    assert model.predict([[["a"], None, "big"]]).values[0][0] == "b"

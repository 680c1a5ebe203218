import copy
import logging
import pickle
import subprocess
import sys

import msgspec
import numpy as np
import pytest

from driftline import AssociationModel, DriftlineError, LateLabels, Model
from driftline.api.inputs import labelled_batch
from driftline.decoding.events import Decoder

FEATURES = {"x": "numeric", "card.country": "nominal", "at": "timestamp", "new": "boolean"}
CELLS = {
    "x": [None, 0.25, -3, True, "0.5", "", 1e300, 10**400, 2**60 + 1],
    "country": [None, "FR", "", "1.0", 1, 1.0, True, "True", 2**70, "é\n", "x" * 201, 0.5],
    "at": [None, "2024-03-02T23:10:00Z", 1_700_000_000, 1_700_000_000_000],
    "new": [None, True, "no", 1],
    "y": [None, 1, 1.0, "1", False, "2.5", 7],
}


def events(count):
    random = np.random.default_rng(0)
    for _ in range(count):
        row = {key: cells[random.integers(len(cells))] for key, cells in CELLS.items()}
        country = row.pop("country")
        row |= {"card": {"country": country}} if random.integers(3) else {"card.country": country}
        yield {key: cell for key, cell in row.items() if cell is not None or random.random() < 0.5}


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_dicts_are_read_as_the_service_reads_them_together_or_one_by_one(task):
    rows, schema = list(events(400)), Model(FEATURES, "y", task=task).schema
    served = Decoder(schema, None).decode([msgspec.json.encode(row) for row in rows]).batch
    together = labelled_batch(rows, None, schema)
    singly = [labelled_batch([row], None, schema) for row in rows]
    assert len(served) == len(rows)
    for batches in ([together], singly):
        np.testing.assert_array_equal(np.hstack([b.values for b in batches]), served.values)
        np.testing.assert_array_equal(np.hstack([b.targets for b in batches]), served.targets)
        assert {code: name for b in batches for code, name in b.names.items()} == served.names


@pytest.mark.parametrize("learner", ["oga", "iblstreams", "ensemble"])
def test_one_dict_at_a_time_gives_the_same_answers_and_model(learner):
    rows = list(events(300))
    whole, stepwise = (Model(FEATURES, "y", learner=learner) for _ in range(2))
    answers, steps = whole.learn(rows), [stepwise.learn([row]) for row in rows]
    assert [step.values[0] for step in steps] == answers.values
    assert [step.reasons[0] for step in steps] == answers.reasons
    assert stepwise.to_bytes() == whole.to_bytes()


@pytest.mark.parametrize("before", [0, 2])
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"x": "n/a"}, "Column 'x', row {} .*not a number"),
        ({"card": {"country": {"FR"}}}, "Column 'card.country', row {} .*not a category"),
        ({"card.country": "\ud800"}, "row {} .*not valid Unicode"),
        ({"y": "y" * 201}, "Column 'y', row {} .*longer than"),
    ],
)
def test_a_bad_dict_is_named_and_changes_nothing(before, bad, cause):
    model = Model(FEATURES, "y")
    with pytest.raises(DriftlineError, match=cause.format(before)):
        model.learn([{"x": 1, "y": 1}] * before + [bad])
    assert model.examples_learned == 0


def test_rows_that_are_not_a_list_of_dicts_are_refused():
    model = Model(["x"], "y", classes=["a", "b"])
    with pytest.raises(DriftlineError, match="in a list"):
        model.predict({"x": 1})
    with pytest.raises(DriftlineError, match=r"Row 1 .* not a dict"):
        model.predict([{"x": 1}, [1]])
    with pytest.raises(DriftlineError, match="declared classes"):
        model.learn([{"x": 1, "y": "c"}])
    assert model.learn([]).values == model.predict([]).values == []


def test_a_misspelt_feature_or_target_is_reported_once(caplog):
    model = Model(["x", "amuont"], "lable")
    with caplog.at_level(logging.WARNING, "driftline.api.inputs"):
        for number in range(300):
            model.learn([{"x": number, "amount": 1, "label": 0}])
    warnings = [each.getMessage() for each in caplog.records if each.name.endswith("inputs")]
    assert warnings == [
        f"None of the first 100 rows has {name!r}. Check the spelling."
        for name in ("amuont", "lable")
    ]


def test_baskets_and_late_labels_take_dicts():
    miner = AssociationModel({"cart.items": "items"})
    miner.learn([{"cart": {"items": items}} for items in (["a", "b"], ["c"], [])] * 100)
    assert miner.predict([{"cart": {"items": ["a"]}}]).values == [["b"]]
    late = LateLabels(Model(["x"], "y"))
    late.predict([{"x": 1.0}], ["first"])
    late.learn(["first"], ["yes"])
    assert late.model.predict([{"x": 1.0}]).values == ["yes"]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copied_model_goes_on_by_itself(clone):
    rows, model = list(events(400)), Model(FEATURES, "y")
    model.learn(rows[:200])
    twin = clone(model)
    assert twin.learn(rows[200:]).reasons == model.learn(rows[200:]).reasons
    assert twin.to_bytes() == model.to_bytes()


def test_cached_kernels_and_dicts_need_neither_the_compiler_nor_polars():
    program = (
        "import sys, driftline\n"
        "driftline.Model(['x'], 'y').learn([{'x': 1, 'y': 1}])\n"
        "print(*{'numba.np.arraymath', 'polars'} & sys.modules.keys())"
    )
    Model(["x"], "y").learn([{"x": 1, "y": 1}])
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""

"""Boosted trees, as a member of the ensemble."""

from collections.abc import Callable
from functools import partial

import numpy as np

from driftline.kernels.jit import pinned
from driftline.kernels.types import Floats, Integers, State, fields_of
from driftline.kernels.voting import REGRESSION, TASK_CODES
from driftline.learners.boosting.credit import TreeCredit
from driftline.learners.boosting.forest import MAX_OUTPUTS, TREES, new_forest
from driftline.learners.boosting.memory import KEPT_SHARE, new_memory
from driftline.learners.boosting.reasons import PathFormatter, new_paths
from driftline.learners.boosting.stream import new_engine, process_rows
from driftline.learners.boosting.training import MIN_INTERVAL, TreeTrainer
from driftline.learners.contract import Answers, Notes, Outlines, examples_of, is_moderate, restored
from driftline.learners.sampling import WILD_ERRORS
from driftline.records.schema import SupervisedSchema
from driftline.records.snapshot import Description


class BoostedTrees:
    """Learns what lasts, from up to `capacity` examples. It has no answer until its first tree.

    It is slow to follow a drift, and tells at most 16 classes apart.
    """

    note_count = 0

    def __init__(
        self, schema: SupervisedSchema, capacity: int, seed: int, class_count: int
    ) -> None:
        task, features = TASK_CODES[schema.target.task], schema.feature_names
        nominal = np.array([schema.features[name] == "nominal" for name in features])
        self._forest, self._memory = new_forest(), new_memory(capacity, len(features))
        self._memory.counts["classes"] = max(1, class_count)
        self._memory.counts["due"] = MIN_INTERVAL
        self._pinned = pinned(new_engine(task, self._forest, self._memory, nominal))
        self._trainer = TreeTrainer(self._forest, self._memory, nominal, task == REGRESSION, seed)
        self._formatter = PathFormatter(features)
        self._least_size = WILD_ERRORS if task == REGRESSION else 1
        self._schema = schema
        self._credit: TreeCredit | None = None

    def keep_terms(self, wanted: bool) -> None:
        masses = self._trainer.masses
        self._credit = TreeCredit(self._schema, self._forest, masses) if wanted else None

    @property
    def rule_count(self) -> int:
        return min(int(self._memory.counts["grown"][0]), TREES)

    def process(
        self,
        values: Floats,
        targets: Floats,
        ranking: Integers,
        names: dict[float, str],
        notes: Notes,
    ) -> Answers:
        rows, row, counts = len(targets), 0, self._memory.counts[0]
        buffers = np.empty(rows), np.zeros((rows, len(ranking))), new_paths(rows)
        runs = []
        while row < rows:
            start = row
            row = process_rows(self._pinned, ranking, values, targets, notes, row, *buffers)
            if self._credit:
                answered = start + np.flatnonzero(~np.isnan(buffers[0][start:row]))
                runs.append((answered, self._credit.follow(int(counts["grown"]))))
            if counts["seen"] == counts["due"]:
                self._trainer.grow()
        terms = (
            partial(self._credit.terms, values, runs, len(ranking), names) if self._credit else None
        )
        return Answers(*buffers[:2], partial(self._formatter.reasons, buffers[2], names), terms)

    def describe(self, classes: list[str]) -> Description:
        """No rules: thousands of leaves each count for little."""
        return Description(rules=[])

    def outline_rules(self, classes: list[str]) -> Callable[[], Outlines]:
        return list

    def state(self) -> State:
        return {**self._model_state(), **self._example_state(), **self._counts()}

    def state_with_classes(self, kept: Integers) -> State:
        state = self.state()
        places, targets = examples_of(kept, state["memory.targets"])
        state |= {key: array[..., places] for key, array in self._example_state().items()}
        state["memory.targets"] = targets
        state["counts.size"], state["counts.classes"] = np.array([[len(places)], [len(kept)]])
        outputs = np.minimum(kept, MAX_OUTPUTS - 1)[:MAX_OUTPUTS]
        for key in ("forest.steps", "forest.base", "memory.margins"):
            # Of two classes, only the second has a score.
            state[key] = state[key][outputs] - state[key][outputs[0]] * (len(kept) <= 2)
        return state

    def _counts(self) -> State:
        return fields_of("counts", self._memory.counts)

    def _model_state(self) -> State:
        forest, trees = self._forest, self.rule_count
        return {
            **{
                f"forest.{name}": forest[place][:trees]
                for place, name in enumerate(forest._fields[:4])
            },
            "forest.steps": forest.steps[: self._memory.counts["classes"][0], :trees],
            "forest.base": forest.base[: self._memory.counts["classes"][0]],
            "masses": self._trainer.masses[:trees],
            "records": self._trainer.records,
            "agreements": self._trainer.agreements,
            "generator": self._trainer.generator,
        }

    def _example_state(self) -> State:
        memory, counts = self._memory, self._memory.counts[0]
        return {
            "memory.columns": memory.columns[:, : counts["size"]],
            "memory.margins": memory.margins[: counts["classes"], : counts["size"]],
            "memory.targets": memory.targets[: counts["size"]],
            "memory.weights": memory.weights[: counts["size"]],
            "memory.arrivals": memory.arrivals[: counts["size"]],
        }

    def restore(self, state: State) -> None:
        """If this memory is the smaller, it keeps the newest examples."""
        memory, counts = self._memory, self._memory.counts[0]
        classes, capacity = counts["classes"], len(memory.targets)
        for key, field in self._counts().items():
            field[:] = restored(state[key], field)
        size, seen = int(counts["size"]), int(counts["seen"])
        in_order = 0 <= counts["grown_at"] <= seen < counts["due"] and counts["due"] >= MIN_INTERVAL
        if not (in_order and counts["classes"] == classes and counts["grown"] >= 0):
            raise ValueError("the trees' counts are impossible")
        if size != len(state["memory.targets"]) or size < min(seen, self._least_size):
            raise ValueError("the trees' examples are missing")
        if size + counts["due"] - seen > capacity:
            counts["size"] = min(size, int(KEPT_SHARE * capacity))
            counts["due"] = min(counts["due"], seen + capacity - counts["size"])
        for key, array in self._model_state().items():
            array[:] = restored(state[key], array)
        for key, array in self._example_state().items():
            array[:] = restored(state[key][..., size - counts["size"] :], array)
        self._check_meaning()

    def _check_meaning(self) -> None:
        forest, memory, counts = self._forest, self._memory, self._memory.counts[0]
        weights, arrivals = memory.weights[: counts["size"]], memory.arrivals[: counts["size"]]
        masses = self._trainer.masses
        figures = forest.steps, forest.base, memory.margins, memory.targets, weights
        products, squares = self._trainer.agreements
        if not (
            forest.features.max() < len(memory.columns)
            and all(is_moderate(np.asarray(each)) for each in (*figures, self._trainer.records))
            and (weights > 0).all()
            and (self._trainer.records >= 0).all()
            and is_moderate(products)
            and ((squares >= 0) & (squares < 1e30)).all()
            and ((masses >= 0) & (masses < 1e30)).all()
            and (np.diff(arrivals, prepend=-1, append=counts["seen"]) > 0).all()
        ):
            raise ValueError("a tree or one of its examples is impossible")

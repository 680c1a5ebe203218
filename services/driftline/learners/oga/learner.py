"""OGA, after Vivekanandan and Nedunchezhian (2011) and Padmalatha, Reddy and Rani (2015)."""

from functools import partial
from typing import Self

import msgspec
import numpy as np

from driftline.learners.contract import Answers, Floats, Integers, State, restored
from driftline.learners.evolution.randomness import new_generator
from driftline.learners.evolution.voting import TASK_CODES
from driftline.learners.evolution.window import new_window
from driftline.learners.evolution.window_state import restore_window, window_state
from driftline.learners.oga.evaluator import new_workbench
from driftline.learners.oga.genome import AMONG, new_genomes
from driftline.learners.oga.report import describe_rules
from driftline.learners.oga.rule_set import new_rule_set
from driftline.learners.oga.rule_state import restore_rules, rule_state
from driftline.learners.oga.stream import Replies, most_quotes, new_ballot, process_rows
from driftline.learners.oga.wording import Wording
from driftline.learners.options import OgaOptions
from driftline.records.categories import category_code
from driftline.records.schema import Schema
from driftline.records.snapshot import Rule, Snapshot


class Oga:
    """Owns the arrays that the kernels work on.

    A row costs time in proportion to window x rules x classes, spread over the rows between
    generations. Rules are boxes, so an oblique or blob-shaped boundary takes many of them.
    """

    def __init__(self, schema: Schema, options: OgaOptions) -> None:
        self._options = options
        self._task = TASK_CODES[schema.target.task]
        self._nominal = np.array([schema.features[f] == "nominal" for f in schema.feature_names])
        self._generator = new_generator(options.seed)
        self._wording = Wording(schema.feature_names, {})
        self._names_limit = 0
        self._allocate(max(1, len(schema.target.classes or ())))

    def _allocate(self, outputs: int) -> None:
        self._window = new_window(self._options.window, self._nominal, outputs)
        self._rules = new_rule_set(self._options.max_rules, outputs)
        self._bench = new_workbench(self._window, self._rules)
        self._ballot = new_ballot(self._rules)

    @property
    def rule_count(self) -> int:
        return int(self._rules.status[0]["rules"]) - 1

    def process(
        self, values: Floats, targets: Floats, ranking: Integers, names: dict[float, str]
    ) -> Answers:
        if len(ranking) > len(self._window.queues):
            self._make_room_for_classes(len(ranking))
        rows = len(targets)
        replies = Replies(
            predictions=np.empty(rows),
            probabilities=np.zeros((rows, len(ranking))),
            reasons=np.empty(rows, np.int64),
            quoted=new_genomes(most_quotes(self._options.max_rules, rows)),
        )
        quoted = process_rows(
            self._rules,
            self._window,
            self._generator,
            self._bench,
            self._ballot,
            self._task,
            ranking,
            np.ascontiguousarray(values),
            np.ascontiguousarray(targets),
            replies,
        )
        self._wording.names.update(names)
        reasons = partial(self._wording.reasons, replies.quoted[:quoted], replies.reasons)
        if len(self._wording.names) > self._names_limit:
            self._wording = Wording(self._wording.features, self._names_in_use())
            self._names_limit = 2 * len(self._wording.names) + 4 * self._options.window
        return Answers(replies.predictions, replies.probabilities, reasons)

    def _make_room_for_classes(self, count: int) -> None:
        """The kernel takes a class into use only when its first label comes."""
        rules, window = self._rules, self._window
        more = (0, count - len(window.queues))
        queues = np.append(window.queues, np.zeros(more[1], window.queues.dtype))
        self._window = window._replace(queues=queues)
        self._rules = rules._replace(
            steady=np.pad(rules.steady, ((0, 0), more)), quick=np.pad(rules.quick, ((0, 0), more))
        )
        self._bench = new_workbench(self._window, self._rules)
        self._ballot = new_ballot(self._rules)

    def _names_in_use(self) -> dict[float, str]:
        """Only the window's categories can enter a rule, so memory stays bounded."""
        state = rule_state(self._rules)
        in_rules = state["rules.values"][
            np.repeat(state["rules.ops"] == AMONG, state["rules.counts"])
        ]
        codes = np.unique(np.append(self._window.rows[:, self._nominal], in_rules)).tolist()
        return {code: self._wording.names[code] for code in codes if code in self._wording.names}

    def describe(self, classes: list[str]) -> tuple[list[float], list[Rule]]:
        return describe_rules(
            self._rules, self._window, self._bench, self._task, classes, self._wording
        )

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        """A learner that predicts as the snapshot's did. It has no window, and must not learn."""
        options = OgaOptions.model_construct(max_rules=len(snapshot.rules), window=0)
        learner = cls(snapshot.to_schema(), options)
        outputs = len(snapshot.default_weights)
        learner._allocate(max(1, outputs))
        rules = learner._rules
        rules.steady[0, :outputs] = snapshot.default_weights
        for place, rule in enumerate(snapshot.rules, start=1):
            learner._wording.write_genome(rules.genomes[place], rule.conditions)
            rules.steady[place] = rule.weights
        rules.status["rules"] += len(snapshot.rules)
        rules.status["next_generation"] += snapshot.examples_learned
        learner._window.totals["seen"] = snapshot.examples_learned
        return learner

    def state(self) -> State:
        return {
            **window_state(self._window),
            **rule_state(self._rules),
            "generator": self._generator,
            "names": np.frombuffer(
                msgspec.json.encode(list(self._names_in_use().values())), np.uint8
            ),
        }

    def restore(self, state: State, class_count: int) -> None:
        self._allocate(max(1, class_count))
        restore_window(self._window, state)
        restore_rules(self._rules, state, len(self._nominal))
        self._generator = restored(state["generator"], self._generator)
        for name in msgspec.json.decode(state["names"].tobytes(), type=list[str]):
            category_code(name, self._wording.names)
        window, size = self._window, self._window.totals[0]["size"]
        if class_count and (window.targets[:size] != window.queue_of[:size]).any():
            raise ValueError("the window's classes disagree")
        if self._rules.status[0]["next_generation"] <= window.totals[0]["seen"]:
            raise ValueError("a generation is overdue")

"""A learner made of evolved, weighted rules. A subclass names their Species."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftline.errors import InputError
from driftline.kernels.jit import pinned
from driftline.kernels.random import new_generator
from driftline.kernels.types import Floats, Integers, State, is_moderate, restored
from driftline.kernels.voting import TASK_CODES
from driftline.learners.contract import Answers, Notes, Outlines
from driftline.learners.evolution.block import BLOCK, new_block
from driftline.learners.evolution.genomes import genes_in_use
from driftline.learners.evolution.report import describe_rules, outline_rules
from driftline.learners.evolution.rule_set import RuleSet, new_rule_set
from driftline.learners.evolution.sample import MIN_SAMPLE
from driftline.learners.evolution.saving import (
    pace_state,
    restore_pace,
    restore_rules,
    restore_window,
    rule_state,
    window_state,
)
from driftline.learners.evolution.schedule import new_pace
from driftline.learners.evolution.scratch import Workbench, new_workbench
from driftline.learners.evolution.search import new_population
from driftline.learners.evolution.species import Species
from driftline.learners.evolution.stream import NOTE_COUNT, Engine, Replies, most_quotes
from driftline.learners.evolution.voting import new_ballot
from driftline.learners.evolution.window import Window, new_window
from driftline.learners.options import RuleOptions
from driftline.records.categories import are_named
from driftline.records.names import NameStore
from driftline.records.schema import SupervisedSchema
from driftline.records.snapshot import Description, Rule, Snapshot


class RuleLearner:
    """Owns the arrays that the kernels work on.

    A generation costs time in proportion to window x rules x classes.
    """

    species: ClassVar[Species]
    note_count = NOTE_COUNT

    def __init__(self, schema: SupervisedSchema, options: RuleOptions, class_count: int) -> None:
        self._options = options
        self._kept = NameStore()
        self._wording = self.species.wording(schema.feature_names, self._kept.names)
        outputs = max(1, class_count)
        nominal = np.array([schema.features[name] == "nominal" for name in schema.feature_names])
        rules = new_rule_set(self.species.new_genomes(options.max_rules + 2), outputs)
        window = new_window(options.window, nominal, outputs)
        self._engine = Engine(
            task=TASK_CODES[schema.target.task],
            rules=rules,
            window=window,
            pace=new_pace(options.window),
            generator=new_generator(options.seed),
            bench=self._new_workbench(window, rules),
            ballot=new_ballot(*rules.weights.steady.shape),
            block=new_block(len(nominal), len(rules.worth)),
        )
        self._pinned = pinned(self._engine)

    def _new_workbench(self, window: Window, rules: RuleSet) -> Workbench:
        scratch = self.species.new_scratch(max(self._options.window, MIN_SAMPLE, BLOCK))
        population = new_population(self.species.new_genomes, self.species.patience)
        return new_workbench(window, rules, population, scratch)

    @property
    def rule_count(self) -> int:
        return int(self._engine.rules.weights.status[0]["rules"]) - 1

    def process(
        self,
        values: Floats,
        targets: Floats,
        ranking: Integers,
        names: dict[float, str],
        notes: Notes,
    ) -> Answers:
        if len(ranking) > len(self._engine.window.queues):
            self._make_room_for_classes(len(ranking))
        rows = len(targets)
        replies = Replies(
            predictions=np.empty(rows),
            probabilities=np.zeros((rows, len(ranking))),
            reasons=np.empty(rows, np.int64),
            quoted=self.species.new_genomes(most_quotes(self._options.max_rules, rows)),
        )
        quoted = self.species.process_rows(self._pinned, ranking, values, targets, notes, replies)
        self._kept.names.update(names)
        reasons = partial(self._wording.reasons, replies.quoted[:quoted], replies.reasons)
        self._kept.prune(self._codes_held, 4 * self._options.window)
        if self._wording.names is not self._kept.names:
            self._wording = self.species.wording(self._wording.features, self._kept.names)
        return Answers(replies.predictions, replies.probabilities, reasons)

    def _make_room_for_classes(self, count: int) -> None:
        """The kernel takes a class into use only when its first label comes."""
        window, weights = self._engine.window, self._engine.rules.weights
        window = window._replace(queues=_widened(window.queues, count))
        weights = weights._replace(
            steady=_widened(weights.steady, count), quick=_widened(weights.quick, count)
        )
        rules = self._engine.rules._replace(weights=weights)
        self._engine = self._engine._replace(
            rules=rules,
            window=window,
            bench=self._new_workbench(window, rules),
            ballot=new_ballot(*weights.steady.shape),
        )
        self._pinned = pinned(self._engine)

    def _codes_held(self) -> Floats:
        """Only the window's categories can enter a rule, so memory stays bounded."""
        window, genomes = self._engine.window, self._engine.rules.genomes[: self.rule_count + 1]
        return np.append(window.rows[:, window.nominal], genomes["values"][genes_in_use(genomes)])

    def describe(self, classes: list[str]) -> Description:
        return describe_rules(self._engine, self.species, classes, self._wording)

    def outline_rules(self, classes: list[str]) -> Callable[[], Outlines]:
        rules, status = self._engine.rules, self._engine.rules.weights.status[0]
        places = slice(1, status["rules"])
        # As bytes: numpy copies a structured array field by field.
        genomes = rules.genomes[places].view(np.uint8).copy().view(rules.genomes.dtype)
        weights = rules.weights.steady[places, : status["outputs"]].copy()
        return partial(outline_rules, genomes, weights, classes, self._wording)

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        """A learner that predicts as the snapshot's did. It has no window, and must not learn."""
        rules = [rule for rule in snapshot.rules if isinstance(rule, Rule)]
        options = RuleOptions.model_construct(max_rules=len(rules), window=0)
        learner = cls(snapshot.to_schema(), options, len(snapshot.classes))
        engine = learner._engine
        weights = engine.rules.weights
        weights.steady[0, : len(snapshot.default_weights)] = snapshot.default_weights
        for place, rule in enumerate(rules, start=1):
            genes = learner._wording.genes(rule.conditions)
            if len(genes) > cls.species.max_genes:
                raise InputError(f"The rule {rule.text!r} is longer than the learner's ever are.")
            engine.rules.genomes[place, : len(genes)] = genes
            weights.steady[place] = rule.weights
        if not cls.species.is_sound(engine.rules.genomes, len(snapshot.features)):
            raise InputError("The snapshot has a rule that its learner could not have written.")
        weights.quick[:] = weights.steady
        weights.status["rules"] += len(rules)
        engine.window.totals["seen"] = snapshot.examples_learned > 0
        engine.pace["due"] += BLOCK
        return learner

    def state(self) -> State:
        names = msgspec.json.encode(self._kept.saved(self._codes_held))
        return {
            **window_state(self._engine.window),
            **rule_state(self._engine.rules),
            **pace_state(self._engine.pace),
            "generator": self._engine.generator,
            "names": np.frombuffer(names, np.uint8),
        }

    def restore(self, state: State) -> None:
        engine = self._engine
        restore_window(engine.window, state)
        restore_rules(engine.rules, state)
        if not self.species.is_sound(engine.rules.genomes, len(engine.window.nominal)):
            raise ValueError("a rule has an impossible condition")
        restore_pace(engine.pace, state, engine.window)
        engine.generator[:] = restored(state["generator"], engine.generator)
        self._kept.restore(msgspec.json.decode(state["names"].tobytes(), type=list[str]))
        self._check_meaning(state)

    def _check_meaning(self, state: State) -> None:
        """Kernels would run with these faults, but no reason or snapshot could be written."""
        window, rules, wording = self._engine.window, self._engine.rules, self._wording
        keys = ("rules.steady", "rules.quick", "rules.unit", "window.stands_for", "window.targets")
        figures = [np.maximum(state["rules.worth"], 0), *(state[key] for key in keys)]
        if not (all(map(is_moderate, figures)) and state["pace.horizon"] >= 1):
            raise ValueError("a weight is impossible")
        if not are_named(state["window.rows"][:, window.nominal], wording.names):
            raise ValueError("a category has no name")
        kinds = dict(
            zip(wording.features, np.where(window.nominal, "nominal", "numeric"), strict=True)
        )
        for genome in rules.genomes[1 : self.rule_count + 1]:
            uses = [use for condition in wording.conditions(genome) for use in condition.uses()]
            if not uses or any(needed not in (None, kinds[name]) for name, needed in uses):
                raise ValueError("a rule tests a feature as another type")


def _widened(array: NDArray[Any], width: int) -> NDArray[Any]:
    wider = np.zeros((*array.shape[:-1], width), array.dtype)
    wider[..., : array.shape[-1]] = array
    return wider

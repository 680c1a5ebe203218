"""A learner made of evolved, weighted rules. A subclass names their Species."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from driftline.errors import InputError
from driftline.kernels.jit import pinned
from driftline.kernels.random import new_generator
from driftline.kernels.types import Floats, Integers, State, fields_of, is_moderate, restored
from driftline.kernels.voting import TASK_CODES
from driftline.learners.contract import Answers, Notes, Outlines
from driftline.learners.evolution.block import BLOCK, new_block
from driftline.learners.evolution.fitting.sample import MIN_SAMPLE
from driftline.learners.evolution.fitting.window import Window, new_window
from driftline.learners.evolution.genetic.genomes import genes_in_use
from driftline.learners.evolution.genetic.search import new_population
from driftline.learners.evolution.report import describe_rules, outline_rules
from driftline.learners.evolution.rule_set import RuleSet, new_rule_set
from driftline.learners.evolution.saving import (
    restore_rules,
    restore_schedule,
    restore_window,
    rule_state,
    window_state,
    with_classes,
)
from driftline.learners.evolution.schedule import new_schedule
from driftline.learners.evolution.scratch import GenerationScratch, new_generation_scratch
from driftline.learners.evolution.species import Species
from driftline.learners.evolution.stream import (
    NOTE_COUNT,
    RuleEngine,
    RuleOutputBuffers,
    max_quoted,
)
from driftline.learners.evolution.voting import new_vote_scratch
from driftline.learners.options import RuleOptions
from driftline.records.categories import are_named
from driftline.records.names import NameStore
from driftline.records.schema import SupervisedSchema
from driftline.records.snapshot import Description, Rule, Snapshot


class RuleLearner:
    """A learner of evolved, weighted rules. It owns the arrays that the kernels work on.

    A generation costs time in proportion to window x rules x classes.
    """

    species: ClassVar[Species]
    note_count = NOTE_COUNT

    def __init__(self, schema: SupervisedSchema, options: RuleOptions, class_count: int) -> None:
        self._options = options
        self._kept = NameStore()
        self._formatter = self.species.formatter(schema.feature_names, self._kept.names)
        outputs = max(1, class_count)
        nominal = np.array([schema.features[name] == "nominal" for name in schema.feature_names])
        rules = new_rule_set(self.species.new_genomes(options.max_rules + 2), outputs)
        window = new_window(options.window, nominal, outputs)
        self._engine = RuleEngine(
            task=TASK_CODES[schema.target.task],
            rules=rules,
            window=window,
            schedule=new_schedule(options.window),
            generator=new_generator(options.seed),
            work=self._new_scratch(window, rules),
            votes=new_vote_scratch(*rules.weights.batch.shape),
            block=new_block(len(nominal), len(rules.worth)),
        )
        self._pinned = pinned(self._engine)

    def _new_scratch(self, window: Window, rules: RuleSet) -> GenerationScratch:
        scratch = self.species.new_scratch(max(self._options.window, MIN_SAMPLE, BLOCK))
        population = new_population(self.species.new_genomes, self.species.patience)
        return new_generation_scratch(window, rules, population, scratch)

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
        buffers = RuleOutputBuffers(
            predictions=np.empty(rows),
            probabilities=np.zeros((rows, len(ranking))),
            reasons=np.empty(rows, np.int64),
            quoted=self.species.new_genomes(max_quoted(self._options.max_rules, rows)),
        )
        quoted = self.species.process_rows(self._pinned, ranking, values, targets, notes, buffers)
        self._kept.names.update(names)
        reasons = partial(self._formatter.reasons, buffers.quoted[:quoted], buffers.reasons)
        self._kept.prune(self._codes_held, 4 * self._options.window)
        if self._formatter.names is not self._kept.names:
            self._formatter = self.species.formatter(self._formatter.features, self._kept.names)
        return Answers(buffers.predictions, buffers.probabilities, reasons)

    def _make_room_for_classes(self, count: int) -> None:
        """The kernel takes a class into use only when its first label comes."""
        window, weights = self._engine.window, self._engine.rules.weights
        window = window._replace(queues=_widened(window.queues, count))
        weights = weights._replace(
            batch=_widened(weights.batch, count), sgd=_widened(weights.sgd, count)
        )
        rules = self._engine.rules._replace(weights=weights)
        self._engine = self._engine._replace(
            rules=rules,
            window=window,
            work=self._new_scratch(window, rules),
            votes=new_vote_scratch(*weights.batch.shape),
        )
        self._pinned = pinned(self._engine)

    def _codes_held(self) -> Floats:
        """Only the window's categories can enter a rule, so memory stays bounded."""
        window, genomes = self._engine.window, self._engine.rules.genomes[: self.rule_count + 1]
        return np.append(window.rows[:, window.nominal], genomes["values"][genes_in_use(genomes)])

    def describe(self, classes: list[str]) -> Description:
        return describe_rules(self._engine, self.species, classes, self._formatter)

    def outline_rules(self, classes: list[str]) -> Callable[[], Outlines]:
        rules, status = self._engine.rules, self._engine.rules.weights.status[0]
        places = slice(1, status["rules"])
        # As bytes: numpy copies a structured array field by field.
        genomes = rules.genomes[places].view(np.uint8).copy().view(rules.genomes.dtype)
        weights = rules.weights.batch[places, : status["outputs"]].copy()
        return partial(outline_rules, genomes, weights, classes, self._formatter)

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        """A learner that predicts as the snapshot's did. It has no window, and must not learn."""
        rules = [rule for rule in snapshot.rules if isinstance(rule, Rule)]
        options = RuleOptions.model_construct(max_rules=len(rules), window=0)
        learner = cls(snapshot.to_schema(), options, len(snapshot.classes))
        engine = learner._engine
        weights = engine.rules.weights
        weights.batch[0, : len(snapshot.default_weights)] = snapshot.default_weights
        for place, rule in enumerate(rules, start=1):
            genes = learner._formatter.genes(rule.conditions)
            if len(genes) > cls.species.max_genes:
                raise InputError(f"The rule {rule.text!r} is longer than the learner's ever are.")
            engine.rules.genomes[place, : len(genes)] = genes
            weights.batch[place] = rule.weights
        if not cls.species.is_sound(engine.rules.genomes, len(snapshot.features)):
            raise InputError("The snapshot has a rule that its learner could not have written.")
        weights.sgd[:] = weights.batch
        weights.status["rules"] += len(rules)
        engine.window.totals["seen"] = snapshot.examples_learned > 0
        engine.schedule["due"] += BLOCK
        return learner

    def state(self) -> State:
        return {
            **window_state(self._engine.window),
            **rule_state(self._engine.rules),
            **fields_of("pace", self._engine.schedule),
            "generator": self._engine.generator,
            "names": self._kept.state(self._codes_held),
        }

    def state_with_classes(self, kept: Integers) -> State:
        return with_classes(self.state(), kept)

    def restore(self, state: State) -> None:
        engine = self._engine
        restore_window(engine.window, state)
        restore_rules(engine.rules, state)
        if not self.species.is_sound(engine.rules.genomes, len(engine.window.nominal)):
            raise ValueError("a rule has an impossible condition")
        restore_schedule(engine.schedule, state, engine.window)
        engine.generator[:] = restored(state["generator"], engine.generator)
        self._kept.restore_state(state["names"])
        self._check_meaning(state)

    def _check_meaning(self, state: State) -> None:
        """Kernels would run with these faults, but no reason or snapshot could be written."""
        window, rules, formatter = self._engine.window, self._engine.rules, self._formatter
        keys = ("rules.steady", "rules.quick", "rules.unit", "window.stands_for", "window.targets")
        figures = [np.maximum(state["rules.worth"], 0), *(state[key] for key in keys)]
        if not (all(map(is_moderate, figures)) and state["pace.horizon"] >= 1):
            raise ValueError("a weight is impossible")
        if not are_named(state["window.rows"][:, window.nominal], formatter.names):
            raise ValueError("a category has no name")
        kinds = dict(
            zip(formatter.features, np.where(window.nominal, "nominal", "numeric"), strict=True)
        )
        for genome in rules.genomes[1 : self.rule_count + 1]:
            uses = [use for condition in formatter.conditions(genome) for use in condition.uses()]
            if not uses or any(needed not in (None, kinds[name]) for name, needed in uses):
                raise ValueError("a rule tests a feature as another type")


def _widened(array: NDArray[Any], width: int) -> NDArray[Any]:
    wider = np.zeros((*array.shape[:-1], width), array.dtype)
    wider[..., : array.shape[-1]] = array
    return wider

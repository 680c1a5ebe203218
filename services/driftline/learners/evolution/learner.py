"""A learner made of evolved, weighted rules. A subclass names their Species."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from driftline.errors import InputError
from driftline.kernels.jit import bound, pinned
from driftline.kernels.random import new_generator
from driftline.kernels.types import Floats, Integers, State, fields_of
from driftline.kernels.voting import TASK_CODES
from driftline.learners.contract import (
    NO_NOTES,
    Answers,
    Notes,
    Outlines,
    as_part,
    part_of,
    restored,
)
from driftline.learners.evolution.block import BLOCK, new_block
from driftline.learners.evolution.contest import CONTEST, LONG, SHORT
from driftline.learners.evolution.fitting.sample import MIN_SAMPLE
from driftline.learners.evolution.fitting.window import Window, new_window
from driftline.learners.evolution.genetic.genomes import Genomes, genes_in_use
from driftline.learners.evolution.genetic.search import new_population
from driftline.learners.evolution.memory import NOTE_COUNT, RuleMemory, RuleOutputBuffers
from driftline.learners.evolution.report import describe_rules, outline_rules
from driftline.learners.evolution.rule_set import RuleSet, new_rule_set
from driftline.learners.evolution.saving import (
    first_long_state,
    memory_state,
    restore_memory,
    with_classes,
)
from driftline.learners.evolution.schedule import MIN_INTERVAL, MIN_LONG_INTERVAL, new_schedule
from driftline.learners.evolution.scratch import GenerationScratch, new_generation_scratch
from driftline.learners.evolution.species import Species
from driftline.learners.evolution.stream import RuleEngine
from driftline.learners.evolution.terms import new_buffers, reasons_and_terms
from driftline.learners.evolution.voting import new_vote_scratch
from driftline.learners.evolution.weights import Weights
from driftline.learners.options import RuleOptions
from driftline.learners.stacking.stacker import new_stacker
from driftline.records.categories import are_named
from driftline.records.names import NameStore
from driftline.records.schema import SupervisedSchema
from driftline.records.snapshot import Description, Rule, Snapshot

# The long window holds this many short ones, unless that is too many examples or values.
LONG_WINDOWS, MAX_LONG_WINDOW, MAX_LONG_VALUES = 8, 65_536, 2_000_000
SHORT_RULES, LONG_RULES = 32, 64


class _RowCall(NamedTuple):
    """The kernel, bound to arrays that hold one row."""

    ranking: Integers
    values: Floats
    targets: Floats
    buffers: RuleOutputBuffers
    run: Callable[[], None]


class RuleLearner:
    """A learner of evolved, weighted rules. It owns the arrays that the kernels work on.

    It has a short memory and a long one, each with its own rules. The one that does better answers.
    A generation costs time in proportion to window x rules x classes.
    """

    species: ClassVar[Species]
    note_count = NOTE_COUNT

    def __init__(self, schema: SupervisedSchema, options: RuleOptions, class_count: int) -> None:
        self._options, self._terms_per_row = options, 0
        self._kept = NameStore()
        self._row_call: _RowCall | None = None
        self._formatter = self.species.formatter(schema.feature_names, self._kept.names)
        nominal = np.array([schema.features[name] == "nominal" for name in schema.feature_names])
        short, long = (self._new_memory(nominal, class_count, long) for long in (False, True))
        self._engine = RuleEngine(
            task=TASK_CODES[schema.target.task],
            memories=(short, long),
            contest=np.zeros(1, CONTEST),
            generator=new_generator(options.seed),
            votes=new_vote_scratch(*long.rules.weights.batch.shape),
            block=new_block(len(nominal), len(long.rules.worth)),
        )
        self._pinned = pinned(self._engine)

    def _new_memory(self, nominal: NDArray[np.bool_], class_count: int, long: bool) -> RuleMemory:
        size, outputs = self._options.window, max(1, class_count)
        places = 2 + (self._options.max_rules or (LONG_RULES if long else SHORT_RULES))
        rules = new_rule_set(self.species.new_genomes(places), outputs)
        if long:
            most = min(LONG_WINDOWS * size, MAX_LONG_WINDOW, MAX_LONG_VALUES // len(nominal))
            window = new_window(max(size, most), nominal, outputs, is_long=True)
            schedule = new_schedule(size, MIN_LONG_INTERVAL)
            stacker = new_stacker(prompt=[1], late=[0.8], class_count=class_count)
        else:
            window, schedule = new_window(size, nominal, outputs), new_schedule(size, MIN_INTERVAL)
            stacker = new_stacker(prompt=[0.5, 0.4], late=[0.3, 0], class_count=class_count)
        work = self._new_scratch(window, rules)
        return RuleMemory(rules, window, schedule, stacker, work, np.zeros(BLOCK))

    def _new_scratch(self, window: Window, rules: RuleSet) -> GenerationScratch:
        scratch = self.species.new_scratch(max(len(window.targets), MIN_SAMPLE, BLOCK))
        population = new_population(self.species.new_genomes, self.species.patience)
        return new_generation_scratch(window, rules, population, scratch)

    @property
    def _serving(self) -> RuleMemory:
        return self._engine.memories[int(self._engine.contest["serving"][0])]

    @property
    def rule_count(self) -> int:
        return len(_genomes_in_force(self._serving))

    def process(
        self,
        values: Floats,
        targets: Floats,
        ranking: Integers,
        names: dict[float, str],
        notes: Notes,
    ) -> Answers:
        self._make_room_for_classes(len(ranking))
        buffers = new_buffers(self.species, len(targets), len(ranking), self._terms_per_row)
        self.species.process_rows(self._pinned, ranking, values, targets, notes, buffers)
        reasons, terms = reasons_and_terms(buffers, self._formatter)
        self._keep_names(names)
        return Answers(buffers.predictions, buffers.probabilities, reasons, terms)

    def process_row(
        self, values: Floats, targets: Floats, ranking: Integers, names: dict[float, str]
    ) -> tuple[float, list[float]]:
        call = self._row_call
        if call is None or call.ranking is not ranking:
            self._make_room_for_classes(len(ranking))
            given = ranking, values.copy(), targets.copy()
            buffers = new_buffers(self.species, 1, len(ranking), 0)
            run = bound(self.species.process_rows, self._pinned, *given, NO_NOTES, buffers)
            call = self._row_call = _RowCall(*given, buffers, run)
        buffers = call.buffers
        call.values[...], call.targets[...], buffers.quoted_count[0] = values, targets, 0
        call.run()
        if names:
            self._keep_names(names)
        return buffers.predictions.item(), buffers.probabilities.tolist()[0]

    def _keep_names(self, names: dict[float, str]) -> None:
        self._kept.names.update(names)
        self._kept.prune(self._codes_held, 4 * self._options.window)
        if self._formatter.names is not self._kept.names:
            self._formatter = self.species.formatter(self._formatter.features, self._kept.names)

    def keep_terms(self, wanted: bool) -> None:
        self._terms_per_row = wanted * len(self._engine.memories[LONG].rules.worth)

    def _make_room_for_classes(self, count: int) -> None:
        """The kernel takes a class into use only when its first label comes."""
        if count <= len(self._engine.votes.spare):
            return
        short, long = (self._with_room(memory, count) for memory in self._engine.memories)
        votes = new_vote_scratch(*long.rules.weights.batch.shape)
        self._engine = self._engine._replace(memories=(short, long), votes=votes)
        self._pinned = pinned(self._engine)

    def _with_room(self, memory: RuleMemory, count: int) -> RuleMemory:
        window = memory.window._replace(queues=_widened(memory.window.queues, count))
        batch, sgd, status = memory.rules.weights
        weights = Weights(_widened(batch, count), _widened(sgd, count), status)
        rules = memory.rules._replace(weights=weights)
        return memory._replace(rules=rules, window=window, work=self._new_scratch(window, rules))

    def _codes_held(self) -> Floats:
        """Only the windows' categories can enter a rule, so memory stays bounded."""
        codes = []
        for memory in self._engine.memories:
            window, genomes = memory.window, _genomes_in_force(memory)
            codes.append(window.rows[: window.totals[0]["size"], window.nominal].ravel())
            codes.append(genomes["values"][genes_in_use(genomes)].ravel())
        return np.concatenate(codes)

    def describe(self, classes: list[str]) -> Description:
        return describe_rules(self._engine, self.species, classes, self._formatter)

    def outline_rules(self, classes: list[str]) -> Callable[[], Outlines]:
        rules, status = self._serving.rules, self._serving.rules.weights.status[0]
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
        short = learner._engine.memories[SHORT]
        weights, stacker = short.rules.weights, short.stacker
        weights.batch[0, : len(snapshot.default_weights)] = snapshot.default_weights
        for place, rule in enumerate(rules, start=1):
            genes = learner._formatter.genes(rule.conditions)
            if len(genes) > cls.species.max_genes:
                raise InputError(f"The rule {rule.text!r} is longer than the learner's ever are.")
            short.rules.genomes[place, : len(genes)] = genes
            weights.batch[place] = rule.weights
        if not cls.species.is_sound(short.rules.genomes, len(snapshot.features)):
            raise InputError("The snapshot has a rule that its learner could not have written.")
        weights.status["rules"] += len(rules)
        stacker["weights"][0, :2] = 1, 0
        if snapshot.label_range:
            (stacker["low"], stacker["high"]), stacker["unbounded_for"] = snapshot.label_range, 0
        short.window.totals["seen"] = snapshot.examples_learned > 0
        return learner

    def state(self) -> State:
        short, long = self._engine.memories
        return {
            **memory_state(short),
            **as_part(memory_state(long), "long"),
            **fields_of("contest", self._engine.contest),
            "generator": self._engine.generator,
            "names": self._kept.state(self._codes_held),
        }

    def state_with_classes(self, kept: Integers) -> State:
        state = self.state()
        return with_classes(state, kept) | as_part(
            with_classes(part_of(state, "long"), kept), "long"
        )

    def restore(self, state: State) -> None:
        engine = self._engine
        self._kept.restore_state(state["names"])
        states = state, part_of(state, "long") or first_long_state(state)
        for memory, own in zip(engine.memories, states, strict=True):
            restore_memory(memory, own)
            self._check_meaning(memory, own)
        for key, field in fields_of("contest", engine.contest).items():
            field[:] = restored(state.get(key, field), field)
        short, long = (memory.window.totals[0]["seen"] for memory in engine.memories)
        if short != long or engine.contest[0]["serving"] not in (SHORT, LONG):
            raise ValueError("the two memories disagree")
        engine.generator[:] = restored(state["generator"], engine.generator)

    def _check_meaning(self, memory: RuleMemory, state: State) -> None:
        """Whether kernels can trust the rules, and a reason or snapshot could be written."""
        nominal, formatter = memory.window.nominal, self._formatter
        if not self.species.is_sound(memory.rules.genomes, len(nominal)):
            raise ValueError("a rule has an impossible condition")
        if not are_named(state["window.rows"][:, nominal], formatter.names):
            raise ValueError("a category has no name")
        kinds = dict(zip(formatter.features, np.where(nominal, "nominal", "numeric"), strict=True))
        for genome in _genomes_in_force(memory):
            uses = [use for condition in formatter.conditions(genome) for use in condition.uses()]
            if not uses or any(needed not in (None, kinds[name]) for name, needed in uses):
                raise ValueError("a rule tests a feature as another type")


def _genomes_in_force(memory: RuleMemory) -> Genomes:
    return memory.rules.genomes[1 : memory.rules.weights.status[0]["rules"]]


def _widened(array: NDArray[Any], width: int) -> NDArray[Any]:
    wider = np.zeros((*array.shape[:-1], width), array.dtype)
    wider[..., : array.shape[-1]] = array
    return wider

"""ARMGA as a windowed learner."""

import numpy as np

from driftline.kernels.random import Generator, new_generator
from driftline.kernels.types import Floats, Integers, State
from driftline.learners.armga.answers import Stretch
from driftline.learners.armga.formatter import AssociationFormatter, kinds_of
from driftline.learners.armga.items import NOMINAL, NUMERIC, Vocabulary, codes_in_baskets
from driftline.learners.armga.judging import COVERED, HITS, FoundRules, some_of
from driftline.learners.armga.mining import CountedWindow, carried_over, count_window, mine
from driftline.learners.armga.rulebook import OUTCOME_WIDTH, Rulebook, surest_first
from driftline.learners.armga.window import EventWindow
from driftline.learners.contract import restored
from driftline.learners.options import ArmgaOptions
from driftline.records.associations import Mining
from driftline.records.batch import Batch
from driftline.records.categories import are_named
from driftline.records.names import NameStore
from driftline.records.schema import Schema
from driftline.records.snapshot import Description

# Searches while the window turns over once. An exact one costs more.
_SEARCHES = {"genetic": 8, "apriori": 4}
_FEWEST_EVENTS_BETWEEN = 32
_TRIALS_PER_EVENT = 8
_MOST_TRIALS = 65_536
_SNAPSHOT_TRIALS = 32_768
_SPARE_NAMES = 4096


class Armga:
    """Recommends from its latest search, and searches again at fixed counts of events."""

    def __init__(self, schema: Schema, options: ArmgaOptions) -> None:
        self._options, self._columns, self._kinds = options, schema.feature_names, kinds_of(schema)
        self._window = EventWindow(self._kinds, options.window)
        self._random = new_generator(options.seed)
        self._kept = NameStore()
        self.learned = self._searched_at = 0
        nothing = np.empty((len(self._kinds), 0)), np.empty(0, np.int64), np.empty(0)
        no_rules = np.empty((0, 2), np.int64)
        self._adopt(Vocabulary.of(self._kinds, *nothing), no_rules, no_rules)

    @property
    def rule_count(self) -> int:
        return len(self._book.rules)

    def predict(self, batch: Batch) -> Stretch:
        rules, _ = self._book.recommend(batch, self._options.max_recommendations)
        return self._formatter if self._searched_at else None, rules

    def process(
        self, batch: Batch, first_event: int, learn: bool
    ) -> tuple[list[Stretch], Integers]:
        """Answer each row and then, if asked, learn it. Also gives each row's outcome."""
        stretches, outcomes, done = [], [np.empty((0, OUTCOME_WIDTH), np.int64)], 0
        most = self._options.max_recommendations
        while done < len(batch):
            room = max(1, self._next_search - self.learned) if learn else len(batch)
            part = batch if room >= len(batch) and not done else batch[done : done + room]
            rules, outcome = self._book.recommend(part, most, first_event + done)
            stretches.append((self._formatter if self._searched_at else None, rules))
            outcomes.append(outcome)
            done += len(part)
            if learn:
                self._learn(part)
        return stretches, np.concatenate(outcomes)

    def describe(self) -> Description:
        """The snapshot's rules, from a search of its own that leaves the model as it is."""
        counted, found = self._search(_SNAPSHOT_TRIALS, self._random.copy())
        found = some_of(found, slice(self._options.max_rules))
        formatter = AssociationFormatter(
            self._columns, counted.vocabulary, found.rules, self._kept.names
        )
        mining = Mining(
            events=counted.census.events,
            frequent_items=len(counted.vocabulary),
            max_recommendations=self._options.max_recommendations,
        )
        return {"rules": formatter.described(found, counted.census), "mining": mining}

    @property
    def _next_search(self) -> int:
        filled = min(self._searched_at, self._options.window)
        between = max(filled // _SEARCHES[self._options.search], _FEWEST_EVENTS_BETWEEN)
        return self._searched_at + between

    def _learn(self, part: Batch) -> None:
        self._window.add(part.values, codes_in_baskets(part))
        self._kept.names |= part.names if len(part.names) < len(part) else part.names_in_use()
        self.learned += len(part)
        if self.learned < self._next_search:
            return
        trials = min(_TRIALS_PER_EVENT * (self.learned - self._searched_at), _MOST_TRIALS)
        counted, found = self._search(trials, self._random)
        served = some_of(found, slice(self._options.max_rules))
        order = surest_first(served.tallies[:, HITS] / served.tallies[:, COVERED])
        self._adopt(counted.vocabulary, found.rules, served.rules[order])
        self._searched_at = self.learned
        self._kept.prune(self._codes_held, _SPARE_NAMES)

    def _search(self, trials: int, random: Generator) -> tuple[CountedWindow, FoundRules]:
        options = self._options
        counted = count_window(self._window.events(), self._kinds, options)
        was = self._book.vocabulary
        carried = carried_over(self._population, was, counted, options.max_antecedent)
        return counted, mine(counted, carried, options, trials, random)

    def _adopt(self, vocabulary: Vocabulary, population: Integers, served: Integers) -> None:
        self._population, self._book = population, Rulebook(vocabulary, served)
        self._formatter = AssociationFormatter(self._columns, vocabulary, served, self._kept.names)

    def _codes_held(self) -> Floats:
        window, rules = self._window.events(), self._book.rules
        served = self._book.vocabulary.codes[rules[rules >= 0]]
        nominal = window.values[self._kinds == NOMINAL].ravel()
        return np.concatenate([nominal, served, codes_in_baskets(window)])

    def state(self) -> State:
        window, words = self._window.events(), self._book.vocabulary
        return {
            "counts": np.array([self.learned, self._searched_at]),
            "random": self._random,
            "values": window.values,
            "baskets": codes_in_baskets(window),
            "cuts": words.cuts,
            "item_features": words.features,
            "item_codes": words.codes,
            "population": self._population,
            "served": self._book.rules,
            "names": self._kept.state(self._codes_held),
        }

    def restore(self, state: State) -> None:
        """Continue from `state`. Other options take full effect at the next search."""
        self.learned, self._searched_at = restored(state["counts"], np.zeros(2, np.int64)).tolist()
        self._random = restored(state["random"], self._random)
        self._kept.restore_state(state["names"])
        self._window.add(state["values"].astype(float), state["baskets"].astype(float))
        cuts = state["cuts"].astype(float).reshape(len(self._kinds), -1 if self._searched_at else 0)
        codes = state["item_codes"].astype(float).ravel()
        features = restored(state["item_features"], np.zeros(len(codes), np.int64))
        if not ((features >= 0) & (features < len(self._kinds))).all():
            raise ValueError("an item belongs to no feature")
        if len(set(zip(features.tolist(), codes.tolist(), strict=True))) < len(codes):
            raise ValueError("an item is listed twice")
        intervals = codes[self._kinds[features] == NUMERIC]
        if not ((intervals >= 0) & (intervals <= cuts.shape[1])).all():
            raise ValueError("an item is no interval of its feature")
        population, served = (_rules(state[key], len(codes)) for key in ("population", "served"))
        vocabulary = Vocabulary.of(self._kinds, cuts, features, codes)
        self._adopt(vocabulary, population, served[: self._options.max_rules])
        if not are_named(self._codes_held(), self._kept.names):
            raise ValueError("an item has no name")


def _rules(stored: Integers, items: int) -> Integers:
    """Kernels trust item numbers, so this checks them."""
    rules = stored.astype(np.int64)
    present = rules >= 0
    if rules.ndim != 2 or rules.shape[1] < 2 or not present[:, :2].all():
        raise ValueError("a rule lacks a side")
    if (rules >= items).any() or (rules < -1).any() or (present[:, 1:] > present[:, :-1]).any():
        raise ValueError("a rule refers to an unknown item")
    return rules

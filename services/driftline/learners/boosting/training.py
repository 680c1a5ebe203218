"""Growing one tree in place of the oldest.

Events that are close in time err together, so a split can fit a mere episode. So time is cut
into blocks: every other one chooses the splits, and the rest judge them. A feature's gain is
divided by what it gains on errors that are shifted in time, and a feature whose splits the other
blocks do not bear out is seldom used.
"""

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.jit import pinned
from driftline.kernels.random import new_generator
from driftline.kernels.types import Floats, Singles
from driftline.learners.boosting.forest import (
    DEPTH,
    LEAVES,
    MAX_OUTPUTS,
    TREES,
    Forest,
    add_steps,
    find_leaves,
)
from driftline.learners.boosting.leaves import HESSIAN, NODE_FIELDS, PRODUCT, fit_leaves
from driftline.learners.boosting.memory import KEPT_SHARE, TreeMemory, draw_slots, thin
from driftline.learners.boosting.splits import (
    SAMPLE,
    bin_sample,
    choose_splits,
    new_split_scratch,
    write_splits,
)
from driftline.learners.sampling import MAX_HORIZON, WILD_ERRORS

BLOCKS = 16
# A feature is fully trusted if the other blocks show this share of its splits' effects. If they
# show none, its trust is e ** -DISTRUST.
ENOUGH_AGREEMENT, DISTRUST = 0.1, 2.0
AGREEMENT_KEPT = 0.995  # from one tree to the next
# A tree is offered this share of the features, within these limits.
OFFERED_SHARE, MIN_OFFERS, MAX_OFFERS = 0.3, 6, 48
# Labels between trees, unless the last tree took more than its share of work.
MIN_INTERVAL, MAX_INTERVAL = 16, 512
WORK_PER_LABEL = 18_000
# Regression errors are scaled so that an example says as much as one of two fairly even classes.
_NUMBER_HESSIAN = 0.2


class TreeTrainer:
    """Grows the trees, and keeps what each feature has lately been worth."""

    def __init__(
        self,
        forest: Forest,
        memory: TreeMemory,
        nominal: NDArray[np.bool_],
        regression: bool,
        seed: int,
    ) -> None:
        self._forest, self._memory, self._regression = forest, memory, regression
        features = len(nominal)
        self._offers = min(features, MAX_OFFERS, max(MIN_OFFERS, int(OFFERED_SHARE * features)))
        work = new_split_scratch(nominal, self._offers)
        self._splits, self._work, self._pinned = work.splits, pinned(work), pinned(forest)
        self.generator = new_generator(seed)
        # For each feature: how often it was offered, its usual gain, and its gain by chance.
        self.records = np.zeros((3, features))
        # Over each feature's splits: the two halves' effects multiplied, and their mean square.
        self.agreements = np.zeros((2, features))
        # Each leaf's sum of hessians when its tree was grown.
        self.masses = np.zeros((TREES, LEAVES), np.float32)

    def grow(self) -> None:
        """Replace the oldest tree, make room for the labels until the next, and schedule that."""
        memory, counts = self._memory, self._memory.counts[0]
        size, seen, tree = int(counts["size"]), int(counts["seen"]), int(counts["grown"] % TREES)
        weights, leaves = memory.weights[:size], np.empty(size, np.uint8)
        weights *= np.float32(np.exp((counts["grown_at"] - seen) / min(seen, MAX_HORIZON)))
        classes = min(int(counts["classes"]), MAX_OUTPUTS)
        outputs = range(classes == 2, classes)  # of two classes, the first always scores zero
        if counts["grown"] >= TREES:
            find_leaves(self._pinned, tree, memory.columns, leaves)
            for output in outputs:
                add_steps(-self._forest.steps[output, tree], leaves, memory.margins[output])
        random = np.random.default_rng(int(self.generator[0]))
        gradients, hessians, unit = self._derivatives(size, outputs)
        errors = np.abs(gradients) * weights
        # Splits are chosen for one class, the more often the worse it is predicted.
        chosen = np.argmax(errors.sum(axis=1) / random.exponential(size=len(outputs)))
        span = seen / BLOCKS * random.uniform(0.7, 1.3)
        bounds = np.arange(-2 * span * random.random(), seen + span, span)
        edges = np.searchsorted(memory.arrivals[:size], bounds)
        choosers = np.repeat(np.arange(len(edges) - 1, dtype=np.uint8) % 2, np.diff(edges))
        chances = _importances(errors[chosen], weights) * choosers
        self._choose_splits(tree, gradients[chosen], hessians[chosen], chances, random)
        find_leaves(self._pinned, tree, memory.columns, leaves)
        self.masses[tree] = 0
        self.agreements *= AGREEMENT_KEPT
        sums = np.empty((len(edges) - 1, 2 * LEAVES, 2))
        nodes = np.empty((2 * LEAVES, NODE_FIELDS))
        for output, gradient, hessian in zip(outputs, gradients, hessians, strict=True):
            steps = self._forest.steps[output, tree]
            fit_leaves(leaves, gradient, hessian, weights, edges, unit, sums, nodes, steps)
            self.masses[tree] += nodes[LEAVES:, HESSIAN]
            if output == outputs[chosen]:
                features = self._forest.features[tree, 1:]
                np.add.at(self.agreements.T, features, nodes[1:LEAVES, PRODUCT:])
            add_steps(steps, leaves, memory.margins[output])
        interval = self._interval(size, seen, len(outputs))
        if size + interval > len(memory.targets):
            thin(memory, _importances(errors.sum(axis=0), weights), self.generator)
        counts["grown"], counts["grown_at"] = counts["grown"] + 1, seen
        counts["due"] = seen + interval

    def _interval(self, size: int, seen: int, outputs: int) -> int:
        """Trees come often at first, but no faster than a fixed cost a label allows."""
        work = 300_000 + size * (20 + 12 * outputs)
        work += self._offers * (15_000 + 12 * min(SAMPLE, size // 2))
        interval = max(MIN_INTERVAL, min(MAX_INTERVAL, seen // 256), work // WORK_PER_LABEL)
        return min(interval, seen // 2, int((1 - KEPT_SHARE) * len(self._memory.targets)))

    def _derivatives(self, size: int, outputs: range) -> tuple[Singles, Singles, float]:
        """Gradients and hessians as [output, slot], and a step's unit. Also refits the base."""
        memory, base = self._memory, self._forest.base
        targets, weights = memory.targets[:size], memory.weights[:size]
        margins = memory.margins[outputs.start : outputs.stop, :size]
        if self._regression:
            errors = targets - base[0] - margins
            limit = 2 * np.partition(np.abs(errors[0]), -WILD_ERRORS)[-WILD_ERRORS]
            errors = errors.clip(-limit, limit)
            base[0] += (shift := np.average(errors[0], weights=weights))
            errors -= shift
            unit = np.sqrt(np.average(errors[0] ** 2, weights=weights) * _NUMBER_HESSIAN)
            scaled = (errors * (_NUMBER_HESSIAN / unit if unit else 0)).astype(np.float32)
            return scaled, np.full_like(scaled, _NUMBER_HESSIAN), float(unit)
        odds = np.exp((margins + base[outputs, None].astype(np.float32)).clip(-30, 30))
        expected = odds / (odds + 1 if outputs.start else odds.sum(axis=0))
        truth = np.minimum(targets, MAX_OUTPUTS - 1) == np.array(outputs)[:, None]
        found, foreseen = ((each * weights).sum(axis=1) + 0.5 for each in (truth, expected))
        base[outputs] += np.log(found / foreseen)
        return truth - expected, expected - expected * expected, 1.0

    def _trust(self) -> Floats:
        """For each feature, up to 1. One that has hardly been used is trusted."""
        products, squares = self.agreements
        prior = 0.3 * squares.mean() + 1e-9
        agreement = (products / ENOUGH_AGREEMENT + prior) / (squares + prior)
        trust: Floats = np.exp(DISTRUST * (agreement.clip(0, 1) - 1))
        return trust

    def _choose_splits(
        self,
        tree: int,
        gradients: Singles,
        hessians: Singles,
        chances: Singles,
        random: np.random.Generator,
    ) -> None:
        wanted = min(SAMPLE, len(chances) // 2)
        drawn = np.empty(wanted + 1, np.int64)
        drawn = drawn[: draw_slots(chances, wanted, self.generator, drawn)]
        if not len(drawn):
            return
        derivatives = gradients[drawn] + np.complex64(1j) * hessians[drawn]
        derivatives *= self._memory.weights[drawn] / chances[drawn]
        offers, usual, by_chance = self.records
        trust = self._trust()
        merits = np.where(offers < 2, 1e9, trust * np.sqrt((usual + 1) / (by_chance + 1)))
        offered = np.sort(np.argsort(random.exponential(size=len(merits)) / merits)[: self._offers])
        offers[offered] += 1
        bin_sample(self._work, self._memory.columns, drawn, offered, self.generator)
        gains = np.zeros(len(offered))
        shifted = np.roll(derivatives, int(len(drawn) * random.uniform(0.1, 0.9)))
        choose_splits(self._work, shifted, offered, 1, np.zeros(len(offered)), gains)
        by_chance[offered] += (gains - by_chance[offered]) / np.minimum(offers[offered], 16)
        scales = trust[offered] / (by_chance[offered] + 1e-3)
        choose_splits(self._work, derivatives, offered, DEPTH, scales, gains)
        write_splits(self._work, offered, self._pinned, tree)
        gains[:] = 0
        np.maximum.at(gains, self._splits["offer"], self._splits["gain"])
        usual[offered] += (gains - usual[offered]) / np.minimum(offers[offered], 64)


def _importances(errors: Singles, weights: Singles) -> Singles:
    """Even a well predicted example is sometimes drawn: a new tree must not spoil it."""
    importances: Singles = errors + weights * (errors.sum() / weights.sum() / 2 + np.float32(1e-9))
    return importances

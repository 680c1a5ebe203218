"""The rules in force, with their statistics, as a snapshot lists them."""

import numpy as np

from driftline.kernels.jit import kernel
from driftline.kernels.types import Floats
from driftline.kernels.voting import REGRESSION
from driftline.learners.contract import Outlines
from driftline.learners.evolution.contest import LONG
from driftline.learners.evolution.fitting.covers import unpacked
from driftline.learners.evolution.genetic.genomes import Genomes
from driftline.learners.evolution.species import RuleFormatter, Species
from driftline.learners.evolution.stream import RuleEngine
from driftline.learners.evolution.weights import fold_weights
from driftline.records.snapshot import Description, Rule

_fold_weights = kernel(fold_weights)


def describe_rules(
    engine: RuleEngine, species: Species, classes: list[str], formatter: RuleFormatter
) -> Description:
    """The rules that answer. Their statistics are from the long window, a fair sample of events."""
    serving, long = engine.memories[engine.contest[0]["serving"]], engine.memories[LONG]
    rules, stacker, window, work = serving.rules, serving.stacker[0], long.window, long.work
    count, size = rules.weights.status[0]["rules"], window.totals[0]["size"]
    weights = np.zeros_like(rules.weights.batch)
    _fold_weights(rules.weights, stacker, np.arange(count), weights)
    weights = weights[:, : 1 if engine.task == REGRESSION else len(classes)]
    species.measure_window(rules, window, long.schedule[0]["horizon"], work)
    example_weights = work.fit.example_weights[:size].astype(float)
    worth = np.maximum(rules.worth[1:count], 0)
    described = []
    for place, cover in enumerate(unpacked(work.covers[1:count], size), start=1):
        covered = example_weights * cover
        favoured, confidence = int(weights[place].argmax()), None
        if classes and covered.any():
            confidence = covered[window.targets[:size] == favoured].sum() / covered.sum()
        described.append(
            Rule(
                text=formatter.text(rules.genomes[place]),
                conditions=formatter.conditions(rules.genomes[place]),
                weights=weights[place].tolist(),
                prediction=classes[favoured] if classes else weights[place, 0],
                support=covered.sum() / example_weights.sum(),
                confidence=confidence,
                importance=worth[place - 1] / (worth.sum() or 1),
            )
        )
    bounded = engine.task == REGRESSION and not stacker["unbounded_for"]
    label_range = [float(stacker["low"]), float(stacker["high"])] if bounded else None
    return Description(
        default_weights=weights[0].tolist(), label_range=label_range, rules=described
    )


def outline_rules(
    genomes: Genomes, weights: Floats, classes: list[str], formatter: RuleFormatter
) -> Outlines:
    return [
        (formatter.text(genome), classes[own.argmax()] if classes else float(own[0]))
        for genome, own in zip(genomes, weights, strict=True)
    ]

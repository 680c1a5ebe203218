"""The rules in force, with their statistics, as a snapshot lists them."""

import numpy as np

from driftline.kernels.types import Floats
from driftline.kernels.voting import REGRESSION
from driftline.learners.contract import Outlines
from driftline.learners.evolution.fitting.covers import unpacked
from driftline.learners.evolution.genetic.genomes import Genomes
from driftline.learners.evolution.species import RuleFormatter, Species
from driftline.learners.evolution.stream import RuleEngine
from driftline.records.snapshot import Description, Rule


def describe_rules(
    engine: RuleEngine, species: Species, classes: list[str], formatter: RuleFormatter
) -> Description:
    rules, window, work = engine.rules, engine.window, engine.work
    status, size = rules.weights.status[0], window.totals[0]["size"]
    weights = rules.weights.sgd if status["sgd_lead"] >= 0 else rules.weights.batch
    weights = weights[:, : 1 if engine.task == REGRESSION else len(classes)]
    species.measure_window(rules, window, engine.schedule[0]["horizon"], work)
    example_weights = work.fit.example_weights[:size].astype(float)
    worth = np.maximum(rules.worth[1 : status["rules"]], 0)
    described = []
    for place in range(1, status["rules"]):
        covered = example_weights * unpacked(work.covers[place], size)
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
    return Description(default_weights=weights[0].tolist(), rules=described)


def outline_rules(
    genomes: Genomes, weights: Floats, classes: list[str], formatter: RuleFormatter
) -> Outlines:
    return [
        (formatter.text(genome), classes[own.argmax()] if classes else float(own[0]))
        for genome, own in zip(genomes, weights, strict=True)
    ]

"""The rules in force, with their statistics, as a snapshot lists them."""

import numpy as np

from driftline.learners.evolution.voting import REGRESSION
from driftline.learners.evolution.window import Window
from driftline.learners.oga.evaluator import Workbench, survey_window
from driftline.learners.oga.rule_set import RuleSet
from driftline.learners.oga.wording import Wording
from driftline.records.snapshot import Rule


def describe_rules(
    rules: RuleSet,
    window: Window,
    bench: Workbench,
    task: int,
    classes: list[str],
    wording: Wording,
) -> tuple[list[float], list[Rule]]:
    status, size = rules.status[0], window.totals[0]["size"]
    outputs = 1 if task == REGRESSION else len(classes)
    weights = (rules.quick if status["quick_lead"] > 0 else rules.steady)[:, :outputs]
    survey_window(rules, window, bench)
    example_weights = bench.fit.example_weights[:size].astype(float)
    worth = np.maximum(rules.worth[: status["rules"]], 0)
    described = []
    for place in range(1, status["rules"]):
        covered = example_weights * bench.covers[place, :size]
        favoured, confidence = int(weights[place].argmax()), None
        if classes and covered.any():
            confidence = covered[window.targets[:size] == favoured].sum() / covered.sum()
        described.append(
            Rule(
                text=wording.text(rules.genomes[place]),
                conditions=wording.conditions(rules.genomes[place]),
                weights=weights[place].tolist(),
                prediction=classes[favoured] if classes else weights[place, 0],
                support=covered.sum() / example_weights.sum(),
                confidence=confidence,
                importance=worth[place] / (worth.sum() or 1),
            )
        )
    return weights[0].tolist(), described

"""A rule set's saved form. It does not depend on how long a genome may be."""

import numpy as np

from driftline.learners.contract import Floats, State, restored
from driftline.learners.oga.genome import AMONG, MAX_SET, MISSING, UNUSED
from driftline.learners.oga.rule_set import RuleSet


def rule_state(rules: RuleSet) -> State:
    steady, quick, status = rules.weights
    count = status[0]["rules"]
    genomes = rules.genomes[:count]
    in_use = np.logical_and.accumulate(genomes["op"] != UNUSED, axis=1)
    conditions = genomes[in_use]
    return {
        "rules.lengths": in_use.sum(axis=1),
        "rules.features": conditions["feature"],
        "rules.ops": conditions["op"],
        "rules.counts": conditions["count"],
        "rules.values": conditions["values"][np.arange(MAX_SET) < conditions["count"][:, None]],
        "rules.steady": steady[:count],
        "rules.quick": quick[:count],
        "rules.worth": rules.worth[:count],
        "rules.unit": status["unit"],
        "rules.quick_lead": status["quick_lead"],
    }


def categories_named(rules: RuleSet) -> Floats:
    state = rule_state(rules)
    return state["rules.values"].compress(
        np.repeat(state["rules.ops"] == AMONG, state["rules.counts"])
    )


def restore_rules(rules: RuleSet, state: State, feature_count: int) -> None:
    """Fill a new rule set. If it is the smaller, it keeps the best rules."""
    lengths, counts = state["rules.lengths"], state["rules.counts"]
    features, ops = state["rules.features"], state["rules.ops"]
    bad_count = (counts < 1) | (counts > np.where(ops == AMONG, MAX_SET, 1))
    if (
        bad_count | (features < 0) | (features >= feature_count) | (ops < 1) | (ops > MISSING)
    ).any():
        raise ValueError("a rule has an impossible condition")
    conditions = np.zeros(len(ops), rules.genomes.dtype)
    conditions["feature"], conditions["op"], conditions["count"] = features, ops, counts
    conditions["values"][np.arange(MAX_SET) < counts[:, None]] = state["rules.values"]
    genomes = np.zeros((len(lengths), rules.genomes.shape[1]), rules.genomes.dtype)
    genomes[np.arange(genomes.shape[1]) < lengths[:, None]] = conditions

    count = min(len(lengths), len(rules.worth) - 1)
    if lengths[0] != 0:
        raise ValueError("the default rule is absent")
    rules.genomes[:count], rules.worth[:count] = genomes[:count], state["rules.worth"][:count]
    steady, quick, status = rules.weights
    steady[:count] = restored(state["rules.steady"][:count], steady[:count])
    quick[:count] = restored(state["rules.quick"][:count], quick[:count])
    status["rules"] = count
    status["unit"], status["quick_lead"] = state["rules.unit"], state["rules.quick_lead"]

"""The SELECT that answers as `model.scorer` does: by the same sums, taken in the same order."""

import json
from itertools import accumulate

from driftline.errors import InputError
from driftline.model.classes import Classes
from driftline.model.scorer import scorer_for
from driftline.records.snapshot import Rule, Snapshot
from driftline.sql.conditions import ConditionWriter
from driftline.sql.dialects import DIALECTS, Dialect, Step
from driftline.sql.inputs import Inputs

# SQLite limits a function to 127 arguments, and each database the depth of an expression.
_MOST_OPERANDS = 100
# PostgreSQL refuses to round e to a power far below this to zero.
_LOWEST_EXPONENT = -700


def rules_as_sql(snapshot: Snapshot, database: str) -> str:
    """A query over the table `events` that puts each row's answer before its columns."""
    if snapshot.target is None or snapshot.members or snapshot.case_base:
        raise InputError(
            f"Only the rules of oga and l2gp can be written as SQL, and this model is "
            f"{snapshot.learner}. Train one of those on the same events."
        )
    scorer_for(snapshot)  # refuses rules that are incomplete or impossible
    dialect = DIALECTS[database]
    dialect.check_names(snapshot.features)
    inputs = Inputs(snapshot.features, dialect)
    writer = ConditionWriter(inputs, dialect)
    tests = [writer.all_of(rule.conditions) for rule in snapshot.rules_of(Rule)]
    steps = inputs.steps()
    steps += _score_steps(snapshot, tests, list(steps[0]) if steps else [], dialect)

    if snapshot.target.task == "regression":
        answers = {"prediction": _clipped("score0", snapshot.label_range, dialect)}
    elif snapshot.classes:
        steps += _softmax_steps(len(snapshot.classes), dialect)
        ranking = Classes(snapshot.target, snapshot.classes).ranking.tolist()
        ordinal = snapshot.target.task == "ordinal"
        answers = _class_answers(snapshot.classes, ranking if ordinal else None, dialect)
    else:
        answers = dict.fromkeys(("prediction", "probabilities"), "CAST(NULL AS TEXT)")
    if not snapshot.examples_learned:
        answers = {name: f"CASE WHEN 1 = 0 THEN {sql} END" for name, sql in answers.items()}

    # An answer's name must mean one column, and SQL cannot leave just one out of `events.*`.
    taken = set(map(dialect.name_key, answers))
    kept = None
    if taken & set(map(dialect.name_key, [*snapshot.features, snapshot.target.name])):
        kept = [name for name in inputs.features if dialect.name_key(name) not in taken]
    return dialect.query(steps, answers, kept)


def _score_steps(
    snapshot: Snapshot, tests: list[str], aliases: list[str], dialect: Dialect
) -> list[Step]:
    """Steps that end with a column for each score. Of two classes, the first always scores 0."""
    two = len(snapshot.classes) == 2
    defaults = [0.0, snapshot.default_weights[1]] if two else snapshot.default_weights or [0.0]
    sums = [dialect.number(weight) for weight in defaults]
    rules, steps = list(zip(tests, snapshot.rules_of(Rule), strict=True)), []
    for start in range(0, max(1, len(rules)), _MOST_OPERANDS):
        stop = start + _MOST_OPERANDS
        for test, rule in rules[start:stop]:
            for output in range(two, len(rule.weights)):
                weight = dialect.number(rule.weights[output])
                sums[output] += f"\n      + CASE WHEN {test} THEN {weight} ELSE 0 END"
        scores = {f"score{output}": sql for output, sql in enumerate(sums)}
        steps.append({**_carried(aliases if stop < len(rules) else []), **scores})
        sums = list(scores)
    return steps


def _softmax_steps(count: int, dialect: Dialect) -> list[Step]:
    """Steps that end with each class's `share`, their `total`, and the `best` class's number."""
    scores = [f"score{output}" for output in range(count)]
    groups = (scores[at : at + _MOST_OPERANDS] for at in range(0, count, _MOST_OPERANDS))
    top = _greatest([_greatest(group, dialect) for group in groups], dialect)
    best = " ".join(f"WHEN {score} THEN {output}" for output, score in enumerate(scores))
    shares = {
        f"share{output}": f"exp({_greatest([f'{score} - top', str(_LOWEST_EXPONENT)], dialect)})"
        for output, score in enumerate(scores)
    }
    return [
        {**_carried(scores), "top": top},
        {**shares, "best": f"CASE top {best} END"},
        {**_carried([*shares, "best"]), "total": " + ".join(shares)},
    ]


def _class_answers(classes: list[str], ranking: list[int] | None, dialect: Dialect) -> Step:
    """The likeliest class or, if they have a `ranking`, their median."""
    for name in classes:
        if not dialect.can_hold(name):
            raise InputError(f"{dialect.title} cannot hold the class {name!r} as text.")
    names = list(map(dialect.string, classes))
    shares = [f"share{output} / total" for output in range(len(classes))]
    if ranking is None:
        cases = [f"WHEN best = {output} THEN {name}" for output, name in enumerate(names)]
    else:
        so_far = accumulate((shares[output] for output in ranking), "{} + {}".format)
        cases = [
            f"WHEN {share} >= 0.5 THEN {names[output]}"
            for output, share in zip(ranking, so_far, strict=True)
        ]
    members = [
        f"({dialect.string(('{' if output == 0 else ',') + json.dumps(name) + ':')} || ({share}))"
        for output, (name, share) in enumerate(zip(classes, shares, strict=True))
    ]
    return {
        "prediction": f"CASE {' '.join(cases)} END",
        "probabilities": " || ".join([*members, "'}'"]),
    }


def _clipped(number: str, limits: list[float] | None, dialect: Dialect) -> str:
    if limits is None:
        return number
    low, high = map(dialect.number, limits)
    cases = f"WHEN {number} < {low} THEN {low} WHEN {number} > {high} THEN {high}"
    return f"CASE {cases} ELSE {number} END"


def _greatest(numbers: list[str], dialect: Dialect) -> str:
    return f"{dialect.greatest}({', '.join(numbers)})" if len(numbers) > 1 else numbers[0]


def _carried(columns: list[str]) -> Step:
    return {name: name for name in columns}

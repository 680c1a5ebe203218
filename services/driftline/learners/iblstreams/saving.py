"""An engine's saved form, and restoring it under any options."""

import numpy as np

from driftline.kernels.types import Floats, State, fields_of
from driftline.learners.contract import is_moderate, restored
from driftline.learners.iblstreams.case_base.axes import LIMIT, PARTS, encode_all
from driftline.learners.iblstreams.case_base.cases import (
    CONTRADICTED,
    Cases,
    fill,
    new_cases,
    stored,
    thin_out,
)
from driftline.learners.iblstreams.case_base.space import arrange
from driftline.learners.iblstreams.case_base.tuning import AGES, WIDTH, apply
from driftline.learners.iblstreams.engine import CaseEngine
from driftline.learners.iblstreams.stream import start_over


def _plain_arrays(engine: CaseEngine) -> State:
    """Views of the state whose shape no option changes."""
    axes, tuning = engine.axes, engine.tuning
    return {
        "axes.centres": axes.centres,
        "axes.spreads": axes.spreads,
        "axes.effects": axes.effects,
        "axes.live": axes.live,
        "tuning.logs": tuning.logs,
        "tuning.slopes": tuning.gradients,
        "tuning.squares": tuning.squares,
        **fields_of("schedule", engine.schedule),
        **fields_of("tuning", tuning.status),
        **fields_of("alarm", engine.alarm.status),
        "alarm.errors": engine.alarm.errors,
        **{f"cases.{f}": engine.cases.totals[f] for f in ("seen", "lowest", "highest")},
    }


def engine_state(engine: CaseEngine) -> State:
    rows, labels = stored(engine.cases)
    marks = engine.cases.marks[: len(labels)]
    return {**_plain_arrays(engine), "rows": rows, "labels": labels, "marks": marks}


def check_cases(cases: Cases, rows: Floats, labels: Floats) -> None:
    classes = cases.totals[0]["classes"]
    if labels.ndim != 1 or rows.shape != (len(labels), cases.rows.shape[1]):
        raise ValueError("the cases do not match their labels")
    if not (np.isin(labels, range(classes)) if classes else np.isfinite(labels)).all():
        raise ValueError("a case has an impossible label")


def restore_engine(engine: CaseEngine, state: State, retuned: set[str]) -> None:
    """Fill a new engine. What was learned from a `retuned` option's value starts from the new."""
    cases, axes, tuning, plan = engine.cases, engine.axes, engine.tuning, engine.plan[0]
    first_k, first_logs = tuning.status[0]["k"], tuning.logs.copy()
    for key, array in _plain_arrays(engine).items():
        array[...] = restored(state[key], array)
    rows, labels = state["rows"], state["labels"]
    check_cases(cases, rows, labels)
    marks = np.minimum(restored(state["marks"], np.zeros(len(labels), np.uint8)), CONTRADICTED)
    _check_numbers(engine, len(labels))

    k = first_k if "k" in retuned or plan["min_k"] == plan["max_k"] else tuning.status[0]["k"]
    tuning.status["k"] = np.clip(k, plan["min_k"], plan["max_k"])
    if "sigma" in retuned:
        tuning.logs[WIDTH] = first_logs[WIDTH]
    if not plan["relevance"]:
        tuning.logs[AGES:] = first_logs[AGES:]

    coming = engine.schedule[0]["revision"] - cases.totals[0]["seen"]
    if len(labels) + max(1, coming) > len(cases.slots):
        larger = new_cases(len(labels), rows.shape[1], cases.totals[0]["classes"])
        fill(larger, rows, labels)
        thin_out(larger, len(cases.slots))
        fill(cases, *stored(larger))
        start_over(engine)
    else:
        fill(cases, rows, labels)
        cases.marks[: len(marks)] = marks
        encode_all(axes, cases)
        apply(tuning, axes, plan["relevance"])
        arrange(engine.space, axes, tuning, cases)


def _check_numbers(engine: CaseEngine, size: int) -> None:
    """Kernels trust these."""
    axes, status = engine.axes, engine.tuning.status[0]
    seen, counts = engine.cases.totals[0]["seen"], (status["settled"], engine.alarm.status["count"])
    if not (
        size <= seen
        and (size or not (seen or engine.schedule["revision"]))
        and min(counts) >= 0
        and (np.abs(np.append(engine.tuning.logs, status["reach"])) < 40).all()
        and (np.abs(axes.effects) <= LIMIT).all()
        and (axes.spreads > 0).all()
        and is_moderate(engine.alarm.errors)
        and not axes.live.reshape(-1, PARTS)[axes.tables < 0, 2:].any()
    ):
        raise ValueError("the case base's counts or scales are impossible")

"""An engine's arrays: made from the options, saved, and restored under any options."""

from typing import get_args

import numpy as np

from driftline.learners.contract import Floats, Integers, State, restored
from driftline.learners.iblstreams.alarm import new_alarm
from driftline.learners.iblstreams.axes import LIMIT, PARTS, encode_all, new_axes
from driftline.learners.iblstreams.cases import CONTRADICTED, Cases, new_cases, thin_out
from driftline.learners.iblstreams.editing import REGION
from driftline.learners.iblstreams.regression import new_fit
from driftline.learners.iblstreams.search import new_search
from driftline.learners.iblstreams.space import arrange, new_space
from driftline.learners.iblstreams.stream import PLAN, SCHEDULE, Engine, Replies, revise
from driftline.learners.iblstreams.tuning import AGES, WIDTH, apply, new_tuning
from driftline.learners.iblstreams.voting import new_poll
from driftline.learners.options import Adaptation, IblStreamsOptions, Strategy, Weighting
from driftline.records.schema import Schema

RELATIVE_SIGMA = 0.5


def new_engine(schema: Schema, options: IblStreamsOptions, classes: int) -> Engine:
    nominal = np.array([schema.features[name] == "nominal" for name in schema.feature_names])
    capacity, (least, k, most) = options.max_cases, options.k_range(len(nominal))
    plan = (
        get_args(Strategy).index(options.strategy(schema.target.task)),
        get_args(Adaptation).index(options.adapted),
        get_args(Weighting).index(options.weighting),
        options.initial_width,
        least,
        most,
        options.relevance,
        # The manual adds up squared shares of each range, and an even spread's variance is 1/12.
        0 if options.sigma == "auto" else len(nominal) / 12,
    )
    axes = new_axes(nominal, capacity)
    tuning = new_tuning(axes, k, RELATIVE_SIGMA if options.sigma == "auto" else options.sigma)
    return Engine(
        plan=np.array([plan], PLAN),
        schedule=np.zeros(1, SCHEDULE),
        cases=new_cases(capacity, len(nominal), classes),
        axes=axes,
        tuning=tuning,
        space=new_space(axes, capacity),
        alarm=new_alarm(),
        search=new_search(capacity, max(REGION, most + 1)),
        poll=new_poll(capacity),
        fit=new_fit(capacity, len(tuning.regressors)),
        sums=np.zeros(len(axes.axis_of), np.float32),
    )


def new_replies(rows: int, ranking: Integers) -> Replies:
    return Replies(np.empty(rows), np.zeros((rows, len(ranking))), np.zeros((rows, 6)))


def stored(cases: Cases, places: slice = slice(None)) -> tuple[Floats, Floats]:
    """The values and labels of some cases, oldest first."""
    size = cases.totals[0]["size"]
    return cases.rows[cases.slots[:size][places]], cases.labels[:size][places].copy()


def fill(cases: Cases, rows: Floats, labels: Floats) -> None:
    """Replace all the cases."""
    size = cases.totals["size"] = len(labels)
    cases.slots[:] = np.arange(len(cases.slots))
    cases.rows[:size], cases.labels[:size], cases.marks[:size] = rows, labels, 0
    if cases.totals["classes"]:
        cases.class_counts[:] = np.bincount(labels.astype(int), minlength=len(cases.class_counts))


def start_over(engine: Engine) -> None:
    """Take new scales and lay the cases out, after they have been changed from outside."""
    engine.tuning.slopes[:] = engine.tuning.squares[:] = 0
    engine.schedule["survey"] = 0
    revise(engine)


def _plain_arrays(engine: Engine) -> State:
    """Views of the state whose shape no option changes."""
    axes, tuning = engine.axes, engine.tuning
    records = {"schedule": engine.schedule, "tuning": tuning.status, "alarm": engine.alarm.status}
    return {
        **{
            f"axes.{name}": getattr(axes, name)
            for name in ("centres", "spreads", "effects", "live")
        },
        **{f"tuning.{name}": getattr(tuning, name) for name in ("logs", "slopes", "squares")},
        **{
            f"{name}.{f}": each[f] for name, each in records.items() for f in each.dtype.names or ()
        },
        "alarm.errors": engine.alarm.errors,
        "cases.seen": engine.cases.totals["seen"],
    }


def engine_state(engine: Engine) -> State:
    rows, labels = stored(engine.cases)
    marks = engine.cases.marks[: len(labels)]
    return {**_plain_arrays(engine), "rows": rows, "labels": labels, "marks": marks}


def check_cases(cases: Cases, rows: Floats, labels: Floats) -> None:
    classes = cases.totals[0]["classes"]
    if labels.ndim != 1 or rows.shape != (len(labels), cases.rows.shape[1]):
        raise ValueError("the cases do not match their labels")
    if not (np.isin(labels, range(classes)) if classes else np.isfinite(labels)).all():
        raise ValueError("a case has an impossible label")


def restore_engine(engine: Engine, state: State, retuned: set[str]) -> None:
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


def _check_numbers(engine: Engine, size: int) -> None:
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
        and not axes.live.reshape(-1, PARTS)[axes.tables < 0, 2:].any()
    ):
        raise ValueError("the case base's counts or scales are impossible")

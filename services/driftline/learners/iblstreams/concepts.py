"""What happens at a drift: the old concept is shelved, and one that has returned is taken down."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from driftline.kernels.jit import pinned
from driftline.kernels.types import Floats, Integers, State
from driftline.learners.contract import restored
from driftline.learners.iblstreams.alarm import ERRORS
from driftline.learners.iblstreams.case_base.cases import fill, stored, thin_out
from driftline.learners.iblstreams.case_base.editing import REGION
from driftline.learners.iblstreams.case_base.tuning import AGES, AXES
from driftline.learners.iblstreams.engine import CaseEngine, new_buffers
from driftline.learners.iblstreams.saving import check_cases
from driftline.learners.iblstreams.stream import process_rows, start_over

# Each shelved concept keeps a sample, and together they are as large as the case base.
SHELVES = 4
# Shelved concepts are tried on this many of the newest cases, and must make at most this share of
# the errors that were made on them.
TRIAL_CASES = 30
RECALL_ERRORS = 0.5
# If none has returned, the logarithms of the feature weights shrink by this share.
DOUBT = 0.25


class Concept(NamedTuple):
    """A sample of the cases from before a drift, with their tuning."""

    rows: Floats
    labels: Floats
    logs: Floats  # its tuning


class ConceptStore:
    """Shelves a concept at each drift, and brings one back if it has returned."""

    def __init__(self, new_engine: Callable[[int], CaseEngine]) -> None:
        """`new_engine` makes an empty engine with room for so many cases."""
        self.concepts: list[Concept] = []  # oldest first
        self._new_engine = new_engine

    def handle_drift(self, engine: CaseEngine, stale_share: float, ranking: Integers) -> None:
        cases, tuning = engine.cases, engine.tuning
        size, room = int(cases.totals[0]["size"]), len(cases.slots) // SHELVES
        returned = self._take_returned(engine, ranking)
        before = slice(-ERRORS - room, -ERRORS)
        if size > ERRORS and tuning.status["settled"] >= min(room, 4 * ERRORS):
            self.concepts.append(Concept(*stored(cases, before), tuning.logs.copy()))
            del self.concepts[:-SHELVES]
        if returned:
            rows, labels = stored(cases, slice(-TRIAL_CASES, None))
            fill(cases, np.vstack([returned.rows, rows]), np.append(returned.labels, labels))
            tuning.logs[:] = returned.logs
        else:
            thin_out(cases, max(REGION, int(size * (1 - stale_share))))
            tuning.logs[AXES:] *= 1 - DOUBT
        tuning.status["settled"] = engine.alarm.status["count"] = 0
        start_over(engine)

    def _take_returned(self, engine: CaseEngine, ranking: Integers) -> Concept | None:
        if not self.concepts:
            return None
        rows, labels = stored(engine.cases, slice(-TRIAL_CASES, None))
        latest = engine.alarm.status[0]["count"] - np.arange(1, len(labels) + 1)
        errors = [self._error(engine, each, rows, labels, ranking) for each in self.concepts]
        best = int(np.argmin(errors))
        if errors[best] < RECALL_ERRORS * engine.alarm.errors[latest % ERRORS].mean():
            return self.concepts.pop(best)
        return None

    def _error(
        self, like: CaseEngine, concept: Concept, rows: Floats, labels: Floats, ranking: Integers
    ) -> float:
        engine = self._new_engine(2 * len(concept.labels) + ERRORS)
        engine.cases.totals[:], engine.tuning.status[:] = like.cases.totals, like.tuning.status
        fill(engine.cases, concept.rows, concept.labels)
        engine.tuning.logs[:] = concept.logs
        start_over(engine)
        buffers, unknown = new_buffers(len(labels), ranking), np.full(len(labels), np.nan)
        process_rows(
            pinned(engine),  # as the learner passes it, or the kernel would be compiled again
            ranking,
            np.ascontiguousarray(rows.T),
            unknown,
            np.zeros(len(unknown), np.int64),
            buffers,
            0,
        )
        errors = np.abs(buffers.predictions - labels)
        return float((errors > 0 if len(ranking) else errors).mean())

    def state(self) -> State:
        return {
            f"shelf.{index}.{field}": array
            for index, concept in enumerate(self.concepts)
            for field, array in concept._asdict().items()
        }

    def restore(self, state: State, engine: CaseEngine, retuned: set[str]) -> None:
        room = len(engine.cases.slots) // SHELVES
        for index in range(SHELVES):
            if f"shelf.{index}.rows" in state:
                rows, labels, logs = (state[f"shelf.{index}.{f}"] for f in Concept._fields)
                check_cases(engine.cases, rows, labels)
                logs = restored(logs, engine.tuning.logs)
                if not (len(labels) and (np.abs(logs) < 40).all()):
                    raise ValueError("a shelved concept is impossible")
                if "sigma" in retuned:
                    logs[:AGES] = engine.tuning.logs[:AGES]
                if not engine.plan["relevance"]:
                    logs[AGES:] = engine.tuning.logs[AGES:]
                self.concepts.append(Concept(rows[-room:], labels[-room:], logs))

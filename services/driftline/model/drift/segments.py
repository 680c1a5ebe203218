"""Passing a batch to a learner in parts, so that its rules are inspected at fixed label counts."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from driftline.kernels.types import Floats
from driftline.learners.contract import Answers, Learner, Notes
from driftline.model.classes import Classes
from driftline.model.drift.rule_history import LazyRules
from driftline.records.batch import Batch

# Labels between inspections. Each costs one more call to the learner. No power of two, since the
# features of a row would then all compete for one set of the CPU's cache.
INSPECT_EVERY = 4000


class Segment(NamedTuple):
    """The rows between two inspections, and their answers."""

    rows: Batch  # contiguous
    answers: Answers
    rules: LazyRules | None  # if an inspection follows it


def process_in_segments(
    learner: Learner,
    batch: Batch,
    lessons: Floats,
    classes: Classes,
    labels_before: int,
    notes: Notes,
) -> list[Segment]:
    """Run the learner over `batch`, whose targets are numbers or indexes into `classes`.

    `lessons` are the targets that it may learn. All of them are scored.
    """
    segments: list[Segment] = []
    for rows, inspect in _cut(batch, INSPECT_EVERY - labels_before % INSPECT_EVERY):
        targets, lessons = lessons[: len(rows)], lessons[len(rows) :]
        notes = notes.from_row(len(segments[-1].rows)) if segments else notes
        answers = learner.process(rows.values, targets, classes.ranking, rows.names, notes)
        segments.append(
            Segment(rows, answers, learner.outline_rules(classes.names) if inspect else None)
        )
    return segments


def _cut(batch: Batch, due: int) -> Iterator[tuple[Batch, bool]]:
    labels = batch.targets
    if len(labels) < due:
        yield _contiguous(batch.values, labels, batch.names), False
        return
    cuts = (np.flatnonzero(labels == labels)[due - 1 :: INSPECT_EVERY] + 1).tolist()
    for number, (start, stop) in enumerate(pairwise(dict.fromkeys([0, *cuts, len(labels)]))):
        values, names = batch.values[:, start:stop], batch.names
        if len(names) > INSPECT_EVERY:  # or every part would copy them all
            names = {code: names[code] for code in np.unique(values).tolist() if code in names}
        yield _contiguous(values, labels[start:stop], names), number < len(cuts)


def _contiguous(values: Floats, labels: Floats, names: dict[float, str]) -> Batch:
    return Batch(np.ascontiguousarray(values), np.ascontiguousarray(labels), names)

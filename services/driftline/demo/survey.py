"""A look through the source before the stream starts, so that bad input is refused up front."""

import json
from dataclasses import dataclass
from functools import partial

import numpy as np

from driftline.decoding.frames import batch_from_frame
from driftline.decoding.values import RowErrors, first_error
from driftline.errors import InputError
from driftline.evaluation.running import too_many_classes
from driftline.kernels.types import Floats
from driftline.model.classes import Classes
from driftline.records.schema import Schema
from driftline.sources.source import Source

# What a demo has time for.
MAX_ROWS = 1_000_000
MAX_CELLS = 30_000_000

# A prediction's keys and counters, the longest id, and a reason's numbers and operators.
_FIXED_BYTES = 1024
_PROBABILITY_BYTES = 28
_NAMES_IN_A_REASON = 40


@dataclass(frozen=True, slots=True)
class SourceProfile:
    """What the demo must know of its source before it starts."""

    labels: Floats  # for each row to send: an index into `classes` or a number; NaN for none
    classes: Classes | None  # None without a target
    whole: bool  # whether those rows are all that the source has
    prediction_bytes: int  # no prediction message is longer

    @property
    def rows(self) -> int:
        return len(self.labels)


def survey_source(source: Source, schema: Schema) -> SourceProfile:
    most = min(MAX_ROWS, MAX_CELLS // len(source.columns))
    target = schema.target
    classes = Classes(target, list(target.classes or ())) if target else None
    longest_name = max(map(_json_bytes, schema.feature_names))
    pieces, rows = [], 0
    for frame in source.frames():
        batch = batch_from_frame(frame.head(most - rows), schema, partial(_refuse, rows))
        labels = batch.targets
        if classes and schema.task != "regression":
            labels, dropped = classes.number(labels, batch.names)
            if dropped:
                raise too_many_classes(schema.with_target())
        longest_name = max([longest_name, *map(_json_bytes, batch.names.values())])
        pieces.append(labels.copy())  # A view would keep the whole batch alive.
        if (rows := rows + frame.height) > most:
            break
    names = classes.names if classes else ()
    probabilities = sum(_json_bytes(name) + _PROBABILITY_BYTES for name in names)
    size = _FIXED_BYTES + probabilities + _NAMES_IN_A_REASON * longest_name
    return SourceProfile(np.concatenate(pieces), classes, rows <= most, size)


def _refuse(first_row: int, name: str, errors: RowErrors, _: object) -> None:
    """Raise for a row that the service would reject: the demo would wait for its prediction."""
    raise InputError(first_error(name, errors, first_row))


def _json_bytes(text: str) -> int:
    return len(json.dumps(text))

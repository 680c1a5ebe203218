"""Labels that come after their events, from Python."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl
from narwhals.typing import IntoSeries
from numpy.typing import NDArray

from driftline.api.inputs import Labels, Rows, listed, read_labels
from driftline.api.model import Model
from driftline.config.base import validated
from driftline.decoding.events import read_ids
from driftline.decoding.values import raise_first_error
from driftline.errors import InputError
from driftline.pipeline.join.keys import id_keys
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.join.status import JoinStatus
from driftline.records.batch import Batch
from driftline.records.categories import Label
from driftline.records.drift import DriftEvent
from driftline.records.metadata import EVENT, LABEL, RecordMetadata
from driftline.records.predictions import Predictions

Ids = IntoSeries | NDArray[Any] | Sequence[str | int]
Times = IntoSeries | NDArray[Any] | Sequence[datetime | int]


class LateLabels:
    """Answers events now, and teaches `model` when their labels come.

    What is pending lives in the model and is saved with it, so wrap a loaded model to go on. The
    options are those of a config's `labels`.
    """

    def __init__(
        self,
        model: Model,
        *,
        default: Label | None = None,
        wait: str | None = None,
        max_pending: int | None = None,
    ) -> None:
        options = {"default": default, "wait": wait, "max_pending": max_pending}
        model.pipeline.expect_labels(validated(LabelOptions, options, "LateLabels"))
        self.model, self._timed = model, wait is not None

    @property
    def status(self) -> JoinStatus:
        status = self.model.pipeline.join_status()
        assert status, "the model was told to expect labels"
        return status

    def predict(self, rows: Rows, ids: Ids, times: Times | None = None) -> Predictions:
        """Answer each row and keep it. `times` are datetimes or milliseconds.

        A wait and history need them, unless the model reads them from the rows' `time` field.
        """
        batch = self.model.read(rows := self.model.adopt(rows))
        times = self.model.times_of(rows) if times is None else times
        return self.model.pipeline.process(batch, self._metadata(ids, times, EVENT, len(batch)))

    def learn(self, ids: Ids, labels: Labels, times: Times | None = None) -> list[DriftEvent]:
        """Report labels, and hear what they reveal. Bad input raises and changes nothing."""
        schema, count = self.model.schema, len(ids)
        batch = Batch(np.empty((len(schema.feature_names), count)), np.empty(count), {})
        read_labels(labels, schema.target, batch)
        missing = np.isnan(batch.targets).nonzero()[0][:1].tolist()
        raise_first_error(schema.target.name, dict.fromkeys(missing, "the label is missing"))
        return self.model.pipeline.process(
            batch, self._metadata(ids, times, LABEL, count)
        ).drift_events

    def accept_silence(self) -> None:
        """Learn events that get no label as `default` again, though labels have stopped."""
        self.model.pipeline.accept_silence()

    def _metadata(self, ids: Ids, times: Times | None, role: int, count: int) -> RecordMetadata:
        pipeline = self.model.pipeline
        # With a time field, there is one clock: the events'.
        needed = self._timed and not pipeline.time_field
        if role == EVENT:
            needed = self._timed or pipeline.has_history
        if times is None and needed:
            raise InputError("Waits and history go by the records' own time. Pass their times.")
        if isinstance(ids, str) or len(ids) != count or (times is not None and len(times) != count):
            raise InputError(f"There are {count} rows, so ids and times must be lists of {count}.")
        cells = listed(ids)
        texts, errors = read_ids([id.item() if isinstance(id, np.generic) else id for id in cells])
        raise_first_error("ids", errors)
        milliseconds = np.full(count, -1) if times is None else _milliseconds(times)
        return RecordMetadata(id_keys(texts), milliseconds, np.full(count, role, np.uint8))


def _milliseconds(times: Times) -> NDArray[np.int64]:
    try:
        series = pl.Series(times if isinstance(times, pl.Series | np.ndarray) else listed(times))
    except (TypeError, ValueError):
        series = pl.Series([None])
    if isinstance(series.dtype, pl.Datetime | pl.Date):
        series = series.dt.epoch("ms")
    if len(series) and (series.has_nulls() or not series.dtype.is_integer()):
        raise InputError("Times must all be datetimes, or all whole milliseconds since 1970.")
    return series.cast(pl.Int64).to_numpy()

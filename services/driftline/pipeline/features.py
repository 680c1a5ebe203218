"""The history stage: from the input's columns to those that the model sees."""

import numpy as np

from driftline.history.history import History
from driftline.kernels.types import Floats, Integers, State
from driftline.pipeline.clock import StreamClock
from driftline.pipeline.context import ContextReader
from driftline.pipeline.join.joined import Joined
from driftline.pipeline.join.layout import EVENT_ROW, LEARNED_ROW, REPORTED_ROW
from driftline.records.batch import Batch, RowContext
from driftline.records.metadata import EVENT, LABEL, RecordMetadata
from driftline.records.names import Names
from driftline.records.schema import Schema, SupervisedSchema

# The clock takes a step of up to this share of the shortest window without further evidence.
_TOLERANCE_SHARE = 0.01


class HistoryStage:
    """Runs History on the events' clock, and puts its features beside each event's own.

    Args:
        before: a stage to go on from, as far as it kept the same figures. It stays as it is.
    """

    def __init__(
        self, schema: SupervisedSchema, model_schema: Schema, before: "HistoryStage | None" = None
    ) -> None:
        options = schema.history_options
        assert options, "only a schema that asks for history gets it"
        self.history = History(schema.features, schema.feature_names, schema.target, options)
        self.clock = StreamClock()
        if before:
            self.clock.restore(before.clock.state())
            self.history.take_over(before.history)
        self._context = ContextReader(schema, self.history.plan)
        self._horizon = float(min(options.window_milliseconds.values()))
        places = {name: at for at, name in enumerate([*schema.feature_names, *self.history.names])}
        self._order = [places[name] for name in model_schema.feature_names]

    @property
    def width(self) -> int:
        """The columns that a waiting event keeps: its time, and then its features."""
        return 1 + len(self.history.names)

    def peek(self, batch: Batch, times: Integers | None) -> Batch:
        """The rows as the model would see each if it came next. Nothing is counted."""
        own = np.full(len(batch), -1) if times is None else times
        clocks = np.maximum(own, self.clock.latest)
        derived = self.history.peek(batch.values, clocks, np.where(own < 0, clocks, own))
        return self._for_model(batch, derived, batch.targets)

    def process(self, batch: Batch, times: Integers | None, frozen: bool) -> Batch:
        """Count events that hold their own labels, if they have any."""
        clocks, own = self._read_clock(np.full(len(batch), -1) if times is None else times)
        roles, self.history.default_label = np.full(len(batch), EVENT, np.uint8), np.nan
        derived = self.history.process(
            batch.values, batch.targets, roles, clocks, own, frozen=frozen, names=batch.names
        )
        labelled = ~np.isnan(batch.targets)
        context = self._context.read(batch, derived, np.minimum(own, clocks), labelled, batch.names)
        return self._for_model(batch, derived, batch.targets, context)

    def read_times(self, metadata: RecordMetadata) -> tuple[Floats, Floats]:
        """Move the clock through a batch, for `process_joined`."""
        # Labels do not move the clock. The first entry serves a batch that has no records.
        times = np.append(-1, np.where(metadata.roles == EVENT, metadata.times, -1))
        return self._read_clock(times)

    def process_joined(
        self,
        joined: Joined,
        times: tuple[Floats, Floats],
        default: float,
        frozen: bool,
        names: Names,
    ) -> Batch:
        """Count the join's rows. A label is learned with the values that its event had."""
        batch, kinds = joined.batch, joined.kinds
        clocks, own = (each.take(joined.records + 1, mode="clip") for each in times)
        (event_times,) = joined.recall_derived(0, own[None])
        # With a default, a label counts when it is reported, and not again when it is learned.
        counted = (kinds == EVENT_ROW) | (
            kinds == (LEARNED_ROW if np.isnan(default) else REPORTED_ROW)
        )
        self.history.default_label = default
        derived = self.history.process(
            batch.values,
            np.where(counted, batch.targets, np.nan),
            np.where(kinds == EVENT_ROW, EVENT, LABEL),
            clocks,
            event_times,
            frozen=frozen,
            names=batch.names,
            unsampled=joined.unsampled,
        )
        targets = np.where(kinds == REPORTED_ROW, np.nan, batch.targets)
        derived = joined.recall_derived(1, derived)
        happened = np.minimum(event_times, clocks)
        context = self._context.read(batch, derived, happened, kinds == EVENT_ROW, names)
        return self._for_model(batch, derived, targets, context)

    def state(self, with_rows: bool) -> State:
        return {**self.history.state(with_rows), "clock": self.clock.state()}

    def restore(self, state: State) -> None:
        self.history.restore(state)
        self.clock.restore(state["clock"])

    def _read_clock(self, times: Integers) -> tuple[Floats, Floats]:
        """The clock at each record, and the record's own time or, if it has none, the clock."""
        tolerance = max(1.0, _TOLERANCE_SHARE * self._horizon)
        clocks = self.clock.read(np.array(times), self._horizon, tolerance).likely
        return clocks, np.where(times < 0, clocks, times)

    def _for_model(
        self, batch: Batch, derived: Floats, targets: Floats, context: RowContext | None = None
    ) -> Batch:
        columns = [*batch.values, *derived]
        values = np.array([columns[at] for at in self._order])
        return Batch(values, targets, batch.names, context=context)

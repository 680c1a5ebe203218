"""What drift detection needs to know of rows, and the model's features leave out."""

import numpy as np
from numpy.typing import NDArray

from driftline.history.features import WEEKDAY, Grouping, HistoryPlan, Statistic
from driftline.kernels.types import Floats
from driftline.records.batch import Batch, EntityColumns, RowContext
from driftline.records.names import Names
from driftline.records.schema import Schema

_HOUR = 3_600_000
# Counts, gaps and labels' levels rise as history fills, and swing with the day and the week.
_OF_THE_EVENTS = (Statistic.MEAN, Statistic.RATIO)


class ContextReader:
    """Finds the entities and their habits among an input's columns and history's."""

    def __init__(self, schema: Schema, plan: HistoryPlan) -> None:
        habits = {
            each.grouping: at
            for at, each in enumerate(plan.features)
            if each.statistic == Statistic.LABEL_MEAN
        }
        self._places = {
            name: (at, habits.get(Grouping((name,), WEEKDAY)))
            for at, name in enumerate(schema.feature_names)
            if schema.features.get(name) == "entity"
        }
        self._clock_features = frozenset(
            each.name for each in plan.features if each.statistic not in _OF_THE_EVENTS
        )

    def read(
        self, batch: Batch, derived: Floats, times: Floats, spelled: NDArray[np.bool_], names: Names
    ) -> RowContext:
        none = np.full(len(batch), np.nan)
        entities = {
            name: EntityColumns(
                batch.values[at].copy(), none if habit is None else derived[habit].astype(float)
            )
            for name, (at, habit) in self._places.items()
        }
        return RowContext(np.floor(times / _HOUR), entities, spelled, names, self._clock_features)

"""Finding an event's time, the entities that it is about, and the numbers worth following."""

from collections.abc import Collection

import numpy as np

from driftline.autoconfig.columns import InferredFeature, Unusable, as_numbers
from driftline.autoconfig.names import names_a_code, names_a_quantity, names_an_entity, names_an_id
from driftline.autoconfig.schema import InferredSchema
from driftline.decoding.frames import event_times
from driftline.decoding.timestamps import are_like_days
from driftline.records.categories import MAX_CATEGORY_LENGTH
from driftline.records.metadata import NO_TIME
from driftline.sources.source import ID_COLUMN

# Each costs every event about a dozen features.
MOST_ENTITIES, MOST_FOLLOWED = 5, 2
_FEWEST_ROWS = 100
# A time may be out of place in this share of the rows, by more than this share of their span.
_MOST_DISORDER = 0.01
# With fewer values, a rule can name each one. A name such as `shop` lowers the bar.
_MANY_VALUES, _SOME_VALUES = 50, 10
_LEAST_REPEATS = 0.05


def find_time(inferred: InferredSchema) -> str | None:
    """The time column that best follows the order of the rows, if any does."""
    disorder = {}
    for name, role in inferred.readings.items():
        if role is Unusable.SPLIT or (
            isinstance(role, InferredFeature) and role.type == "timestamp"
        ):
            times, errors = event_times(inferred.sample.frame, name)
            if errors or len(times) < _FEWEST_ROWS or (times == NO_TIME).mean() > _MOST_DISORDER:
                continue
            times = times[times != NO_TIME]
            if are_like_days(times / 1000):  # An event's time would take them for seconds.
                continue
            behind = np.maximum.accumulate(times) - times
            if (
                times[-1] > times[0]
                and (behind > _MOST_DISORDER * np.ptp(times)).mean() <= _MOST_DISORDER
            ):
                disorder[name] = behind.mean()
    return min(disorder, key=disorder.__getitem__, default=None)


def find_entities(inferred: InferredSchema, taken: Collection[str]) -> list[str]:
    """The columns that name something which recurs, but for those `taken` for another use."""
    ranks = {}
    for name, role in inferred.readings.items():
        kind = role.type if isinstance(role, InferredFeature) else role
        if name in taken or inferred.sample.own_name(name).lower() in ("", ID_COLUMN):
            continue
        values, named = inferred.sample.values(name), names_an_entity(name)
        whole = kind == "numeric" and named and not np.nan_to_num(as_numbers(values) % 1).any()
        if len(values) < _FEWEST_ROWS or not (whole or kind in ("nominal", Unusable.IDENTIFIER)):
            continue
        distinct = values.n_unique()
        repeats = 1 - distinct / len(values)
        if named:  # A small sample of many cards has few repeats.
            fits = distinct >= _SOME_VALUES and repeats > 0
        else:
            category = names_a_code(name) and not names_an_id(name)
            fits = distinct >= _MANY_VALUES and repeats >= _LEAST_REPEATS and not category
        if fits and max(map(len, map(str, values.unique()))) <= MAX_CATEGORY_LENGTH:
            ranks[name] = not named, -distinct
    chosen = sorted(ranks, key=ranks.__getitem__)[:MOST_ENTITIES]
    return [name for name in ranks if name in chosen]


def numbers_to_follow(inferred: InferredSchema, entities: Collection[str]) -> list[str]:
    """The numeric features whose usual level says most of an entity: amounts, and varied ones."""
    ranks = {}
    for name, kind in inferred.schema.features.items():
        if kind == "numeric" and name not in entities:
            distinct, named = inferred.sample.values(name).n_unique(), names_a_quantity(name)
            if distinct >= (_SOME_VALUES if named else _MANY_VALUES):
                ranks[name] = not named, -distinct
    return sorted(ranks, key=ranks.__getitem__)[:MOST_FOLLOWED]

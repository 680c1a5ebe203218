"""Untidy random logs of events and labels, and a History for each kind of target."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from driftline.config.history import HistoryOptions
from driftline.history.history import History
from driftline.pipeline import storage
from driftline.records.categories import OVERLONG, category_code
from driftline.records.metadata import EVENT, LABEL
from driftline.records.schema import Target

FEATURES = {"amount": "numeric", "card": "entity", "country": "nominal", "shop": "entity"}
HOUR = 3_600_000
# A target's settings, and its labels.
TARGETS = {
    "undeclared": ({}, ["0", "1"]),
    "two classes": ({"classes": ["ok", "fraud"]}, ["ok", "fraud"]),
    "three classes": ({"classes": ["a", "b", "c"]}, ["a", "b", "c"]),
    "ordinal": ({"task": "ordinal", "classes": ["low", "mid", "top"]}, ["low", "mid", "top"]),
    "regression": ({"task": "regression"}, ["2", "3", "40", "500"]),
}


class Log(NamedTuple):
    values: np.ndarray
    targets: np.ndarray
    kinds: np.ndarray
    clocks: np.ndarray
    event_times: np.ndarray

    def part(self, rows):
        return Log(*(each[..., rows] for each in self))


def code(text):
    return category_code(text, {})


def new_history(target="undeclared", default=None, features=FEATURES, **options):
    options = HistoryOptions(**{"pairs": [["shop", "card"]], "max_keys": 128} | options)
    history = History(features, list(FEATURES), Target(name="y", **TARGETS[target][0]), options)
    history.default_label = code(default)
    return history


def random_log(seed, target="undeclared", count=400, cards=150):
    """Has ties, long gaps, stray times, missing keys, and labels that are late or never come."""
    random = np.random.default_rng(seed)
    steps = random.choice([0, 1, 6e4, HOUR, 2000 * HOUR], count, p=[0.3, 0.1, 0.3, 0.295, 0.005])
    clocks = 1.7e12 + np.cumsum(np.round(steps * random.uniform(0.5, 2, count)))
    strays = random.choice([0, -30 * HOUR, 1e13, np.nan], count, p=[0.85, 0.05, 0.05, 0.05])
    keys = [np.floor(random.random(count) ** 3 * n) for n in (cards, 4, 12)]
    values = np.array(
        [np.round(random.lognormal(3, 1, count)) * (random.random(count) > 0.1), *keys]
    )
    values[random.random(values.shape) < 0.08] = np.nan
    values[1, random.random(count) < 0.02] = OVERLONG
    times, targets = clocks + strays, random.choice([*map(code, TARGETS[target][1])], count)
    kinds = np.where(random.random(count) < 0.45, LABEL, EVENT).astype(np.uint8)
    kinds[0] = EVENT
    for row in np.flatnonzero(kinds == LABEL):
        event = random.choice(np.flatnonzero(kinds[:row] == EVENT)[-30:])
        values[:, row], times[row] = values[:, event], times[event]
    targets[(kinds == EVENT) & (random.random(count) < 0.85)] = np.nan
    return Log(values, targets, kinds, clocks, times)


def random_batches(log, seed, cuts=12):
    """Some are empty."""
    inner = np.sort(np.random.default_rng(seed).integers(0, len(log.kinds), cuts))
    return [log.part(slice(*ends)) for ends in pairwise([0, *inner, len(log.kinds)])]


def stored(state):
    """As it comes back from a checkpoint."""
    return storage.unpack(storage.pack({}, {"history": state}))[1]["history"]


def saved_bytes(history):
    return storage.pack({}, {"history": history.state()})

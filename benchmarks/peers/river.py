"""River's learners. They get rows that are already parsed, which ours and MOA's do not."""

from collections import deque
from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np
import polars as pl
from river.forest import ARFClassifier
from river.tree import HoeffdingAdaptiveTreeClassifier

from benchmarks.clock import Clock
from benchmarks.data import Table

CLASSIFIERS = ["river-hat", "river-arf10"]
FILLING_ROWS, STEP = 1000, 50


def answers(peer: str, table: Table, delay: int) -> np.ndarray:
    return np.array(list(islice(_test_then_train(peer, table, delay), table.rows)), object)


def rate(peer: str, table: Table, clock: Clock) -> float:
    """Rows per CPU-second, over stretches."""
    stream = _test_then_train(peer, table, 0)
    list(islice(stream, min(FILLING_ROWS, table.rows // 2)))
    return STEP / clock.seconds(lambda: list(islice(stream, STEP)))


def _test_then_train(peer: str, table: Table, delay: int) -> Iterator[str | None]:
    frame = table.frame()
    if peer == "river-hat":
        learner = HoeffdingAdaptiveTreeClassifier(nominal_attributes=table.nominal, seed=0)
    else:
        # Declaring a category would cost the forest its compiled trees, which are far faster.
        learner = ARFClassifier(seed=0)
        frame = frame.with_columns(pl.col(table.nominal).rank("dense").cast(pl.Float64))
    rows, waiting = frame.drop(table.target).to_dicts(), deque()
    for row, label in cycle(zip(rows, frame[table.target].to_list(), strict=True)):
        answer = learner.predict_one(row)
        waiting.append((row, label))
        if len(waiting) > delay:
            learner.learn_one(*waiting.popleft())
        yield answer

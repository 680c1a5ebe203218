"""A Python program that learns a cell's rows and reads every answer. It prints how many it did."""

import json
import sys
import time
from collections.abc import Callable
from itertools import cycle

import polars as pl

import driftline
from benchmarks.timing.cell import LABEL_DELAY, TARGET, Cell

ROWS_PER_CALL = {"frames": 1000, "one dict": 1}


def teacher(cell: Cell, labels: list) -> Callable:
    if cell.learner == "armga":
        miner = driftline.AssociationModel(cell.feature_types)
        return lambda rows, first: miner.learn(rows)
    model = driftline.Model(cell.feature_types, TARGET, task=cell.task, learner=cell.learner)
    if not cell.late:
        return lambda rows, first: model.learn(rows)
    late = driftline.LateLabels(model)

    def teach(rows, first):
        answers = late.predict(rows, range(first, first + len(rows)))
        if due := range(max(0, first - LABEL_DELAY), first + len(rows) - LABEL_DELAY):
            late.learn(due, [labels[row % len(labels)] for row in due])
        return answers

    return teach


def main(cell: Cell, table: pl.DataFrame, most_rows: int, seconds: float) -> int:
    teach, size = teacher(cell, table[TARGET].to_list()), ROWS_PER_CALL[cell.way]
    frames = list(table.iter_slices(ROWS_PER_CALL["frames"]))
    # Making a dict is counted too, as a program would have to parse each event.
    dicts = ([row] for frame in cycle(frames) for row in frame.iter_rows(named=True))
    done = 0
    for rows in cycle(frames) if size > 1 else dicts:
        answers = teach(rows, done)
        assert len(answers.values) == len(rows)
        done += len(rows)
        if done >= most_rows or time.process_time() > seconds:
            break
    return done


if __name__ == "__main__":
    settings, path, rows, seconds = sys.argv[1:]
    print(main(Cell(**json.loads(settings)), pl.read_ipc(path), int(rows), float(seconds)))

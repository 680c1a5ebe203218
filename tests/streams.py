"""Seeded streams for tests of learners and models."""

import numpy as np
import polars as pl

from driftline import LateLabels, Model
from driftline.decoding.frames import batch_from_frame
from driftline.pipeline.join.keys import id_keys
from driftline.records.metadata import EVENT, LABEL, RecordMetadata

FEATURES = {"size": "numeric", "colour": "nominal", "noise": "numeric", "zone": "nominal"}
GRADES = ["low", "mid", "high"]


def mixed_stream(task, rows=1500, seed=0):
    """Missing values, unlabelled rows, a drift, and a class and a category that come late."""
    rng = np.random.default_rng(seed)
    late = np.arange(rows) > rows * 0.6
    size = rng.normal(10, 3, rows).round(2)
    colour = rng.choice(["red", "green", "blue"], rows)
    colour = np.where(late & (rng.random(rows) < 0.3), "teal", colour)
    signal = np.where(late, 20 - size, size) + 4 * (colour == "red") + rng.normal(0, 0.3, rows)
    labels = {
        "classification": np.where(colour == "teal", "odd", np.where(signal > 11, "big", "small")),
        "ordinal": np.array(GRADES)[np.digitize(signal, [9, 13])],
        "regression": signal,
    }[task]
    columns = {"size": size, "colour": colour, "noise": rng.random(rows)}
    frame = pl.DataFrame({**columns, "zone": rng.choice([-2, 40, 900], rows), "y": labels})
    return frame.with_columns(
        pl.when(pl.Series(rng.random(rows) > 0.04)).then(pl.col(name))
        for name in ("size", "colour", "y")
    )


def mixed_model(task, learner="oga", **options):
    classes = GRADES if task == "ordinal" else None
    return Model(FEATURES, "y", task=task, classes=classes, learner=learner, **options)


def messages(predictions):
    """Everything that a consumer would see of these predictions."""
    zeros = [0] * len(predictions)
    return predictions.to_messages(["id"] * len(predictions), "m", 0, zeros, zeros)


def hit_rate(predictions, labels, last):
    return np.mean(np.array(predictions.values[-last:]) == np.array(labels)[-last:].astype(str))


def late_stream(frame, model, seed=0, spread=200):
    """The frame's events and labels as one Batch with its RecordMetadata, a millisecond apart.

    Labels come early, late, twice, never, for unknown ids, or inside their event. Ids repeat.
    """
    rng, rows = np.random.default_rng(seed), len(frame)
    whole = batch_from_frame(frame, model.schema)
    ids = np.where(rng.random(rows) < 0.02, rng.integers(0, rows, rows), np.arange(rows))
    labelled = np.flatnonzero(~np.isnan(whole.targets) & (rng.random(rows) < 0.9))
    labelled = np.append(labelled, rng.choice(labelled, rows // 20))
    label_ids = np.where(rng.random(len(labelled)) < 0.03, -1 - labelled, labelled)
    due = labelled + rng.integers(-spread // 8, spread, len(labelled))
    order = np.append(np.arange(rows), due).argsort(kind="stable")
    batch = whole[np.append(np.arange(rows), labelled)[order]]
    roles = np.where(order < rows, EVENT, LABEL).astype(np.uint8)
    batch.values[:, roles == LABEL] = np.nan
    batch.targets[(roles == EVENT) & (rng.random(len(roles)) > 0.03)] = np.nan
    keys = id_keys(list(map(str, np.append(ids, label_ids)[order])))
    return batch, RecordMetadata(keys, np.arange(len(order)), roles)


def arrivals_in(metadata, rows):
    return RecordMetadata(metadata.keys[rows], metadata.times[rows], metadata.roles[rows])


def answers_with_late_labels(model, frame, labels, delay):
    """Each row's number, or its probability of the second class. Labels come `delay` rows late."""
    late, ids, answers = LateLabels(model), np.arange(len(frame)), []
    for start in range(0, len(frame), step := delay // 10):
        rows = ids[start : start + step]
        said = late.predict(frame[rows[0] : rows[-1] + 1], rows)
        numbers = said.probabilities[:, 1] if len(model.classes) > 1 else said.raw
        answers.append(np.where(np.isnan(said.raw), np.nan, numbers))
        if start >= delay:
            late.learn(rows - delay, labels[rows - delay])
    return np.concatenate(answers)

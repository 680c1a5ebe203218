"""Learning curves as CSV."""

import csv
import io
from collections.abc import Mapping
from typing import BinaryIO

from driftline.evaluation.running import Trial

_CLASS_SCORES = ("accuracy", "kappa", "majority_accuracy", "last_label_accuracy")
_SCORES = {
    "classification": _CLASS_SCORES,
    "ordinal": (*_CLASS_SCORES, "mae"),
    "regression": ("mae", "rmse", "mean_mae", "last_label_mae"),
    "association": ("hit_rate", "popular_hit_rate", "full_popular_hit_rate"),
}


def write_curves(file: BinaryIO, trials: Mapping[str, Trial]) -> None:
    """A line for each learner and stretch of rows. An undefined score is an empty cell."""
    names = ("labels", *_SCORES[next(iter(trials.values())).model.schema.task])
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["learner", "rows", "examples_learned", "rules", *names])
    for learner, trial in trials.items():
        for point in trial.points:
            scores = (getattr(point.scores, name) for name in names)
            writer.writerow(
                [learner, point.rows.stop, point.examples_learned, point.rules, *scores]
            )
    file.write(text.getvalue().encode())

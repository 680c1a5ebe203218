"""LightGBM as a team would run it: retrained on a schedule, on every label known by then."""

import lightgbm
import numpy as np
import polars as pl

from benchmarks.event_tables import EventTable

RETRAININGS = 20
PARAMETERS = {
    "num_iterations": 200,
    "learning_rate": 0.05,
    "feature_fraction": 0.8,
    "lambda_l2": 10,
    "min_data_in_leaf": 50,
    "num_threads": 1,
    "verbose": -1,
}
# Beside its history, an entity with more keys than this is not given as a category too.
MOST_CATEGORIES = 250


def inputs_for(table: EventTable, history: pl.DataFrame | None = None) -> pl.DataFrame:
    """The table's own columns, the hour and the weekday, and any history."""
    time = table.frame["time"]
    inputs = table.inputs.with_columns(
        pl.Series("time.hour", table.seconds % 86_400 / 3600),
        (time.dt.weekday() - 1).alias("time.weekday"),
    )
    if history is None:
        return inputs
    wide = (name for name in table.entities if inputs[name].n_unique() > MOST_CATEGORIES)
    return inputs.drop(wide).hstack(history)


def predictions(table: EventTable, inputs: pl.DataFrame, quantile: float = 0) -> np.ndarray:
    """A number, its `quantile` or the probability of class 1, for each scored row. Else NaN."""
    numbered = inputs.with_columns(pl.col(pl.String).fill_null("").rank("dense"))
    matrix = numbered.cast(pl.Float64).to_numpy(order="c")
    categories = [n for n, kind in enumerate(inputs.dtypes) if kind == pl.String]
    parameters = PARAMETERS | {"objective": "l2" if table.task == "regression" else "binary"}
    if quantile:
        parameters |= {"objective": "quantile", "alpha": quantile}
    answers = np.full(len(matrix), np.nan)
    for served in np.array_split(range(table.first_scored, len(matrix)), RETRAININGS):
        known = slice(table.labels_known[served[0]])
        data = lightgbm.Dataset(matrix[known], table.labels[known], categorical_feature=categories)
        answers[served] = lightgbm.train(parameters, data).predict(matrix[served], num_threads=1)
    return answers

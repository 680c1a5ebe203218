"""Tables of events in time order, whose labels are known a fixed time later."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import log_loss, root_mean_squared_error

# Scores leave out this share of the rows, at the start.
WARM_UP = 1 / 5


@dataclass(frozen=True)
class EventTable:
    name: str
    task: str
    entities: list[str]
    label_delay: int  # seconds
    frame: pl.DataFrame  # `time`, the inputs, and the target; categories are text

    @property
    def inputs(self) -> pl.DataFrame:
        return self.frame[:, 1:-1]

    @property
    def target(self) -> str:
        return self.frame.columns[-1]

    @cached_property
    def labels(self) -> np.ndarray:
        """Two classes are 0 and 1."""
        return self.frame[self.target].cast(pl.Float64).to_numpy()

    @cached_property
    def seconds(self) -> np.ndarray:
        return self.frame["time"].dt.epoch("s").to_numpy()

    @cached_property
    def labels_known(self) -> np.ndarray:
        """For each row, how many of the first rows have their label by then."""
        due = (self.seconds + self.label_delay).searchsorted(self.seconds, side="right")
        return due.clip(max=np.arange(len(due)))

    @property
    def first_scored(self) -> int:
        return int(WARM_UP * len(self.frame))

    def loss(self, predictions: np.ndarray) -> float:
        """RMSE, or log loss for the probabilities of class 1. Takes one for every row."""
        labels, predictions = self.labels[self.first_scored :], predictions[self.first_scored :]
        if self.task == "regression":
            return root_mean_squared_error(labels, predictions)
        return log_loss(labels, predictions.clip(1e-6, 1 - 1e-6), labels=[0, 1])

    def running_mean(self) -> np.ndarray:
        """For each row, the mean of the labels known by then, or 0."""
        means = self.labels.cumsum() / np.arange(1, len(self.labels) + 1)
        return np.append(0, means)[self.labels_known]


class EventFolder:
    """Holds manifest.json, peers.csv and a NAME.csv.gz for each table."""

    def __init__(self, path: Path) -> None:
        self.path = path
        listed = json.loads((path / "manifest.json").read_bytes())
        self._entries = {entry["name"]: entry for entry in listed if "label_delay" in entry}
        if not self._entries:
            raise ValueError(f"{path} has no event table: its manifest gives no label_delay")

    @property
    def names(self) -> list[str]:
        return list(self._entries)

    def table(self, name: str, every: int = 1) -> EventTable:
        entry = self._entries[name]
        types = dict.fromkeys(entry["nominal_columns"] + entry["entities"], pl.String)
        types["time"] = pl.Datetime("ms", "UTC")
        path = self.path / f"{name}.csv.gz"
        frame = pl.read_csv(path, schema_overrides=types, infer_schema_length=None)
        settings = entry["task"], entry["entities"], entry["label_delay"]
        return EventTable(name, *settings, frame.gather_every(every))

    def published(self, table: EventTable, peer: str) -> dict[str, float]:
        """The peer's figures in peers.csv, by measure."""
        peers = pl.read_csv(self.path / "peers.csv").filter(data=table.name, peer=peer)
        return dict(peers.select("measure", "value").rows())

    def published_loss(self, table: EventTable, peer: str) -> float:
        return self.published(table, peer)["rmse" if table.task == "regression" else "log_loss"]

"""MOA's and Weka's learners, under the names that peers.csv gives them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.clock import Clock
from benchmarks.data import Table
from benchmarks.java_programs import JavaPrograms

# In windows: ten CPU-seconds. After four, the JIT can still leave a fast learner at half its speed.
LONG_WARM_UP = 34


@dataclass(frozen=True)
class Peer:
    spec: str
    # A slow peer is timed over stretches after this many rows, and any other over whole streams.
    filling: int = 0
    # A stretch is a multiple of this.
    step: int = 50
    warm_up_windows: int = 12


PEERS = {
    "moa-hat": Peer("trees.HoeffdingAdaptiveTree", warm_up_windows=LONG_WARM_UP),
    # Its 15 members each take a chunk of 500 rows, and all its learning is at a chunk's end.
    "moa-awe": Peer("meta.AccuracyWeightedEnsemble", 7500, step=500),
    "moa-arf100": Peer("meta.AdaptiveRandomForest -s 100", 1500),
    "moa-knn": Peer("lazy.kNN", 1500),
    "moa-knn5000": Peer("lazy.kNN -k 16 -w 5000", 5000),
    "moa-samknn": Peer("lazy.SAMkNN", 5000),
    "moa-amrules": Peer("rules.AMRulesRegressor", warm_up_windows=LONG_WARM_UP),
    "moa-fimtdd": Peer("trees.FIMTDD"),
    "moa-arfreg100": Peer("meta.AdaptiveRandomForestRegressor -s 100"),
    "weka-part": Peer("PART"),
}
CLASSIFIERS = ["moa-hat", "moa-awe", "moa-arf100", "moa-knn", "moa-samknn"]
REGRESSORS = ["moa-amrules", "moa-fimtdd", "moa-arfreg100"]


@dataclass(frozen=True)
class Split:
    """The first rows are learned, and the others answered."""

    frame: pl.DataFrame
    training: int
    passes: int = 1


@dataclass(frozen=True)
class Outcome:
    right: np.ndarray  # for each test row
    seconds: float
    rules: int


class Moa:
    def __init__(self, jar: Path, scratch: Path, clock: Clock) -> None:
        self._java = JavaPrograms(scratch, ["MoaAnswers", "MoaRate", "Holdout"], jar)
        self._scratch, self._clock = scratch, clock

    def answers(self, peer: str, table: Table, delay: int) -> np.ndarray:
        """Test-then-train."""
        frame = table.frame()
        answers = self._java.run("MoaAnswers", PEERS[peer].spec, self._arff(frame), delay)
        return _as_labels(answers, frame[table.target])

    def rate(self, name: str, table: Table) -> float:
        """Rows per CPU-second, in a JVM of its own so that the JIT tunes for this table."""
        peer, clock = PEERS[name], self._clock
        steady = peer.filling and table.rows >= 2 * peer.filling
        rows = (peer.filling, peer.step) if steady else (0, table.rows)
        timing = peer.warm_up_windows * clock.window_seconds, clock.windows, clock.window_seconds
        return self._java.run("MoaRate", peer.spec, self._arff(table.frame()), *rows, *timing)

    def holdout(self, peer: str, splits: list[Split]) -> list[Outcome]:
        window, files = self._clock.window_seconds, []
        for number, split in enumerate(splits):
            files += [self._arff(split.frame, f"split{number}"), split.training, split.passes]
        timing = LONG_WARM_UP * window, window
        results, outcomes = self._java.run("Holdout", PEERS[peer].spec, *timing, *files), []
        for split, result in zip(splits, results, strict=True):
            labels = split.frame[:, -1]
            right = _as_labels(result["answers"], labels) == labels[split.training :].to_numpy()
            outcomes.append(Outcome(right, result["seconds"], result["rules"]))
        return outcomes

    def _arff(self, frame: pl.DataFrame, name: str = "stream") -> Path:
        """Categories become their ranks, which need no quoting."""
        lines, columns = [f"@relation {name}"], []
        for number, column in enumerate(frame):
            kind = "numeric"
            if column.dtype == pl.String:
                kind = "{" + ",".join(f"v{rank}" for rank in range(len(_values(column)))) + "}"
                column = "v" + (column.rank("dense") - 1).cast(pl.String)
            lines.append(f"@attribute a{number} {kind}")
            columns.append(column.alias(f"a{number}"))
        rows = pl.DataFrame(columns).write_csv(
            include_header=False, null_value="?", float_scientific=False
        )
        path = self._scratch / f"{name}.arff"
        path.write_text("\n".join([*lines, "@data", rows]))
        return path


def _values(column: pl.Series) -> np.ndarray:
    return column.drop_nulls().unique().sort().to_numpy()


def _as_labels(answers: list[float], labels: pl.Series) -> np.ndarray:
    if labels.dtype == pl.String:
        return _values(labels)[np.array(answers, int)]
    return np.array(answers)

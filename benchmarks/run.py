"""What a section is given, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.clock import Clock
from benchmarks.data import ROWS, DataFolder
from benchmarks.peers.fetching import moa_jar
from benchmarks.peers.moa import Moa

# By row, and then by column.
Grid = dict[str, dict[str, Any]]
Figures = dict[str, Grid]

TRIAL_DIVISOR = 50


@dataclass(frozen=True)
class Run:
    folder: Path
    scratch: Path
    trial: bool = False
    full: bool = False
    jar: Path | None = None
    quix_python: Path | None = None

    def size(self, whole: int) -> int:
        return max(1, whole // TRIAL_DIVISOR) if self.trial else whole

    @property
    def clock(self) -> Clock:
        return Clock(1, 0.03) if self.trial else Clock()

    @cached_property
    def data(self) -> DataFolder:
        return DataFolder(self.folder, self.scratch, self.size(ROWS))

    @cached_property
    def moa(self) -> Moa:
        return Moa(self.jar or moa_jar(), self.scratch, self.clock)

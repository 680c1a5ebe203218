"""What every model has: its settings, and a saved form."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from driftline.errors import ConfigError, DriftlineError, InputError
from driftline.learners.contract import State
from driftline.learners.registry import LearnerOptions, parse_options
from driftline.model import storage
from driftline.model.inputs import AbsenceWatch, Rows, unlabelled_batch
from driftline.records.batch import Batch
from driftline.records.schema import Fields
from driftline.records.snapshot import Description, Snapshot


class Saved(NamedTuple):
    options: LearnerOptions  # those to go on with
    settings: dict[str, Any]
    parts: dict[str, State]


class StreamModel(ABC):
    schema: Fields
    options: LearnerOptions
    examples_learned: int
    # While set, events are answered and scored but not learned. It is not saved.
    frozen = False

    @abstractmethod
    def _describe(self) -> tuple[list[str], Description]:
        """The classes, and the learner's part of a snapshot."""

    @abstractmethod
    def _state(self) -> tuple[dict[str, Any], dict[str, State]]:
        """Its own settings and parts, for `from_saved`."""

    @classmethod
    @abstractmethod
    def from_saved(cls, saved: Saved) -> Self:
        """Call it inside `opening`."""

    @cached_property
    def _absent_features(self) -> AbsenceWatch:
        return AbsenceWatch(self.schema.features)

    def read(self, rows: Rows) -> Batch:
        """A caller's rows, without their labels."""
        batch = unlabelled_batch(rows, self.schema)
        self._absent_features.observe(rows)
        return batch

    def snapshot(self, name: str = "model", shard: int = 0) -> Snapshot:
        """What is learned so far. A rule set is complete enough for `driftline score`."""
        classes, description = self._describe()
        return Snapshot(
            model=name,
            shard=shard,
            examples_learned=self.examples_learned,
            learner=self.options.kind,
            features=self.schema.features,
            target=self.schema.target,
            classes=classes,
            **description,
        )

    def to_bytes(self) -> bytes:
        own, parts = self._state()
        schema, options = (each.model_dump(mode="json") for each in (self.schema, self.options))
        return storage.pack({"schema": schema, "options": options, **own}, parts)

    @classmethod
    def from_bytes(cls, data: bytes, options: LearnerOptions | None = None) -> Self:
        """With other `options`, the model keeps as much as they have room for."""
        with opening(data, options) as saved:
            return cls.from_saved(saved)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model. A crash meanwhile leaves any earlier file whole."""
        with storage.replacing(Path(path)) as file:
            file.write(self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.from_bytes(Path(path).read_bytes())


def change_of_kind(was: LearnerOptions, now: LearnerOptions) -> str | None:
    return None if was.kind == now.kind else f"learner.kind was {was.kind} and is now {now.kind}"


@contextmanager
def opening(data: bytes, options: LearnerOptions | None) -> Iterator[Saved]:
    """Whatever the block finds amiss in the data becomes one InputError."""
    try:
        settings, parts = storage.unpack(data)
        stored = parse_options(dict(settings["options"]), "The saved model's learner")
        if change := change_of_kind(stored, options or stored):
            raise ConfigError(change)
        yield Saved(options or stored, settings, parts)
    except DriftlineError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise InputError(f"The saved model is damaged: {error}.") from error

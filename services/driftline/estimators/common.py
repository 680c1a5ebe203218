"""What the estimators of both libraries share: making the Model, and keeping labels' own types."""

from collections.abc import Mapping
from typing import Any

from driftline.api.model import Model
from driftline.errors import InputError
from driftline.records.categories import category_text
from driftline.records.schema import FeatureType, Task


def new_model(
    features: Mapping[str, FeatureType], task: Task, learner: str, options: Mapping[str, Any] | None
) -> Model:
    settings: dict[str, Any] = {"task": task, "learner": learner, **(options or {})}
    types = {name: kind for name, kind in features.items() if name != settings.get("time")}
    target = "target"
    while target in features:
        target += "_"
    return Model(types, target, **settings)


class LabelTexts:
    """A Model's classes are text. This remembers the label that each one stands for."""

    def __init__(self) -> None:
        self.labels: dict[str, Any] = {}
        self._texts: dict[Any, str] = {}

    def text_of(self, label: Any) -> str:
        """The class for `label`. Labels that are equal, as 1 and True are, have the same."""
        if (text := self._texts.get(label)) is not None:
            return text
        if (text := category_text(label)) is None:
            raise InputError(f"{label!r} is a missing value, and cannot be a class.")
        if text in self.labels:
            raise InputError(
                f"The labels {self.labels[text]!r} and {label!r} would be one class. Rename one."
            )
        self._texts[label], self.labels[text] = text, label
        return text

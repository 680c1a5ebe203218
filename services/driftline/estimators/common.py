"""What the estimators of both libraries share: making the Model, and keeping labels' own types."""

from collections.abc import Mapping
from typing import Any

from driftline.api.model import Model
from driftline.errors import InputError
from driftline.records.categories import category_text, truth_of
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
    """A Model's classes are text. This remembers the label that each one stands for.

    Args:
        options: the estimator's. A class that they declare stands for itself until its label comes.
    """

    def __init__(self, options: Mapping[str, Any] | None) -> None:
        declared = (options or {}).get("classes")
        declared = [] if declared is None else list(declared)
        self._merges_flags = len(declared) <= 2
        self._declared = {self._class_of(category_text(each)): each for each in declared}
        self._labels: dict[object, Any] = {}
        self._texts: dict[Any, str] = {}

    def text_of(self, label: Any) -> str:
        """The text for `label`. Labels that are equal, as 1 and True are, have the same."""
        if (text := self._texts.get(label)) is not None:
            return text
        if (text := category_text(label)) is None:
            raise InputError(f"{label!r} is a missing value, and cannot be a class.")
        if (key := self._class_of(text)) in self._labels:
            raise InputError(
                f"The labels {self._labels[key]!r} and {label!r} would be one class. Rename one."
            )
        if self._declared and key not in self._declared:
            raise InputError(f"The label {label!r} is not among the declared classes.")
        self._texts[label], self._labels[key] = text, label
        return text

    def label_of(self, name: str) -> Any:
        """The label for one of the Model's classes."""
        key = self._class_of(name)
        return self._labels[key] if key in self._labels else self._declared[key]

    def unmet(self) -> list[Any]:
        """The declared classes for which no label has come."""
        return [label for key, label in self._declared.items() if key not in self._labels]

    def _class_of(self, text: str | None) -> object:
        """A Model takes `1`, `true` and `yes` for one class, and may name it by any of them."""
        truth = truth_of(text) if self._merges_flags else None
        return text if truth is None else truth

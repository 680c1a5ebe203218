"""The field that a model predicts, and which labels it may hold."""

import math
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from driftline.config.base import Settings
from driftline.errors import MistakeAt
from driftline.records.categories import MAX_CATEGORY_LENGTH, Label, category_text, spelled_as_label

MAX_CLASSES = 256

Task = Literal["classification", "ordinal", "regression"]


class Target(Settings):
    """The field to predict."""

    name: str = Field(
        min_length=1,
        description="The field that holds the label. An event without it is predicted, and "
        "learned only through `labels`.",
    )
    task: Task = Field(
        default="classification",
        description="`ordinal` classes have an order, and the prediction is their median.",
    )
    classes: tuple[str, ...] | None = Field(
        default=None,
        min_length=2,
        max_length=MAX_CLASSES,
        description="The only valid labels, lowest first if ordinal. Without it, classes are "
        "learned as they come, and ordinal labels must be numbers.",
    )
    interval: float | None = Field(
        default=None,
        ge=0.5,
        le=0.999,
        exclude_if=lambda level: level is None,
        description="For regression, the share of labels that each prediction's `interval` is to "
        "hold, such as 0.9.",
    )
    default: Annotated[str, BeforeValidator(spelled_as_label, Label)] | None = Field(
        default=None,
        exclude_if=lambda label: label is None,
        description="The label of a record that lacks the field, for encoders that leave out "
        "`false` and 0. With `labels`, it applies to that topic's records and not to events.",
    )

    @field_validator("classes", mode="before")
    @classmethod
    def _spell_classes_as_labels(cls, classes: object) -> object:
        if not isinstance(classes, list | tuple):
            return classes
        return list(map(spelled_as_label, classes))

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        if self.classes is None:
            return self
        if self.task == "regression":
            raise ValueError("regression takes no classes")
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("classes lists a class twice")
        if max(map(len, self.classes)) > MAX_CATEGORY_LENGTH:
            raise ValueError(f"a class is longer than {MAX_CATEGORY_LENGTH} characters")
        return self

    @model_validator(mode="after")
    def _check_interval(self) -> Self:
        if self.interval and self.task != "regression":
            raise MistakeAt("interval", f"is for task: regression, and the task is {self.task}")
        return self

    @model_validator(mode="after")
    def _check_default(self) -> Self:
        if self.default is None:
            return self
        if self.task == "regression" and not _is_number(self.default):
            raise MistakeAt("default", "must be a number, since the task is regression")
        if fault := self.label_fault(self.default):
            raise MistakeAt("default", fault)
        return self

    def change_to(self, other: "Target | None") -> str | None:
        """The first setting that differs in `other`, and that no model can be carried across."""
        for key, before in self:
            if key not in ("interval", "default") and before != (
                after := getattr(other, key, None)
            ):
                return f"target.{key} was {before!r} and is now {after!r}"
        return None

    def without_default(self) -> Self:
        return self.model_copy(update={"default": None})

    def check_known(self, classes: list[str]) -> None:
        """Raise ValueError unless a model could have met just these, in this order."""
        if fault := next(filter(None, map(self.label_fault, classes)), None):
            raise ValueError(fault)
        spelled = {category_text(name) for name in classes}
        if len(spelled - {None}) < len(classes) or len(classes) > MAX_CLASSES:
            raise ValueError("the classes are too many, or not distinct")
        if classes and self.task == "regression":
            raise ValueError("regression takes no classes")

    def label_fault(self, label: str) -> str | None:
        """Why `label`, spelled by `category_text`, cannot be a class. None if it can."""
        if len(label) > MAX_CATEGORY_LENGTH:
            return f"the label is longer than {MAX_CATEGORY_LENGTH} characters"
        if self.classes is not None:
            known = label in self.classes
            return None if known else f"label {label!r} is not among the declared classes"
        if self.task == "ordinal" and not _is_number(label):
            return f"ordinal label {label!r} is not a number; declare the classes in order"
        return None


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False

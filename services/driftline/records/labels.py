"""Labels that come after their events: how they are waited for, and the order of both."""

import re
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from driftline.errors import ConfigError
from driftline.records.batch import tame
from driftline.records.categories import category_text
from driftline.records.columns import label_faults, read_categories, read_numbers
from driftline.records.schema import Schema, Target
from driftline.records.settings import Settings

# What a row is. A shared label goes to every shard, and only the one with its event counts it.
EVENT, LABEL, SHARED_LABEL = range(3)

USUAL_PENDING = 1_000_000
# Of pending features: what the default allows, and what a checkpoint has room for.
USUAL_PENDING_BYTES, MAX_PENDING_BYTES = 2**28, 2**31

_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_DURATION = re.compile(r"([0-9]{1,12}(?:\.[0-9]+)?) ?(ms|s|m|h|d)")


def _milliseconds(duration: str) -> int:
    parts = _DURATION.fullmatch(duration)
    if not parts or not (length := round(float(parts[1]) * _MILLISECONDS[parts[2]])):
        raise ValueError("give a positive length with its unit: ms, s, m, h or d, as in 30d")
    return length


def _checked(duration: str) -> str:
    _milliseconds(duration)
    return duration


Duration = Annotated[str, BeforeValidator(str), AfterValidator(_checked)]
Label = str | bool | int | float


class LabelOptions(Settings):
    """How events wait for their labels."""

    default: Label | None = Field(
        default=None,
        description="The label of an event that gets none within `wait`. With it, reported labels "
        "are also learned only when the wait ends, so that no class arrives early.",
    )
    wait: Duration | None = Field(
        default=None,
        description="How long an event waits, such as `90s` or `30d`, by the records' timestamps. "
        "Without it, an event waits until newer ones need its place.",
    )
    max_pending: int | None = Field(
        default=None,
        ge=1,
        le=20 * USUAL_PENDING,
        description="Events that may wait, and likewise labels that came first. By default a "
        "million, or as many as have 256 MiB of features.",
    )

    @model_validator(mode="after")
    def _check_default_has_a_wait(self) -> Self:
        if self.default is not None and self.wait is None:
            raise ValueError("default needs a wait, such as 30d, after which it applies")
        return self

    @property
    def wait_milliseconds(self) -> int | None:
        return None if self.wait is None else _milliseconds(self.wait)

    def pending_limit(self, schema: Schema) -> int:
        event_bytes = 8 * len(schema.feature_names)
        most = MAX_PENDING_BYTES // (event_bytes + 64)
        if self.max_pending is not None and self.max_pending > most:
            raise ConfigError(
                f"labels.max_pending is {self.max_pending:,}, but a checkpoint has room for "
                f"{most:,} events with these features."
            )
        return self.max_pending or min(USUAL_PENDING, USUAL_PENDING_BYTES // event_bytes)


class LabelFeed(LabelOptions):
    value: Label | None = Field(
        default=None,
        description="The label that every record means, where only one class is reported. Without "
        "it, each record holds the target.",
    )

    def to_options(self) -> LabelOptions:
        return LabelOptions(**self.model_dump(include=set(LabelOptions.model_fields)))

    def check_fits(self, schema: Schema) -> None:
        self.pending_limit(schema)
        value = label_code("value", self.value, schema.target, {})
        if value == label_code("default", self.default, schema.target, {}):
            raise ConfigError("labels.value and labels.default must differ")


@dataclass(frozen=True, slots=True)
class Arrivals:
    """Goes with a Batch of events and labels in their order. A label's row has only a target."""

    keys: NDArray[np.int64]  # [row]: `id_keys` of the ids
    times: NDArray[np.int64]  # [row]: milliseconds
    roles: NDArray[np.uint8]  # [row]: EVENT, LABEL or SHARED_LABEL


def label_code(key: str, label: Label | None, target: Target, names: dict[float, str]) -> float:
    """The setting `labels.KEY` as a Batch's target. NaN if it is not set."""
    code = np.empty(1)
    if target.task == "regression":
        faults = read_numbers([label], code)
        tame(code)
    else:
        faults = read_categories([category_text(label)], code, names)
        faults = faults or label_faults(code, names, target)
    if faults or (label is not None and np.isnan(code[0])):
        raise ConfigError(f"labels.{key}: {faults.get(0, 'it is empty')}")
    return float(code[0])

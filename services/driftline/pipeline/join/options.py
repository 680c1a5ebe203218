"""The settings of the label join. Importing this loads no kernel."""

from typing import Self

from pydantic import Field, model_validator

from driftline.config.base import Settings
from driftline.config.durations import Duration, milliseconds
from driftline.decoding.labels import label_code
from driftline.errors import ConfigError
from driftline.records.categories import Label
from driftline.records.schema import SupervisedSchema

USUAL_PENDING = 1_000_000
# Of pending features: what the default allows, and what a checkpoint has room for.
USUAL_PENDING_BYTES, MAX_PENDING_BYTES = 2**28, 2**31
# Of the names of their categories, by default.
USUAL_NAME_BYTES = 384 << 20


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
        "million, or as many as have 256 MiB of features and 384 MiB of category names.",
    )

    @model_validator(mode="after")
    def _check_default_has_a_wait(self) -> Self:
        if self.default is not None and self.wait is None:
            raise ValueError("default needs a wait, such as 30d, after which it applies")
        return self

    @property
    def wait_milliseconds(self) -> int | None:
        return None if self.wait is None else milliseconds(self.wait)

    def pending_limit(self, features: int) -> int:
        event_bytes = 8 * features
        most = MAX_PENDING_BYTES // (event_bytes + 64)
        if self.max_pending is not None and self.max_pending > most:
            raise ConfigError(
                f"labels.max_pending is {self.max_pending:,}, but a checkpoint has room for "
                f"{most:,} events with these features."
            )
        return self.max_pending or min(USUAL_PENDING, USUAL_PENDING_BYTES // event_bytes)


class LabelFeed(LabelOptions):
    """How events wait for their labels, and what a label record means."""

    value: Label | None = Field(
        default=None,
        description="The label that every record means, where only one class is reported. Without "
        "it, each record holds the target.",
    )

    def to_options(self) -> LabelOptions:
        return LabelOptions(**self.model_dump(include=set(LabelOptions.model_fields)))

    def check_fits(self, schema: SupervisedSchema) -> None:
        self.pending_limit(len(schema.feature_names))
        value = label_code("value", self.value, schema.target, {})
        if value == label_code("default", self.default, schema.target, {}):
            raise ConfigError("labels.value and labels.default must differ")

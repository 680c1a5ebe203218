"""The message on NAME.predictions, and encoding it quickly."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

import msgspec
from pydantic import BaseModel, ConfigDict, Field

from driftline.records.contributions import PublishedContribution


class Prediction(BaseModel):
    """The answer to one event, published under the event's key."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str = Field(description="The event's id as text; without `input.id`, partition-offset.")
    prediction: str | float | list[str] | None = Field(
        description="A class, a number for regression, or the items that armga recommends. Null "
        "until the model can answer."
    )
    probabilities: dict[str, float] | None = Field(
        description="One per class known so far. Null for regression, for armga, or with a null "
        "prediction."
    )
    reason: str | None = Field(
        description="The rule or the neighbours that counted most, true of this event; `default` "
        "if no rule speaks for the answer. When an action is taken, it speaks for the decision's "
        "class. Null with a null or empty prediction."
    )
    decision: str | None = Field(
        default=None,
        exclude_if=lambda value: value is None,
        description="Only with `decision` in the config: the action taken, or its `otherwise`.",
    )
    interval: list[float] | None = Field(
        default=None,
        exclude_if=lambda value: value is None,
        description="Only with `target.interval`: the lowest and the highest likely label. Null "
        "until 20 labels have come for events that had a prediction.",
    )
    contributions: list[PublishedContribution] | None = Field(
        default=None,
        exclude_if=lambda value: value is None,
        description="Only with `explain`: the largest first, whether for or against. Null with a "
        "null prediction.",
    )
    explained_class: str | None = Field(
        default=None,
        exclude_if=lambda value: value is None,
        description="Only with `explain`: the decision's class if an action is taken, or else the "
        "prediction. Null for a number.",
    )
    model: str = Field(description="The config's `name`.")
    shard: int = Field(description="The shard, from 0.")
    examples_learned: int = Field(description="Labels that the model had learned before answering.")
    partition: int = Field(description="Where the event is in the input topic.")
    offset: int = Field(description="The event's offset in that partition.")
    model_version: int = Field(
        default=1,
        description="The shard's model, from 1. It rises when a model is loaded, promoted or "
        "reconfigured.",
    )


_encode = msgspec.json.Encoder().encode


def encode_messages(fields: Mapping[str, Iterable[Any]]) -> list[bytes]:
    """Each row's Prediction as JSON, from a column for each field."""
    return list(map(_encode, map(_message_type(tuple(fields)), *fields.values())))


@cache
def _message_type(fields: tuple[str, ...]) -> Callable[..., object]:
    """pydantic defines the message, but is too slow to run for every event."""
    return msgspec.defstruct("_Message", fields, gc=False)


@lru_cache(maxsize=16)
def probabilities_type(classes: tuple[str, ...]) -> Callable[..., object]:
    """A struct with a field per class, which is built and encoded much faster than a dict."""
    if not all(name.isprintable() and '"' not in name and "\\" not in name for name in classes):
        return lambda *shares: dict(zip(classes, shares, strict=True))  # no valid field names
    fields = {f"class_{index}": name for index, name in enumerate(classes)}
    return msgspec.defstruct("_Probabilities", list(fields), rename=fields, gc=False)

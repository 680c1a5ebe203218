"""The message on NAME.rejected: an input record that could not be used, and why."""

from base64 import b64encode
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

MAX_QUOTED_BYTES = 64 * 1024

RejectionCause = Literal[
    "not_utf8",
    "malformed_json",
    "not_an_object",
    "too_large",
    "malformed_avro",
    "malformed_protobuf",
    "unknown_schema",
    "unusable_schema",
    "no_registry",
    "unsupported_format",
    "bad_id",
    "bad_feature",
    "bad_label",
    "bad_time",
    "bad_shard_key",
]


class Rejection(BaseModel):
    """An input record that was neither predicted nor learned."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    model: str = Field(description="The config's `name`.")
    topic: str = Field(description="The input topic, or the labels topic.")
    partition: int = Field(description="Where the record is in that topic.")
    offset: int = Field(description="The record's offset in that partition.")
    cause: RejectionCause = Field(description="For programs and metrics.")
    detail: str = Field(description="For people. Its wording may change.")
    value_base64: str = Field(description=f"The record's first {MAX_QUOTED_BYTES} bytes.")
    value_size: int = Field(description="The whole record's length in bytes.")

    @classmethod
    def quoting(cls, value: bytes, **fields: object) -> Self:
        quoted = b64encode(value[:MAX_QUOTED_BYTES]).decode()
        return cls.model_validate({**fields, "value_base64": quoted, "value_size": len(value)})

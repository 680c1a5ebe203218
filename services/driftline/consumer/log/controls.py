"""The commands of `driftline model` and of a rollout, and their passage through the log."""

from dataclasses import dataclass
from functools import partial

import msgspec

from driftline.consumer.formats import MAX_RECORD_BYTES, Action, LogControl

CONTROL_KEY = b"control"


@dataclass(frozen=True, slots=True)
class Control:
    """A command to a shard. `model` is a saved model to load, or a spec to take on."""

    action: Action
    model: bytes = b""

    def to_log_records(self) -> list[bytes]:
        """Its parts, for one transaction. It takes effect where the first one lands."""
        starts = range(0, max(1, len(self.model)), MAX_RECORD_BYTES)
        pieces = (self.model[start : start + MAX_RECORD_BYTES] for start in starts)
        part = partial(LogControl, action=self.action, count=len(starts))
        return [msgspec.msgpack.encode(part(index=n, data=data)) for n, data in enumerate(pieces)]

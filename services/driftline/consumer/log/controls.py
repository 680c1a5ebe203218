"""Freeze, thaw and load, and their passage through the log."""

from dataclasses import dataclass

import msgspec

from driftline.consumer.formats import MAX_RECORD_BYTES, Action, LogControl

CONTROL_KEY = b"control"


@dataclass(frozen=True, slots=True)
class Control:
    action: Action
    model: bytes = b""

    def to_log_records(self) -> list[bytes]:
        """Write them in one transaction. The control takes effect where the first one lands."""
        starts = range(0, max(1, len(self.model)), MAX_RECORD_BYTES)
        return [
            msgspec.msgpack.encode(
                LogControl(
                    action=self.action,
                    index=index,
                    count=len(starts),
                    data=self.model[start : start + MAX_RECORD_BYTES],
                )
            )
            for index, start in enumerate(starts)
        ]

    @classmethod
    def from_parts(cls, parts: list[LogControl]) -> "Control":
        return cls(parts[0].action, b"".join(part.data for part in parts))

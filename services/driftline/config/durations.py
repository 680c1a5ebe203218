"""Lengths of time as people write them: `90s`, `30d`."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}
_DURATION = re.compile(r"([0-9]{1,12}(?:\.[0-9]+)?) ?(ms|s|m|h|d)")


def milliseconds(duration: str) -> int:
    parts = _DURATION.fullmatch(duration)
    if not parts or not (length := round(float(parts[1]) * _MILLISECONDS[parts[2]])):
        raise ValueError("give a positive length with its unit: ms, s, m, h or d, as in 30d")
    return length


def _checked(duration: str) -> str:
    milliseconds(duration)
    return duration


Duration = Annotated[str, BeforeValidator(str), AfterValidator(_checked)]

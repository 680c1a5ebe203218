"""Typer's usage errors, with the nearest spelling and without what may be a password."""

import re
from typing import Any

from driftline.errors import suggestion

_NOT_A_CHOICE = re.compile(r"(?:Value error, )?'(.*)' is not one of (.*)")


def show_usage_error(error: Any) -> None:
    """Print one of Typer's usage errors, whose classes it does not export."""
    if error.message.startswith("Got unexpected extra argument"):
        error.message = (
            "There are too many arguments. Write a setting as KEY=VALUE, with no space, and put a "
            "value that has spaces in quotes."
        )
    elif wrong := _NOT_A_CHOICE.fullmatch(error.message):
        error.message = suggestion(wrong[1], re.findall(r"'([^']*)'", wrong[2]))
    error.show()

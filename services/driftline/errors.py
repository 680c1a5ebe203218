"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class DriftlineError(Exception):
    """Says what was found, what was expected and what to do."""

    exit_code = 1


class ConfigError(DriftlineError, ValueError):
    """An option or a config file is wrong."""

    exit_code = 2


class InputError(DriftlineError, ValueError):
    """Data, a saved model or a snapshot cannot be read."""

    exit_code = 2


def suggestion(typed: str, valid: Iterable[str]) -> str:
    """A sentence to append to an error: the nearest valid spelling, or else the choices."""
    by_lower_case = {name.lower(): name for name in valid}
    if nearest := get_close_matches(typed.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    names = [repr(name) for name in by_lower_case.values()]
    return f"Choose from {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"

"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class DriftlineError(Exception):
    """Says what was found, what was expected and what to do."""

    exit_code = 1


class ConfigError(DriftlineError, ValueError):
    """An option or a config file is wrong."""

    exit_code = 2


class MistakeAt(ConfigError):  # noqa: N818
    """From a validator, about one key of the mapping that it checks."""

    def __init__(self, key: str, problem: str, shown: str | None = None) -> None:
        super().__init__(problem)
        self.key, self.shown = key, shown or key


class InputError(DriftlineError, ValueError):
    """Data, a saved model or a snapshot cannot be read."""

    exit_code = 2


@contextmanager
def needing_extra(extra: str, user: str) -> Iterator[None]:
    """Turns a failed import into an error that says what to install."""
    try:
        yield
    except ImportError:
        raise ConfigError(f"{user} needs an extra: pip install 'driftline[{extra}]'.") from None


def nearest(typed: str, valid: Iterable[str]) -> str | None:
    """The valid spelling that `typed` resembles, or the only one that it abbreviates."""
    by_lower_case, typed = {name.lower(): name for name in valid}, typed[:200].lower()
    longer = [name for name in by_lower_case if len(typed) > 2 and name.startswith(typed)]
    found = longer if len(longer) == 1 else get_close_matches(typed, by_lower_case, n=1)
    return by_lower_case[found[0]] if found else None


def suggestion(typed: str, valid: Iterable[str]) -> str:
    """A sentence to append to an error: the nearest valid spelling, or else the choices."""
    choices = list(valid)
    if found := nearest(typed, choices):
        return f"Did you mean {found!r}?"
    listed = ", ".join(map(repr, choices[:20]))
    return f"Choose from {listed}{', ...' if len(choices) > 20 else '.'}"


def printable(text: str) -> str:
    """With control characters spelled out, so that they cannot drive the terminal."""
    return text if text.isprintable() else ascii(text)

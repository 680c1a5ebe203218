"""Files that a run writes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from driftline.errors import ConfigError, DriftlineError
from driftline.pipeline.storage import replacing


@contextmanager
def output_files(
    paths: Iterable[Path | None], inputs: Iterable[Path | str | None], private: bool = True
) -> Iterator[list[BinaryIO | None]]:
    """Open the outputs first, so that a bad path costs no time. A failed run writes none."""
    taken = {os.path.realpath(path) for path in inputs if path}
    with _naming_write_failures(), ExitStack() as stack:
        files: list[BinaryIO | None] = []
        for path in paths:
            if path is None:
                files.append(None)
                continue
            if os.path.realpath(path) in taken:
                raise ConfigError(f"{path} is already an input or output of this run.")
            taken.add(os.path.realpath(path))
            try:
                files.append(stack.enter_context(replacing(path, private)))
            except OSError as error:
                raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
        yield files


@contextmanager
def _naming_write_failures() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # a reader such as `head` has had enough
        raise
    except OSError as error:
        raise DriftlineError(f"Cannot write the results: {error.strerror}.") from None

"""Where a file's bytes come from: a path, or a stream that gives each of them once."""

import io
import os
import sys
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import BinaryIO

from driftline.errors import InputError

# Enough to open a source again with other options, even if its first lines are the longest allowed.
KEPT_BYTES = 2**26
PIECE_BYTES = 2**21


class Origin(ABC):
    """Bytes that can be opened more than once. As text, it is a name that is safe to print."""

    name: str
    paths: Sequence[Path] = ()
    size: int | None = None
    live = False  # A read gives what has arrived so far, which may be less than was asked for.

    @abstractmethod
    def open(self) -> BinaryIO: ...

    def __str__(self) -> str:
        return self.name


class File(Origin):
    """A file on disk."""

    def __init__(self, path: Path) -> None:
        self.name, self.paths = str(path), [path]

    def open(self) -> BinaryIO:
        file = self.paths[0].open("rb")
        self.size = os.fstat(file.fileno()).st_size
        return file


class Recording(Origin):
    """A stream whose start, or all of it if `whole` is set, is kept in a temporary file."""

    def __init__(self, name: str, receive: Callable[[int], bytes], *, whole: bool) -> None:
        """`receive` may give more or fewer bytes than it is asked for, and none only at the end."""
        self.name, self.whole = name, whole
        self._receive = receive
        self._received = self._kept = 0
        self._file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._held = b""  # the last bytes received, which may not have been kept

    def open(self) -> BinaryIO:
        return _Playback(self)  # type: ignore[return-value]

    def read_at(self, position: int, size: int) -> bytes:
        """Read at most `size` bytes, and none only at the end."""
        if position < self._kept:
            return os.pread(self._file.fileno(), size, position)
        if position == self._received:
            self._advance(size)
        start = position - (self._received - len(self._held))
        if start < 0:
            raise InputError(f"{self} can be read only once. Save it to a file first.")
        return self._held[start : start + size]

    def receive_all(self) -> None:
        while self.size is None:
            self._advance(PIECE_BYTES)

    def _advance(self, size: int) -> None:
        self._held = self._receive(size) if self.size is None else b""
        if not self._held:
            self.size = self._received
        elif self._kept == self._received and (self.whole or self._kept < KEPT_BYTES):
            try:
                self._file.write(self._held)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"Cannot keep a copy of {self} in {gettempdir()}: {error.strerror}. "
                    "Set TMPDIR to a folder with room."
                ) from None
            self._kept += len(self._held)
        self._received += len(self._held)


class _Playback(io.BufferedIOBase):
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._position = 0

    def read(self, size: int | None = -1, /) -> bytes:
        size = sys.maxsize if size is None or size < 0 else size
        pieces = []
        while size and (piece := self._recording.read_at(self._position, min(size, PIECE_BYTES))):
            pieces.append(piece)
            self._position += len(piece)
            size -= len(piece)
            if self._recording.live:
                break
        return b"".join(pieces)

    def seek(self, position: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

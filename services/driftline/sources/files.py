"""Plain and gzipped files as blocks of whole lines."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from driftline.errors import InputError

BLOCK_BYTES = 2**21
MAX_LINE_BYTES = 2**24


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedIOBase]:
    """The file's bytes, decompressed. A failure to read them is an InputError."""
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', '') or error}."
        ) from None


@dataclass(frozen=True, slots=True)
class Block:
    data: bytes
    first_line: int  # counting from 1
    share_read: float | None


class LineReader:
    """Cuts a stream into blocks at line ends, but not inside `quote`s."""

    def __init__(self, path: Path, stream: io.BufferedIOBase, quote: bytes | None = None) -> None:
        self._path = path
        self._stream = stream
        self._quote = quote
        self._line = 1
        self._buffer = b""
        self._ended = False
        self._bare_returns = False  # Some spreadsheets end lines with CR alone.
        self._fill(BLOCK_BYTES)
        self._buffer = self._buffer.removeprefix(codecs.BOM_UTF8)

    def peek(self) -> bytes:
        """What is buffered: at least a whole line, unless the stream has ended."""
        self._fill(BLOCK_BYTES)
        while b"\n" not in self._buffer and not self._ended:
            if len(self._buffer) > MAX_LINE_BYTES:
                raise InputError(
                    f"{self._path}, line {self._line}: longer than {MAX_LINE_BYTES >> 20} MiB."
                )
            self._fill(2 * len(self._buffer))
        return self._buffer

    def skip(self, lines: int) -> None:
        self._buffer = self._buffer.split(b"\n", lines)[-1]
        self._line += lines

    def take(self, max_rows: int | None) -> Block | None:
        """The next lines, or None at the end."""
        if not (data := self.peek()):
            return None
        text = np.frombuffer(data, np.uint8)
        row_ends = line_ends = np.flatnonzero(text == ord("\n"))
        if self._quote and self._quote in data:
            quotes_before = np.flatnonzero(text == ord(self._quote)).searchsorted(line_ends)
            # Where no quote closes it was an inch mark or a mistake, for the parser to judge.
            if (closed := quotes_before % 2 == 0).any():
                row_ends = line_ends[closed]
        end = int(row_ends[:max_rows][-1]) + 1
        first_line = self._line
        self._line += int(line_ends.searchsorted(end))
        self._buffer = data[end:]
        return Block(data[:end], first_line, self._share_read())

    def _fill(self, size: int) -> None:
        if self._ended or (wanted := size - len(self._buffer)) <= 0:
            return
        fresh = self._stream.read(wanted)
        self._ended = len(fresh) < wanted
        self._buffer += fresh
        if self._buffer.find(b"\r", 0, -1) >= 0 and b"\n" not in self._buffer:
            self._bare_returns = True
        if self._bare_returns:
            self._buffer = self._buffer.replace(b"\r", b"\n")
        if self._ended and self._buffer and not self._buffer.endswith(b"\n"):
            self._buffer += b"\n"

    def _share_read(self) -> float | None:
        file = self._stream.fileno()
        if not (size := os.fstat(file).st_size):
            return None
        share_taken = 1 - len(self._buffer) / self._stream.tell()
        return share_taken * os.lseek(file, 0, os.SEEK_CUR) / size


def as_text(path: Path, data: bytes, first_line: int) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None

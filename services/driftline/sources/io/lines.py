"""Plain and gzipped files as blocks of whole lines, in UTF-8."""

import codecs
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from gzip import GzipFile
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.values import warn_once
from driftline.errors import InputError
from driftline.sources.io.origins import Origin

BLOCK_BYTES = 2**21
MAX_LINE_BYTES = 2**24
# Rows that leave cells out make a table far larger than their text.
BLOCK_CELLS = 2**21
# Text that fits none of a reader's encodings is taken for the last.
UNICODE = ("utf-16", "utf-8-sig", "utf-8")
# A block has a fixed cost for each column, so one of few, wide rows is made this much larger.
_FEW_ROWS, _WIDE_BLOCKS = 2000, 4

_GZIP_MAGIC = b"\x1f\x8b"
_BLANK_LINES = re.compile(rb"[ \t\r\n]*\n")


@dataclass(frozen=True, slots=True)
class OpenFile:
    """An open file, which `read` decompresses."""

    read: Callable[[int], bytes]
    stored: BinaryIO  # before decompression
    gzipped: bool


@contextmanager
def opened(origin: Origin) -> Iterator[OpenFile]:
    """The file's bytes, decompressed. A failure to read them is an InputError."""
    try:
        with origin.open() as stored:
            gzipped = stored.read(len(_GZIP_MAGIC)) == _GZIP_MAGIC
            stored.seek(0)
            yield OpenFile(
                GzipFile(fileobj=stored).read if gzipped else stored.read, stored, gzipped
            )
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Cannot read {origin}: {getattr(error, 'strerror', '') or error}."
        ) from None


@dataclass(frozen=True, slots=True)
class TextBlock:
    """A piece of a text file, and where it lies."""

    data: bytes
    first_line: int  # counting from 1
    share_read: float | None


class LineReader:
    """Cuts a stream into blocks at line ends, but not inside `quote`s."""

    def __init__(
        self,
        origin: Origin,
        stream: OpenFile,
        quote: bytes | None = None,
        encodings: tuple[str, ...] = (*UNICODE, "cp1252"),
    ) -> None:
        self._origin = origin
        self._stream = stream
        self._quote = quote
        self._encodings = encodings
        self.line = 1
        self._buffer = b""
        self._bytes_read = 0
        self._ended = False
        self._bare_returns = False  # Some spreadsheets end lines with CR alone.
        self._as_utf8: Callable[[bytes], bytes] | None = None  # unknown while all is ASCII

    def start(self) -> bytes:
        """What is buffered, which is more than white space unless the file has little else."""
        while self._buffer.isspace() or not self._buffer:
            if len(self._buffer) > MAX_LINE_BYTES or not self.read_more():
                break
        return self._buffer

    def peek(self) -> bytes:
        """What is buffered: at least a whole line, unless the stream has ended."""
        if not self._origin.live:
            self._fill(BLOCK_BYTES)
        while b"\n" not in self._buffer and not self._ended:
            if len(self._buffer) > MAX_LINE_BYTES:
                raise InputError(
                    f"{self._origin}, line {self.line}: longer than {MAX_LINE_BYTES >> 20} MiB."
                )
            self.read_more()
        return self._buffer

    def read_more(self) -> bool:
        """Add to the buffer, waiting if need be. False if the stream had ended."""
        ended = self._ended
        size = len(self._buffer)
        # Large steps, since a long line is searched anew after each.
        self._fill(BLOCK_BYTES if size < BLOCK_BYTES else size + min(size, MAX_LINE_BYTES // 4))
        return not ended

    def skip(self, lines: int) -> None:
        self._buffer = self._buffer.split(b"\n", lines)[-1]
        self.line += lines

    def take(self, max_rows: int | None) -> TextBlock | None:
        """The next lines, or None at the end."""
        if max_rows == 0:
            return None
        while blank := _BLANK_LINES.match(self.peek()):
            self.take_bytes(blank.end())
        if not self._buffer:
            return None
        ends = self._row_ends()
        if len(ends) < min(_FEW_ROWS, max_rows or _FEW_ROWS) and not self._origin.live:
            self._fill(_WIDE_BLOCKS * BLOCK_BYTES)
            ends = self._row_ends()
        if not len(ends) and self._origin.live and self.read_more():
            ends = self._row_ends()
        if not len(ends):  # It was an inch mark or a mistake, for the parser to judge.
            ends = positions(self._buffer, b"\n")
        return self.take_bytes(int(ends[:max_rows][-1]) + 1)

    def take_bytes(self, count: int) -> TextBlock:
        data, self._buffer = self._buffer[:count], self._buffer[count:]
        first_line = self.line
        self.line += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        return TextBlock(data, first_line, self._share_read())

    def _row_ends(self) -> NDArray[np.intp]:
        ends = positions(self._buffer, b"\n")
        if self._quote and self._quote in self._buffer:
            ends = ends[positions(self._buffer, self._quote).searchsorted(ends) % 2 == 0]
        return ends

    def _fill(self, size: int) -> None:
        if self._ended or (wanted := size - len(self._buffer)) <= 0:
            return
        fresh = self._stream.read(wanted)
        self._ended = not fresh if self._origin.live else len(fresh) < wanted
        if self._as_utf8 is None and not fresh.isascii():
            self._as_utf8 = _converter(self._origin, fresh, self._encodings)
        fresh = self._converted(fresh)
        self._buffer += fresh if self._bytes_read else fresh.removeprefix(codecs.BOM_UTF8)
        self._bytes_read += len(fresh)
        if self._buffer.find(b"\r", 0, -1) >= 0 and b"\n" not in self._buffer:
            self._bare_returns = True
        if self._bare_returns:
            self._buffer = self._buffer.replace(b"\r", b"\n")
        if self._ended and self._buffer and not self._buffer.endswith(b"\n"):
            self._buffer += b"\n"

    def _converted(self, data: bytes) -> bytes:
        try:
            return self._as_utf8(data) if self._as_utf8 else data
        except UnicodeError:
            raise InputError(
                f"{self._origin} is damaged, or is not UTF-8, UTF-16 or Windows-1252 text. "
                "Save it as UTF-8."
            ) from None

    def _share_read(self) -> float | None:
        if not self._origin.size:
            return None
        share_taken = max(0.0, 1 - len(self._buffer) / self._bytes_read)
        return share_taken * self._stream.stored.tell() / self._origin.size


def rows_at_once(width: int, rows: int | None) -> int:
    """How many rows to take, of `rows` that are still wanted."""
    most = BLOCK_CELLS // width
    return most if rows is None else min(rows, most)


def positions(data: bytes, byte: bytes) -> NDArray[np.intp]:
    return np.flatnonzero(np.frombuffer(data, np.uint8) == ord(byte))


def _converter(
    origin: Origin, sample: bytes, encodings: tuple[str, ...]
) -> Callable[[bytes], bytes]:
    """From the sample's encoding to UTF-8. What is taken for UTF-8 is checked when it is parsed."""
    import chardet

    found = chardet.detect(
        sample, max_bytes=len(sample), include_encodings=encodings, no_match_encoding=encodings[-1]
    )["encoding"]
    encoding = codecs.lookup(found or "utf-8")
    if encoding.name.startswith("utf-8"):
        return bytes
    if encoding.name == "cp1252":
        warn_once(f"{origin} is not UTF-8, so it is read as Windows-1252.")
    decoder = encoding.incrementaldecoder()
    return lambda data: decoder.decode(data).encode()


def as_text(origin: Origin, data: bytes, first_line: int) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise InputError(
            f"{origin}, line {line}: not UTF-8 text. Save the file as UTF-8."
        ) from None

import gzip
import io
import os
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import polars as pl
import pytest

from driftline.errors import InputError
from driftline.sources.io import lines as files
from driftline.sources.io import origins, pipes
from driftline.sources.open import allow_rereading, open_source
from tests.sources.reading import rows_of

TABLE = pl.DataFrame({"x": [n / 4 for n in range(500)], "y": ["a", "b"] * 250})
ARFF_HEADER = "% notes\n@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n"


def as_parquet():
    TABLE.write_parquet(file := io.BytesIO())
    return file.getvalue()


FORMATS = {
    "CSV": TABLE.write_csv().encode(),
    "UTF-16 with tabs": TABLE.write_csv(separator="\t").encode("utf-16"),
    "JSON Lines": TABLE.write_ndjson().encode(),
    "JSON array": TABLE.write_json().encode(),
    "ARFF": (ARFF_HEADER + TABLE.write_csv(include_header=False)).encode(),
    "Parquet": as_parquet(),
    "gzip": gzip.compress(TABLE.write_ndjson().encode()),
}


@pytest.fixture
def pipe(tmp_path, monkeypatch):
    """A named pipe, and its writing end. What the tests write fits in a pipe's buffer."""
    monkeypatch.setattr(files, "BLOCK_BYTES", 512)
    monkeypatch.setattr(pipes, "FIRST_WAIT_SECONDS", 0)
    monkeypatch.setattr(pipes, "WAIT_SECONDS", 0.001)
    os.mkfifo(path := tmp_path / "pipe")
    with os.fdopen(os.open(path, os.O_RDWR), "wb", buffering=0) as writer:
        pipes.pipe_at(str(path))
        yield str(path), writer


def filled(pipe, content):
    path, writer = pipe
    writer.write(content)
    writer.close()
    return path


@pytest.mark.parametrize("follow_until", [None, Event()], ids=["in blocks", "live"])
@pytest.mark.parametrize("kind", FORMATS)
def test_format_is_known_by_content(pipe, kind, follow_until):
    source = open_source(filled(pipe, FORMATS[kind]), follow_until=follow_until)
    assert source.columns == {"x": "numeric", "y": "nominal"}
    assert rows_of(source) == TABLE.rows()


def test_only_the_start_is_kept_for_another_look(pipe, monkeypatch):
    monkeypatch.setattr(origins, "KEPT_BYTES", 1024)
    open_source(path := filled(pipe, FORMATS["CSV"]))
    source = open_source(path, text_columns=["x"])
    assert [x for x, _ in rows_of(source)] == list(map(str, TABLE["x"]))
    with pytest.raises(InputError, match="can be read only once"):
        rows_of(source)


def test_all_is_kept_for_a_command_that_reads_twice(pipe, monkeypatch):
    monkeypatch.setattr(origins, "KEPT_BYTES", 1024)
    allow_rereading(f"sea+drift:at=5+{pipe[0]}")
    source = open_source(filled(pipe, FORMATS["CSV"]))
    assert rows_of(source) == rows_of(source) == TABLE.rows()


@pytest.mark.parametrize(
    ("start", "row"),
    [
        ("Title\nx,y\n", "{},a\n"),
        ("", '{{"x": {}, "y": "a"}}\n'),
        ("[", '{{"x": {}, "y": "a"}},'),
        (ARFF_HEADER, "{},a\n"),
    ],
)
def test_slow_pipe_gives_each_row_before_the_next_is_written(pipe, start, row):
    path, writer = pipe
    with ThreadPoolExecutor(1) as pool:
        stop = Event()
        try:
            opening = pool.submit(open_source, path, follow_until=stop)
            for line in (start + row.format(0)).splitlines(keepends=True):
                writer.write(line.encode())
                stop.wait(0.02)
            frames = opening.result(20).frames()
            for n in range(3):
                assert pool.submit(next, frames).result(20).rows() == [(n, "a")]
                writer.write(row.format(n + 1).encode() if n < 2 else b"{")
        finally:
            stop.set()
        assert pool.submit(list, frames).result(20) == []


def test_slow_pipe_loses_no_word_to_a_type_guessed_from_one_row(pipe):
    path, writer = pipe
    writer.write(b"doors;size\n2;1\n")
    source = open_source(path, follow_until=Event())
    filled(pipe, b"more;1,234\n")
    assert rows_of(source) == [(2, 1), ("more", 1.234)]


def test_empty_pipe_is_refused(pipe):
    with pytest.raises(InputError, match="is empty"):
        open_source(filled(pipe, b""))

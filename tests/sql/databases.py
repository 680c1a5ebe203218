"""The three real databases, each with a table `events` that is loaded from a frame."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import polars as pl
import psycopg

from tests.deploy.tools import program, run

TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Float32: "REAL",
    pl.Int64: "BIGINT",
    pl.Boolean: "BOOLEAN",
    pl.String: "TEXT",
    pl.Date: "DATE",
    pl.Datetime("us"): "TIMESTAMP",
    pl.Datetime("us", "UTC"): "TIMESTAMPTZ",
}


class Database:
    def __init__(self, name, connection):
        self.name, self.connection = name, connection

    def load(self, frame, text="TEXT"):
        types = {**TYPES, pl.String: text}
        columns = (
            '"{}" {}'.format(n.replace('"', '""'), types[t]) for n, t in frame.schema.items()
        )
        self.connection.execute("DROP TABLE IF EXISTS events")
        self.connection.execute(f"CREATE TABLE events ({', '.join(columns)})")
        if self.name == "postgres":
            # Only a table emptied in the same transaction is filled in the rows' order.
            with self.connection.transaction():
                self.connection.execute("TRUNCATE events")
                with self.connection.cursor().copy("COPY events FROM STDIN") as copy:
                    for row in frame.rows():
                        copy.write_row(row)
        elif self.name == "duckdb":
            with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
                frame.rename(lambda name: name.encode().hex()).write_parquet(file.name)
                self.connection.execute("INSERT INTO events FROM read_parquet(?)", [file.name])
        else:
            rows = [[str(v) if hasattr(v, "year") else v for v in row] for row in frame.rows()]
            places = ", ".join("?" * frame.width)
            self.connection.executemany(f"INSERT INTO events VALUES ({places})", rows)

    def select(self, query):
        """The result's columns, by name."""
        cursor = self.connection.execute(query)
        names = [column[0] for column in cursor.description]
        assert len(set(names)) == len(names)
        return dict(zip(names, map(list, zip(*cursor.fetchall(), strict=True)), strict=True))


@contextmanager
def connected(name):
    """Sessions have odd settings, which must change no answer."""
    if name == "postgres":
        with running_postgres() as folder:
            options = {"host": folder, "user": "test", "dbname": "postgres", "autocommit": True}
            with psycopg.connect(**options) as connection:
                connection.execute("SET TIME ZONE INTERVAL '-03:30' HOUR TO MINUTE")
                connection.execute("SET standard_conforming_strings = off")
                yield Database(name, connection)
    else:
        with closing((duckdb if name == "duckdb" else sqlite3).connect(":memory:")) as connection:
            if name == "duckdb":
                connection.execute("SET TimeZone = 'Asia/Kolkata'; SET threads = 1")
            yield Database(name, connection)


@contextmanager
def running_postgres():
    """The private folder that holds a new server's only socket."""
    programs = Path(program("initdb")).resolve().parent
    with tempfile.TemporaryDirectory() as folder:
        account = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses root
            account["user"] = "nobody"
            shutil.chown(folder, "nobody")
        data = f"--pgdata={folder}/data"
        settings = ["--username=test", "--encoding=UTF8", "--locale=C", "--no-sync"]
        run(programs / "initdb", data, *settings, **account)
        server = f"--options=-c listen_addresses= -c fsync=off -k {folder}"
        run(programs / "pg_ctl", "start", data, server, f"--log={folder}/log", **account)
        try:
            yield folder
        finally:
            run(programs / "pg_ctl", "stop", data, "--mode=immediate", **account)

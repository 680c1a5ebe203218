"""What SQLite, DuckDB and PostgreSQL spell differently."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from fractions import Fraction
from typing import ClassVar

from driftline.errors import InputError

# The columns of one SELECT: each name, and its expression over the columns of the step before.
Step = dict[str, str]

# A terminal or an editor would alter control characters, and a backslash can be set to escape.
_UNSAFE_IN_QUOTES = re.compile(r"([\x00-\x1f\x7f-\x9f\\])")
_POSTGRES_NAME_BYTES = 63


class Dialect(ABC):
    """Spells values, reads columns, and puts steps together for one database."""

    title: ClassVar[str]
    double: ClassVar[str]  # the type
    infinity: ClassVar[str]
    bytewise: ClassVar[str]  # the collation
    character: ClassVar[str] = "chr"
    greatest: ClassVar[str] = "greatest"
    fence: ClassVar[str] = ""  # keeps the planner from copying a step into each of its uses

    def number(self, value: float) -> str:
        """A literal that is read as exactly this double."""
        return repr(value)

    def string(self, text: str) -> str:
        parts = [
            f"{self.character}({ord(part)})" if odd % 2 else "'" + part.replace("'", "''") + "'"
            for odd, part in enumerate(_UNSAFE_IN_QUOTES.split(text))
            if part
        ]
        return parts[0] if len(parts) == 1 else f"({' || '.join(parts)})"

    def can_hold(self, text: str) -> bool:
        return True

    def column(self, name: str) -> str:
        """Qualified, since SQLite takes a bare name that it does not know for a string."""
        return 'events."' + name.replace('"', '""') + '"'

    def name_key(self, name: str) -> bytes:
        """Names with the same key are one column to the database."""
        return name.encode().lower()

    def check_names(self, names: Iterable[str]) -> None:
        seen: dict[bytes, str] = {}
        for name in names:
            if not name or "\0" in name:
                raise InputError(f"No column can be named {name!r}. Rename that feature.")
            if (other := seen.setdefault(self.name_key(name), name)) != name:
                raise InputError(
                    f"{self.title} takes the features {other!r} and {name!r} for one column. "
                    "Rename one of them."
                )

    @abstractmethod
    def as_number(self, value: str) -> str:
        """A double, from a number or its text."""

    @abstractmethod
    def as_text(self, value: str) -> str:
        """Text, from a value of any type. NULL from a float that is not finite."""

    @abstractmethod
    def epoch(self, text: str) -> str:
        """Seconds since 1970, from an ISO 8601 time in UTC."""

    def factor(self, number: str) -> str:
        """`number`, such that multiplying and dividing by it cannot stop the query."""
        return number

    def unless_nan(self, number: str) -> str:
        """NULL in place of NaN, which SQL ranks above every number."""
        return f"nullif({number}, CAST('NaN' AS {self.double}))"

    @abstractmethod
    def query(self, steps: list[Step], answers: Step, kept: list[str] | None) -> str:
        """The answers, and then the `kept` columns of `events`, or all of them, in its order."""

    def _chain(self, steps: list[Step], source: str = "") -> str:
        """A WITH clause in which each step reads the one before. The last is named `scored`."""
        names = [*(f"step{number}" for number in range(1, len(steps))), "scored"]
        sources = [source, *(f"\n  FROM {name}" for name in names[:-1])]
        return "WITH " + ", ".join(
            f"{name} AS (\n  SELECT {_listed(step)}{reads}{self.fence}\n)"
            for name, step, reads in zip(names, steps, sources, strict=True)
        )

    def _of_events(self, kept: list[str] | None) -> list[str]:
        return ["events.*"] if kept is None else list(map(self.column, kept))


class Sqlite(Dialect):
    title, double, infinity, bytewise = "SQLite", "REAL", "9e999", "BINARY"
    character, greatest, fence = "char", "max", " LIMIT -1 OFFSET 0"

    def number(self, value: float) -> str:
        """SQLite can round the wrong way when a literal lies almost midway between two doubles."""
        error = abs(Fraction(repr(value)) - Fraction(value)) / Fraction(math.ulp(value))
        return repr(value) if error < 0.49 else f"{value:.17e}"

    def as_number(self, value: str) -> str:
        """A cast alone would read any text, even an empty one, as a number."""
        return f"CASE WHEN CAST({value} AS NUMERIC) = {value} THEN CAST({value} AS REAL) END"

    def as_text(self, value: str) -> str:
        return f"CAST(nullif(nullif({value}, 9e999), -9e999) AS TEXT)"

    def epoch(self, text: str) -> str:
        return f"CAST(strftime('%s', {text}) AS REAL)"

    def unless_nan(self, number: str) -> str:
        return number  # it is NULL already

    def query(self, steps: list[Step], answers: Step, kept: list[str] | None) -> str:
        """There is no LATERAL, so each answer has a copy of the steps."""
        chain = self._chain(steps)
        own = [f"({chain}\nSELECT {sql} FROM scored) AS {name}" for name, sql in answers.items()]
        return f"SELECT {', '.join(own + self._of_events(kept))}\nFROM events"


class DuckDb(Dialect):
    title, double, infinity, bytewise = "DuckDB", "DOUBLE", "CAST('inf' AS DOUBLE)", '"binary"'

    def number(self, value: float) -> str:
        """Without an exponent it would be a DECIMAL."""
        return repr(value) if "e" in repr(value) else f"{value!r}e0"

    def as_number(self, value: str) -> str:
        return f"TRY_CAST({value} AS DOUBLE)"

    def as_text(self, value: str) -> str:
        odd = f"typeof({value}) IN ('FLOAT', 'DOUBLE') AND NOT isfinite({self.as_number(value)})"
        return f"CASE WHEN {odd} THEN NULL ELSE CAST({value} AS VARCHAR) END"

    def epoch(self, text: str) -> str:
        return f"epoch(try_strptime({text}, ['%Y-%m-%d %H:%M', '%Y-%m-%dT%H:%M', '%Y-%m-%d']))"

    def query(self, steps: list[Step], answers: Step, kept: list[str] | None) -> str:
        """LATERAL would become a join and shuffle the rows, so the steps carry them along."""
        first = {"events": "struct_pack(*COLUMNS(*))", **steps[0]}
        later = [{"events": "events", **step} for step in steps[1:]]
        columns = ", ".join([_listed(answers), *self._of_events(kept)])
        chain = self._chain([first, *later], "\n  FROM events")
        return f"SELECT * FROM ({chain}\nSELECT {columns}\nFROM scored)"


class Postgres(Dialect):
    title, double, infinity, bytewise = "PostgreSQL", "float8", "'Infinity'::float8", '"C"'
    fence = " OFFSET 0"

    def number(self, value: float) -> str:
        return f"{value!r}::float8"

    def can_hold(self, text: str) -> bool:
        return "\0" not in text

    def name_key(self, name: str) -> bytes:
        return name.encode()[:_POSTGRES_NAME_BYTES].decode(errors="ignore").encode()

    def as_number(self, value: str) -> str:
        """By way of text, which every type has. A `real` must not be read as what it prints."""
        return (
            f"CASE pg_typeof({value}) WHEN 'real'::regtype THEN {value}::text::real::float8 "
            f"WHEN 'boolean'::regtype THEN {value}::text::boolean::int "
            f"ELSE nullif({value}::text, '')::float8 END"
        )

    def as_text(self, value: str) -> str:
        """JSON spells a time in one way, whatever the session's DateStyle."""
        odd = f"pg_typeof({value}) IN ('real', 'float8', 'numeric') AND {value}::text ~ 'N|I'"
        return f"CASE WHEN {odd} THEN NULL ELSE to_json({value}) #>> '{{}}' END"

    def epoch(self, text: str) -> str:
        return f"extract(epoch FROM {text}::timestamp)::float8"

    def factor(self, number: str) -> str:
        """Underflow and overflow are errors here. Three factors of 1e-90 to 1e37 meet neither."""
        tiny = f"abs({number}) < 1e-90 AND {number} <> 0"
        return f"CASE WHEN {tiny} THEN sign({number}) * 1e-90 ELSE {number} END"

    def query(self, steps: list[Step], answers: Step, kept: list[str] | None) -> str:
        columns = ", ".join(["answers.*", *self._of_events(kept)])
        inner = f"{self._chain(steps)}\nSELECT {_listed(answers)}\nFROM scored"
        return f"SELECT {columns}\nFROM events, LATERAL ({inner}) AS answers"


DIALECTS: dict[str, Dialect] = {"sqlite": Sqlite(), "duckdb": DuckDb(), "postgres": Postgres()}


def _listed(step: Step) -> str:
    return ",\n    ".join(name if sql == name else f"{sql} AS {name}" for name, sql in step.items())

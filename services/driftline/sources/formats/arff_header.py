"""The attributes that an ARFF file declares, and the quoting that its rows share."""

import re
from dataclasses import dataclass
from typing import Literal

from driftline.decoding.values import short_repr
from driftline.errors import InputError
from driftline.sources.io.lines import MAX_LINE_BYTES, LineReader, as_text
from driftline.sources.io.origins import Origin
from driftline.sources.source import MAX_COLUMNS, check_names

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({QUOTED}|[^\s{{]++)\s*+(\{{|\w++)\s*+(.*)", re.IGNORECASE)
_FIRST_VALUE = re.compile(rf"{QUOTED}|[^,}}]*+")
_DATE_PATTERN = re.compile(rf"{QUOTED}|[^%]*+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Java's date fields, as polars writes them.
_DATE_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"},
    **{"dd": "%d", "d": "%d", "DDD": "%j", "EEEE": "%A", "EEE": "%a", "E": "%a", "a": "%p"},
    **{"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "m": "%M", "ss": "%S", "s": "%S"},
    **{"SSS": "%3f", "Z": "%#z", "X": "%#z", "XX": "%#z", "XXX": "%#z"},
}
_DEFAULT_DATES = "yyyy-MM-dd'T'HH:mm:ss"
_MAX_HEADER_BYTES = 4 * MAX_LINE_BYTES


@dataclass(frozen=True, slots=True)
class Attribute:
    """A column, as an ARFF header declares it."""

    name: str
    kind: Literal["numeric", "text", "date"]
    omitted: str | None = None  # the value that a sparse row means by leaving it out
    date_format: str = ""


def unquoted(value: str) -> str:
    if not value.startswith(("'", '"')):
        return value.strip()
    if "\\" in value:
        value = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value)
    return value[1:-1].strip()


def read_header(origin: Origin, lines: LineReader) -> list[Attribute]:
    """Read the attributes, and leave `lines` at the first row."""
    attributes, size = [], 0
    while size <= _MAX_HEADER_BYTES and (buffered := lines.peek()):
        end = re.search(rb"(?im)^[ \t]*@data\b.*\n", buffered)
        block = lines.take_bytes(end.end() if end else buffered.rindex(b"\n") + 1)
        size += len(block.data)
        text = as_text(origin, block.data, block.first_line)
        for number, line in enumerate(map(str.strip, text.split("\n")), block.first_line):
            if line and not line.lower().startswith(("%", "@relation", "@data")):
                attributes.append(_attribute(f"{origin}, line {number}", line))
            if len(attributes) > MAX_COLUMNS:
                raise InputError(f"{origin} has too many columns; the limit is {MAX_COLUMNS:,}.")
        if end and attributes:
            check_names(str(origin), [attribute.name for attribute in attributes])
            return attributes
    raise InputError(f"{origin} does not start with @attribute lines and @data, as ARFF does.")


def _attribute(where: str, line: str) -> Attribute:
    parts = _ATTRIBUTE.fullmatch(line)
    if not parts or not (name := unquoted(parts[1])):
        raise InputError(
            f"{where}: expected @attribute NAME TYPE, or @data, not {short_repr(line)}."
        )
    match parts[2].lower():
        case "numeric" | "real" | "integer":
            return Attribute(name, "numeric", "0")
        case "{":
            return Attribute(name, "text", _leading(_FIRST_VALUE, parts[3]))
        case "string":
            return Attribute(name, "text")
        case "date":
            pattern = _leading(_DATE_PATTERN, parts[3]) or _DEFAULT_DATES
            return Attribute(name, "date", date_format=_date_format(where, pattern))
    raise InputError(
        f"{where}: {short_repr(name)} has the type {short_repr(parts[2])}. Use numeric, string, "
        "date or a list in braces, and quote a name that holds spaces."
    )


def _leading(pattern: re.Pattern[str], text: str) -> str:
    return unquoted(next(pattern.finditer(text))[0])


def _date_format(where: str, pattern: str) -> str:
    def translate(field: re.Match[str]) -> str:
        if field[1] is not None:
            return field[1] or "'"
        if field[0] not in _DATE_FIELDS:
            raise InputError(
                f"{where}: {short_repr(field[0])} in the date format {short_repr(pattern)} is not "
                "supported. Declare the attribute as a string."
            )
        return _DATE_FIELDS[field[0]]

    return re.sub(r"'([^']*+)'|([A-SU-Za-z])\2*+", translate, pattern.replace("%", "%%"))

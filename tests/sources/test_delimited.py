import csv
import gzip
import io
import random
import re

import pytest

from driftline.errors import InputError
from driftline.records.categories import category_text
from driftline.sources.io import lines as files
from tests.sources.reading import rows_of

HEADER = ["size", "count", "holiday", "label"]
TYPES = {"size": "numeric", "count": "numeric", "holiday": "nominal", "label": "nominal"}
ROWS = [(n * 12.25, n - 3, ["None", "New Year"][n % 2], "abc"[n % 3]) for n in range(300)]


pytestmark = pytest.mark.usefixtures("block_size")


def saved(rows=ROWS, header=HEADER, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows([header, *rows])
    return text.getvalue()


def with_line(number, line):
    lines = saved().splitlines(keepends=True)
    return "".join([*lines[: number - 1], line + "\n", *lines[number - 1 :]])


def with_sizes(spell, **dialect):
    return saved([(spell(size), *rest) for size, *rest in ROWS], **dialect)


SPELLINGS = {
    "clean": saved(),
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "bars": saved(delimiter="|"),
    "decimal commas": saved(delimiter=";").replace(".", ","),
    "quoted decimal commas": with_sizes(lambda size: str(size).replace(".", ",")),
    "thousands commas": with_sizes(lambda size: f"{size:,}"),
    "thousands points": with_sizes(
        lambda size: f"{size:_}".replace(".", ",").replace("_", "."), delimiter=";"
    ),
    "units": with_sizes("{} kg".format),
    "currency": with_sizes("${:,.2f}".format),
    "percent with decimal commas": with_sizes("{}%".format, delimiter=";").replace(".", ","),
    "negatives in brackets": re.sub(r"-(\d)", r"(\1)", saved()),
    "trailing minus": re.sub(r"-(\d)", r"\1-", saved()),
    "BOM": "\ufeff" + saved(),
    "CRLF": saved(lineterminator="\r\n"),
    "CR": saved(lineterminator="\r"),
    "no final newline": saved().rstrip(),
    "blank lines": "\n" + saved(lineterminator="\n\n"),
    "row of separators": with_line(200, ",,,"),
    "row of spaces": with_line(200, "   "),
    "comment": with_line(200, "# checked, twice"),
    "repeated header": with_line(200, ",".join(HEADER)),
    "title": "Sales, by day\n\n" + saved(),
    "padded title": "Sales,,,\nMade by,Ann,,\n,,,\n" + saved(),
    "sep line": "sep=;\n" + saved(delimiter=";"),
    "quoted": saved(quoting=csv.QUOTE_ALL),
    "space after comma": saved().replace(",", ", "),
    "space before quote": saved(quoting=csv.QUOTE_ALL).replace(",", ", "),
    "padded": saved().replace(",", " ,").replace("\n", "  \n"),
    "trailing separator": saved(lineterminator=",\n"),
    "trailing separator below header": saved(lineterminator=",\n").replace(",\n", "\n", 1),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_file_as_people_save_it_gives_the_clean_table(opened, spelling):
    source = opened(SPELLINGS[spelling])
    assert list(source.columns.items()) == list(TYPES.items())
    assert rows_of(source) == ROWS
    assert not source.unreadable


def test_gzip_and_upper_case_extension(opened):
    source = opened(gzip.compress(saved().encode()), "DATA.CSV.GZ")
    assert rows_of(source) == rows_of(source) == ROWS
    assert source.expected_rows == len(ROWS)


@pytest.mark.parametrize("line", [2, 250])
@pytest.mark.parametrize(("cell", "count"), [("-", 1), ("?", 1), ("oops", 1), ("NA", 0), ("", 0)])
def test_stray_cell_is_missing_and_the_column_stays_numeric(opened, line, cell, count):
    source = opened(with_line(line, f"{cell},1,NA,a"))
    rows_of(source)  # A second pass counts afresh.
    assert rows_of(source) == [*ROWS[: line - 2], (None, 1, None, "a"), *ROWS[line - 2 :]]
    assert (source.columns, source.unreadable["size"]) == (TYPES, count)


def test_whole_numbers_may_turn_into_decimals(opened):
    assert rows_of(opened(with_line(250, "1,0.5,None,a")))[248] == (1, 0.5, "None", "a")


def test_only_many_amounts_of_one_unit_are_numbers(opened):
    rows = [(f"{n % 3} months", f"car{n}", f"{n}{'gt'[n % 7 > 3]}", n) for n in range(100)]
    assert list(opened(saved(rows)).columns.values()) == ["nominal"] * 3 + ["numeric"]


def test_word_among_few_numbers_makes_a_category(opened):
    source = opened("doors,y\n" + "2,a\n4,b\n" * 30 + "more,a\n")
    assert source.columns["doors"] == "nominal"


@pytest.mark.parametrize("code", ["007", "+7", "1.50", "1e3", "9" * 25, "x"])
def test_declared_text_keeps_its_spelling_far_down(opened, code):
    source = opened(with_line(250, f"1,{code},None,a"), text_columns=["count"])
    assert source.columns["count"] == "nominal"
    assert rows_of(source)[248][1] == code


def test_undeclared_codes_are_numeric_but_undamaged(opened):
    source = opened(f"zip,id,y\n01234,{'9' * 25},a\n75001,1,b\n")
    assert source.columns == {"zip": "numeric", "id": "numeric", "y": "nominal"}
    assert rows_of(source) == [("01234", "9" * 25, "a"), ("75001", "1", "b")]


@pytest.mark.parametrize("rows", [None, 1, 77])
def test_quoted_text_survives_block_boundaries(opened, rows):
    rng = random.Random(3)
    notes = ["a,b", 'say "hi"', "two\nlines", "=1;2", "[bold]", "é"]
    table = [(n, rng.choice(notes), rng.choice(["a", None])) for n in range(400)]
    assert rows_of(opened(saved(table, ["n", "note", "y"]), rows=rows)) == table[:rows]


@pytest.mark.parametrize("pipes", [1, 2, 50])
def test_inch_marks_are_not_quotes(opened, pipes):
    table = [(n, '5" pipe' if n < pipes else "tap") for n in range(200)]
    assert rows_of(opened("n,item\n" + "".join(f"{n},{item}\n" for n, item in table))) == table


def test_names_that_look_like_patterns_are_plain_names(opened):
    source = opened("*,^a$,\n" + "1, x,\n-,NA,\n,,\n2,y,\n")
    assert source.columns == {"*": "numeric", "^a$": "nominal"}
    assert rows_of(source) == [(1, "x"), (2, "y")]


def test_unnamed_index_column_gets_a_name(opened):
    assert list(opened(",x,y\n0,1.5,a\n1,2.5,b\n").columns) == ["column_1", "x", "y"]


def test_peeking_and_one_pass_open_the_file_once(opened, tmp_path):
    source = opened(saved())
    (tmp_path / "data.csv").unlink()
    next(source.frames())
    assert rows_of(source) == ROWS


def test_rows_past_the_limit_are_not_parsed(opened):
    source = opened(with_line(100, "-,1,None,a") + "1,2,3,4,5\n", rows=60)
    assert (rows_of(source), source.unreadable) == (ROWS[:60], {})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "has no rows"),
        ("a b\n1 2\n", "no commas, semicolons, tabs or bars"),
        (saved().partition("\n")[2], "line 1: there seems to be no header row"),
        ("?,1.5,a\n2,2.5,b\n", "no header row"),
        ("oops,1.5,a\n" + "2,2.5,b\n3,3.5,a\n" * 9, "no header row"),
        (SPELLINGS["units"].partition("\n")[2], "no header row"),
        ("".join(f"${n},item{n}\n" for n in range(99)), "no header row"),
        ("red,yes\n" + "blue,no\nred,no\nblue,yes\n" * 9, "no header row"),
        (saved(header=["size", "size", "holiday", "label"]), "2 columns are named 'size'"),
        (with_line(250, "1,2,None,a,b"), "line 250: the header has 4 cells, but this row has 5"),
        (with_line(250, "1,2,a"), "line 250: the header has 4 cells, but this row has 3"),
        (with_line(250, '1,2,"None,a'), "line 250: .* unclosed quote"),
        (with_line(250, "Totals"), "line 250: the header has 4 cells, but this row has 1"),
        (with_line(250, "1,2,\x81,a").encode("latin-1"), "is not UTF-8, UTF-16"),
        (saved().encode("utf-16-le"), "UTF-16 without a BOM"),
        (b"PK\x03\x04" + bytes(99), "a ZIP archive, or a workbook"),
        ("x\ty\n1,234\ta\n5,678\tb\n", "'.,...' may mark decimals or thousands"),
        (saved([range(40_000)], [f"c{n}" for n in range(40_000)]), "40,000 columns; the limit"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_unclear_file_is_refused_with_the_cause(opened, content, message):
    with pytest.raises(InputError, match=message):
        rows_of(opened(content))


def test_endless_line_is_refused(opened):
    with pytest.raises(InputError, match="line 1: longer than 16 MiB"):
        opened(gzip.compress(b"a," * 2**25, 1), "data.csv.gz")


def test_cut_gzip_is_an_input_error(opened):
    with pytest.raises(InputError, match=r"Cannot read .*ended before"):
        rows_of(opened(gzip.compress(saved().encode())[:-30], "data.csv.gz"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("first_accent", [0, 250])
def test_text_is_the_same_in_every_encoding(opened, encoding, first_accent):
    table = [(n, "Zürich €" if n >= first_accent else "Bern") for n in range(300)]
    text = saved(table, ["n", "city"], delimiter="\t", lineterminator="\r\n")
    marked = "\ufeff" + text if encoding == "utf-16-be" else text
    assert rows_of(opened(marked.encode(encoding), "data.txt")) == table


def test_windows_1252_is_announced(opened, caplog):
    assert list(opened("Variété;m²\nL;1,5\n".encode("cp1252")).columns) == ["Variété", "m²"]
    assert "read as Windows-1252" in caplog.text


def test_file_that_changes_its_encoding_is_refused(opened, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 512)
    with pytest.raises(InputError, match="line 302: not UTF-8"):
        rows_of(opened(saved().encode("utf-8-sig") + "1,2,é,a\n".encode("cp1252")))
    with pytest.raises(InputError, match="damaged, or is not UTF-8, UTF-16 or Windows-1252"):
        rows_of(opened(saved().encode("utf-16") + b"\x00\xdc" * 2))


def test_utf8_cut_inside_a_character_stays_utf8(opened):
    for padding in range(3):
        table = [(n, "€" * 50) for n in range(20)]
        assert rows_of(opened(saved(table, ["n", "x" * (padding + 1)]))) == table


@pytest.mark.parametrize("word", ["NA", "na", "n/A", "Null", "NAN", "#n/a"])
def test_missing_words_have_any_letter_case(opened, word):
    source = opened(with_line(250, f"{word},1,{word},a"))
    assert list(map(category_text, rows_of(source)[248])) == [None, "1", None, "a"]
    assert (source.columns, source.unreadable) == (TYPES, {})


def test_sodium_is_a_category_but_no_number(opened):
    assert rows_of(opened("element,mass\nNa,Na\nK,39\n")) == [("Na", None), ("K", 39)]


@pytest.mark.parametrize(("late", "value"), [("1,234", 1.234), ("1.5", 1.5)])
def test_decimal_mark_may_first_show_far_down(opened, late, value):
    source = opened("x;y\n" + "1;a\n" * 400 + f"{late};b\n" + "2;a\n" * 400)
    assert rows_of(source)[400] == (value, "b")


@pytest.mark.parametrize("title", ["South region,,", "South region"])
def test_second_table_under_its_own_title_continues_the_first(opened, title):
    table = "town, rain ,fire  \nOran,0.5,no  \n"
    source = opened(f"North region,,\n{table},,\n{title}\n{table}")
    assert (rows_of(source), source.unreadable) == ([("Oran", 0.5, "no")] * 2, {})


def test_tab_separated_text_may_hold_commas(opened):
    table = [("Cooks, chefs, bakers", 2.5), ("Pilots, crew, others", 3.5)]
    assert rows_of(opened(saved(table, ["job", "share"], delimiter="\t"), "A.TSV")) == table


def test_names_match_in_any_letter_case(opened):
    source = opened("ZIP,Size,x,X\n007,-,1,2\n8,1.5,3,4\n", text_columns=["zip", "x"])
    source.require_columns(["zip", "SIZE", "X"])
    assert source.columns == {"zip": "nominal", "SIZE": "numeric", "x": "nominal", "X": "numeric"}
    assert next(source.frames()).row(0, named=True)["zip"] == "007"
    assert source.unreadable == {"SIZE": 1}
    with pytest.raises(InputError, match="no column 'Zip'"):
        source.require_columns(["Zip"])


def test_last_row_of_totals_is_pointed_out(opened, caplog):
    rows_of(opened(with_line(250, "Total,1,None,a")))
    assert not caplog.text
    rows_of(opened(saved() + "Total,43950,,\n,,,\n"))
    assert "the last row looks like totals" in caplog.text


@pytest.mark.parametrize("other", ["SÃO PAULO", "São Paulo.", "Sa\u0303o Paulo", "São\xa0Paulo"])
def test_one_category_in_two_spellings_is_pointed_out(opened, other):
    source = opened(f"n,city,grade,member\n1,São Paulo,a,true\n2,{other},A,TRUE\n")
    assert source.lookalikes() == {"city": tuple(sorted(["São Paulo", other]))}

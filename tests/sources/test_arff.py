import gzip
import re

import pytest

from driftline.errors import InputError
from tests.sources.reading import rows_of

pytestmark = pytest.mark.usefixtures("block_size")

HEADER = """@relation shop
@attribute size numeric
@attribute count integer
@attribute holiday {None,Easter}
@attribute label {a,b,c}
@data
"""
ROWS = [
    (None if n % 50 == 9 else n * 12.25, n - 3, ["None", "Easter"][n % 2], "abc"[n % 3])
    for n in range(300)
]
CELLS = [["?" if value is None else str(value) for value in row] for row in ROWS]


def saved(spell=",".join, header=HEADER):
    return header + "".join(spell(cells) + "\n" for cells in CELLS)


def quoted(quote, separator=","):
    return lambda cells: separator.join([*cells[:2], *(quote + c + quote for c in cells[2:])])


def sparse(cells):
    kept = [f"{at} {cell}" for at, cell in enumerate(cells) if cell not in ("0", "None", "a")]
    return "{" + ", ".join(kept) + "}"


SPELLINGS = {
    "clean": saved(),
    "upper-case keywords": re.sub(r"@\w+|numeric", lambda word: word[0].upper(), saved()),
    "tabs in the header": saved(header=HEADER.replace(" ", "\t")),
    "quoted names": re.sub(r"@attribute (\w+)", r"@attribute '\1'", saved()),
    "ranges": saved().replace("integer", "integer [-3,300]").replace("numeric", "real (0,1)"),
    "padded lists": saved().replace(" {None,Easter}", "{ 'None', Easter }  "),
    "comments": "% It's {a} shop\n" * 90 + saved().replace("\n", " % it's, so\n% 1,2,3,4\n"),
    "blank lines": saved().replace("\n", "\n\n \n"),
    "CRLF and BOM": "\ufeff" + saved().replace("\n", "\r\n"),
    "no final newline": saved().rstrip(),
    "single quotes": saved(quoted("'")),
    "double quotes": saved(quoted('"')),
    "space before quotes": saved(quoted("'", ", ")),
    "padding in quotes": saved(quoted("'")).replace("r'", "r '"),
    "padded": saved(" \t,\t".join),
    "trailing commas": saved(lambda cells: ",".join(cells) + ","),
    "doubled commas": saved(",,".join),
    "spaces for commas": saved(" ".join),
    "spaces between quotes": saved(quoted("'", " ")),
    "sparse": saved(sparse),
    "sparse among dense": saved(lambda cells: (sparse if "b" in cells else ",".join)(cells)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_arff_gives_the_table_of_its_csv(opened, spelling):
    csv = opened(saved(header="size,count,holiday,label\n").replace("?", ""))
    arff = opened(SPELLINGS[spelling], "data.arff")
    assert list(arff.columns.items()) == list(csv.columns.items())
    assert rows_of(arff) == rows_of(csv) == ROWS
    assert not arff.unreadable


@pytest.mark.parametrize("name", ["DATA.ARFF.GZ", "download"])
def test_gzipped_arff_is_known_by_name_or_content(opened, name):
    assert (
        rows_of(opened(gzip.compress(SPELLINGS["comments"].encode()), name, rows=70)) == ROWS[:70]
    )


def test_declared_types_win(opened):
    header = "@attribute - {1.010,NA}\n@attribute 0; real\n@attribute zip numeric\n@data\n"
    source = opened(header + "1.010,?,007\nNA,oops,8\n", "a.arff", text_columns=["ZIP"])
    assert source.columns == {"-": "nominal", "0;": "numeric", "zip": "nominal"}
    assert rows_of(source) == [("1.010", None, "007"), ("NA", None, "8")]
    assert source.unreadable == {"0;": 1}


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (r"'it\'s, 5% {x}'", "it's, 5% {x}"),
        (r'"a\\b\n\"c\""', 'a\\b\n"c"'),
        ("O'Neil", "O'Neil"),
        ("'ends, {2}'", "ends, {2}"),
    ],
)
def test_text_survives_in_dense_and_sparse_rows(opened, cell, text):
    header = "@attribute 'a \\'b\\' c' real\n@attribute note string\n@data\n"
    source = opened(f"{header}1,{cell}\n{{1 {cell}}}\n{{}}\n", "a.arff")
    assert list(source.columns) == ["a 'b' c", "note"]
    assert rows_of(source) == [(1, text), (0, text), (0, None)]


@pytest.mark.parametrize(
    ("pattern", "cell", "iso"),
    [
        ("", "2001-04-03T12:30:00", "2001-04-03T12:30:00"),
        ("yyyy-MM-dd", "2001-04-03", "2001-04-03"),
        ("'dd/MM/yy'", "03/04/01", "2001-04-03"),
        ("'yyyy-MM'", "2001-04", "2001-04-01"),
        ("yyyy", "2001", "2001-01-01"),
        ("'HH:mm'", "12:30", "12:30:00"),
        ('"yyyy-MM-dd HH"', "'2001-04-03 12'", "2001-04-03T12:00:00"),
        ('"MMM d, yyyy h:mm a"', "'Apr 3, 2001 1:30 PM'", "2001-04-03T13:30:00"),
        ("\"yyyyMMdd'T'HHmmss.SSSZ\"", "20010403T123000.250+0200", "2001-04-03T10:30:00.250Z"),
    ],
)
def test_dates_become_iso_text(opened, pattern, cell, iso):
    header = f"@attribute x real\n@attribute day date {pattern}\n@data\n"
    source = opened(f"{header}1,{cell}\n2,?\n3,never\n", "a.arff")
    assert (rows_of(source), source.unreadable) == ([(1, iso), (2, None), (3, None)], {"day": 1})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER, "has no rows"),
        (HEADER.replace("@data", ""), "does not start with @attribute lines and @data"),
        ("a,b\n1,2\n", "line 1: expected @attribute NAME TYPE"),
        (saved().replace("count", "size"), "2 columns are named 'size'"),
        (saved().replace("count", "item count"), "line 3: .* quote a name that holds spaces"),
        (saved().replace("integer", "relational"), "line 3: 'count' has the type 'relational'"),
        (saved().replace("integer", "date 'yyyy ww'"), "line 3: 'ww' in the date format"),
        (saved() + "1,2,a\n", "line 307: there are 4 attributes, but this row has 3"),
        (saved() + "1,2,None,a,b\n", "line 307: there are 4 attributes, but this row has 5"),
        (saved() + "1,2,'None,a\n", "line 307: a quote is not closed"),
        (saved() + "1,2,None,a,{5}\n", "line 307: the row has a weight"),
        (saved() + "{4 a}\n", "line 307: attributes are numbered 0 to 3"),
        (saved() + "{0 1, 3 a\n", "line 307: a sparse row must look like"),
        (saved() + "{size 1}\n", "line 307: a sparse row must look like"),
        ("".join(f"@attribute c{n} real\n" for n in range(40_000)), "the limit is 16,384"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_unclear_file_is_refused_with_the_cause(opened, content, message):
    with pytest.raises(InputError, match=message):
        rows_of(opened(content, "data.arff"))

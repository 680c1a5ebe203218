import polars as pl
import pytest

from driftline.sources.generators import GENERATORS
from driftline.sources.generators.generator import CHUNK_ROWS
from driftline.sources.open import open_source
from tests.cli.test_evaluate import run


@pytest.mark.parametrize("name", GENERATORS)
def test_the_file_holds_the_generators_rows(name, tmp_path):
    rows = CHUNK_ROWS + 5
    (path := tmp_path / "rows").write_text(run("generate", name, "--rows", rows))
    written, drawn = (pl.concat(open_source(x, rows=rows).frames()) for x in (str(path), name))
    assert written.cast(drawn.schema).equals(drawn)

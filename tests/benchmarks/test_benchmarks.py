"""The benchmark command, on generated tables and with no peer."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from benchmarks import store
from benchmarks.__main__ import ROOT, main
from benchmarks.peers.moa import Outcome
from benchmarks.report.pages import BLOCK, BLOCKS, PAGES, PLOT, RESULTS
from benchmarks.sections import BY_NAME, USUAL
from benchmarks.sections.paper import by_error, by_time
from driftline import Model
from driftline.sources.open import open_source


@pytest.fixture
def stream():
    return pl.concat(open_source("sea:noise=0.1", rows=800).frames())


@pytest.fixture
def data(stream, tmp_path):
    entry = {"name": "sea", "kind": "stream", "task": "classification", "nominal_columns": []}
    (tmp_path / "manifest.json").write_text(json.dumps([entry | {"target": stream.columns[-1]}]))
    (tmp_path / "sea.csv.gz").write_bytes(gzip.compress(stream.write_csv().encode()))
    (tmp_path / "peers.csv").write_text("data,peer,delay,score,rules\nsea,moa-hat,0,99.5,\n")
    return tmp_path


def blocks_in(page: Path) -> dict[str, str]:
    return {block[2]: block[0] for block in BLOCK.finditer(page.read_text(encoding="utf-8"))}


def test_a_section_is_measured_stored_and_rendered_beside_the_others(data, stream):
    out, rates = data / "out", dict.fromkeys(["oga", "l2gp", "iblstreams", "ensemble"], 9000.0)
    store.save(out / RESULTS, "speed", {"stream": {"sea": rates | {"moa-hat": 3000.0}}}, 60)
    main([str(data), "--only", "accuracy", "--into", str(out)])

    model = Model(stream.columns[:-1], stream.columns[-1])
    model.learn(stream)
    accuracy = f"{100 * model.quality.overall().accuracy:.1f}"
    page = {name: text for each in PAGES for name, text in blocks_in(out / each).items()}
    assert f"| sea | {accuracy} |" in page["accuracy"]
    assert "| **99.5** |" in page["accuracy"]
    assert f"**1** of 1. Worst: sea, {accuracy} to HAT's 99.5" in page["losses"]
    assert "| oga | 3.0 |" in page["leads"]
    assert "Not measured yet: run the section `kafka`" in page["kafka"]
    assert f"rules | {accuracy} | 9,000 |" in page["headline"]
    assert (out / PLOT).read_bytes().startswith(b"\x89PNG")


def test_a_failed_section_keeps_its_figures_and_the_next_still_runs(data):
    store.save(data / RESULTS, "formats", {"outcomes": {"Refused": {"Files": 7}}}, 60)
    with pytest.raises(SystemExit, match=r"failed: formats$"):
        main([str(data), "--only", "formats,static", "--into", str(data)])
    assert "| Refused | 7 |" in blocks_in(data / PAGES[-1])["formats"]
    assert "static" in store.load(data / RESULTS)


def test_the_pages_show_the_stored_figures(tmp_path):
    shutil.copytree(ROOT / RESULTS, tmp_path / RESULTS)
    main(["--into", str(tmp_path)])
    for page in PAGES:
        assert (tmp_path / page).read_bytes() == (ROOT / page).read_bytes(), "run `make benchmarks`"


def test_every_block_is_shown_and_every_section_listed():
    assert sorted(name for page in PAGES for name in blocks_in(ROOT / page)) == sorted(BLOCKS)
    modules = (ROOT / "benchmarks" / "sections").glob("[a-z]*.py")
    assert sorted(module.stem for module in modules) == sorted(USUAL + BY_NAME)


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["--trial"], "needs --into"), (["--only", "sped"], "no section")]
)
def test_bad_usage_is_refused(data, capsys, arguments, cause):
    with pytest.raises(SystemExit):
        main([str(data), *arguments])
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("won", "lost", "verdict"), [(0, 0, "tie"), (5, 0, "tie"), (6, 0, "win"), (1, 9, "lose")]
)
def test_only_a_significant_difference_in_error_wins(won, lost, verdict):
    ours = np.array([True] * won + [False] * lost + [True] * 50)
    theirs = ours ^ (np.arange(len(ours)) < won + lost)
    assert by_error(Outcome(ours, 1, 0), Outcome(theirs, 1, 0)) == verdict


def test_run_times_within_a_quarter_tie():
    ours, *theirs = (Outcome(np.empty(0), seconds, 0) for seconds in (1, 0.7, 0.9, 1.2, 1.3))
    assert [by_time(ours, each) for each in theirs] == ["lose", "tie", "tie", "win"]

"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from driftline.consumer.config import load_config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_links_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_readmes_config_is_valid(tmp_path):
    (tmp_path / "config.yaml").write_text(blocks(PAGES[0], "yaml")[0])
    assert load_config(tmp_path / "config.yaml").input.topic == "loans"


def test_the_python_example_flags_a_large_payment(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(blocks(ROOT / "docs" / "python.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("['1'] ['amount > ")

"""The manual's links lead somewhere, its reference is current, and nothing in it goes unchecked."""

import re
import tomllib

import pytest
import yaml
from typer.main import get_command

from driftline.cli import app
from schemas.commands import commands_page
from schemas.generate import COMMANDS, FOLDER, REFERENCE, reference
from tests.manual import not_run
from tests.manual.pages import (
    DOCS,
    PAGES,
    README,
    ROOT,
    blocks_of,
    commands_of,
    driftline_arguments,
    name_of,
    prose_of,
    text_of,
)

every_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def options_of(command):
    inner = getattr(command, "commands", {}).values()
    own = {name for parameter in command.params for name in parameter.opts}
    return own.union(*map(options_of, inner))


@every_page
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target)


def test_the_readme_links_every_page():
    assert [page.name for page in DOCS if f"(docs/{page.name})" not in text_of(README)] == []


def test_the_reference_is_current():
    assert text_of(REFERENCE) == reference(), "run `make schemas`"


def test_the_command_reference_is_current_and_has_every_option():
    assert text_of(COMMANDS) == commands_page(), "run `make schemas`"
    long_options = {each for each in options_of(get_command(app)) if each.startswith("--")}
    assert long_options <= set(re.findall(r"--[a-z-]+", text_of(COMMANDS)))


@every_page
def test_metrics_named_in_prose_exist(page):
    listed = re.findall(r"^\| `(driftline_\w+)", text_of(REFERENCE), re.MULTILINE)
    assert set(re.findall(r"`(driftline_\w+)`", prose_of(page))) <= set(listed)


@pytest.mark.parametrize("schema", sorted(FOLDER.glob("*.schema.json")), ids=lambda path: path.name)
def test_the_reference_has_every_key_and_field(schema):
    whole = yaml.safe_load(text_of(schema))
    models = [whole, *whole.get("$defs", {}).values()]
    shown = set(re.findall(r"(?:^\| |^|; )`(?:\w+\.)*(\w+)`", text_of(REFERENCE), re.MULTILINE))
    assert {key for model in models for key in model["properties"]} <= shown


def test_no_row_of_the_reference_lacks_a_meaning():
    assert re.findall(r"^.*\|  \|$", text_of(REFERENCE), re.MULTILINE) == []


def test_the_version_is_the_same_everywhere():
    version = tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]["version"]
    chart = yaml.safe_load(text_of(ROOT / "helm" / "driftline" / "Chart.yaml"))
    tagging = text_of(ROOT / "docs" / "deploy.md") + text_of(ROOT / "docker" / "Dockerfile")
    tags = re.findall(r"(?:IMAGE|driftline):(\d[\d.]+)", tagging)
    newest = re.search(r"^## (\d.*)", text_of(ROOT / "CHANGELOG.md"), re.MULTILINE)[1]
    assert {chart["version"], chart["appVersion"], newest, *tags} == {version}


@every_page
def test_no_block_is_indented_in_place_of_a_fence(page):
    assert re.findall(r"\n\n {4}\S.*", prose_of(page)) == []


@pytest.mark.parametrize("page", sorted({*not_run.COMMANDS, *not_run.PICTURES}))
def test_every_excuse_covers_exactly_one_thing(page):
    pictures = (block.text for block in blocks_of(ROOT / page) if block.language == "text")
    shown = [*commands_of(ROOT / page), *pictures]
    for start in (*not_run.COMMANDS.get(page, ()), *not_run.PICTURES.get(page, ())):
        assert sum(bool(re.match(start, each)) for each in shown) == 1, start


@pytest.mark.parametrize("page", not_run.COMMANDS)
def test_commands_that_are_not_run_have_real_options_and_targets(page):
    for command in commands_of(ROOT / page):
        if command.startswith("make "):
            assert f"\n{command.split()[1]}:" in text_of(ROOT / "Makefile")
        if arguments := driftline_arguments(command):
            called = get_command(app)
            while hasattr(called, "commands"):
                called = called.commands[arguments.pop(0)]
            called.make_context("driftline", arguments)


@every_page
def test_options_named_in_prose_exist(page):
    spans = re.findall(r"`((?:--|driftline |evaluate |produce )[^`]*)`", prose_of(page))
    named = {option for span in spans for option in re.findall(r"--[a-z-]+", span)}
    assert named <= {"--help", *options_of(get_command(app))}

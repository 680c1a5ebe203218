"""Every code block of the manual runs, or not_run.py says why it cannot."""

import pytest

from tests.kafka.launcher import running_kafka
from tests.manual import stand_ins
from tests.manual.pages import PAGES, README, Block, blocks_of, name_of
from tests.manual.reader import Reader

pytestmark = pytest.mark.kafka

# These two have tests of their own.
APART = ("contributing.md", "tutorial.md")
GUIDES = [page for page in PAGES if blocks_of(page) and page.name not in APART]
PRINTED = {
    "docs/python.md": ["['1'] ['amount > ", "[['basil']]"],
    "docs/input.md": ["p99 ", " because amount "],
}


@pytest.fixture(scope="module")
def broker():
    """Not the shared one, since the manual fixes its topics' names."""
    with running_kafka() as address:
        stand_ins.fill_topics(address)
        yield address


@pytest.fixture
def reader(page, broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRIFTLINE_KAFKA_CONFIG", "client.properties")
    reader = Reader(page, broker)
    yield reader
    reader.stop_serving()


@pytest.mark.parametrize("page", GUIDES, ids=name_of)
def test_a_reader_can_follow(page, reader, capsys):
    for block in blocks_of(page):
        reader.follow(block)
    printed = capsys.readouterr().out
    assert [each for each in PRINTED.get(name_of(page), ()) if each not in printed] == []


@pytest.mark.parametrize("page", [README], ids=name_of)
@pytest.mark.parametrize(
    "block",
    [
        Block("sh", "docker ps"),
        Block("sh", "kubectl exec POD -- driftline generators"),
        Block("bash", "driftline generators"),
        Block("", "driftline generators"),
        Block("text", "driftline generators"),
    ],
    ids=lambda block: f"{block.language}: {block.text}",
)
def test_a_block_that_nothing_runs_fails(reader, block):
    with pytest.raises(AssertionError, match="Nothing runs"):
        reader.follow(block)

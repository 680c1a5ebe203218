"""Filling the pages' generated blocks, each between `<!-- figures: NAME -->` and `<!-- end -->`."""

import re
from contextlib import suppress
from pathlib import Path

from benchmarks import store
from benchmarks.report import events, history, learning, matrix, plot, serving
from benchmarks.report.markdown import ABSENT, table
from benchmarks.report.stored import NotMeasuredError, Stored
from benchmarks.sections import BY_NAME, USUAL

PAGES = ["README.md", "docs/benchmarks.md", "benchmarks/results/README.md"]
RESULTS, PLOT = "benchmarks/results", "docs/images/accuracy-and-speed.png"
BLOCK = re.compile(r"(<!-- figures: (.+?) -->).*?(<!-- end -->)", re.DOTALL)


def runs(stored: Stored) -> str:
    grid = {
        f"`{name}`": {
            "Commit": result.commit,
            "Machine": result.machine,
            "Minutes": ABSENT if result.minutes is None else result.minutes,
        }
        for name in USUAL + BY_NAME
        if (result := stored.results.get(name))
    }
    return table("Section", grid, ".1f")


BLOCKS = events.BLOCKS | learning.BLOCKS | history.BLOCKS | serving.BLOCKS | matrix.BLOCKS
BLOCKS |= {"runs": runs}


def render(root: Path) -> None:
    stored = Stored(store.load(root / RESULTS))

    def filled(block: re.Match) -> str:
        start, name, end = block.groups()
        try:
            text = BLOCKS[name](stored) or "The data folder has no table for this."
        except NotMeasuredError as section:
            text = f"Not measured yet: run the section `{section}`."
        return f"{start}\n\n{text}\n\n{end}"

    for page in map(root.joinpath, PAGES):
        page.write_text(BLOCK.sub(filled, page.read_text(encoding="utf-8")), encoding="utf-8")
    with suppress(NotMeasuredError):
        plot.draw(learning.overall(stored), len(stored.scores("stream")), root / PLOT)

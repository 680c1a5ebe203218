"""The blocks of the timing matrix, a first run and the estimators."""

from functools import partial

from benchmarks.report.markdown import table
from benchmarks.report.stored import Stored, grid_block


def _cell(few_seconds: float, rows: int, seconds: float, row_seconds: float) -> str:
    cost = 1e6 * row_seconds
    count = f"{rows / 1e6:.1f}M" if rows >= 1e6 else f"{rows / 1e3:.0f}k"
    return f"**{cost:,.{int(cost < 100)}f}** ({few_seconds:.1f} s; {count} in {seconds:.1f} s)"


def costs(name: str, title: str, stored: Stored) -> str:
    grid = {
        row: {column: _cell(**timing) for column, timing in timings.items()}
        for row, timings in stored.grid("matrix", name).items()
    }
    return table(title, grid)


BLOCKS = {
    "matrix learners": partial(costs, "learners", "`evaluate`"),
    "matrix ways": partial(costs, "ways", "OGA"),
    "matrix others": partial(costs, "others", "Base"),
    "cold start": grid_block("cold_start", "first run", "A first run", ".0f"),
    "estimators": grid_block(
        "estimators",
        "river",
        "`progressive_val_score`",
        ",.0f",
        {"Ratio": ".1f", "OGA's accuracy": ".1%", "The tree's accuracy": ".1%"},
    ),
}

"""The blocks on history."""

from statistics import mean

from benchmarks.report.markdown import table
from benchmarks.report.stored import Stored, grid_block

COUNT, KEPT = "Our features", "Gain kept"


def features(stored: Stored) -> str:
    grid = stored.grid("history_features", "losses")
    shown = table("LightGBM's loss", grid, "#.4g", {COUNT: "d", KEPT: ".0%"})
    return (
        f"{shown}\n\nThe mean of the last column is {mean(row[KEPT] for row in grid.values()):.1%}."
    )


BLOCKS = {
    "history features": features,
    "history peers": grid_block("history", "peers", "Two entities", ",.2f"),
    "history scale": grid_block("history", "scale", "Two entities", ",.2f"),
}

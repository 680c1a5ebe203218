"""The blocks on history, and the others that use the event tables."""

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
    "decisions": grid_block(
        "decisions", "decisions", "`top: 0.01`", ".2%", {"Gap to scikit-learn": ".4f"}
    ),
    "intervals": grid_block(
        "decisions",
        "intervals",
        "90% intervals",
        ".1%",
        {"Score": "#.4g", "LightGBM's score": "#.4g"},
    ),
    "interval sizes": grid_block("decisions", "sizes", "Coverage", ".1%"),
    "output cost": grid_block("decisions", "cost", "Events a second", ",.0f", {"Kept": ".0%"}),
    "history features": features,
    "history peers": grid_block("history", "peers", "Two entities", ",.2f"),
    "history scale": grid_block("history", "scale", "Two entities", ",.2f"),
}

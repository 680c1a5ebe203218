"""The headline plot: accuracy against speed."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.ticker import NullLocator, StrMethodFormatter
from matplotlib.transforms import Bbox

from benchmarks.data import LEARNERS
from benchmarks.report.markdown import TITLES
from benchmarks.run import Grid

FAMILIES = {"driftline": ("#0b62c4", "o"), "MOA": ("#d9730d", "s"), "River": ("#6b6b76", "^")}
LABELS = TITLES | {
    "moa-hat": "adaptive tree",
    "moa-awe": "weighted ensemble",
    "moa-arf100": "100-tree forest",
    "river-hat": "adaptive tree",
    "river-arf10": "10-tree forest",
}
# Where a label may stand, best first: an offset in points, and its alignment.
PLACES = [
    ((0, 8), "center", "bottom"),
    ((9, 0), "left", "center"),
    ((-9, 0), "right", "center"),
    ((0, -9), "center", "top"),
]


def family(learner: str) -> str:
    return "driftline" if learner in LEARNERS else "MOA" if learner.startswith("moa") else "River"


def draw(overall: Grid, streams: int, path: Path) -> None:
    figure = Figure(figsize=(8.5, 4.8), dpi=150, layout="constrained")
    axes = figure.subplots()
    points = {
        name: (row["Rows per CPU-second"], row["Accuracy, %"]) for name, row in overall.items()
    }
    for name, (colour, marker) in FAMILIES.items():
        if own := [point for learner, point in points.items() if family(learner) == name]:
            axes.scatter(*zip(*own, strict=True), 70, colour, marker=marker, label=name, zorder=3)
    axes.set(
        xscale="log",
        xlabel="Rows per CPU-second (log scale; right is faster)",
        ylabel="Mean accuracy, %",
    )
    axes.set_title(f"Accuracy and speed on {streams} drifting streams, with defaults", loc="left")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.margins(0.13, 0.12)
    axes.grid(color="#e8e8ec")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    axes.legend(loc="upper left", ncols=len(FAMILIES), frameon=False, handletextpad=0.1)
    figure.draw_without_rendering()
    centres = axes.transData.transform(list(points.values()))
    taken = [Bbox([centre, centre]).padded(10) for centre in centres]
    for learner, point in points.items():
        style = {"color": FAMILIES[family(learner)][0], "textcoords": "offset points"}
        weight = "bold" if learner in LEARNERS else "normal"
        label = axes.annotate(LABELS.get(learner, learner), point, (0, 0), weight=weight, **style)
        _put(label, min(PLACES, key=lambda place: _put(label, place).count_overlaps(taken)))
        taken.append(label.get_window_extent().padded(8))
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, metadata={"Software": None})


def _put(label: Annotation, place: tuple) -> Bbox:
    offset, across, down = place
    label.set(position=offset, ha=across, va=down)
    return label.get_window_extent()

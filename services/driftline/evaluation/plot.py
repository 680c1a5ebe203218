"""Learning curves as a picture and, for one class against the rest, ranking and calibration."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle, groupby
from operator import attrgetter
from typing import Any, BinaryIO

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from driftline.evaluation.running import CurvePoint, Trial
from driftline.evaluation.summary import has_rare_class, positive_share
from driftline.sources.source import Drift

# Okabe and Ito's colours, which stay apart under colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_GREY, _PALE = "#6B7280", "#9CA3AF"
_MOST_DRIFTS = 100
_LABEL_WIDTH = 32
_CALIBRATION_POINTS = 10
_LANE = 0.04  # of the plot's height
_BASELINES = {
    "accuracy": {"majority_accuracy": "always majority", "last_label_accuracy": "same as last"},
    "mae": {"mean_mae": "always mean", "last_label_mae": "same as last"},
    "hit_rate": {"popular_hit_rate": "as many popular", "full_popular_hit_rate": "most popular"},
}
_TITLES = {"accuracy": "Accuracy", "mae": "Mean absolute error", "hit_rate": "Hit rate"}
_EVENTS: dict[str, tuple[str, Any]] = {
    "fell": ("fall reported", {"marker": "v", "ms": 6, "ls": ""}),
    "recovered": ("recovered", {"marker": "o", "ms": 5, "mfc": "white", "ls": ""}),
    "settled": ("settled", {"marker": "s", "ms": 4.5, "mfc": "white", "ls": ""}),
}
_STYLE: Any = {
    "font.size": 10,
    "text.parse_math": False,  # names are the user's text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": _GREY,
    "xtick.color": _GREY,
    "ytick.color": _GREY,
    "ytick.left": False,
    "axes.labelcolor": _GREY,
    "legend.frameon": False,
}


def write_plot(
    file: BinaryIO, kind: str, trials: Mapping[str, Trial], summaries: Sequence[dict[str, Any]]
) -> None:
    first = next(iter(trials.values()))
    score = {"regression": "mae", "association": "hit_rate"}.get(summaries[0]["task"], "accuracy")
    with rc_context(_STYLE):
        ranked = "auc" in summaries[0]
        whole = Figure(figsize=(9, 8 if ranked else 4.2), dpi=130, layout="constrained")
        figure, *below = whole.subfigures(1 + ranked, squeeze=False).flat
        axes = figure.subplots()
        for number, (trial, summary) in enumerate(zip(trials.values(), summaries, strict=True)):
            colour, label = (
                _COLOURS[number % len(_COLOURS)],
                _label(summary["learner"], summary, score),
            )
            axes.plot(
                *_line(trial.points, score),
                color=colour,
                lw=1.6,
                label=label,
                zorder=3 - number / 100,
            )
            _mark_events(axes, trial, colour, lane=number)
        for (baseline, name), dashes in zip(_BASELINES[score].items(), ("--", ":"), strict=True):
            label = _label(name, summaries[0], baseline)
            axes.plot(*_line(first.points, baseline), dashes, color=_PALE, lw=0.9, label=label)
        _mark_drifts(axes, first.source.drifts(first.rows))
        kinds = {mark.event.kind for trial in trials.values() for mark in trial.events}
        for name, (label, marker) in _EVENTS.items():
            if name in kinds:
                axes.plot([], color=_GREY, label=label, **marker)
        _finish(axes, first, score, lanes=len(trials))
        if score == "mae":
            _keep_errors_readable(axes, trials)
        figure.legend(loc="outside lower center", ncols=4)
        if ranked:
            left, right = below[0].subplots(1, 2)
            _draw_ranking(left, right, trials, summaries)
        whole.savefig(file, format=kind)


def _draw_ranking(
    left: Axes, right: Axes, trials: Mapping[str, Trial], summaries: Sequence[dict[str, Any]]
) -> None:
    """Precision against recall, and how often the class came against its probability."""
    lowest = 0.5
    for colour, trial, summary in zip(cycle(_COLOURS), trials.values(), summaries):
        if counts := trial.quality.score_counts():
            _, _, precision, recall = counts.curve()
            label = _label(summary["learner"], summary, "average_precision")
            steps = np.append(0, recall), np.append(precision[0], precision)
            left.step(*steps, color=colour, lw=1.6, label=label)
            said, found = counts.reliability(_CALIBRATION_POINTS)
            right.plot(said, found, "o-", color=colour, lw=1.6, ms=4)
            lowest = min(lowest, *said, *found[found > 0])
    first = summaries[0]
    chance, name = positive_share(first), textwrap.shorten(first["positive_class"], _LABEL_WIDTH)
    left.axhline(chance, color=_PALE, ls="--", lw=0.9, label=f"by chance  {chance:.3f}")
    left.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="recall", ylabel="precision")
    left.legend(title="average precision", alignment="left")
    scale, start = ("log", lowest / 1.5) if has_rare_class(first) else ("linear", 0)
    right.plot([start, 1], [start, 1], "--", color=_PALE, lw=0.9, label="taken at its word")
    right.set(xscale=scale, yscale=scale, xlim=(start, 1.02), ylim=(start, 1.02))
    right.set(xlabel="probability given", ylabel="share that was of the class")
    right.legend(loc="upper left")
    for axes, title in ((left, f"Precision and recall of class {name}"), (right, "Calibration")):
        axes.set_title(title, loc="left", fontsize=11)
        axes.grid(color="#E5E7EB", lw=0.7)
        axes.minorticks_off()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")


def _line(points: Sequence[CurvePoint], score: str) -> tuple[list[float], np.ndarray]:
    middles = [(point.rows.start + point.rows.stop) / 2 for point in points]
    return middles, np.array([getattr(point.scores, score) for point in points], float)


def _label(name: str, summary: dict[str, Any], score: str) -> str:
    name = textwrap.fill(name.replace(",", ", ").replace(":", ": "), _LABEL_WIDTH, max_lines=4)
    if score not in summary:
        return name
    digits = ".3f" if score == "average_precision" else ".4g" if score.endswith("mae") else ".1%"
    return f"{name}  {summary[score]:{digits}}"


def _mark_events(axes: Axes, trial: Trial, colour: str, lane: int) -> None:
    """Draw each episode as a bar, in the learner's own row above the curves."""
    style: dict[str, Any] = {"color": colour, "transform": axes.get_xaxis_transform()}
    height = 1.03 + _LANE * lane
    learned = [0, *(point.examples_learned for point in trial.points)]
    rows = [0, *(point.rows.stop for point in trial.points)]
    # A shard counts only its own examples.
    learned_each = np.array(learned) / len(trial.shards)
    episode_of = attrgetter("shard", "event.episode")
    for _, episode in groupby(sorted(trial.events, key=episode_of), episode_of):
        marks = [
            (float(np.interp(event.ended, learned_each, rows)) if event.ended else row, event.kind)
            for row, _, event in episode
        ]
        end = trial.rows if marks[-1][1] == "fell" else marks[-1][0]
        axes.plot([marks[0][0], end], [height] * 2, lw=1, clip_on=False, **style)
        for row, kind in reversed(marks):
            axes.plot(row, height, clip_on=False, **style, **_EVENTS[kind][1])


def _mark_drifts(axes: Axes, drifts: list[Drift]) -> None:
    if len(drifts) > _MOST_DRIFTS:
        return
    for number, drift in enumerate(drifts):
        label = None if number else "true drift"
        axes.axvline(drift.row, color="#111827", lw=0.8, alpha=0.55, label=label, zorder=1)
        edges = drift.row - drift.width / 2, drift.row + drift.width / 2
        axes.axvspan(*edges, color=_GREY, alpha=0.12, lw=0, zorder=0)


def _keep_errors_readable(axes: Axes, trials: Mapping[str, Trial]) -> None:
    """Limit the axis, so that far worse baselines appear in the legend alone."""
    worst = max(point.scores.mae or 0 for trial in trials.values() for point in trial.points)
    top = axes.get_ylim()[1]
    axes.set_ylim(0, 1.1 * worst if 0 < 3 * worst < top else top)


def _finish(axes: Axes, trial: Trial, score: str, lanes: int) -> None:
    what = _TITLES[score]
    title = textwrap.fill(f"{what} on {trial.source.name.replace('+', ' + ')}", 85, max_lines=3)
    axes.set_title(title, loc="left", fontsize=11, y=1.03 + _LANE * lanes)
    axes.set(xlim=(0, trial.rows), xlabel=f"rows, scored {len(trial.points[0].rows):,} at a time")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.grid(axis="y", color="#E5E7EB", lw=0.7)
    axes.set_axisbelow(True)
    if score != "mae":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylim(max(0, axes.get_ylim()[0]), min(1.005, axes.get_ylim()[1] + 0.01))

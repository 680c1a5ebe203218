"""The blocks on learners without Kafka."""

from statistics import fmean, geometric_mean

from benchmarks.data import LEARNERS
from benchmarks.report.markdown import TITLES, means, table
from benchmarks.report.stored import Stored, grid_block, peers_in
from benchmarks.run import Grid

HEADLINERS = {
    "oga": "`oga`, at most 64 plain rules",
    "l2gp": "`l2gp`, rules with arithmetic",
    "iblstreams": "`iblstreams`, nearest cases",
    "ensemble": "`ensemble`, all three and boosted trees",
    "moa-arf100": "MOA's 100-tree adaptive forest",
    "moa-hat": "MOA's Hoeffding adaptive tree",
    "river-arf10": "River's 10-tree adaptive forest",
}


def overall(stored: Stored) -> Grid:
    """For each learner that has both an accuracy and a speed on every stream."""
    columns = {
        "Accuracy, %": means(stored.scores("stream"), fmean),
        "With labels 500 rows late": means(stored.scores("late"), fmean),
        "Rows per CPU-second": means(stored.grid("speed", "stream"), geometric_mean),
    }
    return {
        learner: {name: column[learner] for name, column in columns.items() if learner in column}
        for learner in columns["Rows per CPU-second"]
        if learner in columns["Accuracy, %"]
    }


def headline(stored: Stored) -> str:
    figures = overall(stored)
    grid = {title: figures[name] for name, title in HEADLINERS.items() if name in figures}
    return table("Learner", grid, ".1f", {"Rows per CPU-second": ",.0f"})


def over_forest(stored: Stored) -> str:
    """Our lead over MOA's forest: in all, without our two best streams, and with late labels."""
    forest = "moa-arf100"
    prompt, late = (
        {name: row for name, row in stored.scores(kind).items() if forest in row}
        for kind in ("stream", "late")
    )
    ranked = sorted(prompt, key=lambda name: prompt[name][forest] - prompt[name]["ensemble"])
    cases = {
        f"Labels come at once, {len(prompt)} streams": prompt,
        f"The same without {' and '.join(ranked[:2])}": {name: prompt[name] for name in ranked[2:]},
        f"Labels come 500 rows late, {len(late)} streams": late,
    }
    grid = {
        case: {own: fmean(row[own] - row[forest] for row in rows.values()) for own in LEARNERS}
        for case, rows in cases.items()
        if rows
    }
    return table("Points of accuracy over MOA's forest", grid, "+.1f")


def leads(stored: Stored) -> str:
    rates = means(stored.grid("speed", "stream"), geometric_mean)
    theirs = peers_in(rates)
    grid = {own: {peer: rates[own] / theirs[peer] for peer in theirs} for own in LEARNERS}
    return table("Times as fast as", grid, ",.1f")


def losses(stored: Stored) -> str:
    """For each of our learners, the tables on which the best peer is better."""
    comparisons = {
        "Accuracy": (stored.scores("stream") | stored.scores("rare"), max, ".1f"),
        "Late labels": (stored.scores("late"), max, ".1f"),
        "MAE": (stored.scores("regression"), min, ".4g"),
        "Static tables": (stored.scores("static"), max, ".1f"),
        "Speed": (stored.grid("speed", "stream"), max, ",.0f"),
    }
    lines = [f"| Tables lost | {' | '.join(LEARNERS)} |", f"|---|{'---|' * len(LEARNERS)}"]
    for title, (grid, best, form) in comparisons.items():
        cells = (_lost(grid, learner, best, form) for learner in LEARNERS)
        lines.append(f"| {title} | {' | '.join(cells)} |")
    return "\n".join(lines)


def _lost(grid: Grid, learner: str, best, form: str) -> str:
    gaps = []
    for name, row in grid.items():
        if peers := peers_in(row):
            peer = best(peers, key=peers.get)
            ours, theirs = row[learner], row[peer]
            if best(ours, theirs) != ours and format(ours, form) != format(theirs, form):
                detail = f"{name}, {ours:{form}} to {TITLES[peer]}'s {theirs:{form}}"
                gaps.append((abs(ours - theirs) / max(ours, theirs), detail))
    return f"**{len(gaps)}** of {len(grid)}" + (f". Worst: {max(gaps)[1]}" if gaps else "")


def _scores(name: str, title: str, form: str = ".1f", mean=fmean, best=max):
    return lambda stored: table(title, stored.scores(name), form, mean=mean, best=best)


_RATE, _CPU = "Rows per CPU-second", "CPU-seconds"
_LEAD = {"Our lead": ",.0f"}
BLOCKS = {
    "headline": headline,
    "over forest": over_forest,
    "losses": losses,
    "accuracy": _scores("stream", "Accuracy, %"),
    "calibration": grid_block(
        "accuracy", "calibration", "The ensemble", ".1%", {"Log loss": ".3f"}, mean=fmean
    ),
    "rare": _scores("rare", "The rare class's F1, %", mean=None),
    "regression": _scores("regression", "MAE", ",.5g", mean=None, best=min),
    "fresh": grid_block("fresh", "accuracy", "Accuracy, %", ".1f", mean=fmean, best=max),
    "late": _scores("late", "Accuracy, %"),
    "mixed": _scores("static", "10-fold accuracy, %"),
    "static": grid_block(
        *("static", "tables", "10-fold accuracy, %", ".1f"),
        dict.fromkeys(["OGA's most rules", "PART's rules"], ",.0f"),
        mean=fmean,
        best=max,
    ),
    "speed": grid_block("speed", "stream", _RATE, ",.0f", mean=geometric_mean, best=max),
    "leads": leads,
    "regression speed": grid_block("speed", "regression", _RATE, ",.0f", best=max),
    "paper error": grid_block("paper", "error", "Error, %", ".1f", mean=fmean, best=min),
    "paper time": grid_block("paper", "seconds", _CPU, ".3f", mean=geometric_mean, best=min),
    "paper rules": grid_block("paper", "rules", "Rules", ",.0f"),
    "paper records": grid_block("paper", "records", "Win / lose / tie against"),
    "neighbours": grid_block("neighbours", "speed", _RATE, ",.0f", mean=geometric_mean),
    "growth": grid_block(
        "neighbours", "growth", "Cases, features (that matter)", ".1f", {"Final cases": ","}
    ),
    "ordinal": grid_block("neighbours", "ordinal", "MAE, in classes", ".3f"),
    "examples": grid_block("neighbours", "examples", "Example"),
    "trees": grid_block(
        *("trees", "tables", "µs a tree", ".2f"),
        {"Same result": ".2%", "Our lead": ".0f", "Our lead from Python": ".0f"},
        mean=geometric_mean,
    ),
    "baskets": grid_block(
        *("associations", "quality", "Baskets", ".1%"),
        {"Exact top 50": ".3f", "Baskets per CPU-second": ",.0f", "Items recommended": ".1f"},
    ),
    "miners": grid_block("associations", "exact", _CPU, ".3f", _LEAD),
    "niaarm": grid_block("associations", "evaluation", "Rules evaluated per CPU-second", ",.0f"),
    "payments": grid_block("payments", "stores", "The pending store", ".2f"),
    "pending": grid_block(
        "pending", "shapes", "Events of", ".1f", {"Waiting": ",.0f", "Peak MiB": ",.0f"}
    ),
    "joining": grid_block("pending", "joins", "Pending events", ".1f"),
    "delays": grid_block("drift", "delays", "A fall", ".0%", {"Median delay, labels": ".0f"}),
    "alarms": grid_block("drift", "alarms", "Stationary stream", ".1f"),
    "drift shops": grid_block("drift", "shops", "Learner", ".1f"),
    "drift rhythm": grid_block("drift", "rhythm", "Labels", ".1f"),
    "drift rare": grid_block("drift", "rare", "The rare class's share", ".1f"),
    "file length": grid_block(
        *("file_length", "formats", "Format", ",.0f"),
        dict.fromkeys(["CPU-seconds to start", "1x", "10x"], ".1f"),
    ),
    "formats": grid_block("formats", "outcomes", "Outcome"),
}

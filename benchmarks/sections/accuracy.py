"""Our learners' scores with default options, beside those in peers.csv."""

from benchmarks.data import LABEL_DELAY, LEARNERS, MIXED_TABLES, Table
from benchmarks.run import Figures, Run
from driftline.evaluation.cross_validation import CrossValidation
from driftline.evaluation.delay import Delayed


def score(table: Table, summary: dict) -> float:
    if table.kind == "regression":
        return summary["mae"]
    if table.kind == "rare":
        return 100 * min(summary["classes"].values(), key=lambda each: each["labels"]).get("f1", 0)
    return 100 * summary["accuracy"]


def measure(run: Run) -> Figures:
    grids = "stream", "rare", "regression", "static", "late", "calibration"
    figures: Figures = {name: {} for name in grids}

    def compare(grid: str, table: Table, protocol=None, delay: int = 0) -> dict[str, dict]:
        summaries = {learner: table.evaluate(learner, protocol) for learner in LEARNERS}
        ours = {learner: score(table, summary) for learner, summary in summaries.items()}
        figures[grid][table.name] = ours | run.data.published(table, delay)
        return summaries

    for table in run.data.tables("stream"):
        blend = compare("stream", table)["ensemble"]
        figures["calibration"][table.name] = {
            "Log loss": blend["log_loss"],
            "Calibration error": blend["calibration_error"],
        }
        if run.data.published(table, LABEL_DELAY):
            compare("late", table, Delayed(label_delay=LABEL_DELAY), LABEL_DELAY)
    for table in run.data.tables("rare", "regression"):
        compare(table.kind, table)
    for table in run.data.named(MIXED_TABLES):
        compare("static", table, CrossValidation(folds=10))
    return figures

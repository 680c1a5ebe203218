"""OGA beside PART on its paper's static tables, with no more rules than PART uses on each."""

from benchmarks.data import OGA_TABLES
from benchmarks.run import Figures, Run
from driftline.evaluation.cross_validation import CrossValidation


def measure(run: Run) -> Figures:
    grid = {}
    for table in run.data.named(OGA_TABLES):
        limit = run.data.published(table, column="rules")["weka-part"]
        summary = table.evaluate("oga", CrossValidation(folds=10), max_rules=limit)
        grid[table.name] = {
            "oga": 100 * summary["accuracy"],
            **run.data.published(table),
            "OGA's most rules": summary["spread"]["rules"]["max"],
            "PART's rules": limit,
        }
    return {"tables": grid}

"""Several evaluations of one source, and their learning curves."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from driftline.errors import ConfigError
from driftline.evaluation.curves import write_curves
from driftline.evaluation.job import Evaluation, Outputs
from driftline.evaluation.outputs import output_files
from driftline.evaluation.protocols import Protocol

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def compare(
    jobs: Mapping[str, Evaluation],
    protocol: Protocol,
    outputs: Outputs,
    curve: Path | None,
    plot: Path | None,
    on_progress: Callable[[Evaluation, int], object],
) -> list[dict[str, Any]]:
    """Run the jobs in turn. Each summary names its learner by the key in `jobs`."""
    if len(jobs) > 1 and outputs != Outputs():
        raise ConfigError("--predictions, --snapshot, --save and --events need a single --learner.")
    if plot:
        _check_plot(plot)
        for job in jobs.values():
            job.trial.keeps_events = True
    taken = [*next(iter(jobs.values())).source.paths, *outputs]
    with output_files([curve, plot], taken, private=False) as (curve_file, plot_file):
        summaries = [
            job.run(outputs, partial(on_progress, job), protocol) | {"learner": name}
            for name, job in jobs.items()
        ]
        trials = {name: job.trial for name, job in jobs.items()}
        if curve_file:
            write_curves(curve_file, trials)
        if plot and plot_file:
            from driftline.evaluation.plot import write_plot  # matplotlib is optional, and slow

            write_plot(plot_file, plot.suffix[1:].lower(), trials, summaries)
    return summaries


def _check_plot(path: Path) -> None:
    if path.suffix.lower() not in _PLOT_SUFFIXES:
        raise ConfigError(f"--plot takes a name that ends in {', '.join(_PLOT_SUFFIXES)}.")
    if not find_spec("matplotlib"):
        raise ConfigError("--plot needs matplotlib: pip install 'driftline[plot]'")

"""From `evaluate`'s options to its learners and its protocol."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from driftline.config.base import validated
from driftline.errors import ConfigError
from driftline.evaluation.cross_validation import CrossValidation
from driftline.evaluation.delay import Delayed
from driftline.evaluation.protocols import Holdout, Prequential, Protocol
from driftline.evaluation.setup import learner_options
from driftline.learners.registry import LearnerOptions
from driftline.pipeline.join.options import LabelFeed
from driftline.sources.source import Source

_MOST_POINTS = 200
_FEWEST_ROWS_PER_POINT = 20


def choose_learners(
    base: LearnerOptions | None, specs: Sequence[str] | None, assignments: Sequence[str]
) -> dict[str, LearnerOptions]:
    """Options for each `KIND:KEY=VALUE,...`. An assignment goes to the learners that take it."""
    specs = specs or [learner_options(base, None, []).kind]
    if len(set(specs)) < len(specs):
        raise ConfigError("--learner names the same learner and settings twice.")
    keys = [set(dict(learner_options(base, spec.partition(":")[0], []))) for spec in specs]
    chosen = {}
    for spec, own_keys in zip(specs, keys, strict=True):
        kind, colon, listed = spec.partition(":")
        foreign = set().union(*keys) - own_keys
        shared = [each for each in assignments if re.split("[.=]", each)[0].strip() not in foreign]
        options = learner_options(base, kind, [*shared, *filter(None, listed.split(","))])
        chosen[options.kind + colon + listed] = options
    return chosen


@dataclass(frozen=True, slots=True)
class ProtocolChoices:
    """The options of `evaluate` that choose a protocol."""

    holdout: str | None
    folds: int | None
    passes: int | None
    fold_seed: int | None
    curve: bool
    curve_rows: int | None
    label_delay: int | str | None = None  # rows, or a length of time
    labels: LabelFeed | None = None  # from a config

    def protocol(self, source: Source) -> Protocol:
        if self.label_delay is not None and (self.folds or self.holdout):
            raise ConfigError("--label-delay goes with neither --folds nor --holdout.")
        if self.curve_rows and (self.holdout or not self.curve):
            raise ConfigError("--curve-rows goes with --curve or --plot, and not with --holdout.")
        if self.folds:
            if self.holdout or self.curve:
                raise ConfigError(
                    "--folds shuffles the rows: leave out --holdout, --curve and --plot."
                )
            return CrossValidation(folds=self.folds, passes=self.passes, seed=self.fold_seed or 0)
        if self.passes or self.fold_seed is not None:
            raise ConfigError("--passes and --fold-seed need --folds.")
        if self.holdout is not None:
            train, _, test = self.holdout.partition(",")
            blocks = {"train_rows": train, "test_rows": test}
            return validated(Holdout, blocks, "--holdout takes TRAIN,TEST, such as 5000,1000")
        rows = self.curve_rows or _rows_per_point(source.expected_rows or 0) if self.curve else None
        if self.label_delay is None:
            return Prequential(curve_rows=rows)
        late = {"label_delay": self.label_delay, "labels": self.labels or LabelFeed()}
        return validated(Delayed, {"curve_rows": rows, **late}, "--label-delay")


def _rows_per_point(rows: int) -> int:
    """A round number that gives a readable curve."""
    least = max(rows / _MOST_POINTS, _FEWEST_ROWS_PER_POINT)
    power = int(10 ** math.floor(math.log10(least)))
    return next(power * digit for digit in (1, 2, 5, 10) if power * digit >= least)

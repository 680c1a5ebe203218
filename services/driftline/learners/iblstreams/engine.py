"""Everything that the kernels work on, made from the options."""

from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from driftline.kernels.types import Floats, Integers, Singles
from driftline.learners.iblstreams.alarm import ErrorMonitor, new_alarm
from driftline.learners.iblstreams.case_base.axes import Axes, new_axes
from driftline.learners.iblstreams.case_base.cases import Cases, new_cases
from driftline.learners.iblstreams.case_base.editing import REGION
from driftline.learners.iblstreams.case_base.search import SearchScratch, new_search
from driftline.learners.iblstreams.case_base.space import PointSpace, new_space
from driftline.learners.iblstreams.case_base.tuning import Tuning, new_tuning
from driftline.learners.iblstreams.regression import RidgeScratch, new_ridge_scratch
from driftline.learners.iblstreams.voting import NeighbourScratch, new_neighbour_scratch
from driftline.learners.options import Adaptation, IblStreamsOptions, Strategy, Weighting
from driftline.records.schema import SupervisedSchema

WEIGHTED_MODE, WEIGHTED_MEDIAN, WEIGHTED_MEAN, LOCAL_LINEAR = range(4)
ADAPT_K, ADAPT_SIGMA, ADAPT_NONE = range(3)
# Where `sigma: auto` starts.
RELATIVE_SIGMA = 0.5

# A row's support: the three leading features, the deciding neighbours, and how many of them agree
# with the answer. Then, if ranges are wanted, each leading feature's weight, low and high.
LEADERS = 3
DECIDING, AGREEING, SHARES, LOWS, HIGHS, SUPPORT_WIDTH = 3, 4, 5, 8, 11, 14

PLAN = np.dtype(
    [
        *((name, "i8") for name in ("prediction", "adaptation", "weighting", "initial_width")),
        *((name, "i8") for name in ("min_k", "max_k")),
        ("relevance", "?"),
        ("scale", "f8"),  # from a squared distance to sigma's units; 0 if sigma is relative
    ]
)
SCHEDULE = np.dtype([("revision", "i8"), ("survey", "i8"), ("spacing", "f8")])


class CaseEngine(NamedTuple):
    """All that IBLStreams hands to the kernels, whatever the batch."""

    plan: NDArray[Any]
    schedule: NDArray[Any]  # when each is due; and the usual distance of the last candidate
    cases: Cases
    axes: Axes
    tuning: Tuning
    space: PointSpace
    alarm: ErrorMonitor
    search: SearchScratch
    near: NeighbourScratch
    fit: RidgeScratch
    sums: Singles  # [column]: scratch


class CaseOutputBuffers(NamedTuple):
    """Where the kernel writes a batch's answers."""

    predictions: Floats
    probabilities: Floats
    support: Floats  # [row, column]


def new_engine(schema: SupervisedSchema, options: IblStreamsOptions, classes: int) -> CaseEngine:
    nominal = np.array([schema.features[name] == "nominal" for name in schema.feature_names])
    capacity, (least, k, most) = options.max_cases, options.k_range(len(nominal))
    plan = (
        get_args(Strategy).index(options.strategy(schema.target.task)),
        get_args(Adaptation).index(options.adapted),
        get_args(Weighting).index(options.weighting),
        options.initial_width,
        least,
        most,
        options.relevance,
        # The manual adds up squared shares of each range, and an even spread's variance is 1/12.
        0 if options.sigma == "auto" else len(nominal) / 12,
    )
    axes = new_axes(nominal, capacity)
    tuning = new_tuning(axes, k, RELATIVE_SIGMA if options.sigma == "auto" else options.sigma)
    return CaseEngine(
        plan=np.array([plan], PLAN),
        schedule=np.zeros(1, SCHEDULE),
        cases=new_cases(capacity, len(nominal), classes),
        axes=axes,
        tuning=tuning,
        space=new_space(axes, capacity),
        alarm=new_alarm(),
        search=new_search(capacity, max(REGION, most + 1)),
        near=new_neighbour_scratch(capacity),
        fit=new_ridge_scratch(capacity, len(tuning.regressors)),
        sums=np.zeros(len(axes.axis_of), np.float32),
    )


def new_buffers(rows: int, ranking: Integers, ranges: bool = False) -> CaseOutputBuffers:
    support = np.zeros((rows, SUPPORT_WIDTH if ranges else SHARES))
    return CaseOutputBuffers(np.empty(rows), np.zeros((rows, len(ranking))), support)

"""The metrics of late labels, and warnings of what keeps them from being learned."""

import logging
from collections.abc import Callable, Mapping

from driftline.pipeline.join.status import ADVICE, JoinStatus

log = logging.getLogger(__name__)

# Each metric's meaning, its labels after `shard`, and its series by their values.
JOIN_METRICS: dict[
    str, tuple[str, list[str], Callable[[JoinStatus], Mapping[tuple[str, ...], float]]]
] = {
    "pending_events": ("Events waiting for a label.", [], lambda s: {(): s.pending_events}),
    "early_labels": ("Labels waiting for their event.", [], lambda s: {(): s.early_labels}),
    "pending_sample_ratio": (
        "Share of new events that are kept to wait.",
        [],
        lambda s: {(): s.sampled_share},
    ),
    "labels_total": (
        "Labels from the labels topic, by what became of them.",
        ["outcome"],
        lambda s: {(outcome,): count for outcome, count in s.labels.items()},
    ),
    "unlabelled_events_total": (
        "Events that were not learned with a reported label, by what became of them.",
        ["outcome"],
        lambda s: {(outcome,): count for outcome, count in s.events.items()},
    ),
    "stray_times_total": (
        "Records whose time later records showed to be in the future.",
        [],
        lambda s: {(): s.stray_times},
    ),
    "label_problem": (
        "1 while labels have a problem: none_joined, one_class, silent or sampling.",
        ["problem"],
        lambda s: {(problem,): 1 for problem in s.problems},
    ),
}


def warn_of_new_problems(shard: int, before: JoinStatus | None, now: JoinStatus | None) -> None:
    for problem in now.problems if now else ():
        if before is None or problem not in before.problems:
            log.warning(ADVICE[problem], extra={"shard": shard, "problem": problem})

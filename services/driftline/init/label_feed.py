"""What the records of a labels topic mean: each holds the target, or each reports one class."""

import math
from collections.abc import Mapping, Sequence

from driftline.autoconfig.columns import ColumnRole, InferredFeature
from driftline.autoconfig.names import label_likeness, names_an_id, names_occurrences
from driftline.autoconfig.target import ChosenTarget, choose_target, default_label
from driftline.init.topic_sample import TopicSample
from driftline.records.categories import category_text, truth_of

# Fewer labels than this for each event suggest that some outcomes go unreported.
_SPARSE = 0.7
_UNIT_SECONDS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
# Nothing is learned before a wait is over, so it is rounded up by little: to this many of a unit.
_FEWEST_UNITS, _WAIT_MARGIN = 3, 1.05


def label_field(
    labels: TopicSample,
    readings: Mapping[str, ColumnRole],
    events: TopicSample,
    event_readings: Mapping[str, ColumnRole],
) -> ChosenTarget | None:
    """The field that holds the label. None if a record's arrival is the label."""
    own = {
        name: reading
        for name, reading in readings.items()
        if isinstance(reading, InferredFeature)
        and not names_an_id(name)
        and (label_likeness(name) or not isinstance(event_readings.get(name), InferredFeature))
    }
    target = choose_target(labels.sample, own)
    if target is None or not target.guessed:
        return target
    if _is_sparse(labels, events) and names_occurrences(labels.records.topic):
        return None
    flags = [name for name, feature in own.items() if feature.type == "boolean"]
    if len(own) == 1 or len(flags) == 1:
        return ChosenTarget((flags or list(own))[0], "no other field of a label is as likely")
    return target


def only_class(labels: TopicSample, events: TopicSample, target: str) -> str | None:
    """The one class that is ever reported, if silence seems to stand for the other."""
    classes = set(map(category_text, labels.sample.values(target).unique().head(2)))
    if len(classes) != 1 or default_label(labels.sample, target) or not _is_sparse(labels, events):
        return None
    return None if truth_of(only := classes.pop()) is False else only


def wait_for(
    events: TopicSample, event_ids: Sequence[str], labels: TopicSample, label_ids: Sequence[str]
) -> str | None:
    """A time within which 99% of the sampled labels came. None if the samples cannot tell."""
    sent = dict(zip(event_ids, events.times, strict=True))
    pairs = zip(label_ids, labels.times, strict=True)
    delays = sorted(at - sent[name] for name, at in pairs if name and name in sent)
    if not delays:
        return None
    slowest, stretch = delays[len(delays) * 99 // 100], labels.records.stretch
    # Labels that take longer than a stretch of the sample lasts are mostly not in it.
    if stretch is not None and 2 * slowest >= stretch:
        return None
    seconds = _WAIT_MARGIN * slowest / 1000
    unit = next(
        (u for u, length in _UNIT_SECONDS.items() if seconds >= _FEWEST_UNITS * length), "s"
    )
    return f"{max(1, math.ceil(seconds / _UNIT_SECONDS[unit]))}{unit}"


def _is_sparse(labels: TopicSample, events: TopicSample) -> bool:
    return labels.records.size < _SPARSE * events.records.size

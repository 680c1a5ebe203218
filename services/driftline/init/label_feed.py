"""What the records of a labels topic mean: each holds the target, or each reports one class."""

from collections.abc import Mapping, Sequence

from driftline.autoconfig.columns import ColumnRole, InferredFeature
from driftline.autoconfig.names import label_likeness, names_an_id, names_occurrences
from driftline.autoconfig.target import ChosenTarget, choose_target
from driftline.init.draft import OPPOSITES
from driftline.init.topic_sample import TopicSample
from driftline.records.categories import category_text

# Fewer labels than this for each event suggest that some outcomes go unreported.
_SPARSE = 0.7
_WAITS = {
    **{"1s": 1, "10s": 10, "1m": 60, "10m": 600, "1h": 3600, "6h": 6 * 3600},
    **{f"{days}d": days * 86_400 for days in (1, 3, 7, 14, 30, 60, 90, 180, 365)},
}
_WAIT_MARGIN = 1.5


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
    if len(classes) != 1 or not _is_sparse(labels, events):
        return None
    return None if (only := classes.pop()) in OPPOSITES.values() else only


def wait_for(
    events: TopicSample, event_ids: Sequence[str], labels: TopicSample, label_ids: Sequence[str]
) -> str | None:
    """A round time within which the sampled labels came. None if none of their events is here."""
    sent = dict(zip(event_ids, events.times, strict=True))
    pairs = zip(label_ids, labels.times, strict=True)
    delays = sorted(at - sent[name] for name, at in pairs if name and name in sent)
    if not delays:
        return None
    seconds = _WAIT_MARGIN * delays[len(delays) * 99 // 100] / 1000
    return next((wait for wait, length in _WAITS.items() if length >= seconds), "365d")


def _is_sparse(labels: TopicSample, events: TopicSample) -> bool:
    return labels.records.size < _SPARSE * events.records.size

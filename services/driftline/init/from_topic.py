"""A config for a topic, and perhaps for a second one that holds its labels."""

from dataclasses import replace

from driftline.autoconfig.columns import ColumnRole, Unusable
from driftline.autoconfig.names import words
from driftline.autoconfig.sample import ColumnChoices
from driftline.autoconfig.schema import InferredSchema, chosen_task, conclude, infer, read_columns
from driftline.autoconfig.target import ChosenTarget, default_label, infer_task
from driftline.broker.cluster import Cluster
from driftline.consumer.config import ServiceConfig
from driftline.decoding.keys import RECORD_KEY
from driftline.errors import InputError
from driftline.init.draft import Draft, InitOptions
from driftline.init.ids import (
    Candidates,
    distinct_ones,
    id_candidates,
    id_likeness,
    id_spelling,
    ids_of,
    joining_pair,
)
from driftline.init.label_feed import label_field, only_class, wait_for
from driftline.init.rehearsal import costly_features, rehearse, rejection_warning
from driftline.init.topic_records import read_records
from driftline.init.topic_sample import TopicSample, tabulate

USUAL_RECORDS = 10_000
# To time the slow labels, the sample must reach from the events to them.
TIMED_LABELS = 200_000


def draft_from_topic(topic: str, options: InitOptions) -> Draft:
    cluster = Cluster(options.kafka)

    def sampled(
        name: str, choices: ColumnChoices, section: str, most: int = USUAL_RECORDS
    ) -> TopicSample:
        records = read_records(cluster, name, options.rows or most)
        return tabulate(records, choices, options.registry, options.protobuf.get(section))

    events = sampled(topic, options.columns, "input")
    labels = (
        sampled(options.labels_topic, ColumnChoices(), "labels") if options.labels_topic else None
    )
    draft, config = _draft(events, labels, options)
    if labels and labels.records.stretch is not None and config.labels and config.labels.wait:
        labels = sampled(labels.records.topic, ColumnChoices(), "labels", TIMED_LABELS)
        draft, config = _draft(events, labels, options)
    rejects = rehearse(config, events)
    if mixed := costly_features(config, events, rejects):
        events = replace(events, sample=replace(events.sample, mixed=mixed))
        draft, config = _draft(events, labels, options)
        rejects = rehearse(config, events)
    if rejects:
        draft.warn(rejection_warning(config, events, rejects))
    return draft


def _draft(
    events: TopicSample, labels: TopicSample | None, options: InitOptions
) -> tuple[Draft, ServiceConfig]:
    topic = events.records.topic
    draft = Draft(f"{len(events.bodies):,} records of {topic}", notes=[events.account()])
    draft.left_out = dict.fromkeys(events.maps, Unusable.MAP)
    draft.put("input", "topic", topic)
    if labels:
        draft.notes.append(labels.account())
        inference = _with_labels(draft, events, labels, options)
    else:
        options = options.fitted_to(events.sample)
        inference = infer(events.sample, options.columns, options.learner.takes_target)
        found = _event_ids(events, inference.readings, options.id)
        if named := [name for name in found if options.id or id_likeness(name, topic)]:
            _put_id(draft, "input", named[0], events)
        else:
            draft.notes.append("No field or key is an id, so ids are partition-offset.")
    for section, protobuf in options.protobuf.items():
        draft.put(section, "protobuf", protobuf.model_dump())
    config = draft.complete(inference, options)
    if not options.labels_topic and (target := inference.target):
        draft.mark_leaks(inference)
        if unlabelled := events.sample.values(target.name).is_empty():
            draft.warn(f"No sampled record has a value for {target.name!r}.")
        if unlabelled or target.guessed:
            draft.notes.append("If labels come on a topic of their own, add --labels-topic.")
    return draft, config


def _candidates(
    records: TopicSample, readings: dict[str, ColumnRole], topic: str, chosen: str | None
) -> Candidates:
    if not chosen:
        return id_candidates(records.sample, readings, records.key_ids, topic)
    chosen = id_spelling(records.sample, chosen)
    return {chosen: ids_of(records.sample, chosen, records.key_ids)}


def _event_ids(
    events: TopicSample, readings: dict[str, ColumnRole], chosen: str | None
) -> Candidates:
    found = _candidates(events, readings, events.records.topic, chosen)
    return found if chosen else distinct_ones(found, events.sample)


def _put_id(draft: Draft, section: str, name: str, records: TopicSample) -> None:
    draft.put(section, "id", name, "the record's key" if name == RECORD_KEY else "")
    inherited = draft.settings["input"].get("key_format", "auto")
    if name == RECORD_KEY and records.key_format != inherited:
        draft.put(section, "key_format", records.key_format)


def _with_labels(
    draft: Draft, events: TopicSample, labels: TopicSample, options: InitOptions
) -> InferredSchema:
    topic, choices = events.records.topic, options.columns
    readings = read_columns(events.sample, choices)
    label_readings = read_columns(labels.sample, ColumnChoices())
    event_ids = _event_ids(events, readings, options.id)
    label_ids = _candidates(labels, label_readings, topic, options.labels_id)
    if not (pair := joining_pair(event_ids, label_ids)):
        lacking, option = (labels, "--labels-id") if event_ids else (events, "--id")
        raise InputError(
            f"{lacking.sample.name} shows no field or key by which a label finds its event. "
            f"Name it with {option}."
        )
    own, theirs, shared = pair
    _put_id(draft, "input", own, events)
    draft.put("labels", "topic", labels.records.topic)
    _put_id(draft, "labels", theirs, labels)
    link = f"A label's {theirs!r} is taken for its event's {own!r}"
    if shared:
        draft.notes.append(f"{link}: the samples share {shared:,} ids.")
    else:
        draft.warn(f"{link}, but the samples share no id. --id and --labels-id name others.")
    label_readings.pop(theirs, None)

    value, task = options.label_value, chosen_task(choices)
    if choices.target:
        target = ChosenTarget(
            choices.target if value else labels.sample.spelling(choices.target), ""
        )
    elif field := label_field(labels, label_readings, events, readings):
        target = field
    else:
        name = words(labels.records.topic)[-1] or "label"
        name += ".reported" * (name in readings)
        target, value = ChosenTarget(name, "the labels hold no target of their own"), value or "1"
    if value := value or only_class(labels, events, target.name):
        wait = wait_for(events, event_ids[own], labels, label_ids[theirs])
        draft.add_reported_class(value, wait)
        task = task or ("classification", "a label either comes or does not")
    if not value and target.name in readings and (held := len(events.sample.values(target.name))):
        draft.warn(
            f"{held:,} sampled events hold {target.name!r} themselves. `serve` learns that value "
            "at once, and waits for no label."
        )
    task = task or infer_task(labels.sample, target.name, {})
    default = None if value else default_label(labels.sample, target.name)
    return conclude(events.sample, readings, target, task, choices, default)

"""A config for the topic that `produce` would fill from a file or a generator."""

from pathlib import PurePath

from driftline.autoconfig.names import names_an_id
from driftline.autoconfig.sample import TableSample
from driftline.autoconfig.schema import InferredSchema, infer
from driftline.init.draft import Draft, InitOptions, safe_name
from driftline.init.ids import distinct_ones, id_candidates, id_spelling
from driftline.sources.open import open_source
from driftline.sources.source import ID_COLUMN


def draft_from_source(spec: str, options: InitOptions) -> Draft:
    source = open_source(spec, rows=options.rows, text_columns=options.columns.text_columns)
    options = options.fitted_to(sample := TableSample.of(source))
    inference = infer(sample, options.columns, options.learner.takes_target)
    draft = Draft(f"the first {inference.sample.frame.height:,} rows of {source.name}")
    draft.notes.append(f"Read {draft.heading}.")
    stem = PurePath(source.name).name.partition(":")[0].partition(".")[0]
    topic = options.topic or safe_name(stem.strip("-") or "events")
    draft.put("input", "topic", topic)
    if options.id:
        draft.put("input", "id", id_spelling(inference.sample, options.id))
    elif options.labels_topic:  # `produce` joins labels by `id` alone.
        draft.put("input", "id", ID_COLUMN)
    else:
        _add_id(draft, inference, topic)
    if options.labels_topic:
        _add_labels(draft, options)
    draft.complete(inference, options)
    draft.mark_leaks(inference)
    return draft


def _add_id(draft: Draft, inference: InferredSchema, topic: str) -> None:
    sample = inference.sample
    candidates = distinct_ones(id_candidates(sample, inference.readings, (), topic), sample)
    if named := [name for name, ids in candidates.items() if names_an_id(name) and all(ids)]:
        draft.put("input", "id", named[0])
    elif ID_COLUMN not in inference.sample.columns:
        draft.put("input", "id", ID_COLUMN, "the row's number, which `driftline produce` adds")


def _add_labels(draft: Draft, options: InitOptions) -> None:
    draft.put("labels", "topic", options.labels_topic)
    if options.labels_id:
        draft.put("labels", "id", options.labels_id)
    if options.label_value:
        draft.add_reported_class(options.label_value, None)

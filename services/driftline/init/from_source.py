"""A config for the topic that `produce` would fill from a file or a generator."""

from pathlib import PurePath

from driftline.autoconfig.names import names_an_id
from driftline.autoconfig.sample import TableSample
from driftline.autoconfig.schema import InferredSchema, infer
from driftline.init.draft import Draft, InitOptions, safe_name
from driftline.init.ids import distinct_ones, id_candidates, id_spelling
from driftline.sources.open import open_source
from driftline.sources.source import ID_COLUMN


def draft_from_source(spec: str, wishes: InitOptions) -> Draft:
    source = open_source(spec, rows=wishes.rows, text_columns=wishes.columns.text_columns)
    wishes = wishes.fitted_to(sample := TableSample.of(source))
    inference = infer(sample, wishes.columns, wishes.learner.takes_target)
    draft = Draft(f"the first {inference.sample.frame.height:,} rows of {source.name}")
    draft.notes.append(f"Read {draft.heading}.")
    stem = PurePath(source.name).name.partition(":")[0].partition(".")[0]
    topic = wishes.topic or safe_name(stem.strip("-") or "events")
    draft.put("input", "topic", topic)
    if wishes.id:
        draft.put("input", "id", id_spelling(inference.sample, wishes.id))
    elif wishes.labels_topic:  # `produce` joins labels by `id` alone.
        draft.put("input", "id", ID_COLUMN)
    else:
        _add_id(draft, inference, topic)
    if wishes.labels_topic:
        _add_labels(draft, wishes)
    draft.complete(inference, wishes)
    draft.mark_leaks(inference)
    return draft


def _add_id(draft: Draft, inference: InferredSchema, topic: str) -> None:
    candidates = distinct_ones(id_candidates(inference.sample, inference.readings, (), topic))
    if named := [name for name, ids in candidates.items() if names_an_id(name) and all(ids)]:
        draft.put("input", "id", named[0])
    elif ID_COLUMN not in inference.sample.columns:
        draft.put("input", "id", ID_COLUMN, "the row's number, which `driftline produce` adds")


def _add_labels(draft: Draft, wishes: InitOptions) -> None:
    draft.put("labels", "topic", wishes.labels_topic)
    if wishes.labels_id:
        draft.put("labels", "id", wishes.labels_id)
    if wishes.label_value:
        draft.add_reported_class(wishes.label_value, None)

"""What commands share for talking to a person."""

import sys
from typing import TYPE_CHECKING
from unicodedata import normalize

from rich.console import Console

from driftline.pipeline.join.status import ADVICE

if TYPE_CHECKING:
    from driftline.autoconfig.schema import InferredSchema
    from driftline.evaluation.running import Trial
    from driftline.records.schema import Schema
    from driftline.sources.source import Source


def plain_console() -> Console:
    """A console that prints users' text as it is, never as markup."""
    return Console(markup=False, emoji=False, highlight=False)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def explain_inference(inference: "InferredSchema | None") -> None:
    from driftline.autoconfig.surprises import surprises

    for note in surprises(inference) if inference else ():
        print(note, file=sys.stderr)


def warn_of_unreadable_cells(source: "Source") -> None:
    for column, cells in (+source.unreadable).items():
        notice = f"Warning: column {column!r} has {cells:,} unreadable cell(s), read as missing."
        print(notice, file=sys.stderr)
    if source.skipped:
        print(f"Warning: skipped {source.skipped:,} line(s) with no JSON object.", file=sys.stderr)
    if source.deletions:
        print(f"Skipped {source.deletions:,} delete(s) and tombstone(s).", file=sys.stderr)


def warn_of_lookalikes(source: "Source") -> None:
    for column, (one, other) in source.lookalikes().items():
        spell = ascii if normalize("NFC", one) == normalize("NFC", other) else repr
        notice = f"Warning: column {column!r} has {spell(one)} and {spell(other)}: two categories."
        print(notice, file=sys.stderr)


def warn_of_useless_columns(source: "Source", schema: "Schema") -> None:
    """Warn of absent and never repeated fields, from the source's first piece alone."""
    from driftline.decoding.field_watch import FieldWatch
    from driftline.evaluation.records import pieces

    FieldWatch(schema).observe(next(pieces(source, schema)).batch)


def warn_of_unlearned_rows(trial: "Trial") -> None:
    from driftline.model.metrics.values import sole_class_warning

    joins = [status for shard in trial.shards if (status := shard.join_status())]
    notices = [ADVICE[problem] for status in joins for problem in status.problems]
    if repeated := sum(status.events["repeated"] for status in joins):
        notices.append(f"{repeated:,} row(s) had the id of an earlier row that was still waiting.")
    if any(status.pending_events for status in joins) and not trial.model.examples_learned:
        untimed = "Without --time, each row takes one millisecond of labels.wait."
        cause = "The rows end before labels.wait does." if trial.layout.time_column else untimed
        notices.append(f"Nothing was learned. {cause}")
    notices += [sole_class_warning(m.sole_class) for m in trial.labelled_shards if m.sole_class]
    if trial.unroutable_rows:
        column = trial.layout.shard_by
        notices.append(f"Left out {trial.unroutable_rows:,} row(s) with no usable {column!r}.")
    for notice in dict.fromkeys(notices):
        print(f"Warning: {notice}", file=sys.stderr)

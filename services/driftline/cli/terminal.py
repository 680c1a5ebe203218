"""What commands share for talking to a person."""

import sys
from typing import TYPE_CHECKING
from unicodedata import normalize

from rich.console import Console

from driftline.pipeline.join.status import ADVICE

if TYPE_CHECKING:
    from driftline.autoconfig.schema import InferredSchema
    from driftline.pipeline.pipeline import Pipeline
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


def warn_of_lookalikes(source: "Source") -> None:
    for column, (one, other) in source.lookalikes().items():
        spell = ascii if normalize("NFC", one) == normalize("NFC", other) else repr
        notice = f"Warning: column {column!r} has {spell(one)} and {spell(other)}: two categories."
        print(notice, file=sys.stderr)


def warn_of_useless_columns(source: "Source", schema: "Schema") -> None:
    """Warn of absent and never repeated fields, from the source's first piece alone."""
    from driftline.decoding.field_watch import FieldWatch
    from driftline.evaluation.running import pieces

    FieldWatch(schema).observe(next(pieces(source, schema)).batch)


def warn_of_label_problems(pipeline: "Pipeline") -> None:
    if (status := pipeline.join_status()) is None:
        return
    notices = [ADVICE[problem] for problem in status.problems]
    if repeated := status.events["repeated"]:
        notices.append(f"{repeated:,} row(s) had the id of an earlier row that was still waiting.")
    if status.pending_events and not pipeline.model.examples_learned:
        notices.append("Nothing was learned. For labels.wait, each row takes one millisecond.")
    for notice in notices:
        print(f"Warning: {notice}", file=sys.stderr)

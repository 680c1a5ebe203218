"""What `evaluate` and `demo` say of an inference: only that which a user might not expect."""

import shlex
from collections.abc import Iterator

from driftline.autoconfig.columns import InferredFeature, Unusable
from driftline.autoconfig.entities import find_entities, find_time
from driftline.autoconfig.leaks import find_leaks, repeated_ids_warning
from driftline.autoconfig.schema import InferredSchema, listed
from driftline.autoconfig.target import default_account
from driftline.errors import printable
from driftline.sources.source import ID_COLUMN

CHANGE_RECORDS = (
    "These are change records, so only the fields of `after` are read. An update that repeats its "
    "label is predicted, but neither learned nor scored."
)


def surprises(inference: InferredSchema) -> Iterator[str]:
    target = inference.target
    if (
        target
        and target.why
        and (target.guessed or target.name != list(inference.sample.columns)[-1])
    ):
        yield target.account()
    if (own := inference.schema.target) and own.default is not None:
        yield default_account(own)
    if inference.sample.updates is not None:
        yield CHANGE_RECORDS
    unasked = {
        name: why
        for name, why in inference.left_out.items()
        if inference.sample.own_name(name) != ID_COLUMN
        and why not in (Unusable.IGNORED, Unusable.ENVELOPE)
    }
    if unasked:
        yield f"Left out: {listed(unasked)}. --nominal or --numeric keeps a column."
    retyped = {
        name: f"{reading.type}: {reading.remark}"
        for name, reading in inference.readings.items()
        if isinstance(reading, InferredFeature) and reading.remark
    }
    if retyped:
        yield f"Inferred: {listed(retyped)}. --nominal or --numeric changes a type."
    if target and not inference.schema.history_options and (time := find_time(inference)):
        entities = ",".join(find_entities(inference, ()))
        options = ["--time", time, *["--entity", entities] * bool(entities)]
        yield f"To learn from each row's past too, add: {printable(shlex.join(options))}"
    if target:
        if warning := repeated_ids_warning(inference.sample, target.name):
            yield f"Warning: {warning}"
        for leak in find_leaks(inference.sample, inference.schema.with_target()):
            yield f"Warning: {leak.warning(target.name)}"

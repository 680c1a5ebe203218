"""The records of a labels topic: an id, and the target unless every record means the same."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from driftline.decoding.bodies import Body
from driftline.decoding.builder import code_of_label
from driftline.decoding.events import Decoded, Decoder
from driftline.decoding.keys import KeyFormat
from driftline.decoding.values import short_repr
from driftline.errors import ConfigError
from driftline.records.batch import Batch
from driftline.records.categories import Label
from driftline.records.metadata import NO_TIME
from driftline.records.schema import SupervisedSchema, Target


class LabelDecoder:
    """Turns label records into a Batch with no features, in which every row has a target."""

    def __init__(
        self, target: Target, id_field: str, value: Label | None, key_format: KeyFormat = "auto"
    ) -> None:
        self._names: dict[float, str] = {}
        self._value = label_code("value", value, target, self._names)
        self._missing = (
            f"{short_repr(target.name)}: the label is missing, and labels.value is not set"
        )
        featureless = SupervisedSchema.model_construct(features={}, target=target)
        self._decoder = Decoder(featureless, id_field, value is None, key_format, are_events=False)

    def decode(self, payloads: Sequence[Body], keys: Sequence[Body] = ()) -> Decoded:
        decoded = self._decoder.decode(payloads, keys)
        if not np.isnan(self._value):
            decoded.batch.targets[:] = self._value
            decoded.batch.names.update(self._names)
        missing = np.flatnonzero(np.isnan(decoded.batch.targets)).tolist()
        return decoded.without(dict.fromkeys(missing, ("bad_label", self._missing)))


def interleaved(
    events: Decoded, at_events: NDArray[np.intp], labels: Decoded, at_labels: NDArray[np.intp]
) -> Decoded:
    """Merge events and labels, given each payload's place. A label has no features or time."""
    kept = np.append(at_events[events.kept], at_labels[labels.kept])
    order = kept.argsort(kind="stable")
    values = np.full((len(events.batch.values), len(kept)), np.nan)
    values[:, order < len(events.kept)] = events.batch.values
    targets = np.append(events.batch.targets, labels.batch.targets)[order]
    ids = [*(events.ids or ()), *(labels.ids or ())]
    times = None
    if events.times is not None:
        times = np.append(events.times, np.full(len(labels.kept), NO_TIME))[order]
    rejects = [
        replace(reject, index=int(places[reject.index]))
        for part, places in ((events, at_events), (labels, at_labels))
        for reject in part.rejects
    ]
    return Decoded(
        Batch(values, targets, events.batch.names | labels.batch.names),
        kept[order],
        list(map(ids.__getitem__, order.tolist())),
        sorted(rejects),
        events.skipped + labels.skipped,
        times,
    )


def label_code(key: str, label: Label | None, target: Target, names: dict[float, str]) -> float:
    """The setting `labels.KEY` as a Batch's target. NaN if it is not set."""
    try:
        return math.nan if label is None else code_of_label(label, target, names)
    except ValueError as error:
        raise ConfigError(f"labels.{key}: {error}") from None

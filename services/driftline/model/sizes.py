"""A generous bound on a saved model's size, from its settings alone."""

from typing import Any

from driftline.learners.registry import parse_options
from driftline.records.batch import MAX_BASKET_ITEMS
from driftline.records.labels import USUAL_PENDING, LabelOptions
from driftline.records.schema import Fields

# Room for a category's name, and for copies of a row.
_KEPT_CELL_BYTES = 256
_PENDING_CELL_BYTES = 16
# For drift samples; and for labels, times and notes.
_OTHER_ROWS, _OTHER_COLUMNS = 4096, 16


def most_bytes(settings: dict[str, Any]) -> int:
    schema = Fields.model_validate(settings["schema"])
    options = parse_options(dict(settings["options"]), "The saved model's learner").model_dump()
    learners = [options, *(each for each in options.values() if isinstance(each, dict))]
    rows: int = sum(each.get("window", 0) + each.get("max_cases", 0) for each in learners)
    columns = len(schema.feature_names) + _OTHER_COLUMNS
    if schema.basket_feature is not None:
        columns += MAX_BASKET_ITEMS
    pending = 0
    if "labels" in settings:
        waiting = LabelOptions.model_validate(settings["labels"])
        pending = max(waiting.max_pending or 0, USUAL_PENDING)
    return columns * ((rows + _OTHER_ROWS) * _KEPT_CELL_BYTES + pending * _PENDING_CELL_BYTES)

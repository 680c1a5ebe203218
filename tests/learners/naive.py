"""Slow, plain twins of the kernels. They import nothing from the product."""

import json
import math
import re

_TEXT = r'"(?:[^"\\]|\\.)*"'
_CONDITION = re.compile(
    rf"({_TEXT}|.+?) (?:(>|<=) (\S+)|(is missing)|in \{{((?:{_TEXT}|[^}}])*)\}})(?: and |$)"
)


def _unquoted(text):
    return json.loads(text) if text.startswith('"') else text


def holds(text, event):
    """Whether a rule, as printed, is true of an event."""
    if text == "default":
        return True
    matches = list(_CONDITION.finditer(text))
    assert "".join(match[0] for match in matches) == text
    return all(_meets(event, *match.groups()) for match in matches)


def _meets(event, name, comparison, threshold, missing, members):
    value = event[_unquoted(name)]
    if missing or value is None:
        return bool(missing) and value is None
    if comparison:
        return value > float(threshold) if comparison == ">" else value <= float(threshold)
    return str(value) in map(_unquoted, re.findall(rf"({_TEXT}|[^,]+)(?:, |$)", members))


def scores(snapshot, event):
    holding = [rule["weights"] for rule in snapshot["rules"] if holds(rule["text"], event)]
    return [sum(column) for column in zip(snapshot["default_weights"], *holding, strict=True)]


def softmax(values):
    return [1 / sum(math.exp(other - value) for other in values) for value in values]


def kept_by_window(labels, capacity, reserved_share):
    """The positions of the examples that a window holds after these labels."""
    kept = []
    for position in range(len(labels)):
        if len(kept) == capacity:
            share = int(reserved_share * capacity / len(set(labels[: position + 1])))
            held = [labels[each] for each in kept]
            kept.remove(next(each for each in kept if held.count(labels[each]) > share))
        kept.append(position)
    return kept

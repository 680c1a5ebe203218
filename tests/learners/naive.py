"""Slow, plain twins of the kernels. They import nothing from the product."""

import json
import math
import re

import numpy as np

_TEXT = r'"(?:[^"\\]|\\.)*"'
_NAME = rf"{_TEXT}|[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"(?P<tested>{_NAME}) (?:is (?P<present>not )?missing"
    rf"|(?P<out>not )?in \{{(?P<set>(?:{_TEXT}|[^}}])*)\}})"
    rf"|(?P<syntax>[\d.]+(?:e[-+]?\d+)?|\b(?:and|or) |[-+*/()<>= ])|(?P<number>{_NAME})"
)


def _unquoted(text):
    return json.loads(text) if text.startswith('"') else text


def _number(value):
    return np.float64(math.nan if value is None else value)


def holds(text, event):
    """Whether a rule, as printed, is true of an event: Python evaluates it."""
    if text == "default":
        return True
    tokens, values = list(_TOKEN.finditer(text)), []
    assert "".join(token[0] for token in tokens) == text
    for token in tokens:
        value = token["syntax"] or event[_unquoted(token["tested"] or token["number"])]
        if token["number"]:
            value = _number(value)
        elif token["set"] is not None:
            members = map(_unquoted, re.findall(rf"({_TEXT}|[^,]+)(?:, |$)", token["set"]))
            value = (value is not None and str(value) in members) != bool(token["out"])
        elif token["tested"]:
            value = (value is None) != bool(token["present"])
        values.append(value)
    code = "".join(token["syntax"] or f"values[{at}]" for at, token in enumerate(tokens))
    with np.errstate(all="ignore"):
        return bool(eval(code, {"values": values}))


def tree_holds(branches, event):
    return any(all(_leaf_holds(leaf, event) for leaf in branch) for branch in branches)


def _leaf_holds(leaf, event):
    if leaf["op"] != "sum above":
        found = any(
            str(event[test["feature"]]) in test.get("values", ["None"]) for test in leaf["tests"]
        )
        return found == (leaf["op"] == "any")
    with np.errstate(all="ignore"):
        terms = [
            math.prod([term["constant"], *(_number(event[name]) for name in term["factors"])])
            / (_number(event[term["divisor"]]) if term["divisor"] else 1)
            for term in leaf["terms"]
        ]
        return sum(terms) > leaf["threshold"]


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

"""A tree as text. Read left to right in float64, the text computes exactly what the kernel does."""

import json
import re
from functools import lru_cache
from typing import NamedTuple

from driftline.learners.quoting import exact, listed, quoted

_WORD = re.compile(r"[^\W\d][\w.]*")

TermParts = tuple[float, list[str], str | None]  # constant, factors, divisor


class LeafParts(NamedTuple):
    """What a leaf is made of: terms if it is arithmetic, else categories and missing values."""

    terms: list[TermParts]
    threshold: float
    categories: dict[str, list[str]]
    missing: list[str]
    negated: bool


def tree_text(branches: list[list[LeafParts]]) -> str:
    texts = []
    for branch in branches:
        sums = sorted(_inequality(leaf) for leaf in branch if leaf.terms)
        tests = sorted(_tests(leaf, len(branch) > 1) for leaf in branch if not leaf.terms)
        text = " and ".join(sums + tests)
        texts.append(f"({text})" if len(branches) > 1 and " and " in text else text)
    return " or ".join(texts)


def _inequality(leaf: LeafParts) -> str:
    """Terms go to the side on which they are positive."""
    left = " + ".join(_term(*term) for term in leaf.terms if term[0] > 0)
    right = " + ".join(_term(*term) for term in leaf.terms if term[0] <= 0)
    if not right:
        return f"{left} > {exact(leaf.threshold)}"
    if not left:
        return f"{right} < {exact(0.0 - leaf.threshold)}"
    offset = f" {'+' if leaf.threshold > 0 else '-'} {exact(abs(leaf.threshold))}"
    return f"{left} > {right}{offset if leaf.threshold else ''}"


def _term(constant: float, factors: list[str], divisor: str | None) -> str:
    scale = [] if abs(constant) == 1 else [exact(abs(constant))]
    product = "*".join(scale + list(map(_name, factors)))
    return f"{product}/{_name(divisor)}" if divisor else product


def _tests(leaf: LeafParts, among_others: bool) -> str:
    negation = "not " if leaf.negated else ""
    tests = [
        f"{_name(name)} {negation}in {listed(sorted(values))}"
        for name, values in sorted(leaf.categories.items())
    ]
    tests += [f"{_name(name)} is {negation}missing" for name in sorted(leaf.missing)]
    if leaf.negated:
        return " and ".join(tests)
    return f"({' or '.join(tests)})" if among_others and len(tests) > 1 else " or ".join(tests)


@lru_cache(maxsize=4096)
def _name(feature: str) -> str:
    """Anything but a plain word could be taken for arithmetic."""
    if _WORD.fullmatch(feature) and feature not in ("and", "or", "not", "in", "is", "default"):
        return feature
    return quoted(feature) if not feature.isprintable() else json.dumps(feature, ensure_ascii=False)

"""L2GP's genomes as a snapshot's trees, and back."""

from typing import Any

from driftline.errors import InputError
from driftline.learners.evolution.species import RuleFormatter
from driftline.learners.l2gp.printing import LeafParts, tree_text
from driftline.learners.l2gp.tree import (
    EQUALS,
    MAX_FACTORS,
    MISSING,
    NEW_BRANCH,
    NEW_LEAF,
    NO_FEATURE,
    SAME_LEAF,
    TERM,
)
from driftline.records.categories import category_code, category_name
from driftline.records.conditions import (
    Absence,
    ArithmeticLeaf,
    Condition,
    Leaf,
    LogicalLeaf,
    Membership,
    Term,
    Tree,
)


class L2gpFormatter(RuleFormatter):
    """Trees as text and as a snapshot's conditions."""

    def _phrase(self, genes: list[Any]) -> str:
        return tree_text(self._branches(genes))

    def _conditions(self, genes: list[Any]) -> list[Condition]:
        branches = [list(map(_leaf, branch)) for branch in self._branches(genes)]
        return [Tree(op="tree", branches=branches)]

    def _branches(self, genes: list[Any]) -> list[list[LeafParts]]:
        branches: list[list[LeafParts]] = []
        for op, link, negated, divides, features, _, value, threshold in genes:
            if link == NEW_BRANCH:
                branches.append([])
            if link != SAME_LEAF:
                branches[-1].append(LeafParts([], threshold, {}, [], negated))
            leaf = branches[-1][-1]
            names = [self.features[index] for index in features.tolist() if index != NO_FEATURE]
            if op == TERM:
                leaf.terms.append((value, names, names.pop() if divides else None))
            elif op == EQUALS:
                leaf.categories.setdefault(names[0], []).append(category_name(value, self.names))
            else:
                leaf.missing.append(names[0])
        return branches

    def genes(self, conditions: list[Condition]) -> list[Any]:
        tree = conditions[0]
        if len(conditions) > 1 or not isinstance(tree, Tree):
            raise InputError("The conditions of an L2GP rule are exactly one tree.")
        genes = []
        for branch in tree.branches:
            link = NEW_BRANCH
            for leaf in branch:
                threshold = leaf.threshold if isinstance(leaf, ArithmeticLeaf) else 0.0
                for op, names, divides, value in self._parts(leaf):
                    features = [*map(self.features.index, names), *[NO_FEATURE] * MAX_FACTORS]
                    if len(names) > MAX_FACTORS:
                        raise InputError(f"An L2GP term has at most {MAX_FACTORS} features.")
                    negated = leaf.op == "none"
                    genes.append(
                        (op, link, negated, divides, features[:MAX_FACTORS], 0, value, threshold)
                    )
                    link = SAME_LEAF
                link = NEW_LEAF
        return genes

    def _parts(self, leaf: Leaf) -> list[tuple[int, list[str], bool, float]]:
        if isinstance(leaf, ArithmeticLeaf):
            return [
                (
                    TERM,
                    [*term.factors, *filter(None, [term.divisor])],
                    bool(term.divisor),
                    term.constant,
                )
                for term in leaf.terms
            ]
        parts = []
        for test in leaf.tests:
            if isinstance(test, Absence):
                parts.append((MISSING, [test.feature], False, 0.0))
            else:
                codes = (category_code(value, self.names) for value in test.values)
                parts += [(EQUALS, [test.feature], False, code) for code in codes]
        return parts


def _leaf(parts: LeafParts) -> Leaf:
    if parts.terms:
        terms = [
            Term(constant=c, factors=factors, divisor=over) for c, factors, over in parts.terms
        ]
        return ArithmeticLeaf(op="sum above", terms=terms, threshold=parts.threshold)
    tests: list[Membership | Absence] = [
        Membership(feature=name, op="in", values=sorted(values))
        for name, values in parts.categories.items()
    ]
    tests += [Absence(feature=name, op="is missing") for name in parts.missing]
    return LogicalLeaf(op="none" if parts.negated else "any", tests=tests)

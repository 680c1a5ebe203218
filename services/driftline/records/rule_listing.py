"""A snapshot as a table of text, for a terminal or a notebook."""

from dataclasses import dataclass, field
from html import escape

from driftline.errors import printable
from driftline.records.associations import AssociationRule
from driftline.records.snapshot import CaseBase, Member, Rule, Snapshot, TypicalCase


@dataclass
class RuleListing:
    """The columns of words come first, and then those of figures."""

    words: list[str]
    figures: list[str]
    rows: list[list[str]] = field(default_factory=list)
    title: str = ""
    caption: str = ""

    def add(self, *cells: str) -> None:
        self.rows.append(list(map(printable, cells)))

    def to_html(self) -> str:
        head = self._html_row("th", self.words + self.figures)
        body = "".join(self._html_row("td", row) for row in self.rows)
        title, caption = (text and f"<p>{escape(text)}</p>" for text in (self.title, self.caption))
        table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
        # A notebook would typeset whatever stands between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{table}{caption}</div>'

    def _html_row(self, tag: str, cells: list[str]) -> str:
        sides = ["left"] * len(self.words) + ["right"] * len(self.figures)
        tagged = (
            f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>'
            for side, cell in zip(sides, cells, strict=True)
        )
        return f"<tr>{''.join(tagged)}</tr>"


def rule_listing(snapshot: Snapshot, most: int | None = None) -> RuleListing:
    """The `most` important rules, or all."""
    if snapshot.case_base:
        return _cases(snapshot, snapshot.case_base, most)
    listing = (_associations if snapshot.mining else _rules)(snapshot, most)
    if hidden := len(snapshot.rules) - len(listing.rows) + snapshot.rules_omitted:
        listing.caption = f"and {hidden} more"
    elif not snapshot.rules:
        defaults = not (snapshot.members or snapshot.mining)
        listing.caption = (
            "No rules yet: every answer is the default." if defaults else "No rules yet."
        )
    if snapshot.members:
        standings = ", ".join(map(_standing, snapshot.members))
        listing.title = f"{standings}\nThe rules of the heavier of oga and l2gp:"
    return listing


def _rules(snapshot: Snapshot, most: int | None) -> RuleListing:
    if regression := snapshot.to_fields().task == "regression":
        listing = RuleListing(["If", "adds"], ["covers"])
    else:
        listing = RuleListing(["If", "favours"], ["weight", "covers"])
    for rule in snapshot.rules_of(Rule)[:most]:
        if regression:
            cells = [f"{rule.prediction:+.4g}"]
        else:
            cells = [str(rule.prediction), f"{_lead(rule):.2f}"]
        listing.add(rule.text, *cells, f"{rule.support:.1%}")
    return listing


def _associations(snapshot: Snapshot, most: int | None) -> RuleListing:
    listing = RuleListing(["Rule"], ["relative", "confidence", "lift", "events"])
    for rule in snapshot.rules_of(AssociationRule)[:most]:
        shares = f"{rule.relative_confidence:.1%}", f"{rule.confidence:.1%}"
        listing.add(rule.text, *shares, f"{rule.lift:.1f}", f"{rule.count:,}")
    return listing


def _cases(snapshot: Snapshot, base: CaseBase, most: int | None) -> RuleListing:
    listing = RuleListing(["Typical case", "label"], ["stands for"])
    for case in snapshot.rules_of(TypicalCase)[:most]:
        label = case.prediction if isinstance(case.prediction, str) else f"{case.prediction:.4g}"
        listing.add(case.text, label, f"{case.support:.1%}")
    width = f", sigma {base.sigma:.3g}" if base.sigma else ""
    weights = [f"{name} {share:.0%}" for name, share in base.feature_weights.items()][:most]
    caption = f"{base.cases:,} cases, k {base.k}{width}. Weights: {', '.join(weights)}"
    listing.caption = printable(caption)
    return listing


def _standing(member: Member) -> str:
    right = "-" if member.accuracy is None else f"{member.accuracy:.1%}"
    quality = f"{right} right" if member.mae is None else f"MAE {member.mae:.3g}"
    return f"{printable(member.learner)} {member.weight:.0%} ({quality})"


def _lead(rule: Rule) -> float:
    """The log odds that the rule adds for its class against the next."""
    return max(rule.weights) - sorted(rule.weights)[-2:][0]

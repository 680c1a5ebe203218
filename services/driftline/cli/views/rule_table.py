"""A snapshot, for people."""

from rich.table import Table
from rich.text import Text

from driftline.cli.terminal import percent
from driftline.cli.views.tables import plain_table
from driftline.errors import printable
from driftline.records.associations import AssociationRule
from driftline.records.snapshot import CaseBase, Member, Rule, Snapshot, TypicalCase


def rule_table(snapshot: Snapshot, most: int | None = None) -> Table:
    """The `most` important rules, or all."""
    table = plain_table()
    table.caption_justify = "left"
    if snapshot.case_base:
        return _with_cases(table, snapshot, snapshot.case_base, most)
    if snapshot.mining:
        _add_associations(table, snapshot, most)
    else:
        _add_rules(table, snapshot, most)
    if hidden := len(snapshot.rules) - table.row_count + snapshot.rules_omitted:
        table.caption = f"and {hidden} more"
    elif not snapshot.rules:
        defaults = not (snapshot.members or snapshot.mining)
        table.caption = (
            "No rules yet: every answer is the default." if defaults else "No rules yet."
        )
    if snapshot.members:
        standings = ", ".join(map(_standing, snapshot.members))
        table.title = Text(f"{standings}\nThe rules of the heavier of oga and l2gp:")
        table.title_justify = "left"
    return table


def _add_rules(table: Table, snapshot: Snapshot, most: int | None) -> None:
    regression = snapshot.to_fields().task == "regression"
    table.add_column("If", overflow="fold")
    table.add_column("adds" if regression else "favours", overflow="fold")
    for heading in ("weight", "covers") if not regression else ("covers",):
        table.add_column(heading, justify="right", no_wrap=True)
    for rule in snapshot.rules_of(Rule)[:most]:
        if regression:
            cells = [f"{rule.prediction:+.4g}"]
        else:
            cells = [printable(str(rule.prediction)), f"{_lead(rule):.2f}"]
        table.add_row(*map(Text, (printable(rule.text), *cells, f"{rule.support:.1%}")))


def _add_associations(table: Table, snapshot: Snapshot, most: int | None) -> None:
    table.add_column("Rule", overflow="fold")
    for heading in ("relative", "confidence", "lift", "events"):
        table.add_column(heading, justify="right", no_wrap=True)
    for rule in snapshot.rules_of(AssociationRule)[:most]:
        shares = map(percent, (rule.relative_confidence, rule.confidence))
        table.add_row(Text(printable(rule.text)), *shares, f"{rule.lift:.1f}", f"{rule.count:,}")


def _standing(member: Member) -> str:
    quality = (
        f"MAE {member.mae:.3g}" if member.mae is not None else f"{percent(member.accuracy)} right"
    )
    return f"{printable(member.learner)} {member.weight:.0%} ({quality})"


def _with_cases(table: Table, snapshot: Snapshot, base: CaseBase, most: int | None) -> Table:
    table.add_column("Typical case", overflow="fold")
    table.add_column("label", overflow="fold")
    table.add_column("stands for", justify="right", no_wrap=True)
    for case in snapshot.rules_of(TypicalCase)[:most]:
        label = case.prediction if isinstance(case.prediction, str) else f"{case.prediction:.4g}"
        table.add_row(Text(printable(case.text)), Text(printable(label)), f"{case.support:.1%}")
    width = f", sigma {base.sigma:.3g}" if base.sigma else ""
    weights = [f"{name} {share:.0%}" for name, share in base.feature_weights.items()][:most]
    table.caption = Text(
        printable(f"{base.cases:,} cases, k {base.k}{width}. Weights: {', '.join(weights)}")
    )
    return table


def _lead(rule: Rule) -> float:
    """The log odds that the rule adds for its class against the next."""
    return max(rule.weights) - sorted(rule.weights)[-2:][0]

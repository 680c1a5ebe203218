"""A snapshot, for people."""

from rich import box
from rich.table import Table
from rich.text import Text

from driftline.cli.terminal import percent, printable
from driftline.records.snapshot import CaseBase, Member, Rule, Snapshot


def rule_table(snapshot: Snapshot, most: int | None = None) -> Table:
    """The `most` important rules, or all."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, caption_justify="left")
    if snapshot.case_base:
        return _with_cases(table, snapshot, snapshot.case_base, most)
    regression = snapshot.target.task == "regression"
    table.add_column("If", overflow="fold")
    table.add_column("adds" if regression else "favours", overflow="fold")
    for heading in ("weight", "covers") if not regression else ("covers",):
        table.add_column(heading, justify="right", no_wrap=True)
    for rule in snapshot.rules[:most]:
        covers = f"{rule.support:.1%}"
        if isinstance(rule, Rule) and not regression:
            cells = [
                Text(printable(str(rule.prediction))),
                Text(f"{_lead(rule):.2f}"),
                Text(covers),
            ]
        else:
            cells = [Text(f"{rule.prediction:+.4g}"), Text(covers)]
        table.add_row(Text(printable(rule.text)), *cells)
    if hidden := len(snapshot.rules) - table.row_count + snapshot.rules_omitted:
        table.caption = f"and {hidden} more"
    elif not snapshot.rules:
        table.caption = (
            "No rules yet." if snapshot.members else "No rules yet: every answer is the default."
        )
    if snapshot.members:
        standings = ", ".join(map(_standing, snapshot.members))
        table.title = Text(f"{standings}\nThe rules of the heavier of oga and l2gp:")
        table.title_justify = "left"
    return table


def _standing(member: Member) -> str:
    quality = (
        f"MAE {member.mae:.3g}" if member.mae is not None else f"{percent(member.accuracy)} right"
    )
    return f"{printable(member.learner)} {member.weight:.0%} ({quality})"


def _with_cases(table: Table, snapshot: Snapshot, base: CaseBase, most: int | None) -> Table:
    table.add_column("Typical case", overflow="fold")
    table.add_column("label", overflow="fold")
    table.add_column("stands for", justify="right", no_wrap=True)
    for case in snapshot.rules[:most]:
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

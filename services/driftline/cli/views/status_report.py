"""The text of `driftline status`."""

from collections.abc import Iterator

from driftline.admin.status import ShardReport, StatusReport
from driftline.model.metrics.comparison import PairedScores

_VERDICTS = {
    "better": "The challenger is better.",
    "worse": "The challenger is worse.",
    "undecided": "The difference may be chance.",
}


def status_lines(report: StatusReport) -> Iterator[str]:
    count, agreeing = report.replicas, report.replicas_with_this_config
    running = f"{count} {'replica' if count == 1 else 'replicas'}, {agreeing} with this config"
    yield f"{report.name}: {running if count else 'not running'}."
    for shard in report.shards:
        facts = [f"model version {shard.model_version}", *["frozen"] * shard.frozen]
        if shard.pending_events is not None:
            facts.append(f"{shard.pending_events:,} events waiting for labels")
        yield f"\nShard {shard.shard}: {', '.join(facts)}."
        if not shard.has_this_config:
            yield "It has other settings than this config. They change once every replica has it."
        yield from _table(shard)
        if shard.challenger:
            own, rivals = set(shard.challenger.features), set(shard.model.features)
            for verb, names in (("adds", own - rivals), ("leaves out", rivals - own)):
                if names:
                    yield f"The challenger {verb} {', '.join(map(repr, sorted(names)))}."
        if shard.comparison:
            yield _verdict(shard.comparison)


def _table(shard: ShardReport) -> Iterator[str]:
    models = [shard.model, *([shard.challenger] if shard.challenger else [])]
    rows: list[tuple[str, str, list[object]]] = [
        ("", "", ["Model", "Challenger"][: len(models)]),  # type: ignore[list-item]
        ("Learner", "", [each.learner for each in models]),
        ("Features", ",", [len(each.features) for each in models]),
        ("Examples learned", ",", [each.examples_learned for each in models]),
        ("Recent accuracy", ".2%", [each.accuracy for each in models]),
        ("Avg. precision", ".3f", [each.average_precision for each in models]),
        ("Recent MAE", ".4g", [each.mae for each in models]),
        ("Recent coverage", ".1%", [each.coverage for each in models]),
    ]
    if paired := shard.comparison:
        name = paired.loss.replace("_", " ").capitalize()
        rows.append((name, ".4g", [paired.model, paired.challenger]))
    for name, form, cells in rows:
        if None not in cells:
            yield f"  {name:<16}" + "".join(f"{cell:>14{form}}" for cell in cells)


def _verdict(paired: PairedScores) -> str:
    if paired.interval is None:
        return f"Both have answered {paired.labels:,} labelled events: too few to compare."
    low, high = paired.interval
    return (
        f"{_VERDICTS[paired.verdict]} Over {paired.labels:,} labels, its loss differs by "
        f"{paired.difference:+.3g} (99% interval {low:+.3g} to {high:+.3g})."
    )

"""PromQL that follows the dashboard's variables, and that a restart or a standby does not split."""

from driftline.monitoring.phrases import POSITIONS

MODEL = "job, model"
SHARD = "job, model, shard"
RULE = "job, model, shard, rank"
EACH_SHARD = "{{model}} #{{shard}}"  # a legend
WINDOW = "$__rate_interval"


def of_model(metric: str, *matchers: str) -> str:
    chosen = ['job=~"$job"', 'model=~"$model"', *matchers]
    return f"driftline_{metric}{{{', '.join(chosen)}}}"


def of_shard(metric: str, *matchers: str) -> str:
    return of_model(metric, 'shard=~"$shard"', *matchers)


def by_shard(metric: str, *labels: str) -> str:
    return f"max by ({', '.join([SHARD, *labels])}) ({of_shard(metric)})"


def rate(selector: str, *labels: str) -> str:
    return f"sum by ({', '.join([MODEL, *labels])}) (rate({selector}[{WINDOW}]))"


def growth(metric: str, *labels: str) -> str:
    """Per second, of a count that the model carries from one replica to the next."""
    each = f"clamp_min(deriv({of_shard(metric)}[{WINDOW}]), 0)"
    by = ", ".join([MODEL, *labels])
    return f"sum by ({by}) (max by ({by}, shard) ({each}))"


def quantile(share: float, histogram: str) -> str:
    return f"histogram_quantile({share}, {rate(of_model(f'{histogram}_bucket'), 'le')})"


def rule_text() -> str:
    """A series for each top rule, whose label `rule` is its phrases joined again."""
    names = [f"p{position}" for position in range(1, POSITIONS + 1)]
    joined = _phrase(1)
    for position in range(2, POSITIONS + 1):
        joined += f"\n* on ({RULE}) group_left (p{position}) {_phrase(position)}"
    sources = ", ".join(f'"{name}"' for name in names)
    return f'group by ({RULE}, rule) (label_join(\n{joined},\n"rule", "", {sources}))'


def _phrase(position: int) -> str:
    series = of_shard("rule_phrase", f'position="{position}"')
    # count_values turns a value into a label. topk is for two replicas in a handover.
    spelled = f'topk by ({RULE}) (1, count_values by ({RULE}, words) ("number", {series}))'
    spelled = f'label_replace({spelled}, "number", "", "number", "NaN")'
    return f'label_join({spelled}, "p{position}", "", "words", "number")'

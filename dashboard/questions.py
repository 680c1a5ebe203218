"""The dashboard's rows: the questions that it answers, and the panels that answer each."""

from dashboard.outputs import outputs
from dashboard.panels import Panel, graph, listing, narrowed, number, timeline
from dashboard.queries import (
    EACH_SHARD,
    MODEL,
    RULE,
    SHARD,
    WINDOW,
    by_shard,
    growth,
    of_model,
    of_shard,
    quantile,
    rate,
    rule_text,
)

EACH_MEMBER = EACH_SHARD + " {{member}} alone"
LAG_SECONDS = f"max by ({MODEL}) ({of_model('lag_seconds')})"
PREDICTIONS = rate(of_shard("predictions_total"))
POSITIVES, NEGATIVES = by_shard("positive_labels"), by_shard("negative_labels")
RECORDS = rate(of_model("input_records_total"))


def keeping_up() -> list[Panel]:
    return [
        number(
            "Ready replicas",
            "Replicas that are predicting or standing by.",
            "none",
            f"sum by ({MODEL}) ({of_model('ready')}) or 0 * group by ({MODEL}) "
            '(up{job=~"$job", model=~"$model"})',
            {None: "red", 1: "green"},
        ),
        number("Predictions", "Published each second.", "ops", PREDICTIONS, {None: "text"}),
        number(
            "Behind by",
            "Age of the oldest event that has no prediction yet.",
            "s",
            LAG_SECONDS,
            {None: "green", 10: "orange", 60: "red"},
        ),
        number(
            "Last saved",
            "Age of the oldest checkpoint. A healthy model is saved every five minutes or sooner.",
            "s",
            f"max by ({MODEL}) ({of_shard('checkpoint_age_seconds')})",
            {None: "green", 900: "red"},
        ),
        graph(
            "Throughput",
            "Records read and predictions published. They differ by rejected and empty records.",
            "ops",
            {"{{model}} read": RECORDS, "{{model}} predicted": PREDICTIONS},
        ),
        graph(
            "Events waiting",
            "Not yet read (input), and read but not yet predicted (log).",
            "short",
            {"{{model}} {{hop}}": f"sum by ({MODEL}, hop) ({of_model('lag_events')})"},
        ),
        graph(
            "Latency",
            "From an event's Kafka timestamp to the commit of its prediction.",
            "s",
            {
                "{{model}} median": quantile(0.5, "prediction_latency_seconds"),
                "{{model}} p99": quantile(0.99, "prediction_latency_seconds"),
            },
        ),
    ]


def right() -> list[Panel]:
    return [
        graph(
            "Accuracy against the baselines",
            "Over each shard's last 5,000 labels. Dashed lines always answer the commonest class "
            "(majority) or the previous label (last). A useful model stays above both.",
            "percentunit",
            {
                EACH_SHARD: by_shard("accuracy_ratio"),
                EACH_SHARD + " {{baseline}}": by_shard("baseline_accuracy_ratio", "baseline"),
                EACH_MEMBER: by_shard("member_accuracy_ratio", "member"),
            },
        ).no_value("For classification"),
        graph(
            "Average precision and AUC",
            "Of the decision's class, or the rarer of two, over enough labels to hold 400 of it. "
            "By chance, average precision is the class's share (dashed), and AUC is 50%.",
            "percentunit",
            {
                EACH_SHARD + " average precision": by_shard("average_precision_ratio"),
                EACH_SHARD + " AUC": by_shard("auc_ratio"),
                EACH_SHARD + " by chance": f"{POSITIVES} / ({POSITIVES} + {NEGATIVES})",
            },
        ).no_value("For two classes, or a decision"),
        graph(
            "Log loss against the baseline",
            "It judges the probabilities, so it sees a rare class where accuracy does not. The "
            "dashed line always answers the classes' shares. A useful model stays below it.",
            "short",
            {
                EACH_SHARD: by_shard("log_loss"),
                EACH_SHARD + " by chance": by_shard("baseline_log_loss"),
            },
        ).no_value("For classification"),
        graph(
            "Error against the baselines",
            "Mean absolute error, in the target's unit. Dashed lines always answer the mean or "
            "the previous label. A useful model stays below both.",
            "short",
            {
                EACH_SHARD: by_shard("mean_absolute_error"),
                EACH_SHARD + " {{baseline}}": by_shard("baseline_mean_absolute_error", "baseline"),
                EACH_MEMBER: by_shard("member_mean_absolute_error", "member"),
            },
        ).no_value("For regression and ordinal targets"),
        graph(
            "Hit rate against the baselines",
            "How often an item held out of an event is recommended. Dashed lines recommend the "
            "most popular items: equally many (popular), or as many as are allowed (full).",
            "percentunit",
            {
                EACH_SHARD: by_shard("hit_ratio"),
                EACH_SHARD + " {{baseline}}": by_shard("baseline_hit_ratio", "baseline"),
            },
        ).no_value("For association rules"),
        _worst_classes("Recall", "Share of a class's labels that were predicted."),
        _worst_classes("Precision", "Share of a class's predictions that were right.").span(12),
        graph(
            "Labels learned",
            "Each second. Without labels the scores stand still, and the model goes stale.",
            "ops",
            {"{{model}}": growth("examples_learned")},
            width=12,
        ),
    ]


def drifted() -> list[Panel]:
    gain = f"{by_shard('accuracy_ratio')} - {by_shard('baseline_accuracy_ratio')}"
    return [
        timeline(
            "Drift",
            "Marked from a fall in quality until it recovers or settles. The model's drift topic "
            "says which features moved, and which rules came and went.",
            EACH_SHARD,
            # An episode can be shorter than a step of the graph, or than the scrape interval.
            f"max by ({SHARD}) (max_over_time({of_shard('drift_active')}[{WINDOW}]) "
            f"+ changes({of_shard('drift_episodes_total')}[{WINDOW}])) > bool 0",
            off="steady",
            on="drifting",
        ),
        graph(
            "Lead over the best baseline",
            "Accuracy less that of the better baseline. A drift shows as a dip, and relearning as "
            "the climb out of it.",
            "percentunit",
            {EACH_SHARD: gain},
        ).no_value("For classification"),
        timeline(
            "Learning",
            "A frozen model predicts and is scored, but cannot follow a drift until it is thawed.",
            EACH_SHARD,
            by_shard("frozen"),
            off="learning",
            on="frozen",
        ),
    ]


def rules() -> list[Panel]:
    shares = {
        name.capitalize(): f"max by ({RULE}) ({of_shard(f'rule_{name}_ratio')})"
        for name in ("support", "confidence", "importance")
    }
    top = listing(
        "Top rules",
        "The five that matter most at the end of the time range; for IBLStreams, typical cases. "
        "Support is the share of examples that a rule covers, and confidence the share of those "
        "that it gets right. `driftline rules` prints them all, and whatever … leaves out.",
        rule_text(),
        ["model", "shard", "rank", "rule"],
        shares,
    )
    widths = {"Model": 160, "Shard": 70, "Rank": 70} | dict.fromkeys(shares, 110)
    return [
        narrowed(top, widths).height(12),
        graph(
            "Model size",
            "Rules in the model, or cases for IBLStreams.",
            "short",
            {EACH_SHARD: by_shard("rules")},
            width=12,
        ),
        graph(
            "Ensemble weights",
            "Each member's share of the answers. It follows their recent quality.",
            "percentunit",
            {EACH_SHARD + " {{member}}": by_shard("member_weight_ratio", "member")},
            width=12,
        ).no_value("For the ensemble"),
    ]


def clean() -> list[Panel]:
    rejected = rate(of_model("rejected_records_total"), "cause")
    missing = rate(of_model("missing_values_total"), "field")
    of_input = f"/ on ({MODEL}) group_left {RECORDS}"
    return [
        graph(
            "Rejected records",
            "Share of the input, by cause. The records are on the model's rejected topic.",
            "percentunit",
            {"{{model}} {{cause}}": f"{rejected} {of_input} > 0"},
        ).no_value("None"),
        graph(
            "Missing values",
            "Share of the input without a field, for each model's ten emptiest. With a labels "
            "topic, it is normal for events to lack the target.",
            "percentunit",
            {"{{model}} {{field}}": f"topk by ({MODEL}) (10, {missing} {of_input} > 0)"},
        ).no_value("None"),
        listing(
            "Suspected mistakes",
            "A field that is never present or hardly repeats a value, or labels that look "
            "misconfigured. The service's log explains each.",
            f"group by ({MODEL}, field, problem) "
            f"({of_model('field_problem')} or {of_shard('label_problem')})",
            ["model", "field", "problem"],
            {},
        )
        .no_value("None")
        .span(8),
    ]


def late_labels() -> list[Panel]:
    panels = [
        graph(
            "Labels",
            "Each second, by what became of them. All but `joined` are lost to learning.",
            "ops",
            {"{{model}} {{outcome}}": f"{growth('labels_total', 'outcome')} > 0"},
        ),
        graph(
            "Waiting to be joined",
            "Events without a label so far, and labels that came before their event.",
            "short",
            {
                "{{model}} events": f"sum by ({MODEL}) ({by_shard('pending_events')})",
                "{{model}} labels": f"sum by ({MODEL}) ({by_shard('early_labels')})",
            },
        ),
        graph(
            "Events that got no label",
            "Each second. `defaulted` ones are learned as the default. `withheld` ones may have "
            "lost their label. `evicted` and `unsampled` mean that "
            "labels.max_pending is too small.",
            "ops",
            {"{{model}} {{outcome}}": growth("unlabelled_events_total", "outcome")},
        ),
    ]
    return [panel.no_value("For a labels topic") for panel in panels]


def history() -> list[Panel]:
    panels = [
        graph(
            "Keys remembered",
            "As a share of history.max_keys. At 100%, each new key evicts the longest unseen.",
            "percentunit",
            {EACH_SHARD: f"{by_shard('history_keys')} / {by_shard('history_max_keys')}"},
        ).min(0),
        graph(
            "Keys evicted",
            "Each second. A key that returns after its eviction looks new to the model.",
            "ops",
            {"{{model}}": growth("history_evictions_total")},
        ),
        graph(
            "History's memory",
            "It grows with the keys, up to their limit.",
            "bytes",
            {EACH_SHARD: by_shard("history_size_bytes")},
        ),
    ]
    return [panel.no_value("For entity features") for panel in panels]


def challenger() -> list[Panel]:
    panels = [
        graph(
            "Loss on the same labels",
            "Log loss, or squared error for regression, over up to 131,072 labels whose events "
            "both models answered. Lower is better.",
            "short",
            {EACH_SHARD + " {{role}}": by_shard("compared_loss", "role")},
        ),
        graph(
            "The challenger's loss less the model's",
            "With the ends of its 99% confidence interval. The challenger is better when all three "
            "lines are below 0.",
            "short",
            {EACH_SHARD + " {{estimate}}": by_shard("compared_loss_difference", "estimate")},
        ),
    ]
    version = graph(
        "Model version",
        "It rises when a model is loaded, promoted or reconfigured.",
        "none",
        {EACH_SHARD: by_shard("model_version")},
    )
    return [*(panel.no_value("For a challenger") for panel in panels), version]


def cost() -> list[Panel]:
    # Process metrics carry no model of their own, so they take that of the same target.
    cpu = 'rate(driftline_process_cpu_seconds_total{job=~"$job"}[$__rate_interval])'
    memory = 'driftline_process_resident_memory_bytes{job=~"$job"}'
    of_replica = f"* on (job, instance) group_left (model) group without () ({of_model('ready')})"
    replica = "{{model}} {{instance}}"
    return [
        graph(
            "CPU",
            "Share of one core. Near 100%, a replica is at its limit: add shards.",
            "percentunit",
            {replica: f"{cpu} {of_replica}"},
            width=6,
        ).min(0),
        graph("Memory", "Resident.", "bytes", {replica: f"{memory} {of_replica}"}, width=6),
        graph(
            "Commit time",
            "To write and commit one turn's outputs. It rises when the brokers struggle.",
            "s",
            {"{{model}} p99": quantile(0.99, "transaction_duration_seconds")},
            width=6,
        ),
        graph(
            "Rollbacks",
            "Failed Kafka calls. After each, a replica goes back to its last commit.",
            "ops",
            {"{{model}}": rate(of_model("rollbacks_total"))},
            width=6,
        ),
    ]


def _worst_classes(score: str, meaning: str) -> Panel:
    query = f"bottomk by ({SHARD}) (5, {by_shard(f'{score.lower()}_ratio', 'class')})"
    description = f"{meaning} Shows the five worst classes, which accuracy hides if they are rare."
    lines = {EACH_SHARD + " {{class}}": query}
    return graph(score, description, "percentunit", lines).no_value("For classification")


QUESTIONS = {
    "Is it keeping up?": keeping_up,
    "Is it right?": right,
    "Do decisions and intervals hold?": outputs,
    "Is the challenger better?": challenger,
    "Has the world drifted?": drifted,
    "What are the rules now?": rules,
    "Is the input clean?": clean,
    "Do labels find their events?": late_labels,
    "Does it remember every entity?": history,
    "What does it cost?": cost,
}

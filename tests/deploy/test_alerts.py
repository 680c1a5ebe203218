"""Each alert, firing and staying quiet, as promtool sees it. Series have a sample a minute."""

import json
import re

import pytest

from tests.deploy.manifests import ALERTS, alert_rules
from tests.deploy.tools import ROOT, program, run

MINUTES = 150
LAG, PREDICTIONS = 'lag_seconds{hop="input"}', 'predictions_total{shard="0"}'
ACCURACY, ERROR = 'accuracy_ratio{shard="0"}', 'mean_absolute_error{shard="0"}'
SCORED, LEARNED = 'scored_labels{shard="0"}', 'examples_learned{shard="0"}'
LOG_LOSS, AUC = 'log_loss{shard="0"}', 'auc_ratio{shard="0",class="1"}'
POSITIVES = 'positive_labels{shard="0",class="1"}'
REJECTED = 'rejected_records_total{cause="bad_label"}'
JOINED = 'labels_total{shard="0",outcome="joined"}'
CHECKPOINT = 'checkpoint_age_seconds{shard="0"}'
EVICTED, MAX_KEYS = 'history_evictions_total{shard="0"}', 'history_max_keys{shard="0"}'

HEALTHY = {
    "up{}": "1x150",
    "ready{}": "1x150",
    LAG: "0.1x150",
    PREDICTIONS: "0+600x150",
    "input_records_total{}": "0+600x150",
    REJECTED: "0+1x150",
    LEARNED: "0+600x150",
    SCORED: "5000x150",
    ACCURACY: "0.9x150",
    'baseline_accuracy_ratio{shard="0",baseline="majority"}': "0.6x150",
    'baseline_accuracy_ratio{shard="0",baseline="last"}': "0.7x150",
    LOG_LOSS: "0.02x150",
    'baseline_log_loss{shard="0"}': "0.05x150",
    AUC: "0.9x150",
    POSITIVES: "450x150",
    ERROR: "1x150",
    'baseline_mean_absolute_error{shard="0",baseline="mean"}': "3x150",
    'baseline_mean_absolute_error{shard="0",baseline="last"}': "2x150",
    'frozen{shard="0"}': "0x150",
    CHECKPOINT: "290x150",
}
IDLE = dict.fromkeys([PREDICTIONS, "input_records_total{}", REJECTED, LEARNED], "7x150")
SHARD = {"shard": "0"}

# What differs from a healthy model, and the alerts that then fire, with their extra labels.
SITUATIONS = {
    "healthy": ({}, {}),
    "idle": (IDLE | {LAG: "0x150"}, {}),
    "crashing from the start": (dict.fromkeys(HEALTHY) | {"up{}": "0x150"}, {"Down": {}}),
    "waiting for Kafka": ({"ready{}": "1x140 0x9"}, {"Down": {}}),
    "restarting": ({"ready{}": "1x147 0x2"}, {}),
    "standby down": ({'up{instance="b"}': "0x150"}, {"ReplicaDown": {}}),
    "standby starting": ({'up{instance="b"}': "_x147 0x3"}, {}),
    "only the standby ready": (
        {"ready{}": "1x140 0x9", 'up{instance="b"}': "1x150", 'ready{instance="b"}': "1x150"},
        {"Down": {}},
    ),
    "stuck": (
        {LAG: "0x139 60+60x10", PREDICTIONS: "0+600x139 83400x10"},
        {"Stalled": {}},
    ),
    "falling behind": ({LAG: "0+5x150"}, {"Lagging": {}}),
    "staying behind": ({LAG: "300x150"}, {"Lagging": {}}),
    "catching up": ({LAG: "90000-300x150"}, {}),
    "briefly behind": ({LAG: "0x145 200x4"}, {}),
    "less accurate than a baseline": ({ACCURACY: "0.65x150"}, {"WorseThanBaseline": SHARD}),
    "more error than a baseline": ({ERROR: "2.5x150"}, {"WorseThanBaseline": SHARD}),
    "level with the baselines": ({ACCURACY: "0.695x150", ERROR: "2.01x150"}, {}),
    "wrong about a rare class": ({LOG_LOSS: "0.06x150"}, {"WorseThanBaseline": SHARD}),
    "blind to a rare class": ({LOG_LOSS: "0.05x150", AUC: "0.5x150"}, {"WorseThanBaseline": SHARD}),
    "blind to a few labels of it": ({AUC: "0.5x150", POSITIVES: "11x150"}, {}),
    "poor on few labels": ({ACCURACY: "0.1x150", SCORED: "50x150"}, {}),
    "just after a drift": ({ACCURACY: "0.9x145 0.5x4"}, {}),
    "labels stopped": ({LEARNED: "0+600x60 36000x89"}, {"LabelsDriedUp": {}}),
    "labels stopped, then a new pod": (
        {
            LEARNED: "9x120 stale",
            'examples_learned{shard="0",instance="b"}': "_x121 9x29",
            'ready{instance="b"}': "_x121 1x29",
        },
        {"LabelsDriedUp": {}},
    ),
    "frozen on purpose": ({LEARNED: "9x150", 'frozen{shard="0"}': "1x150"}, {}),
    "labels paused": ({LEARNED: "0+600x120 72000x29"}, {}),
    "labels for one shard of two": ({'examples_learned{shard="1"}': "4x150"}, {}),
    "labels stopped, and silence is accepted": ({JOINED: "9x150"}, {"LabelsDriedUp": {}}),
    "labels wait to be learned": ({JOINED: "0+1x150", LEARNED: "0x150"}, {}),
    "labels find no event": (
        {'label_problem{shard="0",problem="none_joined"}': "1x150"},
        {"LabelsSuspect": {"problem": "none_joined"}},
    ),
    "pending events are sampled": ({'label_problem{shard="0",problem="sampling"}': "1x150"}, {}),
    "bad records": ({REJECTED: "0+30x150"}, {"RejectingRecords": {}}),
    "a burst of bad records": ({REJECTED: "0x146 500x3"}, {}),
    "a misspelled feature": (
        {'field_problem{field="amont",problem="never_present"}': "1x150"},
        {"FieldSuspect": {"field": "amont", "problem": "never_present"}},
    ),
    "labels are silent": (
        {'label_problem{shard="0",problem="silent"}': "1x150"},
        {"LabelsSuspect": {"problem": "silent"}},
    ),
    "recent keys are evicted": (
        {EVICTED: "0+60x150", MAX_KEYS: "1000000x150"},
        {"HistoryEvicting": SHARD},
    ),
    "stale keys are evicted": ({EVICTED: "0+10x150", MAX_KEYS: "1000000x150"}, {}),
    "not saved": ({CHECKPOINT: "0+60x150"}, {"CheckpointStale": SHARD}),
}


def full_name(series):
    name, labels = series.rstrip("}").split("{")
    prefix = "" if name == "up" else "driftline_"
    return f'{prefix}{name}{{job="driftline",model="fraud",{labels}}}'


@pytest.mark.parametrize("situation", SITUATIONS)
def test_just_the_right_alerts_fire(situation, tmp_path):
    changes, expected = SITUATIONS[situation]
    series = [
        {"series": full_name(name), "values": values}
        for name, values in (HEALTHY | changes).items()
        if values
    ]
    firing = []
    for alert, extra in expected.items():
        labels = {"alertname": f"Driftline{alert}", "job": "driftline", "model": "fraud", **extra}
        text = ",".join(f'{name}="{value}"' for name, value in labels.items())
        firing.append({"labels": f"{{{text}}}", "value": 1})
    query = 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})'
    check = {"expr": query, "eval_time": f"{MINUTES}m", "exp_samples": firing}
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "case.yaml").write_text(json.dumps({"rule_files": [str(ALERTS)], "tests": [case]}))
    run(program("promtool"), "test", "rules", tmp_path / "case.yaml")


def test_every_alert_is_shown_firing_and_has_a_runbook_entry():
    names = [rule["alert"] for rule in alert_rules()]
    shown = {f"Driftline{alert}" for _, expected in SITUATIONS.values() for alert in expected}
    assert shown == set(names)
    runbook = (ROOT / "docs" / "runbook.md").read_text()
    assert re.findall(r"^## (Driftline\w+)$", runbook, re.MULTILINE) == names


@pytest.mark.parametrize("rule", alert_rules(), ids=lambda rule: rule["alert"])
def test_every_selector_has_the_job_that_the_chart_replaces(rule):
    assert not re.findall(r'\b(?:driftline_\w+|up)\b(?!\{job="driftline")', rule["expr"])

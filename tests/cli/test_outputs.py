import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from driftline import DriftlineError
from tests.cli.test_evaluate import lines, run, summary
from tests.model.test_ranking import rare_stream

CONFIG = """\
name: m
input: {{topic: t}}
shards: 2
features: {{x: numeric}}
target: {{name: y}}
decision:
  class: {}
  actions: {{review: {{top: 0.05}}}}
"""


@pytest.fixture
def table(tmp_path):
    values, labels = rare_stream(6000)
    rows = [f"{x:.3f},{y}" for x, y in zip(values[:, 0], labels, strict=True)]
    (path := tmp_path / "rare.csv").write_text("\n".join(["x,y", *rows]))
    (tmp_path / "m.yaml").write_text(CONFIG.format(1))
    return path, tmp_path / "m.yaml", labels


@pytest.mark.parametrize(
    "protocol", [(), ("--holdout", "1000,1000"), ("--folds", "2", "--passes", "1")]
)
def test_the_summary_agrees_with_the_predictions(table, tmp_path, protocol):
    (path, config, labels), out = table, tmp_path / "out.jsonl"
    scores = summary(path, "--config", config, "--predictions", out, *protocol)
    scored = [each for each in lines(out.read_text()) if each["prediction"]]
    if "--holdout" in protocol:
        scored = [each for each in scored if each["offset"] // 1000 % 2]
    true = labels[[each["offset"] for each in scored]]
    said = [each["probabilities"].get("1", 0) for each in scored]
    flagged = np.array([each["decision"] == "review" for each in scored])
    assert scores["average_precision"] == pytest.approx(
        average_precision_score(true, said), abs=0.005
    )
    assert scores["auc"] == pytest.approx(roc_auc_score(true, said), abs=0.005)
    assert scores["actions"]["review"]["precision"] == pytest.approx(true[flagged].mean())


def test_a_configs_explain_reaches_the_predictions(table, tmp_path):
    (path, config, _), out = table, tmp_path / "out.jsonl"
    config.write_text(CONFIG.format(1) + "explain: ALL\n")
    run("evaluate", path, "--config", config, "--predictions", out)
    alert = [each for each in lines(out.read_text()) if each["decision"] == "review"][-1]
    odds = alert["probabilities"]["1"] / alert["probabilities"]["0"]
    assert sum(each["weight"] for each in alert["contributions"]) == pytest.approx(np.log(odds))


def test_the_report_leads_with_what_sees_a_rare_class(table):
    report = run("evaluate", table[0], "--config", table[1])
    order = [
        report.index(each) for each in ("average precision", "accuracy", "review", "top: 0.01")
    ]
    assert order == sorted(order)


def test_a_class_that_the_source_lacks_is_refused_with_its_line(table):
    table[1].write_text(CONFIG.format("fraud"))
    with pytest.raises(DriftlineError, match=r"line 7: decision\.class: 'fraud' is no class"):
        run("evaluate", table[0], "--config", table[1])


def test_an_interval_is_for_regression(table):
    scores = summary(table[0], "--target", "x", "--interval", 0.8)
    assert scores["coverage"] == pytest.approx(0.8, abs=0.03)
    with pytest.raises(DriftlineError, match="--interval is for regression"):
        run("evaluate", table[0], "--interval", 0.8)

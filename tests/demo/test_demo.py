import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

from driftline.autoconfig.sample import ColumnChoices
from driftline.cli.terminal import plain_console
from driftline.cli.views.demo_summary import print_summary
from driftline.cli.views.demo_view import SourceView
from driftline.demo import pacing, run, survey
from driftline.demo.run import SourceDemo
from driftline.errors import InputError
from driftline.evaluation.job import Evaluation, Outputs
from driftline.evaluation.setup import learner_options
from tests.streams import mixed_stream

COMMAND = [sys.executable, "-m", "driftline", "demo"]


def job(source, rows=None, **choices):
    return Evaluation(str(source), ColumnChoices(**choices), learner_options(None, None, []), rows)


def finished(demo, predictions=None, meanwhile=lambda: None):
    with demo.running(predictions):
        while demo.advance():
            meanwhile()
    return demo


def messages(path):
    return [json.loads(line) | {"model": None} for line in path.read_text().splitlines()]


def rendered(renderable, width):
    console = plain_console()
    console.width = width
    with console.capture() as captured:
        console.print(renderable)
    return captured.get()


@pytest.fixture
def unpaced(monkeypatch):
    monkeypatch.setattr(pacing, "MIN_RATE", 1e9)


def test_two_demos_at_once_predict_as_the_suggested_command_does(tmp_path):
    arguments = ["agrawal:drift_every=400", "--rows", "1200", "--ignore", "car", "--set", "seed=3"]
    demos = [
        subprocess.Popen(
            [*COMMAND, *arguments, "--predictions", tmp_path / name],
            stdout=subprocess.PIPE,
            text=True,
        )
        for name in "ab"
    ]
    printed, _ = (demo.communicate()[0] for demo in demos)
    assert [demo.returncode for demo in demos] == [0, 0]
    assert "\x1b" not in printed
    assert re.search(r"events .*/s +accuracy .*same-as-last .*majority .* rules", printed)
    assert "at-least-once" in printed
    assert " init --topic " in printed
    suggested = shlex.split(next(line for line in printed.splitlines() if " evaluate " in line))
    subprocess.run([*suggested, "--predictions", tmp_path / "expected"], check=True)
    expected = messages(tmp_path / "expected")
    assert len(expected) == 1200
    assert messages(tmp_path / "a") == messages(tmp_path / "b") == expected


def test_column_options_without_a_source_apply_to_loans():
    printed = subprocess.check_output([*COMMAND, "--rows=200", "--ignore=car"], text=True)
    assert "'decision' from 8 features" in printed


def test_ctrl_c_gives_the_terminal_back_and_summarises():
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "PYTHONUTF8": "1", "COLUMNS": "80", "LINES": "24"}
    with subprocess.Popen(COMMAND, stdout=theirs, stderr=theirs, env=environment) as demo:
        os.close(theirs)
        seen = b""
        while b"Fraud caught" not in seen:
            seen += os.read(ours, 65536)
        demo.send_signal(signal.SIGINT)
        with suppress(OSError):  # How Linux says that the other end has closed.
            while more := os.read(ours, 65536):
                seen += more
    os.close(ours)
    assert demo.returncode == 0
    after_the_view = seen.partition(b"\x1b[?1049l")[2]
    assert b"Interrupted" in after_the_view
    assert b"Traceback" not in seen


def wide_events(random):
    """12 MB of events."""
    columns = {f"reading_number_{n}": random.random(2000) for n in range(150)}
    return pl.DataFrame(columns).with_columns(y=pl.col("reading_number_0") > 0.5)


def sudden_classes(random):
    """15 MB of predictions, which start small."""
    labels = np.append(np.zeros(1000, int), random.integers(200, size=400))
    return pl.DataFrame({"x": labels, "y": [f"{'long name ' * 18}{n}" for n in labels]})


@pytest.mark.parametrize("table", [wide_events, sudden_classes])
def test_nothing_is_lost_when_a_topic_outgrows_the_broker(table, unpaced, tmp_path):
    path = tmp_path / "table.parquet"
    table(np.random.default_rng(0)).write_parquet(path)
    with (tmp_path / "seen").open("wb") as seen:
        assert finished(SourceDemo(job(path)), seen).complete
    job(path).run(Outputs(tmp_path / "expected"))
    assert messages(tmp_path / "seen") == messages(tmp_path / "expected")


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_curve_is_the_rolling_score_of_the_published_predictions(task, unpaced, tmp_path):
    table = mixed_stream(task)
    table.write_parquet(tmp_path / "table.parquet")
    with (tmp_path / "seen").open("wb") as seen:
        scores = finished(SourceDemo(job(tmp_path / "table.parquet")), seen).scores
    labels = table["y"].to_list()
    answers = [message["prediction"] for message in messages(tmp_path / "seen")]
    score = (lambda a, b: abs(a - b)) if task == "regression" else (lambda a, b: a == b)
    labelled = [row for row, label in enumerate(labels) if label is not None]
    previous = dict(zip(labelled[1:], labelled, strict=False))
    assert len(scores.curve) == 150
    for point in scores.curve[10:]:
        rows = [row for row in labelled if point.row - scores.window <= row < point.row]
        model = np.mean([score(labels[row], answers[row]) for row in rows])
        last = np.mean([score(labels[row], labels[previous[row]]) for row in rows])
        assert (point.model, point.baseline) == pytest.approx((model, last))


def test_a_drift_shows_as_a_setback_and_new_rules(monkeypatch):
    monkeypatch.setattr(pacing, "MIN_RATE", 2000)
    demo, views = SourceDemo(job("agrawal:drift_every=4000,noise=0", 8000)), []

    def look():
        if demo.watcher.predicted // 100 > len(views):
            views.append((demo.watcher.predicted, rendered(SourceView(demo).frame(80, 24), 80)))

    finished(demo, meanwhile=look)
    after = [view for rows, view in views if rows > 4000]
    assert any("down from" in view for view in after)
    assert any(re.search(r"^\+ .*salary", view, re.MULTILINE) for view in after)
    assert all(len(view.splitlines()) <= 24 for _, view in views)


def test_users_text_stays_text_and_the_view_fits(tmp_path):
    texts = ["[bold]\x1b[2J\n" + "x" * 150, "[red]" + "語" * 90] * 500
    pl.DataFrame({"c": texts, "[y]\x1b": texts}).write_parquet(tmp_path / "t.parquet")
    demo = finished(SourceDemo(job(tmp_path / "t.parquet")))
    for width, height in (80, 24), (200, 60), (40, 14):
        view = rendered(SourceView(demo).frame(width, height), width)
        assert "[red]" in view
        assert "\x1b" not in view
        assert len(view.splitlines()) <= height


@pytest.mark.parametrize(
    ("module", "limit", "value"), [(run, "SENDING_SECONDS", 0.2), (survey, "MAX_ROWS", 100)]
)
def test_a_source_that_is_too_long_is_cut_and_says_so(module, limit, value, monkeypatch, capsys):
    monkeypatch.setattr(module, limit, value)
    demo = finished(SourceDemo(job("sea")))
    print_summary(SourceView(demo), plain_console(), interrupted=False)
    assert "too long" in capsys.readouterr().out
    assert demo.final_rules.examples_learned == demo.watcher.predicted < 100_000


def test_rejected_events_are_reported_and_do_not_stall_it(unpaced, tmp_path, capsys):
    ids = [None if row % 2 else f"e{row}" for row in range(200)]
    pl.DataFrame({"id": ids, "x": range(200), "y": ["a", "b"] * 100}).write_csv(tmp_path / "t.csv")
    demo = finished(SourceDemo(job(tmp_path / "t.csv")))
    print_summary(SourceView(demo), plain_console(), interrupted=False)
    assert demo.complete
    assert "rejected 100, the first at event 1:" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"task": "regression"}, "is not a number"),
        ({"target": "loan", "task": "classification"}, "more than 256 classes"),
    ],
)
def test_bad_input_is_refused_before_the_stream_starts(choices, cause):
    with pytest.raises(InputError, match=cause):
        SourceDemo(job("agrawal", 1000, **choices))


def test_baskets_are_shown_with_their_hit_rate(unpaced, capsys):
    options = learner_options(None, "armga", [])
    demo = finished(SourceDemo(Evaluation("baskets", ColumnChoices(), options, 3000)))
    print_summary(SourceView(demo), plain_console(), interrupted=False)
    assert demo.complete
    assert " => " in capsys.readouterr().out
    assert "What goes together" in "".join(rendered(SourceView(demo).frame(100, 30), 100))

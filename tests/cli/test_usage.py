import sys
from importlib.metadata import version

import pytest

from driftline.cli import main


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evalute sea", "Did you mean 'evaluate'?"),
        ("evaluate sea --LERNER oga", "--learner"),
        ("evaluate sea --task clasification", "'--task': Did you mean 'classification'?"),
        ("evaluate sea --learner ibl", "Did you mean 'iblstreams'?"),
        ("evaluate sea --set windw=99", "no option 'windw'. Did you mean 'window'?"),
        ("evaluate sea --set Window=many", "window: must be a whole number"),
        ("evaluate sea --learner iblstreams --set weighting=gausian", "Did you mean 'gaussian'?"),
        (
            "produce sea --topic t --kafka sasl.pasword=hunter2",
            "sasl.pasword: librdkafka has no such",
        ),
        ("produce sea --topic t --kafka sasl.password hunter2", "as KEY=VALUE, with no space"),
        ("produce sea --topic t --kafka hunter2==", "no such setting"),
        ("produce sea --topic t --kafka debug=hunter2", "--kafka debug: librdkafka does not"),
    ],
)
def test_a_wrong_option_is_named_and_a_password_is_not(monkeypatch, capsys, arguments, message):
    monkeypatch.setattr(sys, "argv", ["driftline", *arguments.split()])
    with pytest.raises(SystemExit) as ending:
        main()
    printed = capsys.readouterr().err
    assert ending.value.code == 2
    assert message in printed
    assert "hunter2" not in printed


def test_it_tells_its_version(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["driftline", "--version"])
    with pytest.raises(SystemExit) as ending:
        main()
    assert (ending.value.code, capsys.readouterr().out) == (
        0,
        f"driftline {version('driftline')}\n",
    )

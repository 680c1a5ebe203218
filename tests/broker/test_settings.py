import pytest

from driftline.broker.cluster import Cluster
from driftline.broker.settings import expand_variables, parse_settings
from driftline.errors import ConfigError


def test_variables_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("SECRET", r"p$\1{x}")
    settings = {"a": "<${SECRET}>", "b": "$${SECRET}", "c": "$5 ${", "d": 7}
    assert expand_variables(settings) == {"a": r"<p$\1{x}>", "b": "${SECRET}", "c": "$5 ${", "d": 7}


def test_an_unset_variable_is_named(monkeypatch):
    monkeypatch.delenv("SECRET", raising=False)
    with pytest.raises(ConfigError, match=r"kafka\.sasl\.password needs .* SECRET"):
        Cluster({"sasl.password": "${SECRET}"})


@pytest.mark.parametrize("key", ["security.protocol", "debug"])
def test_an_error_names_the_setting_but_not_a_value_from_the_environment(monkeypatch, key):
    monkeypatch.setenv("SECRET", "hunter2,swordfish")
    with pytest.raises(ConfigError, match=key) as refusal:
        Cluster({key: "${SECRET}"}).producer()
    assert "[redacted]" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)
    assert "swordfish" not in str(refusal.value)


def test_an_unknown_setting_is_named():
    with pytest.raises(ConfigError, match=r"bootstrap\.server\b"):
        Cluster({"bootstrap.server": "x"}).consumer("group")


def test_command_line_settings_split_once_and_a_wrong_one_is_not_quoted():
    assert parse_settings(["sasl.password=a=b", "debug="]) == {"sasl.password": "a=b", "debug": ""}
    with pytest.raises(ConfigError, match="KEY=VALUE") as refusal:
        parse_settings(["hunter2"])
    assert "hunter2" not in str(refusal.value)

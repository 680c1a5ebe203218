import logging
import sys

import pytest

from driftline.broker.client_log import ClientLog
from driftline.broker.cluster import Cluster
from driftline.broker.settings import (
    command_line_settings,
    expand_variables,
    parse_settings,
    without_secrets,
)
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


@pytest.mark.parametrize("ending", ["", "\n", "\r\n"])
def test_a_secret_comes_from_a_file_without_its_line_end(tmp_path, ending):
    (tmp_path / "password").write_text(f" p${{X}} {ending}")
    assert expand_variables({"a": f"${{file:{tmp_path}/password}}"}) == {"a": " p${X} "}
    with pytest.raises(ConfigError, match=r"kafka\.a: cannot read .*absent: No such file"):
        expand_variables({"a": f"${{file:{tmp_path}/absent}}"})


def test_options_outrank_a_properties_file_whose_secrets_stay_in_it(tmp_path):
    file = tmp_path / "client.properties"
    file.write_text(
        "\ufeff# Ours\r\nbootstrap.servers=a:1\r\n\r\nclient.id = x\r\nsasl.password=hunter2=#\r\n"
    )
    assert command_line_settings(None, file, None)["bootstrap.servers"] == "a:1"
    settings = command_line_settings("b:2", file, ["client.id=y", "ssl.key.password=swordfish"])
    assert expand_variables(settings) == {
        "bootstrap.servers": "b:2",
        "client.id": "y",
        "sasl.password": "hunter2=#",
        "ssl.key.password": "swordfish",
    }
    assert without_secrets(settings) == settings | {
        "sasl.password": f"${{file:{file}:sasl.password}}",
        "ssl.key.password": "${SSL_KEY_PASSWORD}",
    }


def test_a_wrong_line_of_a_properties_file_is_placed_but_not_quoted(tmp_path):
    (tmp_path / "client").write_text("sasl.username=a\nhunter2\n")
    with pytest.raises(ConfigError, match=r"client, line 2: write key=value, on one line\.$"):
        command_line_settings(None, tmp_path / "client", None)


@pytest.mark.parametrize(
    ("login", "printed"),
    [("ann:hunter2", False), ("hunter2", False), ("ann:${PASSWORD}", True), ("${TOKEN}", True)],
)
def test_a_url_is_printed_only_if_it_spells_out_no_password_or_token(login, printed):
    url = f"https://{login}@registry.example"
    assert without_secrets({"url": url}) == {"url": url if printed else "${URL}"}


def test_the_log_of_the_clients_hides_a_password_in_a_url(caplog):
    url = "https://ann:hunter2@login.example"
    log = ClientLog({"sasl.oauthbearer.token.endpoint.url": url, "bootstrap.servers": "b:1"})
    log.log(logging.ERROR, "%s %s", "OIDC", f"b:1: cannot reach {url}")
    assert caplog.messages == ["OIDC b:1: cannot reach [redacted]"]


def test_the_group_protocol_may_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("PROTOCOL", "Classic")
    assert Cluster({"group.protocol": "${PROTOCOL}"}).setting("group.protocol", "") == "classic"


AWS_TOKENS = {
    "sasl.oauthbearer.metadata.authentication.type": "aws_iam",
    "sasl.oauthbearer.method": "oidc",
    "sasl.oauthbearer.config": "region=eu-west-1,audience=kafka",
}


@pytest.fixture
def no_aws(monkeypatch):
    """Nothing can import AWS's libraries, so nothing can look for credentials."""
    for name in ("boto3", "botocore", "botocore.session", "aws_msk_iam_sasl_signer"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setitem(sys.modules, "confluent_kafka._oauthbearer.aws.aws_autowire", None)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")


@pytest.mark.parametrize(
    "given",
    [
        AWS_TOKENS,
        {"sasl.mechanism": "AWS_MSK_IAM", "security.protocol": "sasl_ssl"},
        {"interceptor.own.setting": "1", "plugin.library.paths": "interceptor"},
    ],
)
def test_settings_are_judged_together_wherever_each_is_given(no_aws, tmp_path, given):
    *lines, option = map("=".join, given.items())
    (file := tmp_path / "client.properties").write_text("\n".join(lines))
    settings = command_line_settings("127.0.0.1:1", file, [option])
    assert settings == {"bootstrap.servers": "127.0.0.1:1", **given}
    assert Cluster(settings).settings == settings


@pytest.mark.parametrize(
    ("line", "option", "cause"),
    [
        ("Security.Protocol=SSL", "sasl.mechanism=aws_msk_iam", "line 1: Security.* be sasl_ssl"),
        ("", "sasl.oauthbearer.metadata.authentication.type=aws_iam", "--kafka .*method oidc"),
        ("linger.ms=5", "LINGER.MS=soon", "--kafka LINGER.MS: "),
    ],
)
def test_settings_that_do_not_go_together_are_placed(no_aws, tmp_path, line, option, cause):
    (file := tmp_path / "client.properties").write_text(line)
    with pytest.raises(ConfigError, match=cause):
        command_line_settings(None, file, [option])


def test_a_client_without_the_library_for_its_tokens_says_what_to_install(no_aws):
    with pytest.raises(ConfigError, match=r"confluent-kafka\[oauthbearer-aws\]"):
        Cluster(AWS_TOKENS).producer()

import subprocess
import sys

import pytest

from driftline.consumer.config import load_config
from driftline.errors import ConfigError

MINIMAL = "name: m\ninput: {topic: t}\nfeatures: {x: numeric}\ntarget: {name: y}\n"
WITH_ID = MINIMAL.replace("topic: t", "topic: t, id: id")


def load(tmp_path, text: str | bytes):
    path = tmp_path / "config.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(path)


def test_defaults_are_one_model_from_the_start_with_metrics_on_loopback(tmp_path):
    config = load(tmp_path, MINIMAL)
    assert (config.shards, config.input.start, config.metrics.host) == (1, "earliest", "127.0.0.1")
    assert config.to_schema().fingerprint == config.fingerprint


def test_names_and_classes_stay_as_typed(tmp_path):
    text = MINIMAL.replace("x:", "on: nominal, 007:").replace(
        "y}", "y, classes: [no, Yes, true, 010]}"
    )
    text += "learner: {window: 1_024}"
    config = load(tmp_path, b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert list(config.features) == ["on", "007"]
    assert config.target.classes == ("no", "Yes", "true", "010")
    assert config.learner.window == 1024


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MINIMAL + "shard: 2", "shard: unknown key"),
        (MINIMAL + "shards: 0", "shards: .* greater than or equal to 1"),
        (MINIMAL + "name: n", "line 5: the key 'name' is given twice"),
        (MINIMAL + "kafka: {client.id: a}", "kafka needs bootstrap.servers"),
        (MINIMAL.replace("topic: t", "topic: m.predictions"), "which this model writes"),
        (MINIMAL.replace("name: m", "name: a/b"), "name: "),
        (MINIMAL.replace("x:", "y:"), "cannot also be a feature"),
        (MINIMAL + "labels: {topic: l}", "labels needs input.id"),
        (WITH_ID + "labels: {topic: t}", "labels.topic cannot be t"),
        (WITH_ID + "labels: {topic: l, default: 0}", "default needs a wait"),
        (WITH_ID + "labels: {topic: l, wait: 30}", "labels.wait: .* with its unit"),
        (WITH_ID + "labels: {topic: l, value: 1, default: '1', wait: 1d}", "must differ"),
        (
            WITH_ID.replace("y}", "y, classes: [a, b]}") + "labels: {topic: l, value: c}",
            "'c' is not",
        ),
        pytest.param(
            MINIMAL.replace("x:", "".join(f"c{n}: numeric, " for n in range(4999)) + "x:"),
            "features: lists 5,000; the limit is 4,096",
            id="too many features",
        ),
        ("", "must hold keys"),
        (b"name: \xff\x00", "UTF-8"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, cause):
    with pytest.raises(ConfigError, match=cause):
        load(tmp_path, text)


@pytest.mark.parametrize("password", ["'hunter2", "[hunter2]", "*hunter2", "!hunter2 x"])
def test_an_error_does_not_quote_a_password(tmp_path, password):
    with pytest.raises(ConfigError) as refusal:
        load(tmp_path, f"{MINIMAL}kafka:\n  bootstrap.servers: b\n  sasl.password: {password}\n")
    assert "hunter2" not in str(refusal.value).replace(str(tmp_path), "")


@pytest.mark.parametrize("setting", [":hunter2", "=hunter2", ": x,hunter2"])
def test_a_password_that_yaml_takes_for_a_key_is_not_quoted_either(tmp_path, setting):
    with pytest.raises(ConfigError, match="needs one value") as refusal:
        load(tmp_path, f"{MINIMAL}kafka: {{bootstrap.servers: b, sasl.password{setting}}}\n")
    assert "hunter2" not in str(refusal.value).replace(str(tmp_path), "")


def test_the_config_loads_without_kafka_or_kernels():
    check = "import sys, driftline.consumer.config; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert not {"confluent_kafka", "numba"} & set(loaded)

import json
import random
import re

import pytest
import yaml

from driftline.consumer.config import load_config
from driftline.errors import ConfigError

CLEAN = """\
name: m
kafka:
  bootstrap.servers: b
  sasl.mechanism: PLAIN
  sasl.password: hunter2
input:
  topic: t
  start: latest
features:
  float: numeric
  Price 💶: nominal
target:
  name: y
  task: ordinal
learner:
  kind: ensemble
  iblstreams:
    k: auto
    max_cases: 128
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        try:
            return load_config(tmp_path / "c.yaml")
        except ConfigError as refusal:
            return str(refusal).replace(f"{tmp_path}/c.yaml", "").lstrip(",: ")

    return load


SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "cr": CLEAN.replace("\n", "\r"),
    "tab indents": CLEAN.replace("  ", "\t"),
    "tabs in one section": CLEAN.replace("  name", "\tname").replace("  task", "\ttask"),
    "one tab among spaces": CLEAN.replace("  bootstrap", "\tbootstrap"),
    "no-break spaces": CLEAN.replace(": ", ":\xa0").replace("  ", "\xa0\xa0"),
    "tabs around values": CLEAN.replace(": ", ":\t").replace("\n", "\t\n"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n \t\n"),
    "document marks": f"---\n{CLEAN}---\n",
    "json": json.dumps(yaml.safe_load(CLEAN), indent="\t"),
    "compact json": json.dumps(yaml.safe_load(CLEAN), separators=(",", ":")),
    "quoted values": re.sub(r": (.+)", r': "\1"', CLEAN),
    "capital keys": re.sub(r"(?m)^ *(?!float)[a-z._]+:", lambda key: key[0].upper(), CLEAN),
    "capital values": re.sub(
        "latest|numeric|nominal|ordinal|ensemble|auto|PLAIN", lambda m: m[0].title(), CLEAN
    ),
    "empty section": f"{CLEAN}metrics:\n  # port: 1\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_config_saved_another_way_is_the_same_config(load, way):
    assert list(load(CLEAN).features) == ["float", "Price 💶"]
    assert load(SAVED[way]) == load(CLEAN)


def test_a_tab_within_a_value_stays_and_a_number_can_be_a_name(load):
    config = load(CLEAN.replace("hunter2", "'a\tb'").replace("topic: t", "topic: 2024"))
    assert (config.kafka["sasl.password"], config.input.topic) == ("a\tb", "2024")


SETTING = "sasl.password: hunter2"


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("topic", "topik", r"line 7: input.topik: unknown key. Did you mean 'topic'\?$"),
        ("max_cases", "max-cases", "line 19: learner.iblstreams.max-cases: .* 'max_cases'"),
        ("  start", "start", "line 8: start: unknown key. It belongs under input"),
        ("latest", "lates", "line 8: input.start: unknown value. Did you mean 'latest'"),
        ("numeric", "number", "line 10: features.float: unknown value. Did you mean 'numeric'"),
        ("ordinal", "x", "line 14: target.task: unknown value. Choose from 'classification', "),
        ("ensemble", "ibl", "line 16: learner.kind: .* Did you mean 'iblstreams'"),
        ("128", "1,5", "line 19: learner.iblstreams.max_cases: must be a whole number"),
        ("  topic: t\n", "", "line 6: input.topic: is required"),
        ("topic: t", "topic: m.log", "line 7: input.topic cannot be m.log"),
        ("name: m", "name: m\nName: n", "line 2: Name: is given twice"),
        ("password", "pasword", "line 5: kafka.sasl.pasword: librdkafka has no such setting"),
        ("PLAIN", "scram-sha512", "line 4: kafka.sasl.mechanism: .* 'SCRAM-SHA-512'"),
        (SETTING, "security.protocol: SASL-SSL", "line 5: kafka.security.protocol: .* not accept"),
        (SETTING, "linger.ms: -1", "line 5: kafka.linger.ms: must be from 0 to 900000"),
        (SETTING, "sasl.jaas.config: x", "line 5: .* for Java clients. .* sasl.username"),
        (SETTING, "sasl.password=x", "line 5: write `key: value`"),
        ("    k: auto\n    max", "\tk: auto\n\tmax", "line 18: .* both tabs and spaces"),
        ("name: m", "name:", "line 1: name: has no value"),
        ("  start", " start", "line 8: .* indented unlike its neighbours"),
        ("hunter2", "'x", "line 20: .* begins on line 5"),
        ("target:", "---\ntarget:", "line 13: a second config"),
        ("topic: t", "{topic: ${T}}", r"line 7: .* \$\{NAME\} needs quotes"),
        ("name: m", "name: &a [*a]", "is nested too deeply"),
    ],
)
def test_a_mistake_has_its_line_its_key_and_the_nearest_spelling(load, right, wrong, message):
    assert re.match(message, load(CLEAN.replace(right, wrong, 1)))


def test_text_in_another_encoding_is_placed(load):
    assert load(CLEAN.replace("💶", "€").encode("cp1252")).startswith("line 11: this is not text")


def test_aliases_cannot_multiply_without_limit(load):
    levels = [f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]" for n in range(1, 30)]
    assert "more than 100,000 values" in load("\n".join(["a0: &a0 [x]", *levels]))


def test_a_damaged_config_loads_or_is_refused_without_its_password(load):
    rng, refused = random.Random(0), 0
    pieces = [*"{}[]:,#&*!|>'\"%@`?=-\\\t\n ", ": ", "\n  ", "<<: ", "!!int ", "!!set ", "~", ""]
    for _ in range(600):
        text = rng.choice([CLEAN, yaml.safe_dump(yaml.safe_load(CLEAN), default_flow_style=True)])
        at = rng.choice([rng.randrange(len(text)), text.index("hunter2") + rng.choice([-2, 0, 7])])
        outcome = load(text[:at] + rng.choice(pieces) + text[at + rng.randrange(2) :])
        refused += isinstance(outcome, str)
        assert "unter2" not in repr(outcome)
    assert 200 < refused < 600

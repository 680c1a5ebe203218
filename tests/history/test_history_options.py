"""The derived features' names, and what a `history` block may not say."""

import subprocess
import sys

import pytest

from driftline.config.base import validated
from driftline.config.history import MAX_ENTITIES, MAX_PAIRS, MIN_KEYS, HistoryOptions
from driftline.errors import ConfigError
from driftline.history.counting import STAMPS_PER_ROW
from driftline.history.features import derived_names, plan_history
from driftline.records.schema import Target

FEATURES = {"card": "entity", "amount": "numeric", "country": "nominal", "at": "timestamp"}


def names(features=FEATURES, target=None, **options):
    options = validated(HistoryOptions, options, "history")
    return derived_names(features, target or Target(name="fraud"), options)


def test_names_say_what_is_computed():
    assert names(windows=["7d", "1h"], pairs=[["country", "card"]]) == [
        "decayed_count(card, 1h)",
        "decayed_count(card, 7d)",
        "seconds_since_last(card)",
        "decayed_mean(amount, card, 1h)",
        "decayed_mean(amount, card, 7d)",
        "amount / decayed_mean(amount, card, 7d)",
        "decayed_rate(fraud, card, 1h)",
        "decayed_rate(fraud, card, 7d)",
        "last(fraud, card)",
        "decayed_count(card & country, 7d)",
        "seconds_since_last(card & country)",
        "decayed_rate(fraud, card & country, 7d)",
        "decayed_rate(fraud, country, 7d)",
        "decayed_count(all events, 1h)",
        "decayed_rate(fraud, all events, 1h)",
    ]


def test_the_order_of_a_config_changes_nothing():
    features = FEATURES | {"shop": "entity", "fee": "numeric"}
    one = names(features, of=["fee", "amount"], pairs=[["shop", "card"], ["card", "country"]])
    backward = dict(reversed(features.items()))
    assert one == names(backward, pairs=[["country", "card"], ["card", "shop"]])


def test_the_largest_plan_has_a_stamp_and_a_slot_for_each_key_of_a_row():
    features = {f"e{n}": "entity" for n in range(MAX_ENTITIES)}
    features |= {f"n{n}": "nominal" for n in range(1000)}
    options = HistoryOptions(pairs=[["e0", f"n{n}"] for n in range(MAX_PAIRS)])
    plan = plan_history(features, Target(name="y", task="regression"), options)
    assert len(plan.groupings) <= min(STAMPS_PER_ROW, MIN_KEYS)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"windows": [f"{n}h" for n in range(1, 10)]}, "windows: lists 9; the limit is 8"),
        ({"windows": []}, "windows: must list at least 1"),
        ({"windows": ["1d", "24h"]}, "windows: lists a length twice"),
        ({"windows": [7]}, "with its unit"),
        ({"of": [f"x{n}" for n in range(9)]}, "of: lists 9; the limit is 8"),
        ({"of": ["amont"]}, "'amont' is not a numeric feature. Did you mean 'amount'"),
        ({"pairs": [["card", f"x{n}"] for n in range(9)]}, "pairs: lists 9; the limit is 8"),
        ({"pairs": [["card", "card"]]}, "two different features"),
        ({"pairs": [["card"]]}, "two different features"),
        ({"pairs": [["card", "country"], ["country", "card"]]}, "lists a pair twice"),
        ({"pairs": [["card", "amount"]]}, "'amount' is not an entity or a nominal"),
        ({"max_keys": 10**9}, "max_keys: must be less than or equal to 20000000"),
        ({"features": {f"e{n}": "entity" for n in range(17)}}, "17 are entities; the limit is 16"),
        ({"features": FEATURES | {"last(fraud, card)": "numeric"}}, "would give a second"),
    ],
)
def test_a_mistake_is_named(given, cause):
    with pytest.raises(ConfigError, match=cause):
        names(**given)


def test_options_and_names_load_no_compiler():
    program = "import sys, driftline.history.features; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0

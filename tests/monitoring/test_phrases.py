import math
from types import SimpleNamespace

import numpy as np
import pytest

from driftline.monitoring.phrases import MAX_PHRASES, OMITTED, POSITIONS, RANKS, Phrasebook


def snapshot(*texts, prediction="yes"):
    return SimpleNamespace(rules=[SimpleNamespace(text=t, prediction=prediction) for t in texts])


def joined(series):
    return "".join(
        words + ("" if math.isnan(number) else np.format_float_positional(number, trim="-"))
        for (_, _, words), number in sorted(series.items())
    )


@pytest.mark.parametrize(
    "text",
    [
        "amount > 912.5 and card.country in {FR, ES} and x1 <= -0.25",
        "zip in {007, 1.50, 75001, 12345678901234567890} and lamp_3 is missing",
        '0.5*x*y - 2*z > 3 or note in {"a\\n{b} if 1", é}',
    ],
)
def test_the_phrases_join_into_the_rule(text):
    series = Phrasebook().top_rules(snapshot(text))
    assert (joined(series), len(series)) == (f"yes if {text}", POSITIONS)


def test_a_long_rule_says_that_it_is_cut():
    text = " and ".join(f"x > {n}" for n in range(40))
    cut = joined(Phrasebook().top_rules(snapshot(text, prediction=1.23456)))
    assert cut.endswith(OMITTED)
    assert f"1.235 if {text}".startswith(cut.removesuffix(OMITTED))


def test_moving_numbers_make_no_new_series():
    book = Phrasebook()
    draws = np.random.default_rng(0).normal(size=(200, 3)) * 10.0 ** np.arange(-8, 10, 6)
    seen = {
        key
        for a, b, weight in draws.tolist()
        for key in book.top_rules(snapshot(*[f"x > {a} and y <= {b}"] * 9, prediction=weight))
    }
    assert len(seen) == RANKS * POSITIONS


def test_endless_categories_make_a_bounded_number_of_labels():
    book = Phrasebook()
    rules = [snapshot(f"user in {{u{n}}}") for n in range(3 * MAX_PHRASES)]
    assert len({words for rule in rules for _, _, words in book.top_rules(rule)}) == MAX_PHRASES
    assert joined(book.top_rules(rules[0])) == "yes if user in {u0}"
    assert joined(book.top_rules(rules[-1])) == f"yes if {OMITTED}"

"""History goes on unchanged after a full save, a save in pieces, and deltas."""

from copy import deepcopy

import numpy as np
import pytest

from driftline.records.metadata import EVENT
from tests.history.logs import (
    FEATURES,
    TARGETS,
    new_history,
    random_batches,
    random_log,
    saved_bytes,
    stored,
)

SIZES = [{"max_keys": 128}, {"max_keys": 900}, {"max_keys": 100_000}]


def long_log(seed, target="undeclared"):
    return random_log(seed, target, count=2500, cards=3000)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("size", SIZES)
def test_a_full_save_between_batches_changes_nothing(target, size):
    steady, restarted = new_history(target, **size), new_history(target, **size)
    for batch in random_batches(long_log(0, target), 0):
        state, restarted = stored(restarted.state()), new_history(target, **size)
        restarted.restore(state)
        np.testing.assert_array_equal(restarted.process(*batch), steady.process(*batch))
    assert saved_bytes(restarted) == saved_bytes(steady)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("size", SIZES)
def test_pieces_taken_while_rows_come_and_then_deltas_give_the_same_history(seed, size):
    live, standby = new_history(**size), new_history(**size)
    log = long_log(seed)
    live.process(*log.part(slice(1000)))
    batches = iter(random_batches(log.part(slice(1000, 2200)), seed, 40))
    for piece in live.pieces(piece_bytes=8000):
        standby.apply_changes(stored(piece))
        live.process(*next(batches))
    for batch in batches:
        live.process(*batch)
        for piece in live.changes(piece_bytes=2000):
            standby.apply_changes(stored(piece))
        assert saved_bytes(standby) == saved_bytes(live)
    rest = log.part(slice(2200, None))
    np.testing.assert_array_equal(standby.process(*rest), live.process(*rest))
    assert saved_bytes(standby) == saved_bytes(live)


def test_a_delta_holds_only_the_keys_seen_since_the_mark():
    history, log = new_history(max_keys=10_000, pairs=[]), long_log(1)
    history.process(*log)
    history.mark()
    history.process(np.ones((4, 1)), np.array([np.nan]), np.array([EVENT]), *[log.clocks[-1:]] * 2)
    assert len(next(history.changes())["slots"]) == len(["stream", "card", "shop", "country"])
    assert len(next(history.changes())["slots"]) == 1


def test_a_lost_last_piece_is_noticed():
    live, standby = new_history(), new_history()
    live.process(*long_log(2))
    for piece in list(live.pieces(piece_bytes=4000))[:-1]:
        standby.apply_changes(piece)
    with pytest.raises(ValueError, match="missing"):
        standby.apply_changes(*live.changes())


def test_a_copy_goes_on_like_its_original():
    history, log = new_history(default="0"), long_log(2)
    history.process(*log.part(slice(2000)))
    copy, rest = deepcopy(history), log.part(slice(2000, None))
    np.testing.assert_array_equal(copy.process(*rest), history.process(*rest))
    assert saved_bytes(copy) == saved_bytes(history)


def test_a_large_table_evicts_exactly_the_longest_unseen():
    history, count = new_history(max_keys=5000, pairs=[]), 40_000
    values, newest_last, known = np.full((4, count), np.nan), {}, []
    values[1] = np.random.default_rng(0).integers(9000, size=count)
    for card in values[1].tolist():
        known.append(newest_last.pop(card, False))
        newest_last[card] = True
        if len(newest_last) > 5000:
            del newest_last[next(iter(newest_last))]
    derived = history.process(values, values[0], np.full(count, EVENT), *np.zeros((2, count)))
    assert (derived[history.names.index("decayed_count(card, 1h)")] > 0).tolist() == known


def test_a_delta_out_of_turn_is_refused():
    live, standby, deltas = new_history(), new_history(), []
    for batch in random_batches(long_log(2), 2, 2):
        live.process(*batch)
        deltas.append(stored(*live.changes()))
    standby.apply_changes(deltas[0])
    with pytest.raises(ValueError, match="missing, or out of order"):
        standby.apply_changes(deltas[2])
    standby.apply_changes(deltas[1])
    with pytest.raises(ValueError, match="missing, or out of order"):
        standby.apply_changes(deltas[0])


@pytest.mark.parametrize(
    ("key", "damage"),
    [
        ("slots", lambda slots: slots + 1),
        ("slots", lambda slots: slots - 1),
        ("slots", lambda slots: slots[::-1]),
        ("slots", lambda slots: slots[1:]),
        ("words", lambda words: words[:, 1:]),
        ("words", lambda words: np.full_like(words, -1)),
        ("stamps", lambda stamps: stamps + 2**40),
        ("stamps", lambda stamps: stamps[None]),
        ("totals", lambda totals: totals[1:]),
        ("totals", lambda totals: totals * [1, 1, 1, 1, -1, 1]),
    ],
)
def test_a_damaged_state_is_refused(key, damage):
    history = new_history()
    history.process(*random_log(3))
    state = stored(history.state())
    with pytest.raises(ValueError, match=r"history|shape"):
        new_history().restore(state | {key: damage(state[key])})


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"windows": ["2h", "1d", "7d", "30d"]}, "other settings"), ({"max_keys": 200}, "max_keys")],
)
def test_a_state_of_other_settings_is_refused(options, cause):
    history = new_history(max_keys=1000)
    history.process(*long_log(4))
    with pytest.raises(ValueError, match=cause):
        new_history(**{"max_keys": 1000} | options).restore(history.state())


def test_after_a_change_of_options_shared_features_carry_on():
    log, features = long_log(5), FEATURES | {"country": "entity"}
    old = new_history(max_keys=10_000)
    new = new_history(
        features=features, max_keys=20_000, windows=["24h", "1h", "5d", "30d"], pairs=[]
    )
    old.process(*log.part(slice(2000)))
    new.take_over(old)
    rest = log.part(slice(2000, None))
    was, now = (dict(zip(each.names, each.process(*rest), strict=True)) for each in (old, new))
    shared = was.keys() & now.keys()
    assert len(shared) > 10
    for name in shared:
        np.testing.assert_array_equal(now[name], was[name], err_msg=name)
    assert np.nanmin(now["decayed_count(shop, 5d)"]) == 0


def test_a_lower_max_keys_keeps_the_keys_seen_last():
    large, small, shrunk = new_history(max_keys=10_000), new_history(), new_history()
    log = long_log(6)
    large.process(*log)
    small.process(*log)
    shrunk.take_over(large)
    kept = (sorted(each.state()["words"][:, 0]) for each in (shrunk, small))
    assert next(kept) == next(kept)
    assert shrunk.status().evictions == large.status().keys - 128


def test_status_follows_the_keys():
    history = new_history(max_keys=900)
    empty = history.status()
    assert history.is_empty
    history.process(*long_log(7))
    full = history.status()
    assert not history.is_empty
    assert (empty.keys, empty.evictions, full.keys) == (0, 0, 900)
    assert 900 * 100 < full.bytes - empty.bytes < 900 * 200

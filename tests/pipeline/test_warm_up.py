"""Compiling the ensemble's members side by side."""

import os
import sys

import pytest

from driftline.pipeline import warm_up


@pytest.mark.parametrize(
    ("cached", "cores", "elsewhere", "here"),
    [
        (True, 8, [], []),
        (False, 1, [], ["iblstreams", "l2gp", "oga"]),
        (False, 2, ["iblstreams"], ["l2gp", "oga"]),
        (False, 8, ["iblstreams", "l2gp"], ["oga"]),
    ],
)
def test_spare_cores_take_the_members_that_are_not_cached(
    cached, cores, elsewhere, here, monkeypatch
):
    start, processes, own = warm_up._compiling_elsewhere, {}, []
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores))
    monkeypatch.setattr(warm_up, "is_cached", lambda task: cached)
    monkeypatch.setattr(warm_up, "_run_learner", own.append)
    monkeypatch.setattr(
        warm_up, "_compiling_elsewhere", lambda kind: processes.setdefault(kind, start(kind))
    )
    warm_up.compile_members.__wrapped__()
    assert {kind: each.returncode for kind, each in processes.items()} == dict.fromkeys(
        elsewhere, 0
    )
    assert own == here


def test_a_python_that_cannot_be_started_is_no_error(monkeypatch, tmp_path):
    own = []
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    monkeypatch.setattr(warm_up, "is_cached", lambda task: False)
    monkeypatch.setattr(warm_up, "_run_learner", own.append)
    warm_up.compile_members.__wrapped__()
    assert own[-1] == "oga"

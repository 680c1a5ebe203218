"""A cached kernel is used exactly as long as nothing that was compiled into it has changed."""

import importlib
import sys
from pathlib import Path

import numba
import pytest

import driftline
from driftline.kernels import cache_key
from driftline.kernels.cache_key import cache_folder, ingredients
from driftline.kernels.random import uniform
from driftline.learners.l2gp.learner import L2gp
from driftline.learners.oga.learner import Oga

PACKAGE = Path(driftline.__file__).parent
SOURCES = {
    "entry": """
from driftline.kernels.jit import kernel
from toy import callee
from toy.limits import LIMIT

@kernel
def run(pair):
    return callee.scaled(pair.first) + LIMIT
""",
    "callee": """
from driftline.kernels.jit import subkernel
from toy.limits import FACTORS

@subkernel
def scaled(number):
    return number * FACTORS[0] + 0
""",
    "limits": """
from collections import namedtuple
import numpy as np

LIMIT, FACTORS, UNUSED = 100, np.array([10]), "unused"
Pair = namedtuple("Pair", "first second")
""",
}


@pytest.fixture
def run_toy(tmp_path, monkeypatch):
    """Installs the toy package in a new place, and gives its answer and whether it compiled."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))

    def run(old="", new=""):
        root = tmp_path / str(len(list(tmp_path.iterdir())))
        (root / "toy").mkdir(parents=True)
        for name, text in {"__init__": "", **SOURCES}.items():
            (root / "toy" / f"{name}.py").write_text(text.replace(old, new))
        monkeypatch.syspath_prepend(root)
        try:
            kernel = importlib.import_module("toy.entry").run
            return kernel(sys.modules["toy.limits"].Pair(1, 2)), not kernel.stats.cache_hits
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
                del sys.modules[name]

    return run


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", (110, False)),
        ('"unused"', '"unrelated"', (110, False)),
        ("= 100", "= 200", (210, True)),
        ("[10]", "[30]", (130, True)),
        ("+ 0", "+ 5", (115, True)),
        ("first second", "second first", (120, True)),
    ],
)
def test_only_a_change_that_is_compiled_in_compiles_again(run_toy, old, new, expected):
    assert run_toy() == (110, True)
    assert run_toy(old, new) == expected


def test_bounds_checked_kernels_are_cached_apart(monkeypatch):
    usual = cache_folder(uniform)
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    assert cache_folder(uniform) != usual


def test_every_compiled_function_is_in_a_key_that_any_process_would_get(monkeypatch):
    modules = [
        importlib.import_module(".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts))
        for file in PACKAGE.rglob("*.py")
        if "kernels.jit import" in file.read_text()
    ]
    compiled = {
        each for module in modules for each in vars(module).values() if hasattr(each, "py_func")
    }
    for species in (Oga.species, L2gp.species):
        compiled |= {species.process_rows, species.measure_window}

    reached, values_read = set(), cache_key._values_read
    monkeypatch.setattr(
        cache_key, "_values_read", lambda each, ours: reached.add(each) or values_read(each, ours)
    )
    monkeypatch.setattr("driftline.kernels.jit.cache_folder", ingredients)
    kernels = [each for each in compiled if hasattr(each._cache, "_folder")]
    parts = set().union(*(each._cache._folder() for each in kernels))

    assert {each.py_func for each in compiled} - reached == set()
    assert "driftline.pipeline.join.matching.LABEL=int 1" in parts
    assert [part for part in parts if " at 0x" in part or str(PACKAGE) in part] == []

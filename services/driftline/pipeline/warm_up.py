"""Compiling or loading a learner's kernels before a stream starts."""

import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import cache, partial
from subprocess import DEVNULL

import numpy as np

from driftline.kernels.numba_internals import is_cached
from driftline.kernels.progress import show_line
from driftline.learners.contract import NO_NOTES
from driftline.learners.registry import new_learner, parse_options
from driftline.pipeline.join.keys import id_keys
from driftline.pipeline.join.options import LabelOptions
from driftline.pipeline.pipeline import Pipeline
from driftline.records.batch import Batch
from driftline.records.metadata import RecordMetadata
from driftline.records.schema import Schema, Target

# The ensemble's members, in the order in which other cores take them. The last two share code.
_MEMBERS = ("iblstreams", "l2gp", "oga")


@cache
def compile_members() -> None:
    """Compile those of the ensemble's members that are not cached, each on a core of its own.

    Whatever another process fails to put in the cache is compiled here when it is first called.
    """
    cold = [kind for kind in _MEMBERS if not is_cached(partial(_run_learner, kind))]
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    delegated = cold[:-1][: cores - 1]
    with ExitStack() as stack:
        processes = []
        for kind in delegated:
            with suppress(OSError):
                processes.append(stack.enter_context(_compiling_elsewhere(kind)))
                stack.callback(processes[-1].kill)
        for kind in cold[len(delegated) :]:
            _run_learner(kind)
        for process in processes:
            show_line("Compiling on the other cores")
            process.wait()
            show_line("")


def _compiling_elsewhere(kind: str) -> "subprocess.Popen[bytes]":
    """Not by multiprocessing, which would run a user's script again or fork its threads."""
    command = [sys.executable or "", "-P", "-m", __name__, kind]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen(command, env=environment, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)


def _run_learner(kind: str) -> None:
    schema = Schema(features={"x": "numeric"}, target=Target(name="y")).with_target()
    learner = new_learner(schema, parse_options({"kind": kind}, "Learner"), 2)
    learner.process(np.zeros((1, 2)), np.arange(2.0), np.arange(2), {}, NO_NOTES)


@cache
def warm_up(
    kind: str, late_labels: bool = False, history: bool = False, outputs: bool = False
) -> None:
    """Run every kernel that a pipeline with this kind of learner will call."""
    if kind == "ensemble":
        compile_members()
    batch = Batch(np.zeros((3, 2)), np.arange(2.0), {})
    metadata = RecordMetadata.of_events(id_keys(["a", "b"]), np.arange(2))
    for variant in ({"search": "genetic"}, {"search": "apriori"}) if kind == "armga" else ({},):
        options = parse_options({"kind": kind, **variant}, "Learner")
        target = Target(name="y") if options.takes_target else None
        pipeline = Pipeline.new(
            Schema(
                features={"at": "timestamp", "x": "entity" if history and target else "numeric"},
                target=target,
                explain=int(kind == "ensemble"),  # Some of its reasons come from terms.
            ),
            options,
        )
        pipeline.process(batch, metadata)
        pipeline.process(batch[np.arange(32) % 2])  # enough for a tree
        if late_labels and target:
            pipeline.expect_labels(LabelOptions())
            pipeline.process(batch, metadata)
        pipeline.model.snapshot()
        if history:
            Pipeline.from_bytes(pipeline.to_bytes())
        pipeline.model.status()
    if outputs and options.takes_target:
        decision = {"class": "0", "actions": {"act": {"top": 0.5}}}
        for given in (
            {"target": {"name": "y"}, "decision": decision},
            {"target": {"name": "y", "task": "regression", "interval": 0.9}},
        ):
            features = dict.fromkeys("abc", "numeric")
            schema = Schema.model_validate({"features": features, "explain": 1, **given})
            Pipeline.new(schema, options).process(batch[np.arange(32) % 2])


if __name__ == "__main__":
    _run_learner(sys.argv[1])

"""What the image's build runs must reach every kernel, or a container would compile the rest."""

import subprocess
import sys

from tests.deploy.tools import ROOT

# In a process of its own, since other tests load kernels too.
LIST_UNUSED = """
import gc, runpy, sys
from numba.core.dispatcher import Dispatcher
from driftline.kernels.numba_internals import _KernelCache

runpy.run_path(sys.argv[1])["run_every_kernel"]()
import driftline.consumer.service, driftline.evaluation.job

kernels = [x for x in gc.get_objects() if isinstance(x, Dispatcher)]
for kernel in kernels:
    if isinstance(kernel._cache, _KernelCache):
        print(kernel.py_func.__module__, kernel.__name__, "ran" if kernel.overloads else "UNUSED")
"""
# Only other kernels call it, and they hold their own copy.
INNER = ["driftline.learners.iblstreams.case_base.axes fit_scales UNUSED"]


def test_the_build_runs_every_kernel():
    script = ROOT / "docker" / "image" / "compile_kernels.py"
    lines = subprocess.check_output([sys.executable, "-c", LIST_UNUSED, script], text=True)
    assert lines.count(" ran") > 50
    assert [line for line in lines.splitlines() if "UNUSED" in line and line not in INNER] == []

import os
import sys

from tests.deploy.tools import run
from tests.manual.pages import ROOT


def test_no_kernel_indexes_outside_an_array():
    """Both settings are part of the cache key. Level 1 is the lowest that numba can cache."""
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "1"}
    run(sys.executable, "-m", "tests.kernels.checked_run", cwd=ROOT, env=os.environ | settings)

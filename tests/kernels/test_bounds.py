import os
import sys

from tests.deploy.tools import run
from tests.manual.pages import ROOT


def test_no_kernel_indexes_outside_an_array():
    """Both settings are part of the cache key. Unoptimised kernels compile much sooner."""
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0"}
    run(sys.executable, "-m", "tests.kernels.checked_run", cwd=ROOT, env=os.environ | settings)

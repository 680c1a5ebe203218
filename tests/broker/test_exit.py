"""Requests that are still on their way must not spoil a clean exit."""

import subprocess
import sys

from tests.kafka.launcher import free_port

# The C library's exit takes two seconds, and the request times out meanwhile.
PROGRAM = """
import ctypes, gc
from driftline.broker.cluster import Cluster
cluster = Cluster({"bootstrap.servers": "127.0.0.1:PORT"})
cluster.admin.describe_cluster(request_timeout=1).add_done_callback(lambda _, held=cluster: None)
libc = ctypes.CDLL(None)
libc["__cxa_atexit"](libc.sleep, ctypes.c_void_p(2), None)
gc.freeze()
"""


def test_answers_that_come_during_exit_do_not_crash_the_process():
    program = PROGRAM.replace("PORT", str(free_port()))
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0

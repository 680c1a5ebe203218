"""Takeover by a standby that follows a large history, at 5,000 events a second.

After kill -9 the clock starts when the group's session has run out, counted from the signal.
"""

import signal
import time

from benchmarks.draining import running_broker
from benchmarks.live_stream import LiveStream
from benchmarks.run import Figures, Run
from benchmarks.sections.handover import scraped
from benchmarks.sections.many_keys import FEATURES, event_maker, write_checkpoint
from benchmarks.sections.takeover import WORKING_SECONDS, time_takeover
from driftline.consumer.membership import SESSION_SECONDS
from tests.consumer.deployment import wait_until

KEYS = 2_000_000
ENDINGS = {"SIGTERM": (signal.SIGTERM, 0), "The session's end": (signal.SIGKILL, SESSION_SECONDS)}


def measure(run: Run) -> Figures:
    keys, found = run.size(KEYS), {}
    settings = {"features": FEATURES, "history": {"max_keys": keys}}
    with running_broker(timers="") as broker, broker.deployment(**settings) as deployment:
        write_checkpoint(deployment, keys // 2)
        owner, stream = deployment.start_replica(), LiveStream(deployment, event_maker(keys))
        wait_until(owner.shards)
        with stream.flowing():
            for ending, (how, session) in ENDINGS.items():
                standby = deployment.start_replica()
                standby.wait_for("Ready")
                time.sleep(WORKING_SECONDS)
                if standby.shards():  # The group may prefer the newcomer.
                    owner, standby = standby, owner
                assert scraped(standby, "follower_restores_total") <= 1, "it could not keep up"
                found[ending] = time_takeover(stream, owner, how) - session
                owner = standby
    return {"keys": {f"{keys:,}": found}}

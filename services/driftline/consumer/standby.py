"""Which shards a replica follows, how fresh its copies are, and handing them to its worker."""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event, Lock

from confluent_kafka import KafkaException

from driftline.broker.cluster import Cluster
from driftline.broker.group_offsets import GroupOffsets, group_offset_reader
from driftline.broker.together import map_together
from driftline.consumer.config import ServiceConfig
from driftline.consumer.follower import Follower
from driftline.consumer.formats import CommitMetadata, from_json
from driftline.consumer.shard import Shard
from driftline.errors import DriftlineError
from driftline.monitoring.status import FollowerStatus

FOLLOW_SECONDS = 0.05
# With nothing to follow, it only makes sure that its own shards are still the latest.
_CONFIRM_SECONDS = 0.25
RETRY_SECONDS = 2.0
# Without `http`, no further shard is followed once the checkpoints of those before it take this.
MAX_FOLLOWED_BYTES = 128 << 20

log = logging.getLogger(__name__)


class Standby:
    """Follows shards that other replicas own, on a thread of its own.

    With `http` it follows all of them. Without, it follows only while the replica owns none.
    """

    def __init__(self, cluster: Cluster, config: ServiceConfig) -> None:
        # The shards that the worker runs.
        self.owned: Mapping[int, Shard] = {}
        self._cluster, self._config = cluster, config
        # Replaced whole, so any thread may read it.
        self._followers: Mapping[int, Follower] = {}
        self._dropped: list[Follower] = []
        # For each shard, the latest time at which it is known to have had all that was committed.
        self._current_at: dict[int, float] = {}
        self._failures: dict[int, tuple[float, str]] = {}
        self._group: GroupOffsets | None = None
        self._connecting, self._stepping = Lock(), Lock()

    def prepare(self) -> None:
        """Follow before joining the group, which may give this replica a shard at once."""
        self.assign(frozenset())
        self.step()
        self.step()  # What came while it restored.

    def assign(self, owned: frozenset[int]) -> None:
        """Make `self.owned` what it has of these shards, up to date, and follow the others."""
        before, held = self._followers, self.owned
        numbers = range(self._config.shards) if self._config.http or not owned else ()
        after = {
            n: before.get(n) or Follower(self._cluster, self._config, n, _let_go(held.get(n)))
            for n in numbers
            if n not in owned
        }
        # In this order, every shard is in one place or the other for a request that looks for it.
        self._followers = {**before, **after}
        followed = sorted(owned & before.keys())
        copies = map_together(lambda n: self._take(n, before[n]), followed)
        taken = dict(zip(followed, copies, strict=True))
        self.owned = {n: shard for n, shard in {**held, **taken}.items() if shard and n in owned}
        self._followers = after
        self._dropped += [follower for n, follower in before.items() if n not in after]

    def step(self) -> None:
        """Catch up with the owners' latest commits. A failure is logged, and tried again later."""
        with self._stepping:
            self._close_dropped()
            if self._followers or (self._config.http and self.owned):
                self._catch_up()

    def _catch_up(self) -> None:
        asked_at, room = time.monotonic(), math.inf if self._config.http else MAX_FOLLOWED_BYTES
        try:
            commits = self._commits(list(range(self._config.shards)))
        except (KafkaException, DriftlineError):  # The main loop meets the same, and reports it.
            return
        for number, shard in self.owned.items():
            if number not in commits or shard.position >= commits[number].log_offset:
                self._current_at[number] = asked_at
        for number, follower in self._followers.items():
            with follower.lock:
                if follower.released or number not in commits.keys() & self._followers.keys():
                    continue
                if room <= 0:
                    follower.forget()
                elif self._advance(number, follower, commits[number]):
                    self._current_at[number] = asked_at
                if follower.shard and follower.shard.manifest:
                    room -= follower.shard.manifest.stored_bytes

    @contextmanager
    def running(self, stop: Event) -> Iterator[None]:
        """Step on a thread. If that fails, `stop` is set, and the error is raised at the end."""
        ended = Event()

        def run() -> None:
            while not ended.wait(FOLLOW_SECONDS if self._followers else _CONFIRM_SECONDS):
                self.step()

        with ThreadPoolExecutor(1, "driftline-standby") as thread:
            outcome = thread.submit(run)
            outcome.add_done_callback(lambda _: stop.set() if outcome.exception() else None)
            try:
                yield
            finally:
                ended.set()
                outcome.result()
                self._dropped += self._followers.values()
                self._close_dropped()
                if self._group:
                    self._group.close()

    def find(self, number: int) -> Shard | str:
        """The shard to answer a request with, or the reason that there is none."""
        follower = self._followers.get(number)
        shard = self.owned.get(number) or (follower and follower.shard)
        if not shard or shard.replaying or shard.discarded or number not in self._current_at:
            _, failure = self._failures.get(number, (0, "it has not been restored yet"))
            return f"shard {number} cannot answer: {failure}"
        lag, http = time.monotonic() - self._current_at[number], self._config.http
        if http and lag > http.max_lag_seconds:
            return f"shard {number} is {lag:.0f} s behind, and http.max_lag is {http.max_lag}"
        return shard

    def problem(self) -> str | None:
        """Why some request would get no answer."""
        found = map(self.find, range(self._config.shards) if self._config.http else ())
        return next((each for each in found if isinstance(each, str)), None)

    def statuses(self) -> dict[int, FollowerStatus]:
        now, current_at = time.monotonic(), self._current_at
        return {
            number: FollowerStatus(now - current_at[number], follower.restores)
            for number, follower in self._followers.items()
            if follower.shard and number in current_at
        }

    def _advance(self, number: int, follower: Follower, commit: CommitMetadata) -> bool:
        failed_at, logged = self._failures.get(number, (-math.inf, ""))
        if time.monotonic() - failed_at < RETRY_SECONDS:
            return False
        try:
            follower.advance(commit)
        except (KafkaException, DriftlineError) as error:
            cause = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            cause = cause.partition(". ")[0]  # The advice is for an owner, where it is final.
            if cause != logged:
                log.warning("Cannot follow the log for now: %s", cause, extra={"shard": number})
            self._failures[number] = time.monotonic(), cause
            return False
        self._failures.pop(number, None)
        return True

    def _take(self, number: int, follower: Follower) -> Shard | None:
        """The copy at the last owner's last commit. Recovery checks it once that one is fenced."""
        with follower.lock, suppress(KafkaException, DriftlineError):
            follower.released = True
            commit = follower.shard and self._commits([number]).get(number)
            if commit and follower.keep_up(commit):
                return follower.shard
        follower.shard = None
        return None

    def _commits(self, numbers: list[int]) -> dict[int, CommitMetadata]:
        topic = self._config.topic("log")
        with self._connecting:
            self._group = self._group or group_offset_reader(self._cluster, self._config.name)
        found = self._group.committed(topic, numbers)
        return {
            number: from_json(each.metadata, CommitMetadata, f"The commit metadata of {topic}")
            for number, each in found.items()
            if each.metadata
        }

    def _close_dropped(self) -> None:
        """Here and not in `assign`, since closing a consumer would delay a takeover."""
        while self._dropped:
            self._dropped.pop().close()


def _let_go(shard: Shard | None) -> Shard | None:
    return shard if shard and shard.stand_by() else None

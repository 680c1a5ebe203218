"""Keeping a copy of a shard that another replica owns, in step with that replica's commits."""

import logging
from threading import Lock

from driftline.broker.cluster import Cluster
from driftline.broker.connection import REQUEST_SECONDS, timed_out
from driftline.consumer.config import ServiceConfig
from driftline.consumer.formats import CommitMetadata
from driftline.consumer.log.reader import LogReader
from driftline.consumer.shard import Shard
from driftline.consumer.state.checkpoints import Checkpoint, read_checkpoint
from driftline.errors import InputError

_FETCH_SECONDS = 0.1

log = logging.getLogger(__name__)


class Follower:
    """Applies one partition of the log, and never past what its owner has committed.

    Another release or another kind of processor may learn differently from the same log. So the
    copy is held against each of the owner's checkpoints, and restored if the two differ.

    Args:
        shard: one that this replica has just given up.
    """

    def __init__(
        self, cluster: Cluster, config: ServiceConfig, number: int, shard: Shard | None = None
    ) -> None:
        self.shard, self.restores = shard, 0
        # Held by whichever thread is advancing it.
        self.lock = Lock()
        # Once set, `shard` is the worker's.
        self.released = False
        self._cluster, self._config, self._number = cluster, config, number
        self._log: LogReader | None = None
        self._in_step = shard is not None

    def advance(self, commit: CommitMetadata) -> None:
        """Bring `shard` to where the owner's was at `commit`. It may be called after an error."""
        try:
            if not self.keep_up(commit):
                self._restore(commit)
        except BaseException:  # The reader may be ahead of `shard`, or in an error.
            self.close()
            raise

    def keep_up(self, commit: CommitMetadata) -> bool:
        """As `advance`, but False if that would take a restore."""
        if not self._in_step or (shard := self.shard) is None:
            return False
        try:
            if shard.manifest is None or shard.manifest.checkpoint != commit.checkpoint:
                manifest = self._checkpoint(commit).manifest
                self._apply(shard, manifest.log_offset)
                if not shard.pass_checkpoint(manifest):
                    return self._out_of_step("it differs from the owner's checkpoint")
            self._apply(shard, commit.log_offset)
        except InputError as error:  # The owner trims the log, whoever still needs it.
            return self._out_of_step(str(error).partition(". ")[0])
        return True

    def forget(self) -> None:
        """Free its memory. The next `advance` restores."""
        self.close()
        self.shard = None

    def close(self) -> None:
        if self._log:
            self._log.close()
        self._log = None

    def _out_of_step(self, reason: str) -> bool:
        log.info("Cannot follow with this copy: %s", reason, extra={"shard": self._number})
        self._in_step = False
        return False

    def _restore(self, commit: CommitMetadata) -> None:
        if self._config.http:  # The old copy answers meanwhile.
            self.close()
        else:
            self.forget()
        shard = Shard.to_follow(self._config, self._number, self._checkpoint(commit))
        self._apply(shard, commit.log_offset)
        self.shard, self._in_step, self.restores = shard, True, self.restores + 1
        log.info("Following the log", extra={"shard": self._number})

    def _checkpoint(self, commit: CommitMetadata) -> Checkpoint:
        return read_checkpoint(self._cluster, self._config, self._number, commit)

    def _apply(self, shard: Shard, stop: int) -> None:
        if self._log is None:
            self._log = LogReader(self._cluster, self._config, [shard.log_start])
        backlog, waited = self._log.backlog, 0.0
        while shard.position < stop:
            if backlog:
                entry, waited = backlog.popleft(), 0.0
                shard.apply(entry.offset, entry.content)
            elif (waited := waited + _FETCH_SECONDS) > REQUEST_SECONDS:
                raise timed_out(f"following {self._config.topic('log')}")
            else:
                self._log.fetch(_FETCH_SECONDS)

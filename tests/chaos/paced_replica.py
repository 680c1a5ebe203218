"""The command line, slowed so that faults find the service at work and its transactions open.

    python -m tests.chaos.paced_replica ALLOWANCE_FILE RECORDS_PER_READ serve CONFIG.yaml

It reads no further while its offset in the input is past the number in ALLOWANCE_FILE.
"""

import sys
import time
from pathlib import Path

from driftline.cli import main
from driftline.consumer.ingest import reader
from driftline.consumer.ingest.merge import NO_RECORDS
from driftline.consumer.ingest.reader import InputReader
from driftline.consumer.state import checkpointer
from driftline.consumer.transaction import TransactionWriter

OPEN_SECONDS = 0.05


def slow_down(allowance: Path, records_per_read: int) -> None:
    read, commit = InputReader.read, TransactionWriter.commit

    def read_if_allowed(reader, wait):
        if reader.positions.get(0, -1) < int(allowance.read_text()):
            return read(reader, wait)
        time.sleep(wait)
        return NO_RECORDS

    def commit_late(writer, offsets):
        writer.wait_for([])
        time.sleep(OPEN_SECONDS)
        commit(writer, offsets)

    InputReader.read, TransactionWriter.commit = read_if_allowed, commit_late
    reader.RECORDS_PER_READ = records_per_read
    # So that a fault is as likely to meet a checkpoint as a replay.
    checkpointer.MIN_REPLAY_SECONDS, checkpointer.REPLAY_TO_SAVE_RATIO = 0.02, 1


if __name__ == "__main__":
    slow_down(Path(sys.argv.pop(1)), int(sys.argv.pop(1)))
    main()

"""The service's first step, without Kafka."""

from confluent_kafka import Message

from driftline.consumer.ingest.merge import InputRecords


def as_read(payloads: list[bytes], headers: list | None = None) -> InputRecords:
    """As one partition's reader would pass them on."""
    return InputRecords.from_messages(
        [
            Message("events", 0, row, None, payload, headers, timestamp=(1, row))
            for row, payload in enumerate(payloads)
        ]
    )

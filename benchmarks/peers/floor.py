"""The least that a Python service can do, with driftline's client settings and no transactions.

Usage: floor.py copy|answer BROKERS INPUT_TOPIC OUTPUT_TOPIC

`copy` passes the bytes on. `answer` decodes each electricity event, and encodes a full prediction
message with a made-up answer.
"""

import sys
from collections import deque
from itertools import repeat

import msgspec
from confluent_kafka import Message, TopicPartition

from driftline.broker.cluster import Cluster
from driftline.broker.reading import take
from driftline.consumer.ingest.reader import RECORDS_PER_READ
from driftline.records.prediction_message import Prediction

FIELDS = [name for name, field in Prediction.model_fields.items() if not field.exclude_if]
Answer = msgspec.defstruct("Answer", FIELDS, gc=False)
Shares = msgspec.defstruct("Shares", ["UP", "DOWN"], gc=False)
SHARES, REASON = Shares(2 / 3, 1 / 3), "nswprice > 0.0625 and period <= 0.75"


def answers(messages: list[Message], decode) -> map:
    ids = [str(event.id) for event in map(decode, map(Message.value, messages))]
    offsets = list(map(Message.offset, messages))
    same = map(repeat, ("UP", SHARES, REASON, "benchmark", 0))
    columns = ids, *same, offsets, repeat(0), offsets, repeat(1)
    return map(msgspec.json.Encoder().encode, map(Answer, *columns))


def main(mode: str, brokers: str, source: str, sink: str) -> None:
    cluster, decode = Cluster({"bootstrap.servers": brokers}), None
    consumer = cluster.consumer(sink)
    producer = cluster.producer({"linger.ms": 100, "queue.buffering.max.messages": 0})
    consumer.assign([TopicPartition(source, 0, 0)])
    while True:
        producer.poll(0)
        if not (messages := take(consumer, RECORDS_PER_READ, 0.05)):
            continue
        if decode is None:
            first = msgspec.json.decode(messages[0].value())
            fields = [(name, type(value)) for name, value in first.items()]
            decode = msgspec.json.Decoder(msgspec.defstruct("Event", fields, gc=False)).decode
        values = answers(messages, decode) if mode == "answer" else map(Message.value, messages)
        deque(map(producer.produce, repeat(sink), values), maxlen=0)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The bytes that a trained model writes to each topic at ten events a second."""

import time
from contextlib import closing

from confluent_kafka import TopicPartition

from benchmarks.draining import running_broker
from benchmarks.run import Figures, Run
from benchmarks.sections.takeover import give_history
from driftline.broker.reading import take
from tests.consumer.deployment import payments

HISTORY, RATE, SETTLING_SECONDS, SECONDS = 20_000, 10, 40, 120
ROLES = "predictions", "rules", "log", "state"


def measure(run: Run) -> Figures:
    with running_broker() as broker, broker.deployment() as deployment:
        give_history(deployment, HISTORY)
        titles = {deployment.input: "The input"}
        titles |= {deployment.config.topic(role): f"`NAME.{role}`" for role in ROLES}
        written = dict.fromkeys(titles, 0)
        producer, counted = broker.cluster.producer(), RATE * run.size(SECONDS)
        events = payments(RATE * run.size(SETTLING_SECONDS) + counted, HISTORY)
        with closing(broker.cluster.consumer("benchmark")) as reader:
            for left, event in zip(range(len(events), 0, -1), events, strict=True):
                if left == counted:
                    places = [TopicPartition(topic, 0) for topic in titles]
                    for place in places:
                        place.offset = reader.get_watermark_offsets(place, 60)[1]
                    reader.assign(places)
                producer.produce(deployment.input, event)
                time.sleep(1 / RATE)
                for message in take(reader, 1000, 0):
                    written[message.topic()] += len(message)
    return {"topics": {titles[t]: {"Bytes an event": n / counted} for t, n in written.items()}}

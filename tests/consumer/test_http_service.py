"""Two `driftline serve` processes on real Kafka, asked over HTTP through a handover."""

import json
from contextlib import closing
from http.client import HTTPConnection

from tests.consumer.deployment import answers, get, payments, wait_until

EVENT = {"id": "asked", "amount": 0.9, "hour": 0.5, "card": {"country": "FR"}}


def ask(replica) -> dict:
    port = replica.wait_for("Answering")["port"]
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", "/predict", json.dumps(EVENT))
        return json.loads(connection.getresponse().read())


def test_both_replicas_answer_as_the_topic_does_and_the_standby_takes_over(deployment):
    deployment.settings["http"] = {"port": 0}
    deployment.settings["features"]["card.country"] = "entity"
    deployment.settings["input"]["time"] = "at"
    events = [json.dumps(json.loads(e) | {"at": n}).encode() for n, e in enumerate(payments(3000))]
    deployment.send(events[:1000])
    replicas = [deployment.start_replica()]
    deployment.wait_for_predictions(1000)
    replicas.append(deployment.start_replica())
    replicas[1].wait_for("Ready")

    deployment.send(events[1000:2000])
    wait_until(lambda: all(ask(each).get("examples_learned") == 2000 for each in replicas))
    asked = list(map(ask, replicas))
    deployment.send([json.dumps(EVENT).encode()])
    deployment.wait_for_predictions(2001)
    assert answers(asked) == 2 * answers(deployment.read("predictions")[-1:])

    standby, owner = sorted(replicas, key=lambda each: bool(each.shards()))
    assert owner.terminate() == 0
    deployment.send(events[2000:])
    deployment.wait_for_predictions(3001)
    assert ask(standby)["examples_learned"] == 3000
    assert get(standby.wait_for("Starting")["port"], "/readyz")[0] == 200
    assert standby.logged("Cannot follow") == []
    assert standby.terminate() == 0

"""What a replica handles and needs with each learner, and what it asks of the broker."""

import tracemalloc
from itertools import islice
from zipfile import ZipFile

from benchmarks.data import LEARNERS, Table
from benchmarks.draining import Broker, events_of, running_broker, serving, settings_for
from benchmarks.java_programs import JavaPrograms
from benchmarks.run import Figures, Grid, Run
from driftline.admin.export import committed_pipeline
from driftline.consumer.config import OWN_TOPICS
from driftline.decoding.events import Decoder
from driftline.pipeline.pipeline import Pipeline
from tests.consumer.deployment import Deployment

EVENTS = 500_000
METERS = {"BytesInPerSec": "Bytes in", "BytesOutPerSec": "Bytes out"}


def traffic(broker: Broker, deployment: Deployment, events: int) -> Grid:
    """For each event, by the broker's own meters."""
    java, agent = JavaPrograms(broker.folder, ["BrokerBytes"]), broker.folder / "agent.jar"
    with ZipFile(agent, "w") as jar:
        jar.write(broker.folder / "BrokerBytes.class", "BrokerBytes.class")
        jar.writestr("META-INF/MANIFEST.MF", "Agent-Class: BrokerBytes\n")
    counts = {
        (at, meter): size for meter, at, size in java.run("BrokerBytes", broker.process, agent)
    }
    topics = {"Your events": deployment.input}
    topics |= {f"`NAME.{role}`": deployment.config.topic(role) for role in OWN_TOPICS}
    return {
        title: {column: counts.get((topic, meter), 0) / events for meter, column in METERS.items()}
        for title, topic in topics.items()
    }


def shard_sizes(deployment: Deployment, table: Table) -> dict[str, float]:
    """Of the model that the service left, once it has been loaded and has gone on learning."""
    config = deployment.config
    saved = committed_pipeline(deployment.cluster, config, 0).to_bytes()
    batch = Decoder(config.to_schema(), "id").decode(list(islice(events_of(table), 4096))).batch
    Pipeline.from_bytes(saved).process(batch)  # Loads the kernels, which all shards share.
    tracemalloc.start()
    model = Pipeline.from_bytes(saved)
    model.process(batch)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return {"MiB a shard": held / 2**20, "Checkpoint, MiB": len(saved) / 2**20}


def measure(run: Run) -> Figures:
    table, events = run.data.table("electricity"), run.size(EVENTS)
    figures: Figures = {"workers": {}, "learners": {}}
    with running_broker() as broker:
        # The first drain only warms the broker.
        for workers, count in ((1, events), (1, 2 * events), (2, 2 * events)):
            with broker.deployment(**settings_for(table), shards=2) as deployment:
                drain = broker.drain(deployment, serving(workers), events_of(table), count)
            figures["workers"][str(workers)] = drain.figures()
        for kind in [*LEARNERS, "armga"]:
            settings = settings_for(table) | {"learner": {"kind": kind}}
            if kind == "armga":
                settings["target"] = None
            with broker.deployment(**settings) as deployment:
                drain = broker.drain(deployment, serving(), events_of(table), events)
                deployment.replicas[0].terminate()
            if kind == "oga":
                figures["traffic"] = traffic(broker, deployment, events)
            figures["learners"][kind] = drain.figures() | shard_sizes(deployment, table)
            figures["learners"][kind]["Broker's µs an event"] = 1e6 * drain.broker_seconds / events
    return figures

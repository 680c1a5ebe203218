"""What a served model is, and how it compares with its challenger. This only reads."""

from pydantic import BaseModel, Field

from driftline.admin.export import committed_pipeline
from driftline.broker.cluster import Cluster
from driftline.broker.connection import attempting
from driftline.consumer.config import ServiceConfig
from driftline.consumer.log.rollout import members_with
from driftline.model.metrics.comparison import PairedScores
from driftline.pipeline.slot import Slot


class ModelReport(BaseModel):
    """A model or a challenger. Its measures cover the recent labels."""

    learner: str
    features: list[str]
    examples_learned: int
    accuracy: float | None
    average_precision: float | None
    mae: float | None
    coverage: float | None

    @classmethod
    def of(cls, slot: Slot) -> "ModelReport":
        status = slot.model.status()
        return cls(
            learner=slot.model.options.kind,
            features=sorted(slot.schema.features),
            examples_learned=status.examples_learned,
            accuracy=status.scores.accuracy,
            average_precision=status.scores.average_precision,
            mae=status.scores.mae,
            coverage=status.scores.coverage,
        )


class ShardReport(BaseModel):
    """One shard, as of its last committed prediction."""

    shard: int
    model_version: int
    has_this_config: bool = Field(description="False while an edit has not reached the model.")
    frozen: bool
    pending_events: int | None = Field(description="Events that wait for a label.")
    model: ModelReport
    challenger: ModelReport | None
    comparison: PairedScores | None


class StatusReport(BaseModel):
    """What `driftline status --json` prints."""

    name: str
    replicas: int = Field(description="The members of the model's consumer group.")
    replicas_with_this_config: int
    shards: list[ShardReport]


def read_status(cluster: Cluster, config: ServiceConfig, shard: int | None = None) -> StatusReport:
    shards = [_shard_report(cluster, config, number) for number in config.chosen_shards(shard)]
    with attempting(f"list the replicas of {config.name}"):
        members = members_with(cluster, config)
    return StatusReport(
        name=config.name,
        replicas=len(members),
        replicas_with_this_config=sum(members),
        shards=shards,
    )


def _shard_report(cluster: Cluster, config: ServiceConfig, number: int) -> ShardReport:
    pipeline = committed_pipeline(cluster, config, number)
    join, challenger = pipeline.join_status(), pipeline.challenger
    return ShardReport(
        shard=number,
        model_version=pipeline.version,
        has_this_config=pipeline.spec == config.spec,
        frozen=pipeline.frozen,
        pending_events=join.pending_events if join else None,
        model=ModelReport.of(Slot(pipeline.schema, pipeline.model, None)),
        challenger=ModelReport.of(challenger.slot) if challenger else None,
        comparison=pipeline.comparison(),
    )

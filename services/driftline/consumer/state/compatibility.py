"""Whether a saved model can go on under a config."""

from driftline.consumer.config import ServiceConfig
from driftline.consumer.state.checkpoints import Checkpoint
from driftline.errors import ConfigError
from driftline.pipeline.pipeline import Pipeline
from driftline.pipeline.storage import change_of_kind


def pipeline_of_checkpoint(config: ServiceConfig, checkpoint: Checkpoint) -> Pipeline:
    """Its pipeline, with the tables still to be restored."""
    stored, pipeline = checkpoint.manifest, Pipeline.from_bytes(checkpoint.model)
    difference = _difference(config, pipeline)
    if stored.shards != config.shards:
        difference = f"shards was {stored.shards} and is now {config.shards}"
    elif stored.shards > 1 and stored.shard_by != config.shard_by:
        was, now = (field or "the id" for field in (stored.shard_by, config.shard_by))
        difference = f"shard_by was {was} and is now {now}"
    if difference:
        raise ConfigError(
            f"The saved model does not fit this config: {difference}. Undo the change, or choose "
            "another name, or start afresh with `driftline reset`."
        )
    pipeline.frozen = stored.frozen
    return pipeline


def model_to_load(config: ServiceConfig, saved: bytes) -> Pipeline:
    """A file's model, under the config's learner options and without its waiting events."""
    pipeline = Pipeline.from_bytes(saved)
    if difference := _difference(config, pipeline):
        raise ConfigError(
            f"The file's model does not fit this config: {difference}. `driftline evaluate "
            "--config CONFIG.yaml --save FILE` trains one that does."
        )
    if not pipeline.model.examples_learned:
        raise ConfigError("The file's model has learned nothing, so it would answer only null.")
    if pipeline.model.options != config.learner:
        pipeline.retune(config.learner)
    pipeline.expect_labels(None)
    return pipeline


def _difference(config: ServiceConfig, pipeline: Pipeline) -> str | None:
    other_kind = change_of_kind(pipeline.model.options, config.learner)
    return other_kind or config.difference_from(pipeline.schema)

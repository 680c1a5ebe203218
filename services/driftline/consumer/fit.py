"""Whether a saved model can go on under a config."""

from driftline.consumer.checkpoints import Checkpoint
from driftline.consumer.config import ServiceConfig
from driftline.errors import ConfigError
from driftline.model.base import change_of_kind
from driftline.model.models import AnyModel, model_from_bytes


def model_of_checkpoint(config: ServiceConfig, checkpoint: Checkpoint) -> AnyModel:
    stored, model = checkpoint.manifest, model_from_bytes(checkpoint.model)
    difference = _difference(config, model)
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
    model.frozen = stored.frozen
    return model


def model_to_load(config: ServiceConfig, saved: bytes) -> AnyModel:
    """With the config's learner options, whichever it was trained under."""
    model = model_from_bytes(saved)
    if difference := _difference(config, model):
        raise ConfigError(
            f"The file's model does not fit this config: {difference}. `driftline evaluate "
            "--config CONFIG.yaml --save FILE` trains one that does."
        )
    return model if model.options == config.learner else model_from_bytes(saved, config.learner)


def _difference(config: ServiceConfig, model: AnyModel) -> str | None:
    return change_of_kind(model.options, config.learner) or config.difference_from(model.schema)

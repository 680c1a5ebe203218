"""The Pipeline, which takes a shard's records through the label join and the model."""

"""The learning service: its config, worker loop, ingest, shards and checkpoints."""

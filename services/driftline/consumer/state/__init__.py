"""The records of the state topic: checkpoints, and a copy of the offsets."""

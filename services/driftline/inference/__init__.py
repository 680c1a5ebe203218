"""Feature types, the target and the task, read from a sample of rows."""

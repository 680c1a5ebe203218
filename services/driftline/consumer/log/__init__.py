"""The records of the log topic, and reading them back in order."""

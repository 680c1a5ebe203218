"""Choosing feature types, the target and the task from a sample of rows."""

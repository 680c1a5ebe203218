"""Validated settings, and reading them from a file."""

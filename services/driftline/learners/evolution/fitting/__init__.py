"""The window of examples, and fitting rule weights to it."""

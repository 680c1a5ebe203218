"""The replay service: rows of a file or generator, sent to a topic as JSON."""

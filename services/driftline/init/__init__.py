"""`driftline init`: samples a topic or a source, and writes a config for it."""

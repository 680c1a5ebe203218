"""The first hop: reading events and labels, decoding them, and writing them to the log."""

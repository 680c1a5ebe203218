"""`init`: from a sample of a topic or file to a config."""

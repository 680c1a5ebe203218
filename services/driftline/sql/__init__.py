"""A snapshot's rules as one SELECT."""

"""The classes that Python programs import from `driftline`."""

"""How full a history is, for metrics. Importing this loads no kernel."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class HistoryStatus:
    """How full a history is."""

    keys: int
    max_keys: int
    evictions: int
    bytes: int

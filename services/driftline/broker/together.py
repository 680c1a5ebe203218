"""Waiting for many of Kafka's answers at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

# Each call may hold a client, with a thread and a socket for each broker that it uses.
MAX_CALLS = 32

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_together(call: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map` on threads. The first failure in order is raised, once no call is running."""
    if len(items) < 2:
        return list(map(call, items))
    with ThreadPoolExecutor(MAX_CALLS, "driftline-together") as threads:
        return list(threads.map(call, items))

"""Keeping the text of category codes for as long as the codes are held, and no longer."""

from collections.abc import Callable, Iterable

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftline.records.categories import category_code

Names = dict[float, str]
# Gives every code that the store's owner holds. It may be slow, so it is seldom called.
Held = Callable[[], NDArray[np.float64]]


def names_of(codes: NDArray[np.float64], names: Names) -> Names:
    return {code: names[code] for code in np.unique(codes).tolist() if code in names}


class NameStore:
    """The text of the category codes that its owner holds."""

    def __init__(self) -> None:
        self.names: Names = {}
        self._limit = 0

    def prune(self, held: Held, spare: int) -> None:
        """Drop unused names once they have doubled, into a new dict: lazy text needs the old."""
        if len(self.names) > self._limit:
            self.names = names_of(held(), self.names)
            self._limit = 2 * len(self.names) + spare

    def saved(self, held: Held) -> list[str]:
        return list(names_of(held(), self.names).values()) if self.names else []

    def state(self, held: Held) -> NDArray[np.uint8]:
        """The names of the held codes as one array, for `restore_state`."""
        return np.frombuffer(msgspec.json.encode(self.saved(held)), np.uint8)

    def restore_state(self, state: NDArray[np.uint8]) -> None:
        self.restore(msgspec.json.decode(state.tobytes(), type=list[str]))

    def restore(self, saved: Iterable[str]) -> None:
        for name in saved:
            category_code(name, self.names)

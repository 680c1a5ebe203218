"""The newest events."""

import numpy as np

from driftline.kernels.types import Floats, Integers
from driftline.learners.armga.items import BASKET
from driftline.records.batch import Baskets, Batch


class EventWindow:
    """The newest events. The pieces are joined and trimmed only when someone looks."""

    def __init__(self, kinds: Integers, size: int) -> None:
        self._basket_columns, self._size = np.flatnonzero(kinds == BASKET), size
        self._values, self._codes = [np.empty((len(kinds), 0))], [np.empty(0)]

    def add(self, values: Floats, basket_codes: Floats) -> None:
        self._values.append(values.copy())
        self._codes.append(basket_codes.copy())

    def events(self) -> Batch:
        """The events, oldest first and without names."""
        pieces, room = [], self._size
        for piece in reversed(self._values):
            pieces.append(piece[:, max(0, piece.shape[1] - room) :])
            room -= pieces[-1].shape[1]
        values = np.ascontiguousarray(np.hstack(pieces[::-1]))
        codes, baskets = np.concatenate(self._codes), None
        for column in self._basket_columns:
            codes = codes[len(codes) - int(np.nansum(values[column])) :]
            baskets = Baskets.of(values[column], codes)
        self._values, self._codes = [values], [codes]
        return Batch(values, np.full(values.shape[1], np.nan), {}, baskets)

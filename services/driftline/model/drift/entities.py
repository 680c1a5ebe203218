"""Which keys of an entity feature have gone wrong, and whether they are back."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from driftline.kernels.types import Floats, State
from driftline.learners.contract import restored
from driftline.model.drift.keys import KEY, MAX_KEYS, REVIEWS, SUSPECT, watch_keys
from driftline.model.drift.segments import INSPECT_EVERY
from driftline.records.batch import RowContext
from driftline.records.categories import are_named, category_name
from driftline.records.drift import EntityFall, KeyFall
from driftline.records.names import NameStore, names_of

_MOST_NAMED = 50
_FEW = 0.25  # of the keys
_PATIENCE = 8  # labels a key
_NEARLY_BACK = 1.5  # times their usual loss


class EntityWatch:
    """Watches the keys of one feature."""

    def __init__(self, feature: str, regression: bool) -> None:
        self._feature, self._regression = feature, regression
        self._table, self._status = np.zeros(MAX_KEYS, KEY), np.zeros(1, REVIEWS)
        self._kept = NameStore()

    def falls(
        self, context: RowContext, labels: Floats, served: Floats, positions: Floats
    ) -> Iterator[tuple[int, int, EntityFall]]:
        """For each alarm: the row after it, about where the fall began, and the keys."""
        codes, habits = context.entities[self._feature]
        admitted, row = np.zeros(len(labels), bool), 0
        columns = codes, habits, labels, served, positions, context.spelled, admitted
        while True:
            row = watch_keys(self._table, self._status, self._regression, *columns, row)
            if admitted.any():
                self._kept.names.update(names_of(codes[admitted], context.names))
                self._kept.prune(self._codes_held, MAX_KEYS)
            if not row:
                return
            if fall := self._fall(positions[row - 1]):
                yield row, *fall

    def _fall(self, now: float) -> tuple[int, EntityFall] | None:
        table, status = self._table, self._status[0]
        levels = np.where(status["alarms"] > 0, status["alarms"], np.inf)
        # A suspect that never comes again would be named at every later alarm.
        present = (table["seen"] > 0) & (now - table["seen"] < max(2 * status["keys"], 256))
        fresh = present & (table["evidence"] >= levels).any(axis=1) & (table["named"] == 0)
        if not fresh.any():
            return None
        table["named"][fresh] = 1
        evidence = table["evidence"].max(axis=1)
        wrong = np.flatnonzero(fresh | (present & (table["named"] > 0) & (evidence >= SUSPECT)))
        few = len(wrong) <= max(1, _FEW * status["keys"])
        keys = []
        for key in table[wrong[np.argsort(-evidence[wrong], kind="stable")][: _MOST_NAMED * few]]:
            losses = key["usual_loss"], key["recent_loss"]
            before, now = losses if self._regression else (1 - loss for loss in losses)
            name = category_name(key["code"], self._kept.names)
            keys.append(KeyFall(key=name, before=before, now=now))
        fall = EntityFall(
            feature=self._feature, wrong=len(wrong), watched=int(status["keys"]), keys=keys
        )
        return int(np.median(table["onset"][fresh])), fall

    def ending(self, labels_since: int) -> Literal["recovered", "settled"] | None:
        """How the named keys' fall has ended, if it has."""
        named = self._table[self._table["named"] > 0]
        if named["recent_loss"].sum() <= _NEARLY_BACK * named["usual_loss"].sum():
            return "recovered"
        patience = max(INSPECT_EVERY, _PATIENCE * self._status[0]["keys"])
        return "settled" if labels_since >= patience else None

    def close(self) -> None:
        """Learn afresh what is usual for the named keys."""
        named = self._table["named"] > 0
        for field in ("labels", "evidence", "forecasts", "named"):
            self._table[field][named] = 0

    def _codes_held(self) -> Floats:
        codes: Floats = self._table["code"][self._table["seen"] > 0]
        return codes

    def state(self) -> State:
        places = np.flatnonzero(self._table["seen"])
        return {
            "places": places,
            "keys": self._table[places].view(np.float64),
            "status": self._status.view(np.float64),
            "names": self._kept.state(self._codes_held),
        }

    def restore(self, state: State) -> None:
        places, status = state["places"].astype(np.intp), self._status.view(np.float64)
        keys = restored(state["keys"], np.zeros(len(places), KEY).view(np.float64))
        self._table[places], status[:] = keys.view(KEY), restored(state["status"], status)
        self._kept.restore_state(state["names"])
        moderate = (np.abs(np.append(keys, status)) < 1e40).all()
        if not (moderate and are_named(self._codes_held(), self._kept.names)):
            raise ValueError("an entity's drift test makes no sense")

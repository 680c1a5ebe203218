"""The join, a record at a time, in dictionaries. It neither samples nor forgets finished ids."""

import math
from collections import Counter


class NaiveJoin:
    def __init__(self, wait=math.inf, default=None, limit=math.inf):
        self.wait, self.default, self.limit = wait, default, limit
        self.events, self.early, self.finished = {}, {}, {}
        self.counts = Counter()
        self.rows = []  # (the event's record number, its target or None, whether that is late)

    def take(self, record, key, time, is_label, target):
        for old in [k for k, event in self.events.items() if time - event["time"] > self.wait]:
            self._end(old, "expired")
        for old in [k for k, (since, _) in self.early.items() if time - since > self.wait]:
            self._give_up(old)
        if is_label:
            self._label(key, time, target)
        else:
            self._event(record, key, time, target)
        if len(self.events) > self.limit:
            self._end(next(iter(self.events)), "evicted")
        if len(self.early) > self.limit:
            self._give_up(next(iter(self.early)))

    def _event(self, record, key, time, target):
        self.rows.append((record, target, False))
        _, early = self.early.pop(key, (None, None))
        self.counts["events_repeated"] += key in self.events
        if target is not None:
            self.counts["labels_duplicate"] += early is not None
            self.events.pop(key, None)
            self.finished[key] = "duplicate"
        elif key not in self.events:
            self.events[key] = {"record": record, "time": time, "label": None}
            if early is not None:
                self._label(key, time, early)

    def _label(self, key, time, target):
        if key in self.events and self.events[key]["label"] is None:
            self.counts["labels_joined"] += 1
            self.events[key]["label"] = target
            if self.default is None:
                self._end(key, None)
        elif key in self.events or key in self.early:
            self.counts["labels_duplicate"] += 1
        elif key in self.finished:
            self.counts[f"labels_{self.finished[key]}"] += 1
        else:
            self.early[key] = time, target

    def _end(self, key, cause):
        event = self.events.pop(key)
        label = self.default if event["label"] is None else event["label"]
        if label is not None:
            self.rows.append((event["record"], label, True))
        if event["label"] is None:
            self.counts[f"events_{cause if label is None else 'defaulted'}"] += 1
        self.finished[key] = "expired" if event["label"] is None else "duplicate"

    def _give_up(self, key):
        del self.early[key]
        self.counts["labels_unknown"] += 1

"""The join, a record at a time, in dictionaries.

It neither samples, nor forgets finished ids, nor notices silence.
"""

import math
from collections import Counter

from tests.pipeline.naive_clock import DAY, NaiveClock


class NaiveJoin:
    def __init__(self, wait=math.inf, default=None, limit=math.inf):
        self.wait, self.default, self.limit = wait, default, limit
        self.events, self.early, self.finished = {}, {}, {}
        self.counts, self.clock = Counter(), NaiveClock(DAY if wait == math.inf else wait)
        self.rows = []  # (the event's record number, its target or None, whether that is late)

    def take(self, record, key, time, is_label, target):
        before = self.clock.time
        self.clock.take(time)
        now, time = self.clock.time, self.clock.arrival
        for event in self.events.values():
            event["untimed"] |= now < before and event["time"] > time
            event["time"] = min(event["time"], time)
        self.early = {k: (min(since, time), label) for k, (since, label) in self.early.items()}
        for old in [k for k, event in self.events.items() if now - event["time"] > self.wait]:
            self._end(old, "expired")
        for old in [k for k, (since, _) in self.early.items() if now - since > self.wait]:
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
        held = None
        if self.default is not None:
            held, target = None if target == self.default else target, None
        self.rows.append((record, target, False))
        _, early = self.early.pop(key, (None, None))
        self.counts["events_repeated"] += key in self.events
        if target is not None:
            self.counts["labels_duplicate"] += early is not None
            self.events.pop(key, None)
            self.finished[key] = "duplicate"
        elif key not in self.events:
            self.events[key] = {"record": record, "time": time, "label": held, "untimed": False}
            if early is not None:
                self._label(key, time, early)
        elif self.events[key]["label"] is None:
            self.events[key]["label"] = held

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
        if event["untimed"] and self.default is not None:
            self.counts["events_withheld"] += 1
        elif label is None:
            self.counts[f"events_{cause}"] += 1
        else:
            self.rows.append((event["record"], label, True))
            self.counts["events_defaulted"] += event["label"] is None
        self.finished[key] = "expired" if event["label"] is None else "duplicate"

    def _give_up(self, key):
        del self.early[key]
        self.counts["labels_unknown"] += 1

"""History's slow twin. It keeps every record of every key, and computes a feature from its name."""

import math
import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from driftline.records.categories import OVERLONG

UNITS = {"s": 1e3, "m": 6e4, "h": 36e5, "d": 864e5}
PRIOR_LABELS = 2
NAME = re.compile(r"(?:(\w+) / )?(\w+)\((.*)\)")
SEASONS = {
    "same hour of day": lambda time: time.hour,
    "same weekday": lambda time: time.weekday(),
    "same hour of week": lambda time: (time.weekday(), time.hour),
}


class Past:
    def __init__(self):
        self.events = []  # (clock, fields)
        self.tallies = defaultdict(list)  # by window: (clock, label, times that it counts)
        self.labels = []  # (event time, place in the log, label)


class NaiveHistory:
    """`outcome(subject, label)` is the number that a name's subject makes of a label."""

    def __init__(self, names, target, outcome, max_keys, default=None):
        self.features = [self.parse(name) for name in names]
        self.target, self.outcome, self.max_keys, self.default = target, outcome, max_keys, default
        self.groups = list(dict.fromkeys(feature["group"] for feature in self.features))
        self.counted = {each["group"] for each in self.features if each["what"] == "decayed_count"}
        self.windows = {feature["window"] for feature in self.features} - {None}
        self.stream, self.keys = Past(), {}  # longest unseen first
        self.evictions = self.place = 0

    @staticmethod
    def parse(name):
        numerator, what, arguments = NAME.fullmatch(name).groups()
        parts = arguments.split(", ")
        window = parts.pop() if what.startswith("decayed") else None
        subject = None if what in ("decayed_count", "seconds_since_last") else parts.pop(0)
        length = window and float(window[:-1]) * UNITS[window[-1]]
        parsed = {"what": what, "subject": subject, "window": length, "numerator": numerator}
        return parsed | {"group": tuple(parts)}

    def key(self, group, fields, time):
        values = [] if group[0] == "all events" else [fields[n] for n in group[0].split(" & ")]
        if any(math.isnan(value) or value == OVERLONG for value in values):
            return None
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time)
        return group, *values, *(SEASONS[season](moment) for season in group[1:])

    def past(self, key):
        return self.stream if key == (("all events",),) else self.keys.get(key) or Past()

    def read(self, fields, clock, time):
        time = time if time <= clock else clock
        keys = {group: self.key(group, fields, time) for group in self.groups}
        return [
            self.value(each, self.past(key), fields, clock)
            if (key := keys[each["group"]])
            else None
            for each in self.features
        ]

    def value(self, feature, past, fields, clock):
        what, subject, window = feature["what"], feature["subject"], feature["window"]
        if what == "decayed_count":
            return sum(math.exp((then - clock) / window) for then, _ in past.events)
        if what == "seconds_since_last":
            return (clock - past.events[-1][0]) / 1000 if past.events else None
        if what == "last":
            return self.outcome(subject, max(past.labels)[2]) if past.labels else None
        if subject in fields:
            known = [(then, each[subject]) for then, each in past.events]
            known = [(then, value) for then, value in known if not math.isnan(value)]
            weights = [math.exp((then - past.events[-1][0]) / window) for then, _ in known]
            if sum(weights) < 1e-20:
                return None
            mean = sum(w * value for w, (_, value) in zip(weights, known, strict=True)) / sum(
                weights
            )
            return mean if not feature["numerator"] else fields[subject] / mean if mean else None
        if what == "decayed_mean":
            return self.label_mean(past, subject, window)
        if (prior := self.label_mean(self.stream, subject, max(self.windows))) is None:
            return None
        if past is not self.stream or window != max(self.windows):
            total, weight = self.tally(past, subject, window, clock)
            prior = (total + PRIOR_LABELS * prior) / (weight + PRIOR_LABELS)
        return min(1, max(0, prior))

    def label_mean(self, past, subject, window):
        if not past.tallies[window]:
            return None
        total, weight = self.tally(past, subject, window, past.tallies[window][-1][0])
        return total / weight

    def tally(self, past, subject, window, clock):
        """The labels' decayed sum and weight."""
        terms = past.tallies[window]
        weights = [times * math.exp((then - clock) / window) for then, _, times in terms]
        outcomes = [self.outcome(subject, label) for _, label, _ in terms]
        return sum(w * y for w, y in zip(weights, outcomes, strict=True)), sum(weights)

    def add(self, past, clock, label, is_report):
        """A report replaces up to one default."""
        for window in self.windows:
            terms = past.tallies[window]
            if is_report:
                standing = sum(times * math.exp((at - clock) / window) for at, _, times in terms)
                terms.append((clock, self.default, -min(1, standing)))
            terms.append((clock, label, 1))

    def count(self, fields, label, is_event, clock, time, frozen=False):
        time, self.place = time if time <= clock else clock, self.place + 1
        label, default = (None, None) if frozen else (label, self.default)
        teaches = label is not None or (is_event and default is not None)
        for group in self.groups if is_event or teaches else ():
            key = self.key(group, fields, time)
            if not key or not (teaches or group in self.counted or key in self.keys):
                continue
            past = self.past(key)
            if past is not self.stream:
                self.keys.pop(key, None)
                self.keys[key] = past
            if is_event:
                past.events.append((clock, fields))
            if label is not None:
                past.labels.append((time, self.place, label))
            if teaches and is_event:
                self.add(past, clock, default if label is None else label, False)
            elif teaches and (default is None or self.differs(label, default)):
                self.add(past, clock, label, default is not None)
        while len(self.keys) > self.max_keys:
            del self.keys[next(iter(self.keys))]
            self.evictions += 1

    def differs(self, label, other):
        subjects = {
            each["subject"] for each in self.features if self.target in str(each["subject"])
        }
        return any(self.outcome(name, label) != self.outcome(name, other) for name in subjects)

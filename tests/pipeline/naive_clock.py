"""The stream clock, from a list of the records that are ahead of it."""

from itertools import pairwise

DAY = 86_400_000


class NaiveClock:
    def __init__(self, horizon):
        self.horizon, self.tolerance = horizon, max(1, horizon / 100)
        self.time = self.recent = self._settled_strays = 0
        self._ahead, self._long_jump, self._back = [], None, 0

    @property
    def arrival(self):
        return self._ahead[-1] if self._ahead else self.time

    @property
    def strays(self):
        falls = sum(later < earlier - self.tolerance for earlier, later in pairwise(self._ahead))
        return self._settled_strays + falls

    def take(self, time):
        if time < 0:
            return
        self.recent += 1
        self._rewind_for(time)
        if time < self.time - self.tolerance:
            return
        if time <= self.time + self.tolerance:
            self._settled_strays += len(self._ahead)
            self._ahead = []
            self._move(max(time, self.time))
            return
        self._ahead.append(time)
        jump = min(self._ahead) - self.time
        needed = min(10_000, max(2, 0.1 * (self.recent * min(1, jump / self.horizon))))
        if len(self._ahead) >= needed:
            if self.time and jump > max(self.horizon, DAY):
                self._long_jump = self.time, self.time + jump, 10 * needed
            self._settled_strays, self._ahead = self.strays, []
            self._move(self.time + jump)
            if time > self.time + self.tolerance:
                self._ahead = [time]
            else:
                self._move(time)

    def _rewind_for(self, time):
        if not self._long_jump or time <= self._long_jump[0]:
            return
        start, end, needed = self._long_jump
        self._back = self._back + 1 if time - start < end - time else 0
        if self._back >= needed:
            self.time, self._long_jump, self._back = start, None, 0

    def _move(self, time):
        if self.time:
            self.recent /= 1 + (time - self.time) / self.horizon
        self.time = time

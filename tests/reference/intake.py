"""What becomes of rows and labels, whichever way they come: a plain oracle.

Its model says the last label that it learned, so an answer shows which labels have been learned,
and in what order. Times are in hours.
"""

FAR_AHEAD = 1000  # hours; the tests' rows come an hour apart, or a year


class Oracle:
    def __init__(self):
        self.rows = 0
        self.clock = None
        self.waiting = {}  # each id's row number
        self.done = set()
        self.early = {}  # each id's label, and its time
        self.scheduled = []  # (time, row number, label)
        self.scored = 0
        self.last_label = 0.0

    def _learn_until(self, time):
        due = sorted(one for one in self.scheduled if one[0] <= time)
        self.scheduled = [one for one in self.scheduled if one[0] > time]
        self.last_label = due[-1][2] if due else self.last_label

    def settle(self):
        """After each call: learn what is due by the clock."""
        if self.clock is not None:
            self._learn_until(self.clock)

    def question(self, time):
        due = sorted(one for one in self.scheduled if one[0] <= time)
        return due[-1][2] if due else self.last_label

    def is_known(self, id):
        return id in self.waiting or id in self.done

    def row(self, id, time, label=None):
        """Gives the prediction. A row with no id cannot wait."""
        if self.clock is None or self.clock < time < self.clock + FAR_AHEAD:
            self.clock = time
        self._learn_until(self.clock)
        said, self.rows = self.last_label, self.rows + 1
        self.waiting[id] = self.rows
        early = self.early.pop(id, None)
        if label is not None:
            self.label(id, label)
        elif early:
            self.label(id, *early)
        self.done.discard(None)
        self.settle()
        return said

    def label(self, id, label, time=float("-inf")):
        """Whether it found its row waiting."""
        if id in self.waiting:
            self.scheduled.append((time, self.waiting.pop(id), label))
            self.done.add(id)
            self.scored += 1
            return True
        if id not in self.done:
            self.early.setdefault(id, (label, time))
        return False

    @property
    def pending(self):
        return len(self.waiting) + len(self.scheduled)

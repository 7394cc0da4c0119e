"""When a table's events have only dates. Beside times of day, such an event is seen a day later."""

import dataclasses

import numpy as np

from driftwise._compiled.state import Flags, Longs
from driftwise._contract.learner import NO_TIME

# A date may be typed as its midnight, so it is told by how many of the latest events fall on one.
_RECENT_EVENTS, _BARE_SHARE = 20, 0.3
_MOST_SWITCHES = 1000


@dataclasses.dataclass
class BareDates:
    recent: list[bool] = dataclasses.field(default_factory=list)
    switches: list[int] = dataclasses.field(default_factory=list)  # to dates, and back, in turn

    def meet(self, times: Longs, at_midnight: Flags) -> None:
        """Events, in order of time."""
        flags = np.concatenate([np.array(self.recent, bool), at_midnight])
        sums, ends = np.cumsum(np.pad(flags, (1, 0))), len(self.recent) + 1 + np.arange(len(times))
        starts = np.maximum(ends - _RECENT_EVENTS, 0)
        are_bare = sums[ends] - sums[starts] >= _BARE_SHARE * (ends - starts)
        changes = np.flatnonzero(np.diff(are_bare, prepend=len(self.switches) % 2 == 1))
        latest = self.switches[-1] if self.switches else NO_TIME
        self.switches += np.maximum(times[changes], latest).tolist()
        del self.switches[: max(len(self.switches) - _MOST_SWITCHES, 0) // 2 * 2]
        self.recent = flags[-_RECENT_EVENTS:].tolist()

    def at(self, times: Longs) -> Flags:
        passed = np.searchsorted(np.array(self.switches, np.int64), times, "right")
        return np.asarray(passed % 2 == 1)

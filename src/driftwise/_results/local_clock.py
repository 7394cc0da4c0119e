"""The user's clock, on which every date of a result is told."""

from typing import NamedTuple

import numpy as np

from driftwise._base.zone_names import zone_named
from driftwise._compiled.state import Doubles
from driftwise._io.parsing.zones import offsets_at


def moment_of(tick: float, is_dated: bool) -> str | int:
    """A local time, to the minute or as a date; or a row."""
    if not is_dated:
        return max(int(tick), 1)
    return str(np.datetime64(int(tick), "us").astype("M8[m]")).removesuffix("T00:00")


class LocalClock(NamedTuple):
    """A named zone, or else the offset that the latest row was written with. In microseconds."""

    zone: str | None = None
    offset: int = 0

    @property
    def name(self) -> str:
        hours, minutes = divmod(abs(self.offset) // 60_000_000, 60)
        sign = "+" if self.offset > 0 else "−"
        return self.zone or (
            f"UTC{sign}{hours:02}:{minutes:02}" if self.offset else "times as written"
        )

    def local(self, times: Doubles) -> Doubles:
        if not self.zone:
            return times + self.offset
        known = np.nan_to_num(times).astype(np.int64).ravel()
        return np.asarray(times + offsets_at(zone_named(self.zone), known).reshape(times.shape))

    def moment(self, time: float) -> str:
        return str(moment_of(self.local(np.array([time], float))[0], True))

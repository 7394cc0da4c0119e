"""Time zones by name."""

import functools
import zoneinfo

from driftwise._base.errors import unknown


@functools.cache
def zone_named(name: str) -> zoneinfo.ZoneInfo:
    """In any letter case."""
    # "localtime" would make a model mean something else on each machine.
    names = sorted(zoneinfo.available_timezones() - {"localtime"})
    for known in names:
        if known.casefold() == name.strip().casefold():
            return zoneinfo.ZoneInfo(known)
    raise unknown("time zone", name, names)

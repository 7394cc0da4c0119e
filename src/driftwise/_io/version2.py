"""How models from version 2 files read their rows, which they must go on doing.

A date among their features is a category, and a holiday is its name. Words in capitals are no free
text. A label time with no zone is in UTC, and PST-0800 lies east of Greenwich.
"""

import datetime

from driftwise._io.encoder import Encoder
from driftwise._io.parsing.notation import Notation
from driftwise._io.parsing.times import TimeReader, parse_moment
from driftwise._io.parsing.timing import Timing
from driftwise._io.parsing.words import looks_like_prose


class Version2TimeReader(TimeReader):
    def _moment(self, text: str, day_first: bool, default_year: int) -> datetime.datetime:
        return parse_moment(text, day_first, default_year, self._centuries(), as_posix=True)


class Version2Timing(Timing):
    shares_clock = False

    def __init__(self, date_format: str | None, notation: Notation) -> None:
        super().__init__(date_format, notation)
        self.reader = Version2TimeReader(date_format, notation)


class Version2Encoder(Encoder):
    version = 2
    timing_type: type[Timing] = Version2Timing
    has_ages, holidays_are_names = False, True
    text_rule = staticmethod(looks_like_prose)

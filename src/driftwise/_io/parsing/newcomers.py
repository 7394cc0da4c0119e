"""Which labels become new classes, so that a flood of one-off labels cannot use them all up.

Any label does until the classes have settled. From then on there is room for only so many classes
that have had one label. Past that, a new label is set aside, and becomes a class if it comes again.
"""

from typing import Any, NamedTuple

_SETTLING_LABELS = 30  # in a row with no new class
_LONE_CLASSES = 10  # or as many as have had several labels, since a long tail has that many
_QUIET_LABELS, _QUIET_ROOM = 100, 3  # well after a flood, there is so many times the room
_REMEMBERED = 1000


class Newcomers(NamedTuple):
    """Replaced and never changed, so easy to take back. A place is a count of labels."""

    last_place: int = 0  # of a label that was no class yet
    is_settled: bool = False
    lone: tuple[str, ...] = ()  # classes that came after that, and have had one label
    aside: tuple[str, ...] = ()  # the latest labels that were set aside
    aside_count: int = 0
    aside_place: int = 0

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Newcomers":
        lists: Any = {name: tuple(saved.get(name, ())) for name in ("lone", "aside")}
        return cls(**saved | lists)

    def after_repeat(self, name: str) -> "Newcomers":
        return self._replace(lone=tuple(one for one in self.lone if one != name))

    def after_new(self, name: str, place: int, classes: int) -> tuple["Newcomers", bool]:
        """With whether the label becomes a class."""
        gap = place - self.last_place
        now = self._replace(last_place=place, is_settled=self.is_settled or gap > _SETTLING_LABELS)
        if name in self.aside:
            return now._replace(aside=tuple(one for one in self.aside if one != name)), True
        if not now.is_settled:
            return now, True
        room = max(_LONE_CLASSES, classes - len(self.lone))
        if len(self.lone) < room * (_QUIET_ROOM if gap > _QUIET_LABELS else 1):
            return now._replace(lone=(*self.lone, name)), True
        aside = (*self.aside[1 - _REMEMBERED :], name)
        return now._replace(aside=aside, aside_count=self.aside_count + 1, aside_place=place), False

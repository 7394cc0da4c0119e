"""The loop's view of what raises alarms."""

from driftwise._compiled.state import State, abstract
from driftwise._monitor.risk.case import Case


class Watch(State):
    """This base watches nothing, and serves the baselines."""

    _is_on: bool

    @abstract
    def see_row(self, case: Case) -> None:
        """Take in a row that has been predicted."""

    @abstract
    def see_label(self, case: Case) -> None:
        """Take in the loss of a row whose label has come."""

    def rewind(self, seconds: float) -> None:
        """Date whatever is later to this time."""

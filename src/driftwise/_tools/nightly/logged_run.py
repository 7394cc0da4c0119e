"""One run's entry in the log, and the messages that go with it."""

import datetime
import os
import re
import shlex
from contextlib import suppress
from typing import Any

from driftwise._base.errors import InputError
from driftwise._config.job_file import JobFile
from driftwise._results.health.findings import FAILING, WARNING, Finding
from driftwise._storage.run_log import RunLog
from driftwise._storage.states import model_version_of, version_of
from driftwise._tools.nightly import messages
from driftwise._tools.nightly.sending import Notifier

UNFINISHED, SAVED, NOTHING_NEW, REFUSED, FAILED = (
    "unfinished", "saved", "nothing new", "refused", "failed",
)  # fmt: skip


def _with_silence(health: dict[str, Any]) -> dict[str, Any]:
    """The model's own record cannot show that time has passed."""
    message, remedy = "No rows have come for longer than is usual", "Check whatever fills the table"
    findings = [
        *health["findings"],
        Finding("rows", WARNING, None, message, remedy=remedy).to_dict(),
    ]
    if health["status"] in (FAILING, WARNING):
        return health | {"findings": findings}
    return health | {
        "status": WARNING,
        "message": "Its figures are of old rows",
        "findings": findings,
    }


class LoggedRun:
    """Hold the model's lock. The entry is written at once, so that a killed run leaves one."""

    def __init__(self, file: JobFile, notifier: Notifier, is_kept: bool = True) -> None:
        """One that is not kept is for telling of a failure where there can be no log."""
        self.file, self.notifier, self._is_kept = file, notifier, is_kept
        self.log = RunLog.of(file.save) if is_kept else RunLog()
        earlier = self.log.runs[-2:]
        self._is_as_logged = bool(earlier) and earlier[-1]["version"] == version_of(file.save)
        self.entry: dict[str, Any] = dict.fromkeys(
            ["began", "outcome", "read", "rows", "labels", "held", "health", "version", "error"]
        )
        began = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        self.entry["model_version"] = model_version_of(file.save)
        self.entry |= {"began": began, "outcome": UNFINISHED, "held": []}
        self.log.runs.append(self.entry)
        self._write()
        # A job that is killed every night would never come to the end, where it tells.
        if [one["outcome"] for one in earlier] == [UNFINISHED] * 2:
            self._fail("the last two runs were stopped midway, perhaps for want of memory or time")
            self.send()

    def _write(self) -> None:
        if self._is_kept:
            self.log.write(self.file.save)

    def _queue(self, state: str, kind: str, news: list[str]) -> None:
        model = shlex.quote(os.path.abspath(self.file.save))
        news = [
            re.sub(r"(?<=`)(driftwise \w+) MODEL", lambda at: f"{at[1]} {model}", one)
            for one in news
        ]
        news = list(map(self.file.without_secrets, news))
        self.notifier.queue(self.log, f"driftwise {self.file.path.name}: {state}", kind, news)

    def _fail(self, problem: str) -> None:
        if self.notifier:
            self._queue("the run failed", "failure", messages.failure_news(self.log, problem))
        try:
            self._write()
        except (InputError, OSError):  # a full disk must be told too
            self._is_kept = False

    def failed(self, problem: str) -> None:
        problem = self.file.without_secrets(problem)
        self.entry |= {"outcome": FAILED, "error": problem}
        with suppress(InputError, OSError):
            self.entry["version"] = version_of(self.file.save) if self._is_kept else None
        self._fail(problem)

    def judged(
        self, result: Any, counts: dict[str, int], loss: str | None, is_refused: bool
    ) -> None:
        """Before the model is saved, since what only this run saw would be lost with a kill."""
        status, news = result.health["status"], []
        self.entry |= counts | {"held": result._summary["held"], "health": status}
        # With nothing new, the last run's findings stand, unless the model was changed by hand.
        if self.notifier and (counts["rows"] or counts["labels"] or not self._is_as_logged):
            news += messages.finding_news(self.log, result.health["findings"])
        news += messages.silence_news(self.log)
        if self.notifier:
            news += messages.loss_news(self.log, loss)
        if self.log.is_quiet:
            result.health = result._summary["health"] = _with_silence(result.health)
            self.entry["health"] = result.health["status"]
        if self.notifier and is_refused and messages.failure_news(self.log, REFUSED):
            news.insert(0, _REFUSAL)
        elif self.notifier and not is_refused and self.log.failure == REFUSED:
            news += messages.failure_news(self.log, None)
        is_bad = is_refused or status == FAILING
        is_odd = self.log.told or self.log.is_quiet or loss
        kind = "failure" if is_bad else "warning" if is_odd else "success"
        state = "the run was refused" if is_refused else f"health is {status}"
        if not is_bad and (loss or self.log.is_quiet):
            state = "rows were left out" if loss else "no rows are coming"
        self._queue(state, kind, news)
        self._write()

    def ended(self, outcome: str, rows: int) -> None:
        """`rows` are all that the model has had."""
        self.log.rows = self.log.rows if outcome == REFUSED else rows
        self.entry |= {"outcome": outcome, "version": version_of(self.file.save)}
        self.entry["model_version"] = model_version_of(self.file.save)
        if self.notifier and outcome != REFUSED:
            self._queue("it runs again", "success", messages.failure_news(self.log, None))
        self._write()

    def send(self) -> list[str]:
        """Gives warnings."""
        warnings = []
        for warning in self.notifier.send(self.log):
            if warning:
                warnings.append(warning)
            else:
                self._write()
        return warnings


_REFUSAL = (
    "The data is unsound, so the model was not saved. The rows have their answers all the same. "
    "What to do: mend the rows, and the next run takes them. If they are right, run the job once "
    "with strict = false, and then `driftwise accept MODEL`."
)

"""What commands print and write. Results go to standard output, and all else to standard error."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from driftwise._base.errors import InputError, UnfitError, printable
from driftwise._cli.written import Written
from driftwise._config.spelling import in_flags, summary_in_flags

_ALIKE = 80  # characters; a warning that has so much of a finding tells the same


def announce_compiling() -> None:
    from numba.core import event

    from driftwise._engine import compiling

    class Notice(event.Listener):  # type: ignore[misc]
        given = False

        def on_start(self, _: Any) -> None:
            if not self.given:
                self.given = True
                print(
                    "driftwise: compiling for this machine; later runs will start at once",
                    file=sys.stderr,
                    flush=True,
                )

        def on_end(self, _: Any) -> None:
            pass

    def show(done: int, total: int) -> None:
        if 4 * done // total not in quarters:
            quarters.add(4 * done // total)
            print(f"driftwise: compiled {done} of {total} parts", file=sys.stderr, flush=True)

    quarters = {0}
    event.register("numba:run_pass", Notice())
    compiling.listeners.append(show)


@contextmanager
def progress_bar(
    activity: str = "starting", noun: str = "row"
) -> Iterator[Callable[[int, float | None], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    with Progress(
        "{task.description}",
        BarColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(activity, total=None)
        yield lambda count, share: bar.update(
            task,
            description=f"{count:,} {noun}{'s' * (count != 1)}",
            completed=share or 0,
            total=share and 1,
        )


def worded(message: object) -> str:
    """For the terminal. It may quote a file, or a library's error."""
    return printable(in_flags(str(message)))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {worded(warning)}", file=sys.stderr)


def print_json(value: Any) -> None:
    # Read back with the non-finite as null, since JSON has no word for them.
    print(
        json.dumps(json.loads(json.dumps(summary_in_flags(value)), parse_constant=lambda _: None))
    )


def check_outputs(options: dict[str, Any], file: str | None = None, **more: Any) -> None:
    """With the outputs that only the command has. The arguments are those of `check_files`."""
    from driftwise._api.outputs import check_files
    from driftwise._config.settings import settings_of

    run = (asked := settings_of(options)).run
    if run.json and "-" in (run.predictions, run.out):
        raise InputError("--json takes standard output, so write the rows to a file")
    check_files(asked, file, **more)


@dataclass
class Printing:
    """How a command ends. Make it before the run, so that it can tell which files are written."""

    written: Written
    as_json: bool = False
    is_verbose: bool = False
    is_quiet: bool = False  # rows take standard output
    notes: list[str] = field(default_factory=list)  # for standard error

    @classmethod
    def taken_from(cls, options: dict[str, Any], **outputs: Any) -> "Printing":
        """It removes the options that Python's functions lack."""
        is_quiet = "-" in map(options.get, ("predictions", "out"))
        as_json, is_verbose = (options.pop(name, False) for name in ("json", "verbose"))
        return cls(Written(options | outputs), as_json, is_verbose, is_quiet)

    @property
    def is_brief(self) -> bool:
        return not (self.as_json or self.is_verbose or self.is_quiet)

    def screen(
        self, lines: list[Any], warnings: list[str], has_answered: bool = True, taken: int = 0
    ) -> None:
        """Both streams together fit on one screen."""
        from rich.console import Console
        from rich.text import Text

        from driftwise._report.screen import ANSWER, WARNING, Line, fitted, troubles
        from driftwise._report.terminal import show

        wrote = self.written.words(has_answered)
        new = [one for one in warnings if not _repeats(one, lines)]
        again = [] if _are_read_together() else [one for one in warnings if one not in new]
        lines = [
            *lines,
            *troubles((f"warning: {in_flags(one)}" for one in new), WARNING),
            *troubles((f"warning: {in_flags(one)}" for one in again), WARNING, after=len(lines)),
            *(Line(f"driftwise: {note}", ANSWER, is_aside=True) for note in self.notes),
            *([Line(wrote, ANSWER)] if wrote else []),
        ]
        for line in fitted(lines, taken):
            show([Text(line.text)], Console(stderr=line.is_aside))

    def asides(self, warnings: Iterable[str], has_answered: bool = True) -> None:
        """All of them, beside a result that is not brief."""
        warn(warnings)
        wrote = self.written.words(has_answered)
        for note in [*self.notes, *([f"w{wrote[1:-1]}"] if wrote else [])]:
            print(f"driftwise: {printable(note)}", file=sys.stderr)


def judged(
    run: Callable[[], Any], printing: Printing, report: Path | None, is_strict: bool | None = False
) -> None:
    """Run, and show the result, also of a run that --strict has stopped."""
    from driftwise._report.screen import clipped, height_of

    try:
        result = run()
    except UnfitError as error:
        if printing.is_brief:
            error.args = (clipped(worded(error)),)
        _finish(error.result, printing, report, height_of(f"driftwise: error: {error}"))
        raise
    if is_failing := is_strict and result.health["status"] == "failing":
        printing.notes.append("the data is sound, but the model is failing")
    _finish(result, printing, report)
    if is_failing:
        sys.exit(4)


def _finish(result: Any, printing: Printing, report: Path | None, refusal_height: int = 0) -> None:
    from driftwise._report.brief import result_brief
    from driftwise._report.terminal import result_parts, show

    if report:
        try:
            result.report(report)
        except (InputError, OSError):
            warn(result.warnings)  # the model may be saved, and a second run would not repeat them
            raise
    summary = summary_in_flags(result.to_dict())
    is_forecast = hasattr(result, "_terminal_parts")
    has_answered = bool(summary["runs"][-1]["rows"]) if summary.get("runs") else not refusal_height
    if printing.is_brief:
        lines = result._brief() if is_forecast else result_brief(summary)
        return printing.screen(lines, result.warnings, has_answered, refusal_height)
    printing.asides(result.warnings, has_answered)
    if printing.as_json:
        print_json(result.to_dict())
    elif not printing.is_quiet:
        show(result._terminal_parts() if is_forecast else result_parts(summary, in_flags))


def _repeats(warning: str, lines: list[Any]) -> bool:
    """A leak or an accident is both a warning and a finding, in nearly the same words."""
    words = in_flags(warning).removeprefix("this looks like an accident: ")[:_ALIKE].casefold()
    return any(line.trouble and words in line.text.casefold() for line in lines)


def _are_read_together() -> bool:
    """Standard output and standard error, as on a terminal or in one log."""
    try:
        return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except (OSError, ValueError):
        return False

"""The `driftwise` command."""

import gc
import io
import os
import sys
import warnings
from typing import Annotated, Any

import typer
import typer.core

from driftwise import __version__
from driftwise._base.addresses import without_password
from driftwise._base.errors import InputError, UnfitError
from driftwise._base.files import NO_ROOM
from driftwise._cli.ask import ask
from driftwise._cli.cutoffs import cutoffs
from driftwise._cli.evaluate import evaluate, monitor
from driftwise._cli.forecast import forecast
from driftwise._cli.models import models
from driftwise._cli.options import with_flags
from driftwise._cli.output import worded
from driftwise._cli.predict import predict
from driftwise._cli.run import run
from driftwise._cli.serve import serve
from driftwise._cli.simulate import SCENARIO_OPTIONS, simulate
from driftwise._cli.stopping import Stopped, stop_on_signals
from driftwise._cli.stream import stream
from driftwise._cli.upkeep import accept, forget, inspect, label, promote, rollback
from driftwise._cli.warm import warm
from driftwise._cli.window import window


class _Command(typer.core.TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that is repeated, where the last would win in silence."""
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not (
                option.multiple or getattr(option, "is_flag", False)
            ):
                ctx.fail(f"{option.opts[0]} is given more than once, but takes one value")
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # a usage error, which quotes the arguments
            if isinstance(message := getattr(error, "message", None), str):
                vars(error)["message"] = without_password(message)
            raise


_COMMANDS = (
    evaluate, run, ask, predict, label, forecast, cutoffs, inspect, accept, rollback, promote,
    forget, stream, serve, window, monitor, simulate, models, warm,
)  # fmt: skip


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"driftwise {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Prediction on data that changes over time."""


def app_for(name: str | None = None) -> typer.Typer:
    """With only the command of this name, if there is one, since flags are slow to make."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        callback=_root,
    )
    for command in [one for one in _COMMANDS if one.__name__ == name] or _COMMANDS:
        own = SCENARIO_OPTIONS if command is simulate else []
        app.command(cls=_Command)(with_flags(command, *own))
    return app


def main() -> None:
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # it gives freed memory back
    gc.set_threshold(50_000)  # the usual 700 spends a tenth of start-up on Numba's objects
    warnings.formatwarning = lambda message, *_, **__: f"warning: {worded(message)}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may have no Greek
    stop_on_signals()
    try:
        app_for(*sys.argv[1:2])(prog_name="driftwise")
    except Stopped as stop:
        print("driftwise: stopped", file=sys.stderr)
        sys.exit(stop.status)
    except (InputError, OSError) as error:
        # Whatever writes to a file names it.
        is_output = isinstance(error, OSError) and error.errno in NO_ROOM and not error.filename
        place = "cannot write to standard output: " if is_output else ""
        print(f"driftwise: error: {place}{worded(error)}", file=sys.stderr)
        sys.exit(3 if isinstance(error, UnfitError) else 2)
    except MemoryError as error:
        print(
            f"driftwise: error: out of memory ({error}). Use fewer columns, classes or keys, "
            "or --model fast",
            file=sys.stderr,
        )
        sys.exit(2)
    finally:
        gc.freeze()  # the process is ending, so a last collection would only delay it

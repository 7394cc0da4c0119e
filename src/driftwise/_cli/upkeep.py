"""`driftwise label`, `driftwise inspect` and `driftwise rollback`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from driftwise._cli.options import File
from driftwise._cli.output import announce_compiling, check_outputs, finish, print_json, warn
from driftwise._config.settings import settings_of

_Stored = Annotated[
    Path, typer.Argument(metavar="MODEL|DIR", help="A file from --save, or a stream's folder.")
]


def label(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from --id and --save.")],
    file: File,
    **options: Any,
) -> None:
    """Bring late labels, by id, to a saved model."""
    from driftwise._api import upkeep

    announce_compiling()
    json, report = options.pop("json", False), options.pop("report", None)
    check_outputs(file, report)
    check_outputs(str(model), report)
    finish(upkeep.label(model, file, **options), json, report)


def inspect(path: _Stored, **options: Any) -> None:
    """Show the result of a saved model, or of a stream, even while it runs."""
    from driftwise._api import models, upkeep

    announce_compiling()
    run = settings_of(options).run
    check_outputs(str(path), run.report, run.save)
    result = upkeep.inspect(path)
    if run.save:
        models.save(result.model, run.save)
    finish(result, run.json, run.report)


def rollback(path: _Stored, **options: Any) -> None:
    """Return a saved model, or a stream that is stopped, to an earlier state."""
    from driftwise._api import upkeep

    json, only_lists = options.pop("json", False), options.get("list")
    outcome = upkeep.rollback(path, **options)
    if json:
        print_json(outcome)
    elif "clock" in options:
        print(f"set the clock back to {outcome['clock']}; all {outcome['rows']:,} rows are kept")
    else:
        for entry in outcome if only_lists else [outcome]:
            verb = "state" if only_lists else "returned to state"
            print(f"{verb} {entry['state']}: {entry['rows']:,} rows, saved at {entry['saved']}")
        if not outcome:
            warn(["no earlier state is kept"])

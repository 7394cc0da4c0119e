"""Each command's flags, made from the options' declarations."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from driftwise._cli.starting import spare_pandas
from driftwise._config.declaration import Option, options_of
from driftwise._config.settings import GROUPS, takes
from driftwise._config.spelling import flag_of, in_flags

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="CSV, TSV, JSON Lines, ARFF or .xlsx, perhaps packed; Parquet or Delta; a database; "
        "or - for standard input.",
    ),
]
_REQUIRED = ("state", "entity", "horizon", "column", "value")


def flag(option: Option, command: str, panel: str | None = None) -> inspect.Parameter:
    """Left out, it is None, so that a saved model keeps its own value."""
    help = in_flags(option.help_for(command)) + (" Repeatable." if option.kind is list else "")
    if option.default:
        help += f" Default: {option.default}."
    kind: Any = list[str] if option.kind is list else option.kind
    details = typer.Option(
        flag_of(option.name), metavar=option.metavar, help=help, rich_help_panel=panel,
        show_default=False,
    )  # fmt: skip
    default = inspect.Parameter.empty if option.name in _REQUIRED else None
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=default,
        annotation=Annotated[kind | None, details],
    )  # fmt: skip


def with_flags(command: Callable[..., None], *more: Option) -> Callable[..., None]:
    """Its `**options` become the flags that it takes, and it is given those that were used."""
    name, signature = command.__name__, inspect.signature(command)
    parameters = [one for one in signature.parameters.values() if one.kind != one.VAR_KEYWORD]
    parameters += [flag(option, name) for option in more]
    parameters += [
        flag(option, "stream" if name == "serve" else name, title)
        for title, group in GROUPS.items()
        for option in options_of(group)
        if option.is_flag and takes(name, option)
    ]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        spare_pandas()
        command(**{key: one for key, one in values.items() if one is not None and one is not False})

    # Typer reads a command's options from its signature and its annotations.
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run

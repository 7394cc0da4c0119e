"""Options as the parameters of a docstring."""

import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from driftwise._config.declaration import Option, options_of

Documented = TypeVar("Documented")
_TYPE_NAMES: dict[type, str] = {list: "sequence of str", Path: "path"}


def fill_docstring(owner: Any, options: Iterable[Option], command: str = "") -> None:
    """In place of its line `{options}`."""
    entries = [
        f"{one.name} : {one.python_type or _TYPE_NAMES.get(one.kind, one.kind.__name__)}\n"
        + textwrap.fill(one.help_for(command), 96, initial_indent="    ", subsequent_indent="    ")
        for one in options
    ]
    if owner.__doc__:  # Python can be told to drop them
        line = next(line for line in owner.__doc__.splitlines() if line.endswith("{options}"))
        indented = textwrap.indent("\n".join(entries), line.removesuffix("{options}"))
        owner.__doc__ = owner.__doc__.replace(line, indented)


def lists_its_fields(group: Documented) -> Documented:
    fill_docstring(group, options_of(group))
    return group

"""A page as one file: its template, style, scripts and data, and BokehJS from its own package."""

import base64
import functools
import html
import importlib.util
import json
import math
import zlib
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from driftwise._base.errors import InputError
from driftwise._results.figures import counted, figure

_BOKEH_SCRIPTS = ("bokeh.min.js", "bokeh-api.min.js")
_SHARED_SCRIPTS = ("format.js", "plot.js", "gestures.js", "chart.js", "table.js", "page.js")
_COMPRESSION = 4  # higher levels take twice the time to save a twentieth
_EXACT_BELOW = 1e15  # whole numbers beyond this are shorter with an exponent


def listed(values: Any, digits: int = 5) -> list[float | None]:
    """For JSON: so many significant digits, and None for what is not finite."""
    shape = f".{digits}g"
    rounded = (float(format(value, shape)) for value in np.asarray(values, float).tolist())
    return [
        None
        if not math.isfinite(value)
        else int(value)
        if value.is_integer() and abs(value) < _EXACT_BELOW
        else value
        for value in rounded
    ]


def _own_file(name: str) -> str:
    return resources.files("driftwise._report").joinpath("web", name).read_text("utf-8")


@functools.cache
def _bokeh() -> str:
    """Only its scripts are needed, so the package is found and not imported."""
    spec = importlib.util.find_spec("bokeh")
    if spec is None or spec.origin is None:
        raise InputError("the report needs the package bokeh. Install it with: pip install bokeh")
    folder = Path(spec.origin).parent / "server" / "static" / "js"
    return "\n".join((folder / name).read_text("utf-8") for name in _BOKEH_SCRIPTS)


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_own_file),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "figure": figure,
        "counted": counted,
        "count": lambda number: f"{number:,.0f}",
    }
    return environment


def document(template: str, scripts: tuple[str, ...], data: dict[str, Any], **context: Any) -> str:
    """Packing the data makes it small, and keeps users' text out of any script."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    code = "\n".join(map(_own_file, (*_SHARED_SCRIPTS, *scripts)))
    return (
        _templates()
        .get_template(template)
        .render(
            style=Markup(_own_file("page.css")),
            data=Markup(base64.b64encode(zlib.compress(text.encode(), _COMPRESSION)).decode()),
            bokeh=Markup(_bokeh()),
            code=Markup(code),
            **context,
        )
    )


def framed(page: str) -> str:
    """For a notebook. The page may run its scripts, but cannot reach the notebook or its styles."""
    source = html.escape(page, quote=False).replace('"', "&quot;")
    style = "width:100%;height:900px;border:0"
    return (
        f'<iframe srcdoc="{source}" sandbox="allow-scripts" title="driftwise report" '
        f'style="{style}"></iframe>'
    )

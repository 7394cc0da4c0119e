"""`driftwise warm`."""

import sys
from typing import Any


def warm(**options: Any) -> None:
    """Compile now, for an image or a deploy, so that later runs start at once."""
    from driftwise._api.warm import compile_models

    folder = compile_models(options.get("model", []))
    print(f"driftwise: the compiled code is in {folder}", file=sys.stderr)

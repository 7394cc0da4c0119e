"""LightGBM's shared library, called through its C interface.

Its Python package would first import SciPy, pandas and scikit-learn, which takes over a second.
"""

import ctypes
import functools
import importlib.metadata
import importlib.util
from contextlib import suppress
from pathlib import Path
from typing import Any

from driftwise._base.errors import InputError
from driftwise._compiled.cache import PREBUILT


def _opened() -> ctypes.CDLL:
    package = importlib.util.find_spec("lightgbm")
    folders = (package and package.submodule_search_locations) or []
    files = [file for folder in folders for file in Path(folder).glob("*/lib_lightgbm.*")]
    # Conda keeps it with the environment's other libraries.
    path = str(min(files, default="lib_lightgbm.so"))
    with suppress(OSError):
        return ctypes.CDLL(path)
    for runtime in PREBUILT.glob("lib*omp.*"):  # the wheel brings OpenMP, for machines with none
        ctypes.CDLL(str(runtime))
    return ctypes.CDLL(path)


@functools.cache
def library() -> ctypes.CDLL:
    try:
        opened = _opened()
    except OSError as error:
        raise InputError(
            f"LightGBM, which fits the trees, cannot be loaded: {error}. It needs `pip install "
            "lightgbm`, and OpenMP: `apt-get install libgomp1`, or on macOS `brew install libomp`"
        ) from None
    opened.LGBM_GetLastError.restype = ctypes.c_char_p
    return opened


@functools.cache
def library_version() -> str:
    with suppress(importlib.metadata.PackageNotFoundError):
        return f"LightGBM {importlib.metadata.version('lightgbm')}"
    return "LightGBM"


def call(name: str, *arguments: Any) -> None:
    """Arrays are passed by their addresses."""
    passed = [one.ctypes if hasattr(one, "ctypes") else one for one in arguments]
    if getattr(library(), f"LGBM_{name}")(*passed):
        raise RuntimeError(f"LightGBM: {library().LGBM_GetLastError().decode()}")

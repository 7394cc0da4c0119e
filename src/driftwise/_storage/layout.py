"""Named arrays as one run of bytes, and back. Engines that are alike share one list of names."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftwise._base import spill

# None, which only a migration gives, starts that field or part as a new model has it.
Arrays = dict[str, NDArray[Any] | None]
Chunk = NDArray[np.uint8]


class Saved(NamedTuple):
    manifest: dict[str, Any]
    arrays: list[Arrays]  # of each engine, in the manifest's order, and last those that they share


def _entries(manifest: dict[str, Any]) -> list[dict[str, Any]]:
    """Those that have arrays. Version 1 has no ledger."""
    engines = [entry for key in manifest["keys"] for entry in key["engines"]]
    return [*engines, manifest["ledger"]] if "ledger" in manifest else engines


def _chunk_of(array: NDArray[Any]) -> Chunk:
    if array.nbytes < spill.LARGE_BYTES and not spill.is_spilled(array):
        return np.frombuffer(array.tobytes(), np.uint8)
    return spill.copied(array).reshape(-1).view(np.uint8)


def packed(saved: Saved) -> tuple[dict[str, Any], list[Chunk]]:
    """The manifest, which gains the layouts, and a copy of each array's bytes."""
    layouts: dict[Any, int] = {}
    chunks = []
    for entry, arrays in zip(_entries(saved.manifest), saved.arrays, strict=True):
        present = {name: array for name, array in arrays.items() if array is not None}
        layout = tuple((name, array.dtype.str, array.shape) for name, array in present.items())
        entry["layout"] = layouts.setdefault(layout, len(layouts))
        chunks += [_chunk_of(array) for array in present.values()]
    return saved.manifest | {"layouts": list(layouts)}, chunks


def unpacked(manifest: dict[str, Any], data: memoryview) -> Saved:
    """The arrays are views of `data`."""
    engines: list[Arrays] = []
    offset = 0
    for entry in _entries(manifest):
        engines.append({})
        for name, dtype, shape in manifest["layouts"][entry["layout"]]:
            array = np.frombuffer(data, dtype, math.prod(shape), offset).reshape(shape)
            engines[-1][name] = array
            offset += array.nbytes
    if offset != len(data):
        raise ValueError("there are more arrays than the manifest lists")
    return Saved(manifest, engines)

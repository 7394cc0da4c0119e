"""A first run's compiling, shared among all cores.

Each process goes down the same list of kernels, and takes the next that no other has claimed. The
helpers are this module, run as a program. Results pass through the cache.
"""

import atexit
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from driftwise._compiled.cache import KernelCache, cache_root, writable_folder
from driftwise._compiled.kernel import callback
from driftwise._compiled.state import State, compiled_methods
from driftwise._contract.task import Task
from driftwise._engine.loop import Machine, replay
from driftwise._features.history.stage import HistoryStage
from driftwise._learners.auto.boosting.booster import Booster
from driftwise._learners.auto.ensemble import FAMILIES, Ensemble
from driftwise._learners.catalogue import Spec
from driftwise._monitor.alarms.watch import ModelWatch
from driftwise._monitor.risk.classes import ClassAssessor
from driftwise._monitor.risk.quantities import QuantityAssessor

_MOST_HELPERS = 5  # the loop alone takes as long as the rest does on three cores
_KINDS: dict[str, type[State]] = {
    kind.__name__: kind
    for kind in (
        HistoryStage, ModelWatch, Ensemble, Booster, QuantityAssessor, ClassAssessor,
        *FAMILIES.values(),
    )
}  # fmt: skip
_LOOP = (Machine._numba_type_,)
_replay: Any = replay
_first_call = threading.Lock()  # never released
listeners: list[Callable[[int, int], None]] = []  # are told how many kernels are done, of how many


def core_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def _needed_kinds(spec: Spec, task: Task) -> list[str]:
    """The costly ones, dearest first. The rest are compiled when they are met."""
    kinds: list[type[State]] = [HistoryStage, Booster] if spec.fits_trees else []
    kinds += [ModelWatch, QuantityAssessor if task.is_quantity else ClassAssessor]
    if spec.learner is Ensemble:
        families = spec.options.families.split("+")
        kinds += [Ensemble, *(kind for name, kind in FAMILIES.items() if name in families)]
    return [kind.__name__ for kind in kinds]


def _work(kinds: list[str], takes_loop: bool) -> None:
    units: list[tuple[Any, Any]] = [(_replay.py_func, _LOOP)] * takes_loop
    units += [one for name in kinds for one in compiled_methods(_KINDS[name])]
    for function, types in units:
        cache = KernelCache(function)
        with cache.compiling():
            if not cache.has(types) and cache.claim(types, waits=False):
                _replay.compile(types) if types is _LOOP else callback(function, *types)
        for listener in listeners:
            # One more, for the loop.
            listener(sum(KernelCache(one).has(own) for one, own in units), len(units) + 1)


def compile_together(spec: Spec, task: Task) -> None:
    """Unless the loop is compiled already. What is left is compiled as it is needed."""
    if not _first_call.acquire(blocking=False) or KernelCache(_replay.py_func).has(_LOOP):
        return
    kinds = _needed_kinds(spec, task)
    with suppress(OSError):
        writable_folder(cache_root())
        # A helper must find this very package, and says nothing: its faults are met again here.
        paths = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        for _ in range(min(core_count() - 1, _MOST_HELPERS) * (not hasattr(sys, "frozen"))):
            helper = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *kinds], env=os.environ | paths,
                stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            )  # fmt: skip
            atexit.register(helper.kill)
            threading.Thread(target=helper.wait, daemon=True).start()
    _work(kinds, takes_loop=False)


if __name__ == "__main__":
    _work(sys.argv[1:], takes_loop=True)

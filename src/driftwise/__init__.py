"""Prediction on data that changes over time.

The names in `__all__`, and `driftwise.adapters`, are the supported interface. They are imported on
first use, so that the command line's help need not wait for the compiler.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftwise._advice.search import advise_window
    from driftwise._errors import InputError
    from driftwise._evaluate import evaluate, monitor
    from driftwise._learners.window.external import FiniteClass
    from driftwise._models import (
        AMRC,
        Classifier,
        Model,
        Monitor,
        Regressor,
        WindowLearner,
        load,
        save,
    )
    from driftwise._replay.single import Forecast
    from driftwise._result import Result
    from driftwise._risk.options import RiskOptions
    from driftwise._scenarios.simulation import Simulation, simulate
    from driftwise._storage.stream import Stream
    from driftwise._tables.options import ReadOptions

__version__ = "0.1.0"
__all__ = [
    "AMRC", "Classifier", "FiniteClass", "Forecast", "InputError", "Model", "Monitor",
    "ReadOptions", "Regressor", "Result", "RiskOptions", "Simulation", "Stream", "WindowLearner",
    "advise_window", "evaluate", "load", "monitor", "save", "simulate",
]  # fmt: skip

_HOMES = {
    "advise_window": "_advice.search",
    "InputError": "_errors",
    "evaluate": "_evaluate",
    "monitor": "_evaluate",
    "FiniteClass": "_learners.window.external",
    "Forecast": "_replay.single",
    "Result": "_result",
    "RiskOptions": "_risk.options",
    "Simulation": "_scenarios.simulation",
    "simulate": "_scenarios.simulation",
    "Stream": "_storage.stream",
    "ReadOptions": "_tables.options",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'driftwise' has no attribute {name!r}")
    value = globals()[name] = getattr(
        importlib.import_module(f"driftwise.{_HOMES.get(name, '_models')}"), name
    )
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

"""The user's choices for risk figures."""

from dataclasses import dataclass

from driftwise._base.errors import InputError
from driftwise._config.checks import share, whole_number
from driftwise._config.commands import LEARNING
from driftwise._config.declaration import Checked, OnResume, option
from driftwise._config.docstrings import lists_its_fields


def _checked_limit(limit: float) -> float:
    if not 0 <= limit < float("inf"):
        raise InputError(f"`abstain_above` must be 0 or more; got {limit}")
    return limit


@lists_its_fields
@dataclass(frozen=True)
class RiskOptions(Checked):
    """How risk is reported. They apply to any model, and do not change its predictions.

    Parameters
    ----------
    {options}

    Examples
    --------
    >>> import driftwise
    >>> model = driftwise.Classifier("sgd", risk=driftwise.RiskOptions(abstain_above=0.2))
    >>> model.forecast_one({"amount": 12.5}).abstained  # it has learned nothing yet
    True
    """

    coverage: float = option(
        0.9, float, "P", "The share of rows whose set or interval should hold the truth.",
        f"{LEARNING} forecast", OnResume.FIXED, check=share("coverage"),
    )  # fmt: skip
    confidence: float = option(
        0.95, float, "P", "The share of blocks whose error should stay under the outlook's limit.",
        LEARNING, OnResume.FIXED, check=share("confidence"),
    )  # fmt: skip
    block_size: int = option(
        200, int, "N", "The outlook limits the error of this many next labelled rows.",
        LEARNING, OnResume.FIXED, check=whole_number("block_size", 2, 10**9),
    )  # fmt: skip
    abstain_above: float | None = option(
        None, float, "RISK", "Give no prediction when the risk is higher than this.",
        LEARNING, OnResume.FIXED, check=_checked_limit,
    )  # fmt: skip
    cover_each_class: bool = option(
        False, bool, None, "Sets keep their coverage within every class, and so are larger.",
        LEARNING, OnResume.FIXED,
    )  # fmt: skip

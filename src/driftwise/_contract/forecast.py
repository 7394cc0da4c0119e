"""What a model said about one row, kept until the row's label arrives."""

import numpy as np

from driftwise._compiled.state import Longs, State

# When a label is due, besides a time.
AT_ONCE = -(2**63)
NEVER = 2**63 - 1
HELD = NEVER - 1  # not known yet: the caller will bring it

# A reason's parts. Its source is a column, or -1 for the text, or -2 less a derived feature.
SOURCE, EFFECT, VALUE, LEVEL, SCALE, LABEL, REASON_PARTS = range(7)


class ForecastRecord(State):
    """Scalars only, so that `_words` can be copied as a whole."""

    prediction: float  # a label's code or a value; NaN while no label is known
    risk: float
    minimax_risk: float
    lower: float
    upper: float
    memory: float
    stride: float
    choice: int
    classes: int
    labels_before: int
    row_number: int
    time: int
    due: int
    target: float
    weight: float
    given: float
    confidence: float
    calibrated: float
    is_dated: bool
    slot: int
    scored: bool  # until then the row awaits its label, and `target` is the one to assume, or NaN
    alert: bool
    stake: float  # the cost of missing it, if it is positive
    _words: Longs

    def __init__(self) -> None:
        self._words = np.frombuffer(self._q, np.int64, FORECAST_WORDS)


FORECAST_TYPE = np.dtype(
    [
        (name, np.float64 if field.kind is float else np.int64)
        for name, field in ForecastRecord._layout.fields.items()
        if name != "_words"
    ]
)
FORECAST_WORDS = FORECAST_TYPE.itemsize // 8
FORECAST_FIELDS = tuple(FORECAST_TYPE.names or ())

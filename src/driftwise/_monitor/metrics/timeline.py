"""The columns of the sums that are kept for each stretch of rows."""

# Columns of the timeline. Those up to ANSWERED_LOSS are weighted by the row's weight.
COLUMN_NAMES = (
    "weight", "loss", "squared_loss", "log_loss", "risk", "risk_weight", "brier", "covered",
    "width", "width_weight", "answered", "answered_loss", "rows", "mistakes", "certified",
    "minimax_risk", "mistake_bound", "memory", "memory_rows", "outlook_broken", "time", "blind",
)  # fmt: skip
COLUMN_COUNT = len(COLUMN_NAMES)
(
    WEIGHT, LOSS, SQUARED_LOSS, LOG_LOSS, RISK, RISK_WEIGHT, BRIER, COVERED, WIDTH, WIDTH_WEIGHT,
    ANSWERED, ANSWERED_LOSS, ROWS, MISTAKES, CERTIFIED, MINIMAX_RISK, MISTAKE_BOUND, MEMORY,
    MEMORY_ROWS, OUTLOOK_BROKEN, TIME, BLIND,
) = range(COLUMN_COUNT)  # fmt: skip

# Of the confusion counts, and of the bins of risk.
ACTUAL, PREDICTED, CORRECT = range(3)
BIN_WEIGHT, BIN_RISK, BIN_LOSS = range(3)

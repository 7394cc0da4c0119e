"""Sets of commands that share options. `serve` takes every option of `stream`."""

REPLAYS = "evaluate monitor"
LEARNING = f"{REPLAYS} stream"
TABLES = f"{REPLAYS} window"
READING = f"{TABLES} forecast predict label cutoffs"

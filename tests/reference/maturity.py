"""What a model may count, when every label is held until its row is mature."""

from statistics import median_low


def counted_by(now, rows, wait):
    """The labels, in order. A row has its `time`, and `reports`: pairs of a time and a label."""
    for row in rows:
        if row["time"] + wait <= now:
            in_time = [label for when, label in row["reports"] if when <= row["time"] + wait]
            yield in_time[-1] if in_time else row["assumed"]


def running_medians(values, size):
    return [median_low(values[max(end - size, 0) : end]) for end in range(1, len(values) + 1)]

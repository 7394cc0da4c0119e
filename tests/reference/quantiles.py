"""A quantile's figures and its debt, from whole lists."""


def pinball_loss(values, quantiles, level):
    misses = [value - quantile for value, quantile in zip(values, quantiles, strict=True)]
    return sum(max(level * miss, (level - 1) * miss) for miss in misses) / len(misses)


def debt(values, quantiles, level):
    """Values under the quantile, less its share. One that equals it counts as helps most."""
    owed = 0.0
    for value, quantile in zip(values, quantiles, strict=True):
        owed -= level
        owed += value < quantile if value != quantile else min(max(-owed, 0), 1)
    return owed

"""The features of a related table of events, slowly: each row filters the whole table."""

import numpy as np
import pandas as pd

SPANS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30, "4 months": 120, "2 years": 730}


def running_mean(values, memory):
    mean = 0.0
    for count, value in enumerate(values, 1):
        mean += (value - mean) / min(count, memory)
    return mean


def common_values(events, column):
    """The first six that reach twenty events, each with the time at which it does."""
    twentieth = events.dropna(subset=column).groupby(column).nth(19)
    return dict(zip(twentieth[column][:6], twentieth.time[:6], strict=True))


def features_of(events, entity, time, numbers, categories):
    """`events` are in order of time. A feature that is missing is left out."""
    known = events[events.time <= time]
    own = known[known.entity == entity]
    ages = (time - own.time) / pd.Timedelta(days=1)

    def faded(values, span):
        return float((values * np.exp(-ages / SPANS[span])).sum())

    if known.empty:
        return {}
    features = {"events so far": len(own)}
    features |= {f"events in the last {span}": faded(1, span) for span in SPANS}
    if len(own):
        features |= {"days since the last": ages.min(), "days since the first": ages.max()}
    started = [name for name in numbers if known[name].notna().any()]
    for name in started:
        values = own[name].dropna()
        features[f"sum of {name}"] = values.sum()
        for span in ("week", "4 months"):
            features[f"sum of {name} in the last {span}"] = faded(own[name], span)
        if len(values):
            features |= {f"last {name}": values.iloc[-1], f"mean {name}": values.mean()}
            for memory in (4, 16):
                features[f"mean {name} in about {memory} events"] = running_mean(values, memory)
    for name in categories:
        common = common_values(known, name)
        latest = own[name][own.time >= min(common.values(), default=pd.Timestamp.max)].dropna()
        if len(latest):
            features[f"last {name}"] = latest.iloc[-1]
        for value, since in common.items():
            where, hits = f"where {name} is {value}", (own[name] == value) & (own.time >= since)
            features[f"events {where}, in the last 4 months"] = faded(hits, "4 months")
            if len(own):
                features[f"share of about 16 events {where}"] = running_mean(hits, 16)
            for number in started[:2]:
                features[f"sum of {number} {where}, in the last 4 months"] = faded(
                    own[number] * hits, "4 months"
                )
    return features

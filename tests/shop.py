"""A small shop's orders and customers, and the question of who buys again."""

import numpy as np
import pandas as pd

import driftwise

START = pd.Timestamp("2024-01-01")


def orders(count=3000, customers=120, days=240, seed=0):
    generator = np.random.default_rng(seed)
    keenness = generator.gamma(0.7, size=customers)
    who = generator.choice(customers, count, p=keenness / keenness.sum())
    minutes = np.sort(generator.integers(1, days * 1440 // 30, count)) * 30
    amounts = generator.lognormal(3, 0.6, count).round(2)
    return pd.DataFrame(
        {
            "entity": [f"c{one}" for one in who],
            "time": START + pd.to_timedelta(minutes, "m"),
            "amount": np.where(generator.random(count) < 0.1, np.nan, amounts),
            "items": generator.integers(1, 5, count),
            "channel": generator.choice(
                ["web", "shop", "phone", None], count, p=[0.5, 0.3, 0.1, 0.1]
            ),
        }
    )


def customers(count=120, seed=0):
    generator = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "entity": [f"c{one}" for one in range(count)],
            "joined": START - pd.to_timedelta(generator.integers(0, 900, count), "D"),
            "plan": generator.choice(["basic", "plus"], count),
            "credit": generator.integers(0, 500, count),
        }
    )


def questions(log):
    rows = driftwise.cutoffs(log, entity="entity", time="time", every="week", horizon="7d")
    return rows.to_pandas()


def events(data, **more):
    return {"data": data, "on": "entity", "time": "time", "name": "orders"} | more


def attributes(data, **more):
    return {"data": data, "on": "entity", "name": "customers"} | more


def replay(rows, *related, model="fast", **options):
    roles = {} if "resume" in options else {"time": "time", "label_time": "known", "model": model}
    return driftwise.evaluate(
        rows, "target", related=list(related), predictions=True, **(roles | options)
    )

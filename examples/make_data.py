"""Writes the made-up data of a guide into the current folder: make_data.py NAME. Needs pandas."""

import sqlite3
import sys
from contextlib import closing

import numpy as np
import pandas as pd

random = np.random.default_rng(0)


def payments():
    """Only the frauds are reported, two days later."""
    rows = pd.DataFrame({"payment": range(6000), "amount": random.lognormal(3, 0.7, 6000).round(2)})
    rows["at"] = pd.date_range("2024-03-01", periods=6000, freq="5min")
    frauds = rows[rows.amount > 100].assign(label="fraud", reported=rows["at"] + pd.Timedelta("2D"))
    rows[:5700].to_csv("history.csv", index=False)
    rows[5700:].to_csv("today.csv", index=False)
    reports = frauds[["payment", "label", "reported"]]
    reports.loc[:5000].to_csv("old-reports.csv", index=False)
    reports.loc[5001:].to_csv("new-reports.csv", index=False)


def spending():
    """Most customers spend nothing."""
    rows = pd.DataFrame({"at": pd.date_range("2024-03-01", periods=3000, freq="h")})
    rows["plan"] = random.choice(["free", "basic", "pro"], 3000)
    rows["visits"] = random.poisson(4, 3000)
    buys = random.random(3000) < 0.08 * rows.visits
    amounts = random.gamma(4, rows.plan.map({"free": 2, "basic": 8, "pro": 20}))
    rows.assign(spend=(buys * amounts).round(2)).to_csv("customers.csv", index=False)


def sales():
    """Receipts from two shops; and one item that sells 2% less for each 1% on its price."""
    days = np.arange("2025-01-06", "2025-07-14", dtype="datetime64[D]")
    days = days.repeat(random.poisson(np.where(np.is_busday(days), 40, 60)))
    count = len(days)
    receipts = pd.DataFrame({"at": days + random.integers(32_400, 64_800, count).astype("m8[s]")})
    receipts["shop"] = random.choice(["north", "south"], count)
    receipts["item"] = random.choice(["tea", "jam", "figs"], count, p=[0.8, 0.19, 0.01])
    receipts["units"] = random.integers(1, 4, count)
    receipts[receipts["at"] < "2025-07-07"].to_csv("receipts.csv", index=False)
    receipts[receipts["at"] >= "2025-07-07"].to_csv("week.csv", index=False)

    tea = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=371)})
    tea["price"] = random.choice([1.8, 2.0, 2.2], 371)
    weekend = np.where(tea.day.dt.day_of_week > 4, 1.4, 1)
    units = random.poisson(400 * weekend * (2 / tea.price) ** 2)
    tea.assign(units=units)[:-7].to_csv("tea.csv", index=False)
    tea[-7:].to_csv("plan.csv", index=False)
    tea[-7:].assign(price=1.8).to_csv("sale.csv", index=False)


def shop():
    """Customers order at their own rates, and some leave. As a database, and as files."""
    customer = random.choice(200, 4000, p=random.dirichlet(np.ones(200)))
    day = random.uniform(0, 366, 4000)
    rows = pd.DataFrame({"customer": customer, "amount": random.lognormal(3, 0.5, 4000).round(2)})
    rows["placed"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D").round("s")
    rows = rows[day < random.uniform(60, 1200, 200)[customer]].sort_values("placed")
    customers = pd.DataFrame({"id": range(200), "plan": ["basic", "plus"] * 100})
    rows.to_csv("orders.csv", index=False)
    customers.rename(columns={"id": "customer"}).to_csv("customers.csv", index=False)
    with closing(sqlite3.connect("shop.sqlite")) as database:
        database.executescript(
            "CREATE TABLE customers (id INTEGER PRIMARY KEY, plan TEXT);"
            "CREATE TABLE orders (customer INT REFERENCES customers, amount REAL, placed TIMESTAMP)"
        )
        customers.to_sql("customers", database, index=False, if_exists="append")
        rows.to_sql("orders", database, index=False, if_exists="append")


def _orders():
    rows = pd.DataFrame({"id": range(4464), "price": random.lognormal(3, 0.5, 4464).round(2)})
    rows["at"] = pd.date_range("2024-03-01", periods=4464, freq="10min")
    return rows.assign(returned=1 * (random.random(4464) < 1 / (1 + (40 / rows.price) ** 3)))


def orders(until="2024-03-31"):
    """The orders before a day. Whether one is returned is filled in after two days."""
    rows = _orders()
    known = rows.returned.where(rows["at"] < pd.Timestamp(until) - pd.Timedelta("2D"))
    with closing(sqlite3.connect("orders.sqlite")) as database:
        rows = rows.assign(returned=known)[rows["at"] < until]
        rows.to_sql("orders", database, index=False, if_exists="replace")


def scores():
    """Another model's scores, whose labels take a day. On the last day it is given cents."""
    rows = _orders()
    rows.loc[4320:, "price"] *= 100
    rows["score"] = 1 / (1 + (40 / rows.price) ** 3)
    rows[:4320].to_csv("past.csv", index=False)
    rows[4320:].drop(columns="returned").to_csv("today.csv", index=False)
    rows[4320:][["id", "returned"]].to_csv("outcomes.csv", index=False)


def bookings():
    """`status` was written once each booking was over."""
    rows = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=3000, freq="20min")})
    rows["price"] = random.lognormal(4, 0.5, 3000).round(2)
    rows["cancelled"] = random.random(3000) < 0.3
    rows["status"] = np.where(rows.cancelled ^ (random.random(3000) < 0.02), "void", "stayed")
    rows.to_csv("bookings.csv", index=False)


if __name__ == "__main__":
    makers = (payments, spending, sales, shop, orders, scores, bookings)
    by_name = {maker.__name__: maker for maker in makers}
    if len(sys.argv) < 2 or sys.argv[1] not in by_name:
        sys.exit(f"Name one of: {', '.join(by_name)}")
    by_name[sys.argv[1]](*sys.argv[2:])

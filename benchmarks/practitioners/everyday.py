"""Recipes for the six everyday jobs.

LightGBM samples features by their place, so another order gives slightly other figures.
"""

from collections import defaultdict

import numpy as np

from .jobs import (
    calendar,
    label_mean,
    label_spread,
    label_statistic,
    last_label,
    raw_columns,
    series_recipe,
)
from .timeline import Timeline

_CARD_SPANS = ("1D", "7D", "30D")
_DELAY_WINDOWS = (
    ([], 50),
    ([], 500),
    (["origin"], 30),
    (["dest"], 10),
    (["carrier"], 30),
    (["origin", "carrier"], 10),
    (["carrier", "dest", "hour"], 20),
)
_ELO_STEPS, _HOME_ADVANTAGE = (20, 50), 100
_HOME_POINTS = {"home": 1.0, "draw": 0.5, "away": 0.0}


def cards(job):
    """After chapter 3 of Le Borgne, Siblini, Lebichot and Bontempi, with two ratios added."""
    payments = Timeline(job[["card", "time", "amount"]], job, ["card"])
    verdicts = Timeline(job[["terminal", "known", "y"]].dropna(), job, ["terminal"], clock="known")
    features = {
        "amount": job.amount,
        "weekend": job.time.dt.day_of_week > 4,
        "night": job.time.dt.hour < 7,
    }
    for (span, paid, spent), (_, judged, frauds) in zip(
        payments.totals(["amount"], _CARD_SPANS), verdicts.totals(["y"], _CARD_SPANS), strict=True
    ):
        features[f"card_count_{span}"] = paid
        features[f"card_mean_{span}"] = spent.amount / paid
        features[f"terminal_count_{span}"] = judged
        features[f"terminal_risk_{span}"] = frauds.y / judged.clip(lower=1)
    usual = features["card_mean_30D"]
    features["spike"] = job.amount / usual
    features["week_spike"] = features["card_mean_7D"] / usual
    return features, None


def flights(job):
    delays = {
        f"late_{'_'.join(keys)}_{window}": label_mean(job, keys, window)
        for keys, window in _DELAY_WINDOWS
    }
    return raw_columns(job) | calendar(job) | delays, None


def _elo_leads(job, step):
    """The home team's Elo rating less its opponent's, from the results known before each match."""
    teams = list(zip(job.home_team, job.away_team, strict=True))
    points = job.target.map(_HOME_POINTS).tolist()
    advantages = np.where(job.neutral, 0, _HOME_ADVANTAGE).tolist()
    results_known = job.known.searchsorted(job.time, "right")
    elo, leads, counted = defaultdict(float), [], 0
    for (home, away), available in zip(teams, results_known, strict=True):
        for match in range(counted, available):
            host, guest = teams[match]
            deficit = elo[guest] - elo[host] - advantages[match]
            gain = step * (points[match] - 1 / (1 + 10 ** (deficit / 400)))
            elo[host] += gain
            elo[guest] -= gain
        counted = available
        leads.append(elo[home] - elo[away])
    return np.array(leads)


def football(job):
    features = {f"elo_{step}": _elo_leads(job, step) for step in _ELO_STEPS}
    features["neutral"] = job.neutral
    features["friendly"] = job.tournament.eq("Friendly")
    return features, None


def ratings(job):
    features = {"year": job.year}
    for key in ("user", "film", "genres"):
        features[f"{key}_mean"] = label_mean(job, [key], window=len(job))
        features[f"{key}_count"] = label_statistic(job, [key], lambda y: y.expanding().count())
    features["user_last"] = last_label(job, ["user"])
    features["user_recent"] = label_mean(job, ["user"], 8)
    features["user_genres"] = label_mean(job, ["user", "genres"], 50)
    features["user_spread"] = label_spread(job, ["user"])
    return features, None


HOURLY_HISTORY = {"lags": ["0s", "24h", "144h"], "windows": [24, 3, 168]}
RECIPES = {
    "cards": cards,
    "flights": flights,
    "bikes": series_recipe(
        [], **HOURLY_HISTORY, cycles=[["hour_of_day"], ["hour_of_day", "weekday"]]
    ),
    "stores": series_recipe(["store"], ["0s", "7D", "21D", "28D", "357D", "364D"], windows=[2, 4]),
    "football": football,
    "ratings": ratings,
}

"""The practitioner for a folder of related tables, with a table of rows for each question."""

import itertools

import pandas as pd
from common import RELATED

from . import questions, trees
from .timeline import ALL_TIME, days_since, event_features

# Each question's folder, and what it asks for.
QUESTIONS = {
    "returns": ("music", "chance"),
    "spend": ("music", "mean"),
    "retires": ("racing", "chance"),
    "top_three": ("racing", "chance"),
    "position": ("racing", "median"),
}
_TABLES = {"music": ["purchases"], "racing": ["drivers", "qualifying", "results", "standings"]}
_SPANS = {"music": ["14D", "60D", "180D", ALL_TIME], "racing": ["365D", "1100D", ALL_TIME]}
_RELBENCH_TEST_FROM = "2010-01-01"
_FINISHED = 1  # Ergast's status
_SETTINGS = {
    "learning_rate": 0.05,
    "num_leaves": 12,
    "min_data_in_leaf": 60,
    "feature_fraction": 0.6,
}


class Question:
    """`rows` has every label, and `seen` those that a model may have: none of RelBench's test."""

    def __init__(self, name):
        self.name, (self.folder, self.estimate) = name, QUESTIONS[name]
        self.rows = self.seen = pd.read_parquet(self.path(name))
        self.tables = {table: pd.read_parquet(self.path(table)) for table in _TABLES[self.folder]}
        if self.folder == "racing":
            self.is_scored = self.rows.time >= _RELBENCH_TEST_FROM
            self.seen = self.rows.assign(target=self.rows.target.mask(self.is_scored))
        else:
            self.is_scored = questions.later_half(self.rows)

    def path(self, table):
        return RELATED / self.folder / f"{table}.parquet"

    def features(self):
        parts = [self._features_from(name).add_prefix(f"{name}_") for name in self.tables]
        return trees.as_inputs(pd.concat(parts, axis=1))

    def _features_from(self, name):
        table = self.tables[name]
        if name == "drivers":
            drivers = self.rows[["entity"]].merge(table, how="left", on="entity")
            age = days_since(drivers.born, self.rows)
            return pd.DataFrame({"age": age, "nationality": drivers.nationality})
        if name == "results":
            table = table.assign(retired=table.statusId.ne(_FINISHED).astype(float))
        return event_features(self.rows, table, _SPANS[self.folder])

    def predictions(self, inputs):
        """The trees are fitted anew at each scored cut-off that has new labels."""
        arrivals = self.seen.known[self.seen.target.notna()]
        cutoffs = self.rows.time[self.is_scored].unique()
        runs = itertools.groupby(cutoffs, key=lambda cutoff: (arrivals <= cutoff).sum())
        batches = [list(run) for _, run in runs]
        return questions.answers(self.seen, inputs, self.estimate, batches, _SETTINGS)

    def score(self, predicted):
        return questions.score(self.rows, predicted, self.estimate, self.is_scored)

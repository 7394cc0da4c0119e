"""Questions on whole databases, and the practitioner who joins their tables by hand.

The practitioner reads no column that was overwritten later.
"""

import functools
import lzma
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATABASES

from . import questions
from .timeline import ALL_TIME, days_since, event_features

_MOST_REFITS = 8
_SETTINGS = {
    "learning_rate": 0.06,
    "num_leaves": 15,
    "min_data_in_leaf": 40,
    "feature_fraction": 0.5,
    "max_bin": 63,
}


def _times(texts):
    return pd.to_datetime(texts, format="ISO8601").dt.as_unit("us")


@dataclass
class Events:
    """In SQL: where they are, whose they are, when they are known, and any numbers by name."""

    source: str
    entity: str
    time: str
    numbers: dict = field(default_factory=dict)

    def having(self, **numbers):
        return replace(self, numbers=numbers)


@dataclass
class Database:
    name: str
    table: str  # whose rows are the entities
    key: str
    profile: str  # the table, with any joins, that has the traits
    traits: list
    dates: list  # those of the traits that become the days since
    events: dict
    spans: list

    @functools.cached_property
    def path(self):
        """Of an unpacked copy, which lasts as long as the process."""
        self._folder = tempfile.TemporaryDirectory()
        path = Path(self._folder.name, f"{self.name}.sqlite")
        with lzma.open(DATABASES / f"{path.name}.xz") as packed:
            path.write_bytes(packed.read())
        return path

    def select(self, columns, source):
        """One of the columns is named `entity`. Rows without one are left out."""
        with closing(sqlite3.connect(self.path)) as connection:
            table = pd.read_sql(f"SELECT {columns} FROM {source}", connection)
        return table[table.entity.notna()].astype({"entity": "int64"})

    def read(self, events):
        columns = {"entity": events.entity, "time": events.time} | events.numbers
        listed = ", ".join(f"{formula} AS {name}" for name, formula in columns.items())
        table = self.select(listed, events.source)
        return table.assign(time=_times(table.time))

    def features(self, rows):
        rows = rows.rename(columns={self.key: "entity"})
        columns = ", ".join([f"{self.key} AS entity", *self.traits])
        profiles = rows[["entity"]].merge(self.select(columns, self.profile), "left", "entity")
        ages = {date: days_since(_times(profiles[date]), rows) for date in self.dates}
        profiles = profiles[self.traits].assign(**ages)
        texts = profiles.select_dtypes(exclude="number")
        parts = [profiles.astype(dict.fromkeys(texts, "category"))]
        for name, events in self.events.items():
            parts.append(event_features(rows, self.read(events), self.spans).add_prefix(f"{name}_"))
        return pd.concat(parts, axis=1)


@dataclass
class Population:
    """At each cut-off: those with `activity` in the time `within`, unless they have `left`."""

    database: Database
    cutoffs: pd.DatetimeIndex
    activity: Events
    within: str
    left: Events | None = None

    def members(self):
        activity = self.database.read(self.activity)
        departures = self.database.read(self.left) if self.left else activity[:0]
        for cutoff in self.cutoffs:
            active = _between(activity, cutoff - pd.Timedelta(self.within), cutoff).entity
            gone = departures.entity[departures.time <= cutoff]
            yield cutoff, np.sort(active[~active.isin(gone)].unique())


def _between(events, after, until):
    return events[(events.time > after) & (events.time <= until)]


@dataclass
class Question:
    """About the `value` of the outcome's events, in the horizon after each cut-off.

    For the `estimate` "chance", the target is whether there is any. For "mean" it is their sum. For
    "median" it is their average, and those without one are not asked.
    """

    population: Population
    outcome: Events
    horizon: str
    estimate: str

    @property
    def database(self):
        return self.population.database

    def rows(self):
        """With the database's key, `time`, `known` and `target`."""
        outcomes, batches = self.database.read(self.outcome), []
        for cutoff, entities in self.population.members():
            known = cutoff + pd.Timedelta(self.horizon)
            targets = self._targets(_between(outcomes, cutoff, known), entities)
            if len(targets):
                batch = {self.database.key: targets.index, "time": cutoff, "known": known}
                batches.append(pd.DataFrame(batch | {"target": targets.to_numpy()}))
        rows = pd.concat(batches, ignore_index=True)
        return rows.astype(dict.fromkeys(["time", "known"], "datetime64[us]"))

    def _targets(self, outcomes, entities):
        values = outcomes.value.astype(float).groupby(outcomes.entity)
        if self.estimate == "median":
            return values.mean().reindex(entities).dropna()
        sums = values.sum().reindex(entities, fill_value=0.0)
        return sums if self.estimate == "mean" else sums.gt(0).map({True: "yes", False: "no"})

    def predictions(self, rows):
        cutoffs = rows.time[questions.later_half(rows)].unique().to_numpy()
        batches = np.array_split(cutoffs, min(_MOST_REFITS, len(cutoffs)))
        inputs = self.database.features(rows)
        return questions.answers(rows, inputs, self.estimate, batches, _SETTINGS)

    def score(self, rows, predicted):
        return questions.score(rows, predicted, self.estimate, questions.later_half(rows))


_POSTS = Events("posts", "owner_user_id", "creation_date")
_BADGES = Events("badges", "user_id", "date")
# Votes are dated without an hour, so they count from the next midnight.
_VOTES = Events(
    "votes JOIN posts USING (post_id)", "owner_user_id", "datetime(votes.creation_date, '+1 day')"
)
_ACCEPTED, _UP, _DOWN = (f"vote_type_id = {kind}" for kind in (1, 2, 3))
FORUM = Database(
    name="forum",
    table="users",
    key="user_id",
    profile="users",
    traits=["creation_date"],
    dates=["creation_date"],
    events={
        "posts": _POSTS.having(is_question="post_type_id = 1"),
        "comments": Events("comments", "user_id", "creation_date"),
        "badges": _BADGES.having(grade="class"),
        "votes": _VOTES.having(is_up=_UP, is_accepted=_ACCEPTED, is_down=_DOWN),
        "comments_received": Events(
            "comments JOIN posts USING (post_id)", "owner_user_id", "comments.creation_date"
        ),
        "answers_received": Events(
            "posts answer JOIN posts question ON answer.parent_id = question.post_id",
            "question.owner_user_id",
            "answer.creation_date",
        ),
    },
    spans=["7D", "30D", "91D", "365D", ALL_TIME],
)

_WITHDRAWALS = Events("enrolments", "enrolment_id", "unregistered")
STUDENTS = Database(
    name="students",
    table="enrolments",
    key="enrolment_id",
    profile="enrolments JOIN students USING (student_id) JOIN courses USING (course_id)",
    traits=[
        "gender",
        "region",
        "highest_education",
        "imd_band",
        "age_band",
        "num_of_prev_attempts",
        "studied_credits",
        "code_module",
        "starts",
        "ends",
        "registered",
    ],
    dates=["starts", "ends", "registered"],
    events={
        "submissions": Events(
            "submissions JOIN assessments USING (assessment_id)", "enrolment_id", "submitted"
        ).having(
            score="score",
            weight="weight",
            days_late="julianday(submitted) - julianday(due)",
            is_marked_by_computer="assessment_type = 'CMA'",
        ),
        "deadlines": Events(
            "assessments JOIN enrolments USING (course_id)", "enrolment_id", "due"
        ).having(weight="weight"),
    },
    spans=["28D", "91D", ALL_TIME],
)

_RESULTS = Events("results", "driver_id", "date")
F1 = Database(
    name="f1",
    table="drivers",
    key="driver_id",
    profile="drivers",
    traits=["dob", "nationality"],
    dates=["dob"],
    events={
        "results": _RESULTS.having(
            grid="grid",
            place="position_order",
            points="points",
            laps="laps",
            retired="status_id != 1",
        ),
        "qualifying": Events("qualifying", "driver_id", "date").having(place="position"),
        "standings": Events("standings", "driver_id", "date").having(
            points="points", place="position", wins="wins"
        ),
        "team_standings": Events(
            "results JOIN constructor_standings team USING (race_id, constructor_id)",
            "driver_id",
            "team.date",
        ).having(points="team.points", place="team.position"),
    },
    spans=["60D", "365D", "1100D", ALL_TIME],
)

_AUTHORS = Population(FORUM, pd.date_range("2013-01-01", "2017-03-01", freq="91D"), _POSTS, "365D")
_ENROLLED = Population(
    STUDENTS,
    pd.date_range("2013-02-15", "2015-05-01", freq="28D"),
    Events("enrolments JOIN courses USING (course_id)", "enrolment_id", "starts"),
    within="210D",
    left=_WITHDRAWALS,
)
_DRIVERS = Population(F1, pd.date_range("1994-01-01", "2024-10-01", freq="30D"), _RESULTS, "365D")
_MARKS = Events("submissions", "enrolment_id", "submitted").having(value="score")
QUESTIONS = {
    "posts_again": Question(_AUTHORS, _POSTS.having(value="1"), "91D", "chance"),
    "earns_badge": Question(_AUTHORS, _BADGES.having(value="1"), "91D", "chance"),
    "upvotes": Question(_AUTHORS, _VOTES.having(value=_UP), "91D", "mean"),
    "withdraws": Question(_ENROLLED, _WITHDRAWALS.having(value="1"), "28D", "chance"),
    "marks": Question(_ENROLLED, _MARKS, "28D", "median"),
    "finish": Question(_DRIVERS, _RESULTS.having(value="position_order"), "30D", "median"),
}

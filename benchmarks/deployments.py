"""Logs of a deployed model, with failures planted in them. Real rows are shuffled, so that nothing
moves but what is planted."""

import functools

import lightgbm
import numpy as np
import pandas as pd
from common import JOBS, WORK, stream
from practitioners import jobs as practitioner
from practitioners.everyday import RECIPES
from scipy.signal import lfilter

DAYS, BREAKS_ON, LABEL_DAYS, RAMP_DAYS = 75, 50, 3, 20
START = pd.Timestamp("2024-01-01")
ROWS_A_DAY = {"elec": 300, "weather": 150, "cards": 1500, "ratings": 300, "stores": 60}
MOST_INPUTS = 8


@functools.cache
def table_of(name):
    if stream(name).exists():
        return pd.read_csv(stream(name)).rename(columns={"target": "y"})
    if not (path := WORK / f"{name}-features.parquet").exists():
        frame, _ = practitioner.read(JOBS / f"{name}.parquet")
        inputs = pd.DataFrame(RECIPES[name](frame)[0]).select_dtypes("number")
        inputs.assign(y=frame.y).dropna(subset="y").to_parquet(path)
    return pd.read_parquet(path)


class Deployment:
    """A LightGBM model that was fitted once. A drill changes `x`, `y`, `said` or `known`."""

    def __init__(self, name, seed):
        self.random, count = np.random.default_rng(seed), DAYS * ROWS_A_DAY[name]
        table = table_of(name).sample(frac=1, random_state=seed).reset_index(drop=True)
        past, self.is_class = table[count:][:60_000], table.y.nunique() == 2
        model = self._fitted(past.drop(columns="y"), past.y)
        ranked = np.argsort(-model.feature_importance("gain"))[:MOST_INPUTS]
        self.inputs = list(table.columns.drop("y")[ranked])
        self.model = self._fitted(past[self.inputs], past.y)
        self.x, self.y = table[self.inputs][:count].astype(float), table.y[:count].astype(float)
        self.x["unused"] = self.random.normal(size=count)
        self.x["region"] = self.random.choice(list("ABCDE"), count)
        self.at = pd.Series(START + pd.to_timedelta(np.arange(count) / ROWS_A_DAY[name], "D"))
        self.at = self.at.dt.round("s")
        self.known = self.at + pd.Timedelta(days=LABEL_DAYS)
        self.day = np.arange(count) // ROWS_A_DAY[name]
        self.broken = self.day >= BREAKS_ON
        self.ramp = np.clip((self.day + 1 - BREAKS_ON) / RAMP_DAYS, 0, 1)
        self.is_kept, self.said = np.ones(count, bool), None

    def _fitted(self, inputs, targets):
        settings = {"objective": "binary" if self.is_class else "l2", "num_leaves": 12}
        settings |= {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 40, "lambda_l2": 10}
        return lightgbm.train(settings, lightgbm.Dataset(inputs, targets), 60)

    def scores(self):
        if self.said is not None:
            return self.said
        return self.model.predict(self.x[self.inputs], num_threads=1)

    def chosen(self, chances):
        return self.random.random(len(self.y)) < chances

    def reorder(self, order):
        """The rows change places, and the times stay."""
        self.x, self.y = (one.iloc[order].reset_index(drop=True) for one in (self.x, self.y))

    def log(self):
        """`known` is empty where the label never comes."""
        targets = self.y.astype(int) if self.is_class else self.y
        more = {"id": self.x.index, "at": self.at, "said": self.scores(), "known": self.known}
        return self.x.assign(**more, y=targets)[self.is_kept]


def plain(one):
    pass


def weekly_cycle(one):
    """Weekends have a third of the rows, and an input is higher then."""
    is_weekend = one.day % 7 > 4
    one.x["unused"] += 3 * is_weekend
    one.is_kept = ~is_weekend | one.chosen(1 / 3)


def _gather_hard_rows(one, hardness, noise):
    """Rows with larger errors tend to go where `hardness` is higher."""
    errors = pd.Series(np.abs(one.y - one.scores())).rank(pct=True).to_numpy()
    by_error = np.argsort(errors + one.random.normal(0, noise, len(errors)))
    one.reorder(by_error[np.argsort(np.argsort(hardness))])


def hard_weekends(one):
    _gather_hard_rows(one, (one.day % 7 > 4) + one.random.random(len(one.y)), 1.0)


def mistakes_in_spells(one):
    """Of about 50 rows."""
    _gather_hard_rows(one, lfilter([1], [1, -0.98], one.random.normal(size=len(one.y))), 0.3)


def volume_grows(one):
    one.is_kept = one.chosen(0.25 + 0.75 * one.day / DAYS)


def labels_come_weekly(one):
    days = 7 * ((one.day + LABEL_DAYS) // 7 + 1)
    one.known = pd.Series(START + pd.to_timedelta(days, "D"))


def unit_changes(one):
    one.x.loc[one.broken, one.inputs[0]] *= 100


def input_goes_missing(one):
    one.x.loc[one.broken, one.inputs[0]] = np.nan


def input_freezes(one):
    one.x.loc[one.broken, one.inputs[0]] = one.x[one.inputs[0]].median()


def input_creeps(one):
    one.x[one.inputs[0]] += 3 * one.ramp * one.x[one.inputs[0]].std()


def scores_are_noise(one):
    one.said = np.where(one.broken, one.random.permutation(one.scores()), one.scores())


def scores_are_a_row_late(one):
    one.said = np.where(one.broken, np.roll(one.scores(), 1), one.scores())


def scores_fade_to_noise(one):
    one.said = np.where(one.chosen(one.ramp), one.random.permutation(one.scores()), one.scores())


def scores_sink(one):
    one.said = one.scores() * (1 - 0.6 * one.ramp)


def concept_drifts(one):
    """Ever more of the labels have nothing to do with the inputs."""
    one.y = one.y.mask(one.chosen(0.7 * one.ramp), one.random.permutation(one.y))


def one_region_fails(one):
    rows = np.flatnonzero(one.broken & (one.x.region == "C"))
    one.y.iloc[rows[np.argsort(one.scores()[rows])]] = np.sort(one.y.iloc[rows])[::-1]


def labels_stop(one):
    one.known = one.known.mask(one.broken)


def labels_thin_out(one):
    one.known = one.known.mask(one.chosen(0.8 * one.ramp))


def labels_slow_down(one):
    one.known += pd.to_timedelta(9 * one.broken, "D")


def labels_are_one_value(one):
    one.y = one.y.mask(one.broken, one.y.max())


HEALTHY = [plain, weekly_cycle, hard_weekends, mistakes_in_spells, volume_grows, labels_come_weekly]
OF_SCORES = [scores_are_noise, scores_are_a_row_late, scores_fade_to_noise, scores_sink]
FAILURES = [
    unit_changes, input_goes_missing, input_freezes, input_creeps, *OF_SCORES, concept_drifts,
    one_region_fails, labels_stop, labels_thin_out, labels_slow_down, labels_are_one_value,
]  # fmt: skip


def drilled(drill, name, seed):
    deployment = Deployment(name, seed)
    drill(deployment)
    return deployment.log()

"""Risk, sets, intervals and a score's calibration for a monitored model, from lists of past rows.

A row has the model's `prediction` and `probability`, the `truth`, a `weight`, its inputs `x`, and
`wait`: the number of further rows that come before its label.
"""

import math
from collections import defaultdict
from types import SimpleNamespace

import numpy as np


def events(rows):
    """(index, is_label) in the order that things happen."""
    asked = [(index, False, index) for index in range(len(rows))]
    told = [(index + row.wait, True, index) for index, row in enumerate(rows)]
    return [(index, is_label) for _, is_label, index in sorted(asked + told)]


def faded(first, rates, values):
    """Where an average ends that starts at `first` and moves each rate's share to each value."""
    if not len(values):
        return first
    rates = np.minimum(rates, 1.0)[::-1]
    left = np.cumprod(np.append(1.0, 1 - rates))
    return float(first * left[-1] + (rates * left[:-1]) @ np.asarray(values)[::-1])


def floored_sum(entries):
    """Of (amount, floor) pairs: the best of the whole sum, and of starting again at any floor."""
    if not entries:
        return 0.0
    amounts, floors = zip(*entries, strict=True)
    sums = np.cumsum(amounts)
    return float(max(sums[-1], (np.array(floors) + sums[-1] - sums).max()))


def limited(value, low, high):
    return min(max(value, low), high)


def logistic(log_odds):
    return 1 / (1 + math.exp(-log_odds))


def logit(chance, floor):
    chance = limited(chance, floor, 1 - floor)
    return math.log(chance / (1 - chance))


def pull(debt, band, reach):
    return math.copysign(max(abs(debt) - band, 0) / (reach - band), debt)


class Labels:
    """The lags and weights of the labels so far, of which there may be 1,000."""

    def __init__(self):
        self.lags, self.weights, self.count_when_asked = [], [], {}

    def ask(self, index):
        self.count_when_asked[index] = len(self.lags)

    def tell(self, index, weight):
        """Gives what the row counts for."""
        self.lags.append(len(self.lags) - self.count_when_asked[index])
        self.weights.append(weight)
        return weight and min(weight * len(self.weights) / sum(self.weights), 100)

    @property
    def lag(self):
        return sum(self.lags) / max(len(self.lags), 1)

    @property
    def reach(self):
        return max(100, 4 * (self.lag + 1))


def chances_of(row, classes):
    """What the prediction lacks is shared evenly by the other known classes."""
    other = (1 - row.probability) / max(len(classes) - 1, 1)
    return {label: row.probability if label == row.prediction else other for label in classes}


def calibrated(rows):
    """Each row's chance of class 1. The filter is written with precisions, and needs no gain."""
    line, covariance, weights, found = np.array([0.0, 1, 1]), np.diag([1, 0.25, 0.25]), [], []
    for index, is_label in events(rows):
        row = rows[index]
        score = limited(row.score, 1e-6, 1 - 1e-6)
        terms = np.array([1, math.log(2 * score), -math.log(2 - 2 * score)])
        chance = logistic(limited(line @ terms, -30, 30))
        if not is_label:
            found.append(chance)
        elif row.weight:
            weights.append(row.weight)
            weight = min(row.weight * len(weights) / sum(weights), 100)
            information = weight * max(chance * (1 - chance), 1e-3) * np.outer(terms, terms)
            covariance = np.linalg.inv(np.linalg.inv(covariance) + information)
            line = line + covariance @ terms * weight * (row.truth - chance)
            covariance += np.diag([4e-5, 2e-6, 2e-6] * (covariance.diagonal() < 1))
    return found


class Mistakes:
    """The logistic model of a mistake."""

    def __init__(self):
        self.coefficients, self.squares = np.array([1.0, 0, 0, 0, 0, 0, 0]), np.full(7, 4.0)
        self.weights, self.mistakes, self.by_class = [], [], {}

    def error(self, rate):
        rates = np.maximum(rate, 1 / (np.arange(len(self.weights)) + 3)) * self.weights
        return faded(0.2, rates, self.mistakes)

    def signals(self, row):
        usual = self.error(0.001)
        own = faded(*self.by_class.get(row.prediction, (usual, [], [])))
        errors = [own, *map(self.error, (0.4, 0.1, 0.03, 0.008))]
        floors = (1e-3, 0.15, 0.03, 0.01, 3e-3)
        gaps = [logit(e, f) - logit(usual, f) for e, f in zip(errors, floors, strict=True)]
        return np.array([logit(1 - row.probability, 1e-5), *gaps, 1])

    def learn(self, signals, known_class, mistake, weight, lag):
        gradient = weight * (logistic(self.coefficients @ signals) - mistake) * signals
        self.squares = 0.9999 * self.squares + gradient**2 + 1e-4
        rates = np.array([0.1, 0.05, 0.03, 0.03, 0.03, 0.03, 0.2])
        self.coefficients -= rates * gradient / np.sqrt(self.squares * (1 + min(lag, 100) / 10))
        if known_class is not None:
            if known_class not in self.by_class:
                self.by_class[known_class] = (self.error(0.001), [], [])
            self.by_class[known_class][1].append(0.02 * weight)
            self.by_class[known_class][2].append(mistake)
        self.weights.append(weight)
        self.mistakes.append(float(mistake))


def risks_and_sets(rows, coverage, each_class):
    """Each row's risk and set."""
    allowed, labels, model = 1 - coverage, Labels(), Mistakes()
    classes, said, surprises = [], [], []
    # The key None stands for all classes together.
    misses, weights, thresholds = defaultdict(list), defaultdict(list), {None: 0.3}

    def reach_of(label):
        return max(10, 0.3 * labels.reach * sum(weights[label]) / (sum(weights[None]) + 1e-9))

    def least_chance(label, overall):
        key = label if each_class else None
        own = floored_sum(misses[key]) / reach_of(key) if each_class else overall
        if max(own, overall) >= 1:
            return 0
        threshold = thresholds.get(key, 0.05)
        threshold += -own * (threshold if own > 0 else 1 - threshold)
        return threshold * (1 - max(overall, 0)) if each_class else threshold

    for index, is_label in events(rows):
        row = rows[index]
        if not is_label:
            labels.ask(index)
            signals, chances = model.signals(row), chances_of(row, classes)
            push = pull(sum(surprises), labels.lag, labels.reach)
            risk = float(push > 0)
            if abs(push) < 1:
                risk = logistic(model.coefficients @ signals + 4 * push / (1 - abs(push)))
            push = pull(floored_sum(misses[None]), 0.3 * allowed * labels.lag, 0.3 * labels.reach)
            members = {one for one in classes if chances[one] >= least_chance(one, push)}
            said.append((risk, members | {row.prediction}, signals, chances))
            continue
        if not (weight := labels.tell(index, row.weight)):
            continue
        risk, members, signals, chances = said[index]
        mistake, missed = row.truth != row.prediction, row.truth not in members
        surprises.append(weight * (mistake - risk))
        known_class = row.prediction if row.prediction in chances else None
        model.learn(signals, known_class, mistake, weight, labels.lag)
        if row.truth in chances or not missed:
            weights[None].append(weight)
            misses[None].append((weight * (missed - allowed), -0.3 * labels.reach))
        if row.truth in chances:
            weights[row.truth].append(weight)
            misses[row.truth].append((weight * (missed - allowed), -reach_of(row.truth) / 4))
            chance, seen = chances[row.truth] if mistake else 1, len(surprises)
            own_seen = min(sum(weights[row.truth]) / weight, seen)
            for key, count in [(None, seen), (row.truth, own_seen)]:
                threshold, rate = thresholds.get(key, 0.05), 0.01 + 1.5 / math.sqrt(count + 1)
                step = limited(weight * rate * (allowed - (chance < threshold)), -2, 2)
                thresholds[key] = limited(threshold * math.exp(step), 1e-9, 0.5)
        if row.truth not in classes:
            classes.append(row.truth)
    return [one[:2] for one in said]


class Learned:
    """The scales that the learned rows give. It holds while none lies 8 spreads from the rest."""

    def __init__(self):
        self.targets, self.columns = [], defaultdict(list)

    def add(self, row):
        self.targets.append(row.truth)
        for name, cell in row.x.items():
            self.columns[name].append(cell)

    @staticmethod
    def scale(values):
        if len(values) < 3:  # two values cannot tell which of them is the odd one
            return min(values, default=0.0), 0.0
        values = np.array(values)
        return values.mean(), values.std()

    def inputs(self, row):
        """The standardised numbers, with None for a gap, and the categories, None if new."""
        numbers, categories = {}, {}
        for name, past in self.columns.items():
            cell = row.x[name]
            if isinstance(cell, str):
                categories[name] = cell if cell in past else None
                continue
            past = np.array(past)
            places = np.flatnonzero(~np.isnan(past))
            if not len(places):
                continue
            # Past 256 values, the spread is renewed only at every sixteenth row, if it has one.
            count = np.flatnonzero(places % 16 == 15).max(initial=255) + 1
            gap, spread = cell - self.scale(past[places])[0], self.scale(past[places[:count]])[1]
            value = limited(gap / spread, -8, 8) if spread else np.sign(gap)
            numbers[name] = None if math.isnan(cell) else value
        return numbers, categories


def bin_of(value, bins_a_spread):
    return None if value is None else math.floor(limited(value * bins_a_spread + 5.5, 0, 10))


class Sizes:
    """The log-linear model of an error's size, and of how many sizes away each end lies."""

    def __init__(self, allowed):
        self.allowed, self.variance = allowed, 1.0
        self.coefficients, self.squares = defaultdict(float), defaultdict(float)
        self.ends = defaultdict(lambda: np.zeros(2))
        self.ends[None] += math.log(-math.log(allowed))
        self.ratios, self.rates, self.errors, self.bases, self.predictions = [], [], [], [], []
        self.sizes = []

    def average(self, values):
        return faded(0.0, self.rates, values)

    def signals(self, prediction):
        usual = self.average(self.predictions)
        found = {"size": math.log(min(abs(prediction) / usual, 100) + 0.1) if usual else 0}
        for rate in (0.3, 0.06, 0.01):
            recent = faded(1.0, np.full(len(self.ratios), rate), self.ratios)
            found[rate] = math.log(0.9 * recent + 0.1)
        return found

    def answer(self, signals, terms):
        """The size over the base, the size, and the distances to the two ends."""
        exponent = sum(self.coefficients[name] * value for name, value in signals.items())
        factor = math.exp(limited(exponent + sum(self.coefficients[t] for t in terms), -12, 12))
        size = factor * self.average(self.bases)
        return factor, size, size * np.exp(sum(self.ends[t] for t in [None, *terms]).clip(-7, 5))

    def learn(self, row, signals, terms, error, weight, lag):
        factor, size, (below, above) = self.answer(signals, terms)
        count = len(self.errors) + 1
        if size > 0:
            ratio = min(error / size, 300)
            moves = [(name, value, 0.08) for name, value in signals.items()]
            moves += [(term, 1, rate / math.sqrt(len(terms))) for term, rate in terms.items()]
            for name, value, rate in moves:
                gradient = weight * (ratio - 1) * value / math.sqrt(self.variance)
                self.squares[name] = 0.9998 * self.squares[name] + gradient**2
                self.coefficients[name] += rate * gradient / math.sqrt(self.squares[name] + 10)
            square = min((ratio - 1) ** 2, 100 * self.variance)
            self.variance = max(faded(self.variance, [1 / min(count + 20, 2000)], [square]), 1)
            self.ratios.append(min(ratio, 10))
            missed = np.array(
                [row.truth < row.prediction - below, row.truth > row.prediction + above]
            )
            rate = weight * (0.012 + 0.5 / math.sqrt(count + 10))
            steps = (rate * (missed - self.allowed / 2)).clip(-1, 1)
            self.ends[None] = (self.ends[None] + steps).clip(-7, 5)
            for term in terms:
                share = 1 if term[0] is None else 1 / len(terms)
                self.ends[term] = (self.ends[term] + share * steps).clip(-5, 5)
        self.rates.append(weight / min((150 + 2 * lag) * self.variance, 5000, count))
        self.errors.append(error)
        self.sizes.append(size)
        self.bases.append(error / factor)
        self.predictions.append(abs(row.prediction))


def share_of_zeros(zeros, level):
    """Among recent labels with a prediction of this level, drawn towards that among all."""

    def counts(flags):
        weights = 0.998 ** np.arange(len(flags))[::-1]
        return weights @ np.array(flags, float), weights.sum()

    every, own = counts([z for _, z in zeros]), counts([z for at, z in zeros if at == level])
    return (own[0] + 10 * every[0] / max(every[1], 1)) / (own[1] + 10)


def risks_and_intervals(rows, coverage):
    """Each row's risk, and the two ends of its interval."""
    allowed, labels, learned = 1 - coverage, Labels(), Learned()
    model, said, surprises, misses, truths = Sizes(allowed), [], [], [], []
    settled_risks, zeros = [], []

    def terms_of(row, level):
        """With their learning rates. The prediction's own goes by the name None."""
        numbers, categories = learned.inputs(row)
        terms = {(None, level): 0.12} | {(n, bin_of(v, 2)): 0.12 for n, v in numbers.items()}
        return terms | {pair: 0.25 for pair in categories.items() if pair[1] is not None}

    for index, is_label in events(rows):
        row, (centre, spread) = rows[index], learned.scale(learned.targets)
        if not is_label:
            labels.ask(index)
            now = SimpleNamespace(risk=math.nan, lower=-math.inf, upper=math.inf)
            now.level = bin_of((row.prediction - centre) / spread if spread else 0, 2)
            now.signals = model.signals(row.prediction)
            said.append(now)
            if not (count := len(model.errors)):
                continue
            _, size, distances = model.answer(now.signals, terms_of(row, now.level))
            unit = math.sqrt(model.average(np.square(model.errors)))
            push = pull(sum(surprises) / unit, labels.lag, labels.reach)
            now.risk = max(size * (1 + min(push, 3)), unit * push * min(push, 1))
            if push < 0:
                estimated = model.average(model.sizes)
                surplus = max(1 - model.average(model.errors) / estimated, 0) if estimated else 0
                largest = max(*model.errors, *settled_risks, 0)
                needed = -pull(sum(surprises) / largest, labels.lag, labels.reach)
                now.risk = max(size * (1 - max(min(-push, 0.25 + 0.75 * surplus), needed)), 0)
            push = pull(floored_sum(misses), allowed * labels.lag, 2 * labels.reach)
            if push < 1 and count >= 1 / allowed - 1 - 1e-6:
                below, above = distances * math.exp(8 * push) * (1 + 6 / count)
                now.lower, now.upper = row.prediction - below, row.prediction + above
                if len(labels.lags) > 12 and min(row.prediction, *truths) >= 0:
                    now.lower = max(now.lower, 0)
                if share_of_zeros(zeros, now.level) > allowed:
                    now.lower, now.upper = min(now.lower, 0), max(now.upper, 0)
            continue
        if not (weight := labels.tell(index, row.weight)):
            continue
        then, error = said[index], abs(row.truth - row.prediction)
        counted = min(error, 50 * spread + abs(row.prediction - centre) * (spread > 0))
        truths.append(row.truth)
        if not math.isnan(then.risk):
            surprises.append(weight * (counted - then.risk))
            settled_risks.append(then.risk)
        if then.upper < math.inf or floored_sum(misses) > 0:
            missed = not then.lower <= row.truth <= then.upper
            misses.append((weight * (missed - allowed), -2 * labels.reach))
        if counted or not error or len(labels.lags) > 12:
            model.learn(row, then.signals, terms_of(row, then.level), counted, weight, labels.lag)
            zeros.append((then.level, row.truth == 0))
        if len(learned.targets) < 12 or abs(row.truth - centre) <= 50 * spread:
            learned.add(row)
    return [(one.risk, one.lower, one.upper) for one in said]

"""Alarms on a stream that has no dates, from lists of past blocks. Rows are numbered from 1."""

import hashlib
import math
from statistics import median_low
from types import SimpleNamespace

import numpy as np

from reference.risk import events, faded, limited


def doublings(ratio):
    """log₂(1 + ratio), with straight lines between the powers of two."""
    fraction, exponent = math.frexp(1 + ratio)
    return min(exponent - 2 + 2 * fraction, 12)


def label_blocks(rows, regress):
    """Eights of labels: their first and last rows, and five sums. No error may reach its cap."""
    told = [index for index, is_label in events(rows) if is_label]
    told = [index for index in told if index + rows[index].wait < len(rows)]  # the rest still wait
    weights = np.array([rows[index].weight for index in told])
    weights = np.minimum(weights * np.arange(1, len(told) + 1) / weights.cumsum(), 100)
    told, weights = np.array(told)[weights > 0], weights[weights > 0]
    pairs = [(rows[index].truth, rows[index].prediction) for index in told]
    values = losses = np.array([abs(a - b) if regress else float(a != b) for a, b in pairs])
    if regress:
        values = np.array([doublings(loss) for loss in losses[64:] / losses[:64].mean()])
        told, weights, losses = told[64:], weights[64:], losses[64:]
    parts = [weights, weights * values, (weights * values) ** 2, weights * losses, weights > 0]
    return [
        (told[end - 8] + 1, told[end - 1] + 1, np.array([p[end - 8 : end].sum() for p in parts]))
        for end in range(8, len(told) + 1, 8)
    ]


def variance_of(sums):
    return max((sums[2] + 0.5) / sums[0] - (sums[1] / sums[0]) ** 2, 1e-9)


def batch_variance(blocks, size):
    """For each unit of weight, from the steps between batches; and how many steps there are."""
    batches = blocks[: len(blocks) // size * size].reshape(-1, size, 5).sum(1)
    steps = np.diff(batches[:, 1] / batches[:, 0]) ** 2 * batches[1:, 0] / 2
    return faded(0.0, 1 / np.minimum(np.arange(len(steps)) + 1, 200), steps), len(steps)


def dependence(blocks):
    """The recent variance of a label, and how many times more a long sum varies than it should."""
    variance = variance_of((1 - 1 / 800) ** np.arange(len(blocks))[::-1] @ blocks)
    short = batch_variance(blocks, 4)[0] / variance
    if short < 1.5:
        return variance, max(short, 1)
    long, steps = batch_variance(blocks, 24)
    return variance, max(short**1.6, long / variance) * (1 + 2 / (steps + 1))


def evidence_of(block, usual, recent_variance, inflation, rise, regress):
    (weight, total), mean, variance = block[:2], (usual[1] + 0.5) / usual[0], variance_of(usual)
    low = mean + 2 * math.sqrt(max(variance, recent_variance) * inflation / usual[0])
    if regress:
        high = low * (1 + rise)
        poisson = total * math.log(high / low) - weight * (high - low)
        return poisson / max(variance / mean, 0.05)
    if low > 0.98:
        return -1
    high = min(low * (1 + rise), (1 + low) / 2)
    at_low, at_high = (
        total * math.log(rate) + (weight - total) * math.log(1 - rate) for rate in (low, high)
    )
    return (at_high - at_low) / max(variance / (mean * (1 - mean)), 1)


def error_alarms(rows, regress):
    """Every alarm, those that were taken back too."""
    firsts, lasts, blocks = map(np.array, zip(*label_blocks(rows, regress), strict=True))
    shares, joined = np.zeros(len(blocks)), 0  # of each block in the reference; how many are in it
    alarms, alarm, evidence, starts = [], None, [0, 0], [0, 0]
    for now, block in enumerate(blocks):
        usual, threshold = shares @ blocks, 1 + math.log(8 * (now + 1))
        variance, inflation = dependence(blocks[: now + 1])
        for which, rise in enumerate([0.4, 1.6] if usual[4] >= 250 else []):
            starts[which] = starts[which] if evidence[which] else now
            more = evidence_of(block, usual, variance, inflation, rise, regress)
            evidence[which] = limited(evidence[which] + more, 0, (threshold + 8) * inflation)
        margin = max(evidence) / inflation - threshold
        if margin > 0 and not alarm:
            start = starts[int(evidence[1] / inflation > threshold / 2)]
            alarm = SimpleNamespace(row=firsts[start], found=lasts[now], state="open", margin=0)
            alarm.before = usual[3] / usual[0]
            alarms.append(alarm)
        if margin > 0:
            high = blocks[start : now + 1].sum(0)
            alarm.margin, alarm.after = max(alarm.margin, margin), high[3] / high[0]
            alarm.lasted = high[4] if margin > alarm.margin - 1 else alarm.lasted
        if alarm and margin < -threshold / 2:
            alarm.state, alarm = "ended" if alarm.lasted >= 400 else "taken back", None
        elif alarm and alarm.lasted >= 2000:
            alarm.state, alarm = "firm", None
            shares[:], joined, evidence = 0, start, [0, 0]
        if not any(evidence):
            shares *= min(max(3000 / (usual[4] + 1), 150 / (usual[1] + 1e-9)), 1)
            shares[joined : now + 1], joined = 1, now + 1
    return alarms


def arbitrary_pair(text, column):
    """Two numbers for a category: bytes of SplitMix64 of its BLAKE2 hash."""
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    bits = (int.from_bytes(digest, "little") % 2**50 + column + 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
        bits = (bits ^ bits >> shift) * factor % 2**64
    return [byte / 128 for byte in bits.to_bytes(8, "little")[6:]]


class Statistic:
    """The runs of block means that make up a reference, and the run that has not joined them."""

    def __init__(self, is_novelty):
        self.is_novelty, self.evidence = is_novelty, 0
        self.means, self.peaks, self.run = [], [], []
        self.shares, self.run_means = [], []
        self.rates, self.withins, self.steps = [], [], []

    def mean(self):
        return faded(0.0, self.shares, self.run_means)

    def between(self):
        return np.var(self.means) if self.means and not self.is_novelty else 0

    def variance(self):
        return self.between() + faded(0.0, self.rates, self.withins)

    def spell(self, cells):
        steps = faded(0.0, self.rates, self.steps)
        return limited(4 * self.variance() / (steps + 1e-12) - 1, 1, cells)

    def test(self, values, previous, row, level, threshold):
        cells, mean = len(values), np.mean(values)
        if not self.run:
            self.sign, self.row = 1 if mean > self.mean() else -1, row
        self.run.append(mean)
        if len(self.means) >= 4 and not (self.is_novelty and self.sign < 0):
            error = (
                max(self.between(), self.variance() * self.spell(cells) / cells, 0.045**2) ** 0.5
            )
            error *= 1 + 6 * (1 + 3 * level.spell(cells) / cells) / len(self.means)
            limits = [self.mean() + self.sign * 2.6 * error, *self.peaks]
            beyond = min(self.sign * (mean - limit) for limit in limits) / error
            self.evidence = limited(self.evidence + min(beyond, 4), 0, threshold + 8)
        if self.evidence:
            return
        if len(self.run) > 1:
            self.peaks.append(max(self.run) if self.sign > 0 else min(self.run))
        self.means += self.run
        self.shares.append(len(self.run) / min(len(self.means), 6 if self.is_novelty else 2000))
        self.run_means.append(np.mean(self.run))
        self.rates.append(1 / len(self.means))
        self.withins.append(np.var(values))
        self.steps.append(np.mean(np.diff([previous, *values]) ** 2))
        self.run = []


def input_alarms(cells, column, columns):
    """Of the given one of so many watched columns. It starts with a value, and is not constant."""
    names = ["level", "step", "moves", "missing", "novel"]
    series, seen, firsts, last = {name: [0.0] for name in names}, set(), [], 0.0
    alarms, alarm, tests = [], None, {name: Statistic(name == "novel") for name in names}
    for count, end in enumerate(range(64, len(cells) + 1, 64), 1):
        block = {name: [] for name in names}
        for cell in cells[end - 64 : end]:
            block["missing"].append(float(cell != cell))
            if cell != cell:
                continue
            block["moves"].append(float(cell != last))
            if isinstance(cell, str):
                level, step = arbitrary_pair(cell, column)
                block["level"].append(level)
                block["step"].append(step)
                block["novel"].append(float(cell not in seen))
                seen.add(cell)
            elif len(firsts := [*firsts, cell][:24]) == 24:
                centre = median_low(firsts)
                unit = median_low(abs(one - centre) for one in firsts if one != centre)
                size = doublings(abs(cell - centre) / unit)
                block["level"].append(math.copysign(size, cell - centre))
                block["step"].append(doublings(abs(cell - last) / unit))
            last = cell
        threshold = 1 + math.log(count * columns + 1)
        for name, values in block.items():
            if len(values) >= 12:
                tests[name].test(values, series[name][-1], end - 63, tests["level"], threshold)
            series[name] += values
        if alarm and alarm.state == "ended":
            again = (np.mean(block[alarm.statistic]) - alarm.before) / (alarm.after - alarm.before)
            alarm.state = "taken back" if again > 0.6 else "ended"
        due = [n for n in names if tests[n].evidence > threshold and len(tests[n].run) >= 4]
        if due and not (alarm and alarm.state == "open"):
            name = max(due, key=lambda name: tests[name].evidence)
            alarm = SimpleNamespace(row=tests[name].row, found=end, state="open", margin=0)
            alarm.statistic, alarm.before = name, tests[name].mean()
            alarm.after = np.mean(block[name])
            alarms.append(alarm)
        if alarm and alarm.state == "open":
            test = tests[alarm.statistic]
            alarm.margin = max(alarm.margin, test.evidence - threshold)
            if not test.run:
                alarm.state = "ended"
            elif len(test.run) >= 8 or alarm.margin >= 8:
                # The column's very first value stays among the 24 that fix its new scale.
                alarm.state, firsts = "firm", firsts[:1]
                tests = {name: Statistic(name == "novel") for name in names}
    return alarms

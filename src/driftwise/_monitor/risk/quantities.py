"""The expected absolute error of a predicted quantity, and an interval around it.

The error's size is a log-linear model of the row, fitted as for a gamma distribution. Each end of
the interval lies some multiple of that size away, which is fitted as a quantile.
"""

import numpy as np

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.numerics import clip
from driftwise._compiled.state import Doubles, Doubles2, Longs, compiled
from driftwise._config.risk import RiskOptions
from driftwise._contract.learner import ROW_SCALE, WARM_UP, Shape
from driftwise._monitor.risk.case import (
    INTERVAL_REACH,
    Assessor,
    Case,
    add_to_debt,
    count_miss,
    covers,
    pull_of,
    reach_of,
)
from driftwise._monitor.risk.quantiles import (
    Quantiles,
    give_quantiles,
    settle_quantiles,
    train_quantiles,
)

# The signals: the logarithms of the series' scale, of the prediction over that, and of recent
# errors over their estimates at three time scales. Then the bin of the prediction.
_SCALE, _SIZE, _RECENT, _PREDICTION_BIN = 0, 1, 2, 5
_RECENT_RATES = (0.3, 0.06, 0.01)
_FIRST_SCALE_WEIGHT = 0.7  # errors usually grow with a series' size, nearly in proportion
_BINS, _BINS_A_SPREAD = 12, 2.0  # the last is for missing values
_MOST_NUMBERS = 24
# Each term has a weight and summed squared gradients for the size, and a weight for each end.
_WEIGHT, _SQUARES, _ENDS, _TERM_WIDTH = 0, 1, 2, 4
_FIRST_NUMBER_TERM = _PREDICTION_BIN + _BINS
_SIGNAL_RATE, _BIN_RATE, _SLOT_RATE = 0.08, 0.12, 0.25  # of AdaGrad
_FIRST_SQUARES, _SQUARES_KEPT = 10.0, 0.9998
_LARGEST_RATIO = 300.0  # of an error to its estimate, in a gradient
_LARGEST_EXPONENT = 12.0
_BASE_LABELS, _BASE_LABELS_A_LAG = 150, 2  # over which the size is averaged; more for heavy tails
_MOST_BASE_LABELS = 5000
_END_RATE, _EARLY_END_RATE = 0.012, 0.5  # the second falls as the root of the labels
_LEAST_END, _MOST_END = -7.0, 5.0
_SMALL_SAMPLE = 6.0  # an interval from n errors is wider by this over n
_WIDENING = 8.0  # the logarithm of the factor on an interval at a full pull
_ZEROS_KEPT, _ZERO_PRIOR = 0.998, 10.0
_MOST_PULL, _RELIEF = 3.0, 0.25


class QuantityAssessor(Assessor):
    errors: int
    base: float  # the size of the error where every term is 0
    relative_variance: float  # of an error over its estimate
    mean_square: float  # of the errors
    mean_error: float
    mean_size: float  # as estimated for the same rows
    recent_ratios: Doubles
    mean_prediction: float  # of their absolute values
    mean_log_scale: float
    scales: int
    lowest_target: float
    ends: Doubles  # for every row, the logarithm of each end's distance over the error's size
    terms: Doubles2
    slot_terms: Doubles2
    zeros: Doubles2  # (bin of the prediction, labels | those that were 0), discounted
    quantiles: Quantiles
    _places: Longs  # the row's terms; a slot's as -1 less its index

    def __init__(
        self, shape: Shape, options: RiskOptions, levels: tuple[float, ...], are_given: bool
    ) -> None:
        super().__init__(options.coverage)
        self.relative_variance = 1.0
        self.recent_ratios = np.ones(len(_RECENT_RATES))
        self.ends = np.full(2, np.log(-np.log(self.miss_allowance)))  # as for Laplace's noise
        numbers = min(shape.numbers, _MOST_NUMBERS)
        self.terms = np.zeros((_FIRST_NUMBER_TERM + numbers * _BINS, _TERM_WIDTH))
        self.terms[_SCALE, _WEIGHT] = _FIRST_SCALE_WEIGHT
        self.slot_terms = np.zeros((shape.slots, _TERM_WIDTH))
        self._places = np.zeros(1 + numbers + shape.categories, np.int64)
        self.zeros = np.zeros((_BINS, 2))
        self.quantiles = Quantiles(levels, are_given, len(self.terms), shape.slots, self._places)

    @compiled
    def assess(self, case: Case) -> None:
        forecast = case._forecast
        forecast.risk = np.nan
        forecast.lower = -np.inf
        forecast.upper = np.inf
        if not forecast.classes:
            return
        _read_signals(self, case)
        count = _find_terms(self, case)
        factor, below, above = _respond(self, case, count)
        size, reach = self.base * factor, reach_of(case)
        if _has_quantiles(self, case, count, size):
            give_quantiles(self.quantiles, case)
        if not self.errors:
            return
        forecast.risk = _corrected(self, size, case.typical_lag, reach)
        band = self.miss_allowance * case.typical_lag
        pull = pull_of(self.miss_debt, band, INTERVAL_REACH * reach)
        # Fewer errors than this cannot show how large the rare ones are.
        if pull < 1 and (self.errors + 1) * self.miss_allowance >= 1 - 1e-9:
            size *= np.exp(_WIDENING * pull) * (1 + _SMALL_SAMPLE / self.errors)
            forecast.lower = forecast.prediction - size * below
            forecast.upper = forecast.prediction + size * above
            if self.lowest_target >= 0 and forecast.prediction >= 0 and case.labels > WARM_UP:
                forecast.lower = max(forecast.lower, 0.0)
            if _is_often_zero(self, case):
                forecast.lower = min(forecast.lower, 0.0)
                forecast.upper = max(forecast.upper, 0.0)

    @compiled
    def settle(self, case: Case) -> None:
        forecast = case._forecast
        self.lowest_target = min(self.lowest_target, forecast.target)
        if not np.isnan(forecast.risk):
            add_to_debt(self.risk_debt, case._weight * (case._capped_loss - forecast.risk))
            self.largest_unit = max(self.largest_unit, case._capped_loss, forecast.risk)
        if len(self.quantiles._levels):
            settle_quantiles(self.quantiles, case)
        # An interval that was infinite for want of labels earns no credit.
        if np.isfinite(forecast.upper) or self.miss_debt > 0:
            missed = not covers(forecast, case._row, 0, True)
            count_miss(self, case, missed, INTERVAL_REACH * reach_of(case))

    @compiled
    def train(self, case: Case) -> None:
        forecast, error, weight = case._forecast, case._capped_loss, case._weight
        if not error and case._loss and case.labels <= WARM_UP:
            return  # too early to tell how much of it counts
        count = _find_terms(self, case)
        factor, below, above = _respond(self, case, count)
        size = self.base * factor
        self.errors += 1
        for place in (int(case._signals[_PREDICTION_BIN]), _BINS - 1):  # the last is for all
            self.zeros[place, 0] = _ZEROS_KEPT * self.zeros[place, 0] + 1
            self.zeros[place, 1] = _ZEROS_KEPT * self.zeros[place, 1] + (forecast.target == 0)
            self.zeros[place, 1] *= self.zeros[place, 1] > 1e-9  # clear of subnormal numbers
        if size > 0 and _has_quantiles(self, case, count, size):
            train_quantiles(self.quantiles, case)
        if size > 0:
            _train_size(self, case, count, min(error / size, _LARGEST_RATIO))
            _train_end(self, case, count, 0, forecast.target < forecast.prediction - size * below)
            _train_end(self, case, count, 1, forecast.target > forecast.prediction + size * above)
        labels = (_BASE_LABELS + _BASE_LABELS_A_LAG * case.typical_lag) * self.relative_variance
        rate = min(weight / min(labels, _MOST_BASE_LABELS, self.errors), 1.0)
        self.base += rate * (error / factor - self.base)
        self.mean_square += rate * (error**2 - self.mean_square)
        self.mean_error += rate * (error - self.mean_error)
        self.mean_size += rate * (size - self.mean_size)
        self.largest_unit = max(self.largest_unit, error)
        if self.errors <= WARM_UP or abs(forecast.prediction) < 1e6 * self.mean_prediction:
            self.mean_prediction += rate * (abs(forecast.prediction) - self.mean_prediction)
        scale = _scale_of(case)
        if scale > 0:
            self.scales += 1
            self.mean_log_scale += (np.log(scale) - self.mean_log_scale) / min(self.scales, 1000)


@inlined
def _has_quantiles(assessor: QuantityAssessor, case: Case, count: int, size: float) -> bool:
    """If so, they are told of the row."""
    quantiles = assessor.quantiles
    quantiles._count, quantiles._size = count, size
    quantiles._is_never_negative = assessor.lowest_target >= 0 and case.labels > WARM_UP
    return len(quantiles._levels) > 0


@inlined
def _is_often_zero(assessor: QuantityAssessor, case: Case) -> bool:
    """Whether more of the targets with such a prediction are 0 than may be missed."""
    own, every = assessor.zeros[int(case._signals[_PREDICTION_BIN])], assessor.zeros[_BINS - 1]
    usual = every[1] / max(every[0], 1.0)
    share = (own[1] + _ZERO_PRIOR * usual) / (own[0] + _ZERO_PRIOR)
    return bool(share > assessor.miss_allowance)


@inlined
def _scale_of(case: Case) -> float:
    """Of the row's series, where the history stage knows it."""
    context = case._row.context
    return float(context[ROW_SCALE]) if len(context) else np.nan


@inlined
def _bin_of(value: float) -> int:
    place = clip(value * _BINS_A_SPREAD + (_BINS - 1) / 2, 0.0, _BINS - 2.0)
    return 0 if np.isnan(place) else int(place)  # it is an index, which nothing checks


@inlined
def _read_signals(assessor: QuantityAssessor, case: Case) -> None:
    row, signals, prediction = case._row, case._signals, case._forecast.prediction
    scale = _scale_of(case)
    signals[_SCALE] = (
        np.log(scale) - assessor.mean_log_scale if scale > 0 and assessor.scales else 0
    )
    scale = scale if scale > 0 else assessor.mean_prediction
    signals[_SIZE] = np.log(min(abs(prediction) / scale, 100.0) + 0.1) if scale > 0 else 0.0
    for index in range(len(_RECENT_RATES)):
        signals[_RECENT + index] = np.log(0.9 * assessor.recent_ratios[index] + 0.1)
    signals[_PREDICTION_BIN] = _bin_of(
        (prediction - row.centre) / row.spread if row.spread else 0.0
    )


@kernel
def _find_terms(assessor: QuantityAssessor, case: Case) -> int:
    row, places = case._row, assessor._places
    places[0] = _PREDICTION_BIN + int(case._signals[_PREDICTION_BIN])
    count = 1
    for number in range(min(row.number_count, _MOST_NUMBERS)):
        place = _bin_of(row.numbers[number]) if row.present[number] else _BINS - 1
        places[count] = _FIRST_NUMBER_TERM + number * _BINS + place
        count += 1
    for category in range(row.category_count):
        if row.slots[category] >= 0:
            places[count] = -1 - row.slots[category]
            count += 1
    return count


@kernel
def _respond(assessor: QuantityAssessor, case: Case, count: int) -> tuple[float, float, float]:
    """The error's size over the base, and each end's distance over the size."""
    size, below, above = 0.0, assessor.ends[0], assessor.ends[1]
    for signal in range(_PREDICTION_BIN):
        size += assessor.terms[signal, _WEIGHT] * case._signals[signal]
    for place in assessor._places[:count]:
        term = assessor.terms[place] if place >= 0 else assessor.slot_terms[-1 - place]
        size += term[_WEIGHT]
        below += term[_ENDS]
        above += term[_ENDS + 1]
    return (
        np.exp(clip(size, -_LARGEST_EXPONENT, _LARGEST_EXPONENT)),
        np.exp(clip(below, _LEAST_END, _MOST_END)),
        np.exp(clip(above, _LEAST_END, _MOST_END)),
    )


@inlined
def _corrected(assessor: QuantityAssessor, size: float, band: float, reach: float) -> float:
    """The debt is weighed against the root mean square error, so one error moves it little."""
    unit, debt = np.sqrt(assessor.mean_square), assessor.risk_debt.value
    excess = max(abs(debt) - band * unit, 0.0) / (reach - band)
    pull = min(excess / unit, _MOST_PULL) if excess else 0.0
    if debt < 0:
        # Credit from a time of larger errors is spent slowly, unless the estimates still run high
        # or the guarantee itself needs it.
        surplus = 1 - assessor.mean_error / assessor.mean_size if assessor.mean_size else 0.0
        needed = -pull_of(debt / assessor.largest_unit, band, reach)
        relief = min(pull, _RELIEF + (1 - _RELIEF) * max(surplus, 0.0))
        return max(size * (1 - max(relief, needed)), 0.0)
    return float(max(size * (1 + pull), excess * min(pull, 1.0)))


@inlined
def _step(term: Doubles, gradient: float, rate: float) -> None:
    squares = term[_SQUARES] = _SQUARES_KEPT * term[_SQUARES] + gradient**2
    term[_WEIGHT] += rate * gradient / np.sqrt(squares + _FIRST_SQUARES)


@inlined
def _train_size(assessor: QuantityAssessor, case: Case, count: int, ratio: float) -> None:
    gradient = case._weight * (ratio - 1)
    # Until its gradients show it, a term with heavy tails takes smaller steps.
    caution = 1 / np.sqrt(assessor.relative_variance)
    for signal in range(_PREDICTION_BIN):
        _step(assessor.terms[signal], caution * gradient * case._signals[signal], _SIGNAL_RATE)
    share = 1 / np.sqrt(count)
    for place in assessor._places[:count]:
        if place >= 0:
            _step(assessor.terms[place], caution * gradient, share * _BIN_RATE)
        else:
            _step(assessor.slot_terms[-1 - place], caution * gradient, share * _SLOT_RATE)
    variance = assessor.relative_variance
    variance += (min((ratio - 1) ** 2, 100 * variance) - variance) / min(assessor.errors + 20, 2000)
    assessor.relative_variance = max(variance, 1.0)
    for index in range(len(_RECENT_RATES)):
        recent = assessor.recent_ratios[index]
        assessor.recent_ratios[index] += _RECENT_RATES[index] * (min(ratio, 10.0) - recent)


@inlined
def _train_end(assessor: QuantityAssessor, case: Case, count: int, end: int, missed: bool) -> None:
    rate = _END_RATE + _EARLY_END_RATE / np.sqrt(assessor.errors + 10)
    step = clip(case._weight * rate * (missed - assessor.miss_allowance / 2), -1.0, 1.0)
    assessor.ends[end] = clip(assessor.ends[end] + step, _LEAST_END, _MOST_END)
    for index in range(count):
        place = assessor._places[index]
        term = assessor.terms[place] if place >= 0 else assessor.slot_terms[-1 - place]
        moved = term[_ENDS + end] + (step / count if index else step)
        term[_ENDS + end] = clip(moved, -_MOST_END, _MOST_END)

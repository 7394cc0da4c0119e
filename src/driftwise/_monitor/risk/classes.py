"""The chance of a mistake, and a set of classes."""

import numpy as np

from driftwise._compiled.kernel import inlined
from driftwise._compiled.lanes import (
    LANES,
    exp,
    load,
    log,
    maximum,
    minimum,
    sqrt,
    store,
    total,
    with_lane,
)
from driftwise._compiled.numerics import clip
from driftwise._compiled.state import Doubles, Floats, compiled, floats
from driftwise._config.risk import RiskOptions
from driftwise._contract.learner import Shape
from driftwise._monitor.risk.case import (
    DOUBT_ROWS,
    REACH_A_LAG,
    SET_REACH,
    Assessor,
    Case,
    add_to_debt,
    count_miss,
    covers,
    pull_of,
    reach_of,
)

# The signals, as log-odds: the model's own doubt; the recent error when it predicts this class, and
# at four time scales, each less the long-run error; that error; and a constant.
_OWN_DOUBT, _CLASS_ERROR, _LONG_RUN, _CONSTANT = 0, 1, 6, 7
_ERROR_RATES = np.array([0, 0, 0.4, 0.1, 0.03, 0.008, 0.001, 0], np.float32)
_FLOORS = np.array([1e-5, 1e-3, 0.15, 0.03, 0.01, 3e-3, 1e-5, 0.5], np.float32)
_LEARNING_RATES = np.array([0.1, 0.05, 0.03, 0.03, 0.03, 0.03, 0, 0.2], np.float32)
_CLASS_RATE = 0.02
_FIRST_ERROR = 0.2
_FIRST_SQUARES, _SQUARES_KEPT = 4.0, 0.9999
_SLOWEST_LAG = 100  # labels; a longer lag slows the calibration no further
# Past the first, an own model has changed by the time that its labels come, and calibrates itself.
_LONG_LAG, _SLOWEST_OWN_LAG = 1000, 5000
_STEEPNESS = 4.0  # log-odds that a small pull moves the risk, for each unit of it
_OVERSHOOT = 1.5  # a model that corrects itself by late labels tends to go too far
_TINY = 1e-9  # keeps a long run of successes from decaying into slow subnormal numbers

_FIRST_THRESHOLD, _FIRST_CLASS_THRESHOLD, _HIGHEST_THRESHOLD = 0.3, 0.05, 0.5
_LOWEST_THRESHOLD = 1e-9
_THRESHOLD_RATE, _EARLY_THRESHOLD_RATE = 0.01, 1.5  # the second falls as the root of the labels
LEAST_CLASS_REACH = 10.0  # small, since a rare class has few rows in which to repay


class ClassAssessor(Assessor):
    recent_errors: Floats
    class_errors: Floats
    signal_weights: Floats
    squared_gradients: Floats
    trained: int
    # Over the rows whose labels came last: the model's own doubt, and the estimate.
    averaged: int
    labelled_doubt: float
    labelled_estimate: float
    threshold: float
    # For --cover-each-class.
    class_thresholds: Doubles
    class_debts: Doubles
    class_rows: Doubles
    class_misses: Doubles
    largest_class_reaches: Doubles
    _covers_each_class: bool

    def __init__(self, shape: Shape, options: RiskOptions) -> None:
        super().__init__(options.coverage)
        self._covers_each_class = options.cover_each_class
        self.largest_unit = 1.0
        self.recent_errors = floats(LANES, fill=_FIRST_ERROR)
        self.class_errors = floats(shape.classes, fill=-1.0)  # until the class has been predicted
        self.signal_weights = floats(LANES)
        self.signal_weights[_OWN_DOUBT] = 1
        self.squared_gradients = floats(LANES, fill=_FIRST_SQUARES)
        self.threshold = _FIRST_THRESHOLD
        self.class_thresholds = np.full(shape.classes, _FIRST_CLASS_THRESHOLD)
        self.class_debts, self.class_rows, self.class_misses = np.zeros((3, shape.classes))
        self.largest_class_reaches = np.full(shape.classes, LEAST_CLASS_REACH)

    @compiled
    def assess(self, case: Case) -> None:
        row, forecast = case._row, case._forecast
        if np.isnan(forecast.prediction):
            forecast.risk = 1.0
            return
        reach = reach_of(case)
        pull = pull_of(self.risk_debt.value, case.typical_lag, reach)
        forecast.risk = 1.0 * (pull > 0)
        if not self._is_plain:
            _read_signals(self, case)
        if abs(pull) < 1 and self._is_plain:
            forecast.risk = _corrected(self.recent_errors[_LONG_RUN], -pull)
        elif abs(pull) < 1:
            log_odds = _log_odds(self, case) - _corrected_already(self, case)
            log_odds += _STEEPNESS * pull / (1 - abs(pull))
            forecast.risk = 1 / (1 + exp(-log_odds)[0])
        band = self.miss_allowance * SET_REACH * case.typical_lag
        pull = pull_of(self.miss_debt, band, SET_REACH * reach)
        threshold = _corrected(self.threshold, pull)
        for label in range(forecast.classes):
            if self._covers_each_class:
                own_pull = self.class_debts[label] / _class_reach(self, case, label)
                threshold = _corrected(self.class_thresholds[label], own_pull) * (
                    1 - max(pull, 0.0)
                )
                threshold = 0.0 if max(pull, own_pull) >= 1 else threshold
            row.members[label] = row.answer[label] >= threshold

    @compiled
    def settle(self, case: Case) -> None:
        forecast, label = case._forecast, case._label
        add_to_debt(self.risk_debt, case._weight * (case._loss - forecast.risk))
        missed = not covers(forecast, case._row, label, False)
        is_known = 0 <= label < forecast.classes
        if not is_known and missed:
            return  # a class that was unknown when the row came could not have been in its set
        count_miss(self, case, missed, SET_REACH * reach_of(case))
        if is_known:
            self.class_rows[label] += case._weight
            self.class_misses[label] += case._weight * missed
            reach = _class_reach(self, case, label)
            self.largest_class_reaches[label] = max(self.largest_class_reaches[label], reach)
            owed = self.class_debts[label] + case._weight * (missed - self.miss_allowance)
            self.class_debts[label] = max(owed, -reach / REACH_A_LAG)

    @compiled
    def train(self, case: Case) -> None:
        row, forecast, label = case._row, case._forecast, case._label
        self.trained += 1
        # What our own model said with under half of today's labels tells little of today's.
        is_outgrown = _is_own_and_late(case) and case.labels > 2 * forecast.labels_before
        if not (self._is_plain or is_outgrown):
            _train_risk(self, case)
        _note_error(self, case)
        if 0 <= label < forecast.classes:
            chance = 1.0 if label == forecast.choice else row.answer[label]
            self.threshold = _moved(self, case, self.threshold, chance, self.trained)
            if self._covers_each_class:
                rows = self.class_rows[label] / case._weight
                own = self.class_thresholds[label]
                self.class_thresholds[label] = _moved(
                    self, case, own, chance, min(rows, self.trained)
                )


@inlined
def _read_signals(assessor: ClassAssessor, case: Case) -> None:
    choice, long_run = case._forecast.choice, assessor.recent_errors[_LONG_RUN]
    doubt = 1 - case._row.answer[choice] if choice >= 0 else case._row.doubt
    if case._forecast.classes == 1 and np.isnan(case._forecast.given):
        doubt = 1 / (case._row.learned + 2)  # the chance of a class not yet met
    is_tried = choice >= 0 and assessor.class_errors[choice] >= 0
    class_error = assessor.class_errors[choice] if is_tried else long_run
    chances = with_lane(load(assessor.recent_errors, 0), _CLASS_ERROR, class_error)
    floors = load(_FLOORS, 0)
    chances = minimum(maximum(with_lane(chances, _OWN_DOUBT, doubt), floors), 1 - floors)
    usual = minimum(maximum(long_run, floors), 1 - floors)
    usual_log_odds = with_lane(log(usual / (1 - usual)), _OWN_DOUBT, 0)
    signals = log(chances / (1 - chances)) - usual_log_odds
    store(case._signals, 0, with_lane(signals, _CONSTANT, 1))


@inlined
def _log_odds(assessor: ClassAssessor, case: Case) -> float:
    return float(total(load(case._signals, 0) * load(assessor.signal_weights, 0)))


@inlined
def _is_own_and_late(case: Case) -> bool:
    return case.answers > 0 and case.typical_lag > _LONG_LAG


@inlined
def _corrected_already(assessor: ClassAssessor, case: Case) -> float:
    """In log-odds. Late labels move the model's own doubt too, and that must not count twice."""
    if not (case.answers and assessor.averaged and case.typical_lag):
        return 0.0
    wanted = np.log((assessor.labelled_estimate + _TINY) / (assessor.labelled_doubt + _TINY))
    made = np.log((max(case.mean_doubt, 0.0) + _TINY) / (assessor.labelled_doubt + _TINY))
    # Under a short lag, the calibration itself soon follows a fall.
    least = min(_OVERSHOOT * wanted, 0.0) if _is_own_and_late(case) else 0.0
    return clip(made, least, max(_OVERSHOOT * wanted, 0.0))


@inlined
def _train_risk(assessor: ClassAssessor, case: Case) -> None:
    """One step of logistic regression from the signals to the mistakes."""
    mistake, weight = case._loss, case._weight
    estimate = 1 / (1 + exp(-_log_odds(assessor, case))[0])
    assessor.averaged += 1
    rate = 1 / min(assessor.averaged, DOUBT_ROWS)
    doubt = 1 / (1 + np.exp(-case._signals[_OWN_DOUBT]))
    assessor.labelled_doubt += rate * (doubt - assessor.labelled_doubt)
    assessor.labelled_estimate += rate * (estimate - assessor.labelled_estimate)
    gradient = load(case._signals, 0) * (weight * (estimate - mistake))
    squares = _SQUARES_KEPT * load(assessor.squared_gradients, 0) + gradient * gradient + 1e-4
    store(assessor.squared_gradients, 0, squares)
    slowing = (
        1 + min(case.typical_lag, _SLOWEST_OWN_LAG if _is_own_and_late(case) else _SLOWEST_LAG) / 10
    )
    step = load(_LEARNING_RATES, 0) * gradient / sqrt(squares * slowing)
    store(assessor.signal_weights, 0, load(assessor.signal_weights, 0) - step)


@inlined
def _note_error(assessor: ClassAssessor, case: Case) -> None:
    mistake, weight, choice = case._loss, case._weight, case._forecast.choice
    recent = load(assessor.recent_errors, 0)
    rates = minimum(weight * maximum(load(_ERROR_RATES, 0), 1 / (assessor.trained + 2)), 1)
    store(assessor.recent_errors, 0, recent + rates * (mistake + _TINY - recent))
    if choice >= 0:
        error = assessor.class_errors[choice]
        error = error if error >= 0 else recent[_LONG_RUN]
        assessor.class_errors[choice] = error + min(weight * _CLASS_RATE, 1) * (
            mistake + _TINY - error
        )


@inlined
def _class_reach(assessor: ClassAssessor, case: Case, label: int) -> float:
    share = assessor.class_rows[label] / (assessor.set_rows + _TINY)
    return float(max(LEAST_CLASS_REACH, SET_REACH * reach_of(case) * share))


@inlined
def _corrected(chance: float, pull: float) -> float:
    """0 at a pull of 1, and 1 at a pull of -1."""
    return chance * (1 - pull) if pull > 0 else chance - pull * (1 - chance)


@inlined
def _moved(
    assessor: ClassAssessor, case: Case, threshold: float, chance: float, rows: float
) -> float:
    """Towards the quantile of the true class's probability that the coverage asks for."""
    rate = _THRESHOLD_RATE + _EARLY_THRESHOLD_RATE / np.sqrt(rows + 1)
    step = clip(case._weight * rate * (assessor.miss_allowance - (chance < threshold)), -2.0, 2.0)
    return clip(threshold * exp(step)[0], _LOWEST_THRESHOLD, _HIGHEST_THRESHOLD)

"""The one test-then-train loop, for every learner and command."""

import numpy as np

from driftwise._base.limits import CLASSES
from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.numerics import argmax, copy, fill
from driftwise._compiled.state import (
    Ints,
    Longs,
    State,
)
from driftwise._config.risk import RiskOptions
from driftwise._contract.forecast import (
    AT_ONCE,
    AWAITED,
    BROUGHT,
    HEARD,
    HELD,
    NEVER,
    REPORTED,
    ForecastRecord,
)
from driftwise._contract.learner import (
    DENSE_FEATURES,
    NO_FEATURES,
    NO_TIME,
    WARM_UP,
    WILD_TARGET_BEYOND,
    Learner,
    Row,
    Setup,
)
from driftwise._contract.task import OWN, SAID
from driftwise._contract.weights import UsualWeight, relative_weight
from driftwise._engine.maturity import (
    Maturity,
    holds_labels,
    mature_at,
    note_delay,
    start_of,
    was_misled,
)
from driftwise._engine.pending import (
    DUE,
    SLOT,
    Pending,
    find_unscored,
    hold,
    is_full,
    make_index,
    needs_tidying,
    recall,
    release,
    schedule,
    unlink,
)
from driftwise._engine.rows import Rows
from driftwise._features.columns import (
    CATEGORIES,
    CLASS_COUNT,
    DENSE,
    NUMBERS,
    SLOTS,
    Features,
    admit,
    count_required,
    observe_numbers,
    prepare,
)
from driftwise._features.peaks import Peaks, admit_target
from driftwise._features.scaler import Scaler, is_wild
from driftwise._features.stage import FeatureStage, has_work
from driftwise._monitor.alarms.base import Watch
from driftwise._monitor.metrics.days import Days, count_outcome, count_row, days_are_full
from driftwise._monitor.metrics.outcome import (
    RANKED_CODE,
    Outcome,
    add_detail,
    bin_of,
    judge_quantiles,
)
from driftwise._monitor.metrics.recent import (
    Recent,
    admit_segments,
    correct_report,
    note_arrival,
    note_outcome,
    note_report,
    segments_need_room,
)
from driftwise._monitor.metrics.scores import Scores, bucket_of, count_unlabelled, score
from driftwise._monitor.metrics.timeline import OUTLOOK_BROKEN
from driftwise._monitor.metrics.tracks import Tracks, track
from driftwise._monitor.metrics.trail import Trail, note_label, note_row, note_unlabelled
from driftwise._monitor.reasons.effects import Reasons, learn_reasons, list_reasons, plan_reasons
from driftwise._monitor.risk.alerts import Alerts, count_alert, decide, spend
from driftwise._monitor.risk.case import Assessor, Case, covers, is_blind, loss_of, note_doubt
from driftwise._monitor.risk.feedback import Feedback, measure, settle

# Why the loop stopped.
FOR_ROOM, FOR_LABEL, FOR_ROW = range(3)
_GOES_ON = -1


class Machine(State):
    """A learner, and all that stands around it."""

    learner: Learner
    features: Features
    history: FeatureStage
    targets: Scaler
    peaks: Peaks
    pending: Pending
    feedback: Feedback
    scores: Scores
    tracks: Tracks
    trail: Trail
    days: Days
    recent: Recent
    maturity: Maturity
    watch: Watch
    alerts: Alerts
    reasons: Reasons
    is_quantity: bool
    reads_features: bool
    code_of_class: Ints  # classes are numbered as their labels arrive
    _class_of_code: Ints
    classes: int
    learned: int
    usual_weight: UsualWeight
    wild_cells: int
    wild_targets: int
    assumed: int
    last_target: float  # a class, or a value
    _outcome: Outcome
    _row: Row
    _rows: Rows
    _forecast: ForecastRecord
    _required: Longs  # numbers, categories, slots, dense, classes
    _stop: int
    _text_size: int  # that the row in hand needs
    _is_asked: bool  # the row in hand was answered as a question, and nothing has happened since
    _keeps_answer: bool  # so that `learn_one` need not repeat the work of `predict_one`
    _measures_risk: bool  # off only to measure what risk costs

    def __init__(
        self,
        learner: Learner,
        history: FeatureStage,
        assessor: Assessor,
        watch: Watch,
        trail: Trail,
        recent: Recent,
        setup: Setup,
        risk: RiskOptions,
    ) -> None:
        shape = setup.shape
        self.is_quantity = setup.is_quantity
        self.learner = learner
        self.reads_features = learner.reads != NO_FEATURES
        self.features = Features(shape, learner.reads == DENSE_FEATURES)
        self.features._are_derived = setup.are_derived
        self.targets = Scaler(1, WILD_TARGET_BEYOND)
        self.history = history
        self.peaks = Peaks()
        self.usual_weight = UsualWeight()
        self._row = Row(shape, learner.memo_width, learner._note_width, len(setup.task.quantiles))
        self.pending = Pending(shape, self._row, self.reads_features)
        self._forecast = ForecastRecord()
        self.feedback = Feedback(Case(self._row, self._forecast), assessor, risk, self.is_quantity)
        self.watch = watch
        self.trail = trail
        self.days, self.recent, self._outcome = Days(), recent, Outcome(setup.task)
        self.maturity = Maturity(self.is_quantity)
        self.last_target = np.nan
        if not learner.needs_labels:
            self._row.given = np.nan  # for a monitor of inputs alone
        self.alerts = Alerts(setup.names.alert_rule())
        self.reasons = Reasons(shape, self.is_quantity, watch._is_on)
        self.scores = Scores(
            shape, risk, setup.task, learner.bound_factor, not learner.needs_labels
        )
        self.tracks = Tracks(shape, self.is_quantity, watch._is_on)
        self._class_of_code = np.full(0 if self.is_quantity else CLASSES, -1, np.int32)
        self.code_of_class = np.zeros(shape.classes, np.int32)
        self.classes = int(self.is_quantity)
        self._row.code_of_class = self.code_of_class
        self._row.centres = self.features.scaler.centres
        self._row.inverse_spreads = self.features.scaler.inverse_spreads
        self._row.dense_of_number = self.features.dense_of_number
        history.attach(self._row)
        learner.attach(self._row)
        self._required = np.zeros(CLASS_COUNT + 1, np.int64)
        self._measures_risk = True
        self._keeps_answer = setup.options.is_compiled

    def derive(self) -> None:
        if not self.is_quantity:
            self._class_of_code[self.code_of_class[: self.classes]] = np.arange(self.classes)


@kernel
def replay(machine: Machine) -> bool:
    """Go through the rows. False asks the caller to see to `_stop`, and call again."""
    rows = machine._rows
    pending = machine.pending
    forecast = machine._forecast
    if not pending._is_indexed:
        make_index(pending)
    is_asked, machine._is_asked = machine._is_asked, False
    while True:
        index = rows.position
        now = rows.clock[index] if index < rows.count else rows.closing_clock
        while pending.heap_size and pending.heap[0, DUE] <= now and rows.delivers:
            is_asked = False
            machine._stop = _deliver(machine, pending.heap[0, SLOT], pending.heap[0, DUE])
            if machine._stop == _GOES_ON and needs_tidying(pending):
                machine._stop = FOR_ROOM
            if machine._stop != _GOES_ON:
                return False
        if index == rows.count:
            rows.position = 0
            machine._is_asked = is_asked
            return True
        if not rows.predict_only and _needs_room(machine, index):
            machine._stop = FOR_ROOM
            return False
        plan_reasons(machine.reasons, machine._row, _explains(rows), not rows.predict_only)
        is_answered = is_asked and _is_the_question(machine, index)
        if machine.reads_features and not is_answered and not _make_features(machine, index):
            machine._row.wants_effects = False
            machine._stop = FOR_ROW
            return False
        _predict(machine, index, is_answered)
        is_asked = rows.predict_only and machine._keeps_answer and machine.reads_features
        rows.position += 1
        if not rows.predict_only:
            _arrive(machine, index)
        if rows.keeps_answers:
            copy(forecast._words, rows.forecasts[index])


@inlined
def _needs_room(machine: Machine, index: int) -> bool:
    pending = machine.pending
    if machine.reads_features:
        admit_segments(machine.recent, machine._rows.cells[index])
    needs_tables = days_are_full(machine.days) or segments_need_room(machine.recent)
    return is_full(pending) or machine.history._is_full or needs_tidying(pending) or needs_tables


@inlined
def _is_the_question(machine: Machine, index: int) -> bool:
    """Whether the answer in hand is just what this row would get."""
    rows, row = machine._rows, machine._row
    has_text = len(rows.text_spans) and rows.text_spans[index, 0] < rows.text_spans[index, 1]
    if has_text or machine._text_size or len(rows.side_inputs) or machine.history._needs_plan:
        return False
    is_same = not (row.wants_effects and len(row.derived))
    if machine.learner._reads_derived:
        is_same &= row.time == rows.times[index] and row.local_time == rows.local_times[index]
    cells = rows.cells[index]
    for column in range(len(cells)):
        is_same &= _bits_of(cells[column]) == _bits_of(row.cells[column])
    return is_same


@inlined
def _bits_of(cell: float) -> int:
    return int(np.float64(cell).view(np.int64))


@inlined
def _explains(rows: Rows) -> bool:
    return rows.keeps_answers and len(rows.reasons) > 0


@inlined
def _describe(machine: Machine, row: Row) -> None:
    row.classes = machine.classes
    row.learned = machine.learned
    row.lag = machine.feedback.case.typical_lag
    row.largest_lag = machine.feedback.case.largest_lag
    if machine.is_quantity:
        row.centre = machine.targets.centres[0]
        row.spread = np.sqrt(machine.targets.variances[0])


@inlined
def _class_of_target(machine: Machine) -> int:
    return 0 if machine.is_quantity else int(machine._class_of_code[int(machine._forecast.target)])


@inlined
def _make_features(machine: Machine, index: int) -> bool:
    """False if the row needs plans or room first."""
    rows = machine._rows
    row = machine._row
    history = machine.history
    copy(rows.cells[index], row.cells)
    prepare(machine.features, row)
    machine._text_size = 0
    row.last_target = machine.last_target if machine.learner._follows_labels else np.nan
    if len(row.text):
        row.text[0] = 0
    if machine.learner._reads_text and len(rows.text_spans):
        text = rows.text[rows.text_spans[index, 0] : rows.text_spans[index, 1]]
        machine._text_size = len(text) and len(text) + 1
        if machine._text_size > machine.pending.texts.shape[1] and not rows.predict_only:
            return False
        if len(row.text):
            copy(text, row.text)
            fill(row.text[len(text) : max(len(text) + 1, machine.pending.texts.shape[1])], 0)
    if not machine.learner._reads_derived:
        return True
    row.time = rows.times[index]
    row.local_time = rows.local_times[index]
    if not history._is_awake:
        history._needs_plan = has_work(row, machine.learned)
    else:
        row.classes = machine.classes
        fill(row.rated, np.nan)
        history.describe(row)
    return rows.predict_only or not history._needs_plan


@inlined
def _predict(machine: Machine, index: int, is_answered: bool) -> None:
    rows = machine._rows
    row = machine._row
    forecast = machine._forecast
    if len(rows.side_inputs):
        row.given, row.confidence = rows.side_inputs[index, 0], rows.side_inputs[index, 1]
        for level in range(0 if machine.learner.needs_labels else row.quantiles.shape[1]):
            row.quantiles[OWN, level] = rows.side_inputs[index, 2 + level]
    if not is_answered:
        _answer(machine)
    if rows.keeps_answers:
        copy(row.quantiles[SAID], rows.quantiles[index])
    forecast.alert = False
    if machine.alerts._is_on:
        forecast.time = rows.times[index]
        decide(machine.alerts, forecast, _positive_chance(machine), rows.cells[index])
    if _explains(rows):
        for parts in rows.reasons[index]:
            fill(parts, 0)
    if row.wants_effects and forecast.classes:
        if _explains(rows):
            label = _positive_class(machine)
            label = label if label >= 0 else max(forecast.choice, 0)
            list_reasons(
                machine.reasons, machine.features, row, label, forecast.alert, rows.reasons[index]
            )
        learn_reasons(machine.reasons, machine.features, row)
    row.wants_effects = False
    if rows.keeps_answers and not machine.is_quantity:
        for code in range(rows.probabilities.shape[1]):
            label = machine._class_of_code[code]
            known = 0 <= label < forecast.classes
            rows.probabilities[index, code] = row.answer[label] if known else np.nan
            rows.members[index, code] = known and row.members[label]


@inlined
def _positive_class(machine: Machine) -> int:
    code = machine.alerts._positive
    return int(machine._class_of_code[code]) if code >= 0 else -1


@inlined
def _positive_chance(machine: Machine) -> float:
    """NaN while the model knows nothing of that class."""
    forecast, label = machine._forecast, _positive_class(machine)
    if not np.isnan(forecast.calibrated):
        return forecast.calibrated
    if not machine.learner.needs_labels:  # an outside model's own word
        is_positive = forecast.prediction == machine.alerts._positive
        return 1 - machine._row.doubt if is_positive else machine._row.doubt
    return float(machine._row.answer[label]) if 0 <= label < forecast.classes else np.nan


@kernel
def _score(machine: Machine) -> None:
    forecast, row, outcome = machine._forecast, machine._row, machine._outcome
    label, is_answered = _class_of_target(machine), not is_blind(forecast, machine.is_quantity)
    log_loss = score(machine.scores, row, forecast, label)
    forecast.scored = True
    if is_answered:
        note_label(machine.trail, forecast, log_loss, machine.alerts._positive)
        count_alert(machine.alerts, forecast)
    outcome._weight = forecast.weight * is_answered
    if is_answered and row.quantiles.shape[1]:
        judge_quantiles(outcome, row, forecast.target)
        add_detail(machine.scores.quantiles, outcome)
    if not len(machine.recent.sums):
        return
    if is_answered:
        outcome._loss, outcome._log_loss = loss_of(forecast, machine.is_quantity), log_loss
        outcome._is_covered = covers(forecast, row, label, machine.is_quantity)
        outcome._is_hit = forecast.alert and forecast.target == machine.alerts._positive
        outcome._actual, outcome._predicted = forecast.target, forecast.prediction
    if is_answered and not machine.is_quantity:
        code = machine.alerts._positive if machine.alerts._positive >= 0 else RANKED_CODE
        outcome._actual, outcome._predicted = forecast.target == code, _own_chance(machine, code)
        outcome._bin = bin_of(outcome._predicted)
    count_outcome(machine.days, forecast, outcome)
    note_outcome(machine.recent, forecast, outcome, row.cells)


@inlined
def _own_chance(machine: Machine, code: int) -> float:
    """What the model itself said of the class, before any calibration of ours."""
    forecast, label = machine._forecast, machine._class_of_code[code]
    if machine.learner.needs_labels:
        return float(machine._row.answer[label]) if 0 <= label < forecast.classes else 0.0
    chance = 1.0 if np.isnan(forecast.confidence) else forecast.confidence
    return chance if forecast.prediction == code else 1 - chance


@kernel
def _take_label(machine: Machine) -> None:
    """The row in hand has been given its label. It is scored now, unless it may yet be held."""
    forecast, maturity, delay = machine._forecast, machine.maturity, -1
    forecast.stage = BROUGHT
    if maturity.goes_by_time == machine.recent.is_dated and AT_ONCE < forecast.due < HELD:
        delay = max(forecast.due - start_of(maturity, forecast), 0)
    note_report(machine.recent, forecast, delay)
    if np.isnan(forecast.first_target) or forecast.due == NEVER or not holds_labels(maturity):
        _score(machine)


@inlined
def _clear_notes(row: Row) -> None:
    for label in range(len(row.notes) if row.notes.shape[1] else 0):
        fill(row.notes[label], np.nan)


@kernel
def _answer(machine: Machine) -> None:
    row = machine._row
    forecast = machine._forecast
    _clear_notes(row)
    fill(row.quantiles[SAID], np.nan)
    if machine.learner.needs_labels:
        fill(row.quantiles[OWN], np.nan)
    _describe(machine, row)
    row.choice = row.predicted_code = -1
    row.minimax_risk = np.nan
    # One class, or a few values, are no answer while the other labels may merely be slower.
    is_skewed = machine.maturity.is_suspect or machine.maturity.is_dependent
    is_one_sided = machine.learned <= WARM_UP if machine.is_quantity else machine.classes < 2
    answers = machine.learned > 0 and not (is_skewed and is_one_sided)
    if not machine.learner.needs_labels:
        answers = not np.isnan(row.given)
    if answers:
        machine.learner.predict(row)

    forecast.classes = machine.classes if answers else 0
    forecast.choice = -1
    if machine.is_quantity:
        forecast.prediction = row.answer[0] if answers else 0.0
    elif row.predicted_code >= 0:
        forecast.prediction = row.predicted_code
        forecast.choice = machine._class_of_code[row.predicted_code]
    elif forecast.classes:
        forecast.choice = row.choice if row.choice >= 0 else argmax(row.answer, row.classes)
        forecast.prediction = machine.code_of_class[forecast.choice]
    else:
        forecast.prediction = np.nan
    forecast.minimax_risk = row.minimax_risk
    forecast.given = row.given
    forecast.memory = row.memory
    forecast.stride = row.stride
    forecast.confidence = row.confidence
    forecast.calibrated = row.calibrated
    if machine._measures_risk:
        forecast.labels_before = machine.feedback.case.labels
        machine.feedback.assessor.assess(machine.feedback.case)


@kernel
def _arrive(machine: Machine, index: int) -> None:
    """Score the row that was just predicted, then learn it or keep it for its label."""
    rows = machine._rows
    row = machine._row
    forecast = machine._forecast
    machine.wild_cells += machine.features._wild_cells
    machine.reasons.rows += 1
    forecast.row_number = rows.numbers[index]
    forecast.time = 0 if rows.times[index] == NO_TIME else rows.times[index]
    forecast.target = rows.targets[index]
    forecast.weight = rows.weights[index]
    forecast.due = rows.dues[index]
    forecast.slot = -1
    forecast.scored = False
    forecast.local_time = rows.local_times[index]
    forecast.first_target = rows.first_targets[index]
    maturity = machine.maturity
    maturity.clock = rows.clock[index]
    forecast.ordinal = maturity.rows = maturity.rows + 1
    has_target = not np.isnan(forecast.target)
    if machine.alerts._is_on:
        spend(machine.alerts, forecast)
    if machine.history._is_awake and forecast.weight > 0:
        machine.history.arrive(row)
    forecast.is_dated = rows.local_times[index] != NO_TIME
    note_row(machine.trail, row, forecast, not machine.learner.needs_labels)
    if machine.watch._is_on and machine._measures_risk and forecast.weight > 0:
        machine.watch.see_row(machine.feedback.case)
    if forecast.choice >= 0 and machine.learner.needs_labels:
        note_doubt(machine.feedback.case)
    count_row(machine.days, forecast)
    note_arrival(machine.recent, forecast)
    forecast.stage = AWAITED
    if has_target and not rows.are_assumed[index]:
        _take_label(machine)
    if forecast.due == NEVER or not (has_target or forecast.due == HELD or rows.are_assumed[index]):
        if not forecast.scored:
            count_unlabelled(machine.scores, forecast)
            note_unlabelled(machine.trail, forecast)
    elif forecast.due == AT_ONCE and np.isnan(forecast.first_target) and _has_room(machine):
        _learn(machine, True)
    else:
        hold(machine.pending, row, forecast, machine.feedback.case._signals)
        if forecast.due != HELD:
            schedule(machine.pending, forecast.slot, forecast.due)


@kernel
def _deliver(machine: Machine, slot: int, due: int) -> int:
    """Learn a label that is due, or hold it until it is mature. Gives any reason to stop."""
    row, forecast, pending = machine._row, machine._forecast, machine.pending
    recall(pending, slot, row, forecast, machine.feedback.case._signals)
    if np.isnan(forecast.target):  # its time is up, and no label is assumed
        count_unlabelled(machine.scores, forecast)
        unlink(pending, forecast.row_number)
        release(pending, slot)
        return _GOES_ON
    row.given = forecast.given
    row.confidence = forecast.confidence
    if machine.reads_features:
        prepare(machine.features, row)
    if forecast.stage != AWAITED and not np.isnan(forecast.first_target):
        if machine.history._is_full:
            return FOR_ROOM
        if _is_held(machine, slot, machine.maturity.clock if due == AT_ONCE else due):
            return _GOES_ON
    if not _has_room(machine):
        return FOR_LABEL
    if not forecast.scored:
        unlink(pending, forecast.row_number)
        machine.assumed += forecast.stage == AWAITED
        _score(machine)
    _learn(machine, False)
    release(pending, slot)
    return _GOES_ON


@inlined
def _is_held(machine: Machine, slot: int, now: int) -> bool:
    forecast, is_new = machine._forecast, machine._forecast.stage == BROUGHT
    if is_new:
        note_delay(machine.maturity, forecast, now, machine.learned)
        forecast.stage = REPORTED
    mature = mature_at(machine.maturity, forecast, now)
    if mature > now:
        if is_new:
            _hear(machine)
        schedule(machine.pending, slot, mature)
    copy(forecast._words, machine.pending.forecasts[slot])
    return mature > now


@inlined
def _hear(machine: Machine) -> None:
    """An early report is news for the history features, once its class or its like is known."""
    row, forecast = machine._row, machine._forecast
    row.target = forecast.first_target
    row.label = 0 if machine.is_quantity else machine._class_of_code[int(row.target)]
    is_known = row.label >= 0 and machine.learned > WARM_UP
    if machine.is_quantity and is_wild(machine.targets, 0, row.target):
        is_known = False
    if is_known and forecast.weight and machine.history._is_awake:
        _describe(machine, row)
        row.is_news, row.is_example = True, False
        machine.history.learn(row)
        forecast.stage = HEARD


@inlined
def _has_room(machine: Machine) -> bool:
    row = machine._row
    required = machine._required
    required[CLASS_COUNT] = machine.classes + (_class_of_target(machine) < 0)
    if machine.learned >= machine.learner._room or machine.history._is_full:
        return False
    if required[CLASS_COUNT] > machine.history._most_classes:
        return False
    if not machine.features._novel:
        return bool(required[CLASS_COUNT] <= len(row.answer))
    count_required(machine.features, row, required)
    return bool(
        required[NUMBERS] <= len(row.numbers)
        and required[CATEGORIES] <= len(row.slots)
        and required[SLOTS] <= len(machine.features.dense_of_slot)
        and required[DENSE] <= len(row.dense)
        and required[CLASS_COUNT] <= len(row.answer)
    )


@inlined
def _settle(machine: Machine, label: int) -> None:
    row = machine._row
    forecast = machine._forecast
    case = machine.feedback.case
    _describe(machine, row)
    if settle(machine.feedback, label):
        machine.scores.timeline[bucket_of(machine.scores, forecast.row_number), OUTLOOK_BROKEN] += 1
    if not forecast.weight:
        return
    if not is_blind(forecast, machine.is_quantity):
        if machine.watch._is_on:
            machine.watch.see_label(case)
    elif machine.learned and machine.learner.needs_labels:
        # Nothing was said of this row. What the model would say now shows how it errs, long before
        # the labels of the rows that it does answer.
        fill(row.rated, np.nan)
        _answer(machine)
        if not is_blind(forecast, machine.is_quantity):
            measure(case, machine.is_quantity)
            machine.feedback.assessor.train(case)
        _forget_answer(machine)


@inlined
def _forget_answer(machine: Machine) -> None:
    """So that the learner takes the label, and does not correct itself by what it said."""
    row = machine._row
    _clear_notes(row)
    fill(row.answer, 0)
    if not machine.learner._takes_late_memos:
        for line in row.memo:
            fill(line, 0)
    machine._forecast.classes = 0


@kernel
def _learn(machine: Machine, fresh: bool) -> None:
    row = machine._row
    forecast = machine._forecast
    features = machine.features
    label = _class_of_target(machine)
    if machine._measures_risk:
        _settle(machine, label)
    if forecast.weight == 0:
        return
    if was_misled(machine.maturity, forecast) and forecast.classes and machine.learner.needs_labels:
        fill(row.rated, np.nan)
        _answer(machine)
        _forget_answer(machine)
    if machine.is_quantity and not admit_target(machine.peaks, machine.targets, forecast.target):
        machine.wild_targets += 1
        return
    row.fresh = fresh and forecast.classes > 0 and label >= 0 and not features._novel
    if label < 0:
        label = machine._class_of_code[int(forecast.target)] = machine.classes
        machine.code_of_class[label] = int(forecast.target)
        machine.classes += 1
        fill(row.memo[label], 0)
    row.known_numbers, row.known_categories = features.number_count, features.category_count
    if features._novel:
        admit(features, row)
        prepare(features, row)
    _describe(machine, row)
    row.label = label
    row.target = forecast.target
    row.weight = relative_weight(machine.usual_weight, forecast.weight, machine.learned + 1)
    machine.learner.learn(row)
    row.is_news, row.is_example = forecast.stage != HEARD, True
    if row.is_news:
        machine.last_target = forecast.target if machine.is_quantity else label
    if machine.history._is_awake:
        machine.history.learn(row)
    machine.learned += 1
    if machine.reads_features:
        if machine._measures_risk:
            group = int(row.target > row.centre) if machine.is_quantity else label
            track(machine.tracks, features, row, group, forecast.row_number, forecast.time)
        observe_numbers(features, row)


@kernel
def bring_label(machine: Machine, number: int, target: float, due: int) -> bool:
    """Give a row its label, to be learned when due. False if it is too late for that.

    A row that has a label and is not yet scored is corrected. A target of NaN gives up on a row.
    """
    pending, forecast = machine.pending, machine._forecast
    machine._is_asked = False
    if not pending._is_indexed:
        make_index(pending)
    slot = find_unscored(pending, number)
    if slot < 0:
        return False
    recall(pending, slot, machine._row, forecast, machine.feedback.case._signals)
    if np.isnan(target):
        unlink(pending, number)
        release(pending, slot)
        return True
    if forecast.stage != AWAITED:
        correct_report(machine.recent, forecast, target)
        forecast.target = target
    else:
        forecast.target = forecast.first_target = target
        forecast.due = due
        _take_label(machine)
        schedule(pending, slot, due)
    if forecast.scored:
        unlink(pending, number)
    copy(forecast._words, pending.forecasts[slot])
    return True

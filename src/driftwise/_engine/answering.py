"""The half of the loop that answers a row. It learns nothing from a label."""

import numpy as np

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.numerics import argmax, copy, fill
from driftwise._contract.cells import bits_of
from driftwise._contract.learner import (
    WARM_UP,
    Row,
)
from driftwise._contract.task import OWN, SAID
from driftwise._engine.machine import Machine
from driftwise._engine.rows import Rows
from driftwise._features.columns import (
    prepare,
)
from driftwise._features.stage import has_work
from driftwise._monitor.reasons.effects import learn_reasons, list_reasons
from driftwise._monitor.risk.alerts import decide


@inlined
def is_the_question(machine: Machine, index: int) -> bool:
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
        is_same &= bits_of(cells[column]) == bits_of(row.cells[column])
    return is_same


@inlined
def explains(rows: Rows) -> bool:
    return rows.keeps_answers and len(rows.reasons) > 0


@inlined
def describe_past(machine: Machine, row: Row) -> None:
    row.classes = machine.classes
    row.learned = machine.learned
    row.lag = machine.feedback.case.typical_lag
    row.largest_lag = machine.feedback.case.largest_lag
    if machine.is_quantity:
        row.centre = machine.targets.centres[0]
        row.spread = np.sqrt(machine.targets.variances[0])


@inlined
def make_features(machine: Machine, index: int) -> bool:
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
def predict_row(machine: Machine, index: int, is_answered: bool) -> None:
    rows = machine._rows
    row = machine._row
    forecast = machine._forecast
    if len(rows.side_inputs):
        row.given, row.confidence = rows.side_inputs[index, 0], rows.side_inputs[index, 1]
        for level in range(0 if machine.learner.needs_labels else row.quantiles.shape[1]):
            row.quantiles[OWN, level] = rows.side_inputs[index, 2 + level]
    if not is_answered:
        answer(machine)
    if rows.keeps_answers:
        copy(row.quantiles[SAID], rows.quantiles[index])
    forecast.alert = False
    if machine.alerts._is_on:
        forecast.time = rows.times[index]
        decide(machine.alerts, forecast, _positive_chance(machine), rows.cells[index])
    if explains(rows):
        for parts in rows.reasons[index]:
            fill(parts, 0)
    if row.wants_effects and forecast.classes:
        if explains(rows):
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


@inlined
def _clear_notes(row: Row) -> None:
    for label in range(len(row.notes) if row.notes.shape[1] else 0):
        fill(row.notes[label], np.nan)


@kernel
def answer(machine: Machine) -> None:
    row = machine._row
    forecast = machine._forecast
    _clear_notes(row)
    fill(row.quantiles[SAID], np.nan)
    if machine.learner.needs_labels:
        fill(row.quantiles[OWN], np.nan)
    describe_past(machine, row)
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


@inlined
def forget_answer(machine: Machine) -> None:
    """So that the learner takes the label, and does not correct itself by what it said."""
    row = machine._row
    _clear_notes(row)
    fill(row.answer, 0)
    if not machine.learner._takes_late_memos:
        for line in row.memo:
            fill(line, 0)
    machine._forecast.classes = 0

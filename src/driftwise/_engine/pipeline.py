"""The state on which the loop works."""

import numpy as np

from driftwise._base.limits import CLASSES
from driftwise._compiled.state import (
    Ints,
    Longs,
    State,
)
from driftwise._config.risk import RiskOptions
from driftwise._contract.forecast import (
    ForecastRecord,
)
from driftwise._contract.learner import (
    DENSE_FEATURES,
    NO_FEATURES,
    OUTLYING_TARGET_BEYOND,
    Learner,
    Row,
    Setup,
)
from driftwise._contract.weights import UsualWeight
from driftwise._engine.constraint import Constraint
from driftwise._engine.maturity import (
    Maturity,
)
from driftwise._engine.pending import (
    Pending,
)
from driftwise._engine.rows import Rows
from driftwise._features.columns import (
    CLASS_COUNT,
    Features,
)
from driftwise._features.peaks import Peaks
from driftwise._features.scaler import Scaler
from driftwise._features.stage import FeatureStage
from driftwise._monitor.alarms.base import Watch
from driftwise._monitor.metrics.groups import GroupSums, GroupWatch
from driftwise._monitor.metrics.history import MetricHistory
from driftwise._monitor.metrics.outcome import (
    Outcome,
)
from driftwise._monitor.metrics.recent import (
    Recent,
)
from driftwise._monitor.metrics.scores import Scores
from driftwise._monitor.metrics.tracks import Tracks
from driftwise._monitor.reasons.effects import Reasons
from driftwise._monitor.risk.alerts import Alerts
from driftwise._monitor.risk.case import Assessor, Case
from driftwise._monitor.risk.feedback import Feedback
from driftwise._monitor.sample import LabelledSample


class Pipeline(State):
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
    sample: LabelledSample
    metrics: MetricHistory
    recent: Recent
    maturity: Maturity
    watch: Watch
    alerts: Alerts
    reasons: Reasons
    constraint: Constraint
    groups: GroupWatch
    is_regression: bool
    reads_features: bool
    code_of_class: Ints  # classes are numbered as their labels arrive
    _class_of_code: Ints
    classes: int
    learned: int
    digest: int  # of every row and label that has been learned, in order
    usual_weight: UsualWeight
    outlying_cells: int
    outlying_targets: int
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
        metrics: MetricHistory,
        recent: Recent,
        sample: LabelledSample,
        constraint: Constraint,
        setup: Setup,
        risk: RiskOptions,
    ) -> None:
        shape = setup.shape
        self.is_regression = setup.is_regression
        self.learner = learner
        self.reads_features = learner.reads != NO_FEATURES
        self.features = Features(shape, learner.reads == DENSE_FEATURES)
        calendar = set() if self.is_regression else setup.names.calendar_columns()
        self.features.note_kinds(setup.are_derived, calendar)
        self.targets = Scaler(1, OUTLYING_TARGET_BEYOND)
        self.history = history
        self.peaks = Peaks()
        self.usual_weight = UsualWeight()
        self._row = Row(shape, learner.memo_width, learner._note_width, len(setup.task.quantiles))
        self.pending = Pending(shape, self._row, self.reads_features)
        self._forecast = ForecastRecord()
        self.feedback = Feedback(
            Case(self._row, self._forecast), assessor, risk, self.is_regression
        )
        self.watch = watch
        self.metrics, self.sample = metrics, sample
        self.recent, self._outcome = recent, Outcome(setup.task)
        self.maturity = Maturity(self.is_regression)
        self.last_target = np.nan
        if not learner.needs_labels:
            self._row.given = np.nan  # for a monitor of inputs alone
        self.alerts = Alerts(setup.names.alert_rule())
        self.reasons = Reasons(shape, self.is_regression, watch._is_on)
        self.reasons.credit_to_time(setup.names.calendar_columns())
        self.constraint = constraint
        has_groups = setup.names.has_groups()
        self.groups = GroupSums(setup, recent, self._forecast) if has_groups else GroupWatch()
        self.scores = Scores(
            shape, risk, setup.task, learner.bound_factor, not learner.needs_labels
        )
        self.tracks = Tracks(shape, self.is_regression, watch._is_on)
        self._class_of_code = np.full(0 if self.is_regression else CLASSES, -1, np.int32)
        self.code_of_class = np.zeros(shape.classes, np.int32)
        self.classes = int(self.is_regression)
        self._row.code_of_class = self.code_of_class
        self._row.centres = self.features.scaler.centres
        self._row.inverse_spreads = self.features.scaler.inverse_spreads
        self._row.dense_of_number = self.features.dense_of_number
        history.attach(self._row)
        learner.attach(self._row)
        if predictor := learner.batch_predictor():
            predictor.meet(self._row, history.added_features)
        self._required = np.zeros(CLASS_COUNT + 1, np.int64)
        self._measures_risk = True
        self._keeps_answer = setup.options.is_compiled

    def derive(self) -> None:
        if not self.is_regression:
            self._class_of_code[self.code_of_class[: self.classes]] = np.arange(self.classes)

"""What every learner is given, and what it must do."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from driftwise._compiled.state import (
    Argument,
    Doubles,
    Doubles2,
    Flags,
    Floats,
    Floats2,
    Ints,
    Ints2,
    State,
    abstract,
    floats,
)
from driftwise._contract.encoded import TEXT_CHARACTERS
from driftwise._contract.task import QUANTILE_LINES, Task

# Which of a row's fields a learner reads.
NO_FEATURES, NATIVE_FEATURES, DENSE_FEATURES = range(3)
OF_HISTORY, OWN_NUMBER, OWN_CATEGORY = range(3)  # the calendar counts as numbers
WARM_UP = 12  # values; before so many, an outlier cannot be told, and reaches the learner
OUTLIER_BEYOND = 1000.0  # spreads; such a cell counts as missing
# A batch of labels has an order, such as by customer, so a memory of labels spans several lags.
MEMORY_LAGS = 4
OUTLYING_TARGET_BEYOND = (
    50.0  # spreads; such a row is scored but not learned, unless its like recurs
)
LARGEST_RAW = 1e36
MISSING_RAW = -4 * LARGEST_RAW
EXPLAINED_CLASSES = 64  # the first to be learned
NO_TIME = -(2**63)
NEVER_DUE = 2**63 - 1
# A row's context: its time in seconds, or its count; its local clock; and for a quantity, the level
# and scale of its series, and the key that was the series.
ROW_CLOCK, ROW_LOCAL_TIME, ROW_LEVEL, ROW_SCALE, ROW_SERIES, CONTEXT_SIZE = range(6)


class Shape(NamedTuple):
    """Capacities. They grow as features and classes appear; what is not in use yet stays zero."""

    columns: int = 0
    numbers: int = 8  # a multiple of the lane count
    categories: int = 0  # columns that hold text
    slots: int = 0  # category values, over all columns
    dense: int = 8  # numbers and one-hot values; a multiple of the lane count
    classes: int = 2  # 1 in regression
    codes: int = 2  # labels met in the input, delivered or not
    pending: int = 2
    history: int = 256  # rows that a window learner can keep; a power of two
    derived: int = 0  # features from the history stage; 0 while it has no work
    text: int = 0  # characters of free text that a waiting row can keep


class Names(Protocol):
    """For what needs real names and values: a user's Python code, and the naming of features."""

    def features_of(self, cells: Doubles) -> dict[str, Any]: ...
    def label_of(self, code: int) -> Any: ...
    def code_of(self, label: Any) -> int: ...
    def column_names(self) -> list[str]: ...
    def time_name(self) -> str: ...
    def origin_of(self, name: str) -> str: ...
    def derived_columns(self) -> set[int]: ...
    def alert_rule(self) -> "AlertRule": ...
    def label_rule(self) -> "LabelRule": ...
    def positive_code(self) -> int: ...
    def text_columns(self) -> list[str]: ...
    def value_words(self, column: int, cell: float) -> str | None: ...
    def category_name(self, column: int, identity: int) -> str: ...
    def calendar_columns(self) -> set[int]: ...
    def constraints(self) -> list[tuple[int, int]]: ...
    def group_count(self) -> int: ...
    def has_groups(self) -> bool: ...


class AlertRule(NamedTuple):
    """Which rows are put up for review."""

    budget: float = 0.0  # alerts in a period; 0 for no budget
    period: int = 0  # microseconds
    alert_cost: float = np.nan  # NaN if no costs are given
    miss_cost: float = np.nan  # NaN too where a column holds it
    miss_column: int = -1


class LabelRule(NamedTuple):
    """When labels are final."""

    goes_by_time: bool = False  # waits are in microseconds, and not in rows
    after: int = -1  # how long a label may take, if the user has said
    is_always_held: bool = False  # until then, since it may be corrected or the rest be assumed


@dataclass(frozen=True)
class Setup:
    """All that is needed to build an empty learner."""

    shape: Shape
    options: Any
    task: Task
    seed: int
    names: Names

    @property
    def is_regression(self) -> bool:
        return self.task.is_regression

    @functools.cached_property
    def are_derived(self) -> Flags:
        """Of each column: it is made from the time, or sums up a related table."""
        flags = np.zeros(self.shape.columns, bool)
        flags[[one for one in self.names.derived_columns() if one < len(flags)]] = True
        return flags


class Row(Argument):
    """One row on its way through a learner."""

    # The features.
    cells: Doubles  # as encoded
    numbers: Floats  # standardised by past rows, within ±8; 0 where missing
    present: Floats  # 1, or 0 where missing
    raw: Floats  # in the user's units; MISSING_RAW where missing
    centres: Doubles  # with the next, what standardises each number
    inverse_spreads: Doubles  # 0 for a number that has not varied
    number_count: int
    slots: Ints  # for each category column its value's slot, or -1 if missing or new
    category_count: int
    dense: Floats  # standardised numbers and one-hot categories
    dense_raw: Doubles  # the same in the user's units; NaN where missing
    dense_of_number: Ints  # where each number stands in those
    dense_count: int
    time: int  # microseconds, or NO_TIME
    local_time: int  # the same on the local clock; NO_TIME unless it is a date
    # These three are kept as they stood when the row was predicted.
    derived: Floats  # from the history stage; NaN where missing
    context: Doubles
    text: Ints  # as `Encoded` has it, ended by 0
    are_own: Ints  # for each derived feature: OF_HISTORY, or else what kind of cell it is
    column_of_derived: Ints  # negative unless the feature is just a cell
    rated: Doubles  # for `predict`: the ratings' chances, or two autoregressions' answers; or NaN
    given: float  # a drift rate, or an outside model's prediction
    confidence: float  # an outside model's
    # The past.
    learned: int
    lag: float  # how many other labels typically arrive between a row and its own
    largest_lag: int
    classes: int
    code_of_class: Ints
    centre: float  # of regression targets
    spread: float
    last_target: float  # the latest class or value to be learned, in the row's series; or NaN
    # The outcome, for `learn`.
    label: int
    target: float
    weight: float  # 1 on average
    is_news: bool  # to the history stage, which may have heard of it before it was mature
    is_example: bool  # it is mature
    known_numbers: int  # before this row; those from here on are new with it
    known_categories: int
    fresh: bool  # the learner's last call was `predict` on this very row
    # The answer, from `predict`.
    answer: Doubles  # a probability for each class, or one value
    quantiles: Doubles2  # (line, level); kept. The learner may fill in OWN, which comes as NaN
    choice: int  # the predicted class; -1 for the likeliest
    predicted_code: int  # the code of a predicted label that need not be a class yet; or -1
    memo: Floats2  # (classes, memo_width): kept, and handed back when the label arrives
    notes: Doubles2  # (classes, note_width): likewise, but NaN where nothing was noted
    doubt: float  # the chance that `predicted_code` is wrong, while it is not a class
    calibrated: float  # the chance of the positive class, from an outside model's score
    members: Flags  # from the risk figures: which classes are in the set
    minimax_risk: float
    memory: float  # how many past rows the answer rests on
    stride: float
    # If they are wanted: how far each derived feature, and last the text, moved the value or each
    # class's log-odds. They come as zeros.
    wants_effects: bool
    effects: Doubles2  # (class, feature)
    are_unread: Flags  # by column: the learner knows that it cannot have moved the answer
    is_explained: bool  # its reasons will be listed
    owners: Ints2  # then, for each derived feature, the two sources that share its effect

    def __init__(self, shape: Shape, memo_width: int, note_width: int, levels: int = 0) -> None:
        self.cells = np.zeros(shape.columns)
        self.numbers, self.present, self.raw = floats(3, shape.numbers)
        self.slots = np.full(shape.categories, -1, np.int32)
        self.dense = floats(shape.dense)
        self.dense_raw = np.zeros(shape.dense)
        self.answer = np.zeros(shape.classes)
        self.quantiles = np.full((QUANTILE_LINES, levels), np.nan)
        self.memo = floats(shape.classes, memo_width)
        self.notes = np.full((shape.classes, note_width), np.nan)
        self.derived = np.full(shape.derived, np.nan, np.float32)
        self.context = np.full(CONTEXT_SIZE if shape.derived else 0, np.nan)
        self.text = np.zeros(shape.text and TEXT_CHARACTERS + 1, np.int32)
        self.are_own = np.zeros(0, np.int32)
        self.column_of_derived = np.full(shape.derived, -1, np.int32)
        self.are_unread = np.zeros(shape.columns, bool)
        self.owners = np.zeros((shape.derived, 2), np.int32)
        self.effects = np.zeros((min(shape.classes, EXPLAINED_CLASSES), shape.derived + 1))
        self.rated = np.full(max(shape.classes, 2), np.nan)
        self.members = np.zeros(shape.classes, bool)
        self.confidence = self.calibrated = self.last_target = np.nan
        self.minimax_risk = self.memory = self.stride = np.nan


class Memory(NamedTuple):
    """One of the memories that a learner relies on."""

    name: str
    rows: float
    share: float


class FeatureGains(NamedTuple):
    """What a learner gained from each derived feature."""

    shares: Doubles
    is_settled: bool  # it has seen enough for a feature that earns nothing to be dropped


class AddedFeature(NamedTuple):
    """A derived feature that is not just a cell."""

    place: int
    is_target: bool  # an earlier one, as an excess over the row's level, in units of its scale


class BatchPredictor(Protocol):
    def meet(self, row: Row, added_features: Callable[[], list[AddedFeature]]) -> None: ...

    def begin_noting(self) -> None:
        """From now on, only note what is asked. This is for a copy that is then thrown away."""

    def answer_ahead(self, copy: Any) -> None:
        """Answer together all that a copy has noted, and keep the answers for `predict`."""

    def drop_answers(self) -> None: ...

    def doubt(self) -> str | None:
        """What has gone wrong with its answers in this process, if anything."""


class Learner(State):
    """A method of prediction. Both calls do bounded work, and allocate nothing."""

    reads: ClassVar[int] = NATIVE_FEATURES
    needs_labels: bool  # `predict` is not called until a label has been learned
    bound_factor: float  # the error is at most this times the minimax risk; 0 if there is none
    memo_width: int
    _note_width: int
    _reads_derived: bool
    _reads_text: bool
    _follows_labels: bool  # its answers may rest on the latest labels
    _takes_late_memos: bool  # for a row that came before any label, one made when its label comes
    _room: int  # `tend` must be called before more rows than this are learned

    def __init__(self, setup: Setup) -> None:
        self.needs_labels = True
        self._room = NEVER_DUE

    def attach(self, row: Row) -> None:
        """Meet the one `Row` object that every call will be given."""

    @abstract
    def predict(self, row: Row) -> None:
        """Fill in the row's answer. Only scratch fields of the learner may change."""

    @abstract
    def learn(self, row: Row) -> None:
        """Learn from a row whose label has arrived."""

    def refit(self, shape: Shape, learned: int) -> tuple[Shape, FeatureGains | None]:
        """Do in Python what a kernel cannot, and give the shape that the next rows need."""
        return shape, None

    def work_ahead(self, threads: int) -> None:
        """Start, on threads beside the stream, any work that `refit` would otherwise wait for."""

    def memories(self) -> list[Memory]:
        """The memory lengths in use now, if the method has such a thing."""
        return []

    def feature_rates(self) -> tuple[Doubles2, Doubles] | None:
        """The rate at which each (class, dense feature) is tracked now, and each class's share."""
        return None

    def details(self) -> dict[str, Any]:
        """Facts for the summary that are particular to this method."""
        return {}

    def batch_predictor(self) -> "BatchPredictor | None":
        """A part that answers many rows much faster together than one by one."""
        return None

    def python_parts(self) -> dict[str, Any]:
        """The user's own objects that the learner holds. A model file cannot store them."""
        return {}

    def restore_python_parts(self, parts: dict[str, Any]) -> None:
        """Take back what `python_parts` gave, after growing or unpickling."""

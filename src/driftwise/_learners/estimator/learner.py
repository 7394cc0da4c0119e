"""The user's estimator as a learner. Its refits come at counts of labels, whatever the batches."""

from typing import Any

import numpy as np

from driftwise._compiled.state import Doubles, Flags, compiled
from driftwise._contract.learner import CONTEXT_SIZE, FeatureGains, Learner, Row, Setup, Shape
from driftwise._learners.estimator.kept_rows import KeptRows, add_row
from driftwise._learners.estimator.predictor import Predictor

FIRST_FIT = 50  # labels; also the shortest gap between two fits, unless the user says
_GROWTH, _LONGEST_GAP = 0.2, 25_000  # about 55 fits in the first 500,000 labels


class EstimatorLearner(Learner):
    """Before its first fit, and for a row that it refuses, it says what is usual."""

    kept: KeptRows
    next_fit: int
    next_stop: int  # at which more rows need room
    class_weights: Doubles
    _is_regression: bool
    _has_answered: bool  # the estimator itself, for the row in hand

    def __init__(self, setup: Setup, is_alone: bool = True) -> None:
        """Only one that `is_alone`, and is no expert of auto's, says which inputs went unread."""
        super().__init__(setup)
        self._options, self._shape = setup.options, setup.shape
        self._is_regression = setup.is_regression
        self._is_alone = is_alone
        self._reads_derived = setup.options.wants_history
        self._follows_labels = self._reads_derived and setup.options.label_history
        self.kept = KeptRows()
        self.class_weights = np.zeros(setup.shape.classes)
        self.next_fit = min(setup.options.refit_every or FIRST_FIT, FIRST_FIT)
        self.predictor = Predictor(setup, self.kept)
        self.derive()

    def derive(self) -> None:
        self.kept.widen(
            self._shape, CONTEXT_SIZE * bool(self._reads_derived and self._shape.derived)
        )
        self._room = self.next_stop

    def predict(self, row: Row) -> None:
        said = self.predictor.answer(row) if self.kept.fitted else None
        self._has_answered = said is not None
        if row.wants_effects and self._is_alone:
            row.are_unread[:] = said is None
            if said is not None:
                row.are_unread[self.predictor.fit().unread] = True
        answer = row.answer[: row.classes]
        if self._is_regression:
            answer[0] = row.centre if said is None else said[0]
        elif said is None:
            answer[:] = self.class_weights[: row.classes] + 1
            answer /= answer.sum()
        else:
            answer[:] = 0
            answer[self.predictor.fit().classes] = said / (said.sum() or 1.0)

    @compiled
    def learn(self, row: Row) -> None:
        self.class_weights[row.label] += row.weight
        add_row(self.kept, row, row.target if self._is_regression else row.label)
        if row.learned + 1 == self.next_fit:
            self.kept.fitted = self.kept.count
            self.kept.fits += 1

    def refit(self, shape: Shape, learned: int) -> tuple[Shape, FeatureGains | None]:
        options, kept, is_due = self._options, self.kept, learned >= self.next_fit
        if is_due:
            gap = min(max(int(_GROWTH * learned), FIRST_FIT), _LONGEST_GAP)
            self.next_fit = learned + (options.refit_every or gap)
        self.next_stop = min(
            self.next_fit, learned + max(learned, FIRST_FIT), learned + _LONGEST_GAP
        )
        first = kept.count - options.max_window if is_due else 0
        kept.keep(np.arange(kept.count) >= first, self.next_stop - learned)
        self.derive()
        if is_due and not options.is_unnamed:  # so that a failure shows between two rows
            self.predictor.fit()
        return shape, None

    def drop_rows(self, are_dropped: Flags) -> None:
        """The fit in effect is made again without them."""
        self.kept.keep(~are_dropped, len(self.kept.outcomes) - self.kept.count)
        self.predictor.held.fit = None

    def batch_predictor(self) -> Predictor:
        return self.predictor

    def details(self) -> dict[str, Any]:
        name = self._options.stored()["estimator"]
        fitted = min(self.kept.fitted, self._options.max_window)
        facts = {"fits": self.kept.fits, "fitted_on": fitted, "next_fit": self.next_fit}
        return {"estimator": {"name": name} | facts}

    def python_parts(self) -> dict[str, Any]:
        return {"estimator": self.predictor.held}

    def restore_python_parts(self, parts: dict[str, Any]) -> None:
        self.predictor.held = parts["estimator"]

"""driftwise models as scikit-learn estimators. Rows are learned once, in the order given."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data

import driftwise
from driftwise._tables.source import as_table

__all__ = ["Classifier", "Regressor"]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Label history is off by default: one state answers a whole test set, so it would go stale."""

    def __init__(
        self, model: str = "auto:label_history=false", random_state: int | None = 0
    ) -> None:
        self.model, self.random_state = model, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: Any, reset: bool) -> Any:
        """A frame goes as it is, so that its text stays categories."""
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            table = as_table(X)
            return table.rename_columns([str(index) for index in range(table.num_columns)])
        return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")

    def _checked_targets(self, X: Any, y: Any, numeric: bool) -> Any:
        return check_X_y(np.zeros((len(X), 1)), y, y_numeric=numeric, estimator=self)[1]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and learn the rows."""
        self.__dict__.pop("model_", None)
        return self.partial_fit(X, y, sample_weight=sample_weight)  # type: ignore[no-any-return]

    def _checked_weights(self, weights: Any) -> Any:
        if weights is None:
            return None
        weights = check_array(weights, ensure_2d=False, dtype=np.float64)
        if weights.ndim != 1 or not weights.any():
            raise ValueError("sample_weight must be one number for each row, and not all zero")
        return weights


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """`model` is a driftwise spec. After fitting, `model_` is the driftwise model."""

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. `classes` may be left out, and new classes may come at any time."""
        is_new = not hasattr(self, "model_")
        X = self._checked(X, is_new)
        y, weights = self._checked_targets(X, y, False), self._checked_weights(sample_weight)
        check_classification_targets(y)
        model = (
            driftwise.Classifier(self.model, seed=self.random_state or 0) if is_new else self.model_
        )
        known = [] if is_new else self._labels
        labels = known + [label for label in dict.fromkeys(y.tolist()) if label not in known]
        # The model sees numbers, so that a class called "NA" is a class like any other.
        codes = {label: code for code, label in enumerate(labels)}
        model.learn_many(X, [codes[label] for label in y.tolist()], weights)
        earlier = [] if is_new else [self.classes_]
        self.classes_: Any = np.unique(
            np.concatenate([y, *earlier, *([] if classes is None else [classes])])
        )
        self.model_: driftwise.Classifier = model
        self._labels: list[Any] = labels
        return self

    def predict_proba(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        chances = self.model_.predict_proba_many(self._checked(X, False))
        ordered = np.zeros((len(chances), len(self.classes_)))
        labels = np.array([self._labels[code] for code in self.model_.classes], self.classes_.dtype)
        ordered[:, np.searchsorted(self.classes_, labels)] = chances
        return ordered

    def predict(self, X: Any) -> Any:
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """`model` is a driftwise spec. After fitting, `model_` is the driftwise model."""

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn more rows."""
        is_new = not hasattr(self, "model_")
        X = self._checked(X, is_new)
        model = (
            driftwise.Regressor(self.model, seed=self.random_state or 0) if is_new else self.model_
        )
        model.learn_many(X, self._checked_targets(X, y, True), self._checked_weights(sample_weight))
        self.model_: driftwise.Regressor = model
        return self

    def predict(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        return self.model_.predict_many(self._checked(X, False))

"""driftwise models as scikit-learn estimators. Rows are learned once, in the order given."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y, validate_data

import driftwise
from driftwise._base.errors import unknown
from driftwise._config.checks import quantile_levels, quantile_name
from driftwise._config.roles import Roles
from driftwise._io.parsing.names import find_column
from driftwise._io.sources.frames import as_table

__all__ = ["Classifier", "Regressor"]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Label history is off by default: one state answers a whole test set, so it would go stale."""

    def __init__(
        self,
        model: str = "auto:label_history=false",
        random_state: int | None = 0,
        text: Sequence[str] = (),
    ) -> None:
        self.model, self.random_state, self.text = model, random_state, text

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

    def _text_positions(self, X: Any) -> list[str]:
        """The model knows its columns by position."""
        names = [str(name) for name in getattr(X, "column_names", getattr(X, "columns", ()))]
        positions = []
        for name in Roles(text=self.text).text:
            if (found := find_column(name, names)) is None:
                raise unknown("column", name, names)
            positions.append(str(names.index(found)))
        return positions

    def _checked_targets(self, X: Any, y: Any, numeric: bool) -> Any:
        return check_X_y(np.zeros((len(X), 1)), y, y_numeric=numeric, estimator=self)[1]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and learn the rows.

        Parameters
        ----------
        X : array-like or frame
            The rows. In a frame, text is read as categories.
        y : array-like
            Each row's label or target.
        sample_weight : array-like, optional
            Each row's weight.
        """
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
    """A driftwise model as a scikit-learn classifier.

    Parameters
    ----------
    model : str
        A name or a spec. The default has no label history, which would go stale on a test set.
    random_state : int or None
        The same seed gives the same result. None counts as 0.
    text : sequence of str
        A frame's columns to read as free text, even if they do not look like it.

    Attributes
    ----------
    model_ : driftwise.Classifier
        The fitted model.
    classes_ : numpy.ndarray
        The labels, sorted.

    Examples
    --------
    >>> from driftwise.adapters.sklearn import Classifier
    >>> model = Classifier("sgd").fit([[0.1], [0.9]] * 50, ["low", "high"] * 50)
    >>> model.predict([[0.2], [0.8]]).tolist()
    ['low', 'high']
    """

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows.

        Parameters
        ----------
        X : array-like or frame
            The rows. In a frame, text is read as categories.
        y : array-like
            Each row's label.
        classes : array-like, optional
            Labels to add to `classes_`. It may be left out: new classes may come at any time.
        sample_weight : array-like, optional
            Each row's weight.
        """
        is_new = not hasattr(self, "model_")
        text, X = self._text_positions(X) if is_new else [], self._checked(X, is_new)
        y, weights = self._checked_targets(X, y, False), self._checked_weights(sample_weight)
        check_classification_targets(y)
        model = (
            driftwise.Classifier(self.model, seed=self.random_state or 0, text=text)
            if is_new
            else self.model_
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
        """Each row's probabilities, with one column for each of `classes_`.

        Parameters
        ----------
        X : array-like or frame
            The rows. In a frame, text is read as categories.
        """
        check_is_fitted(self, "model_")
        chances = self.model_.predict_proba_many(self._checked(X, False))
        ordered = np.zeros((len(chances), len(self.classes_)))
        labels = np.array([self._labels[code] for code in self.model_.classes], self.classes_.dtype)
        ordered[:, np.searchsorted(self.classes_, labels)] = chances
        return ordered

    def predict(self, X: Any) -> Any:
        """Each row's likeliest label.

        Parameters
        ----------
        X : array-like or frame
            The rows. In a frame, text is read as categories.
        """
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A driftwise model as a scikit-learn regressor.

    Parameters
    ----------
    model : str
        A name or a spec. The default has no label history, which would go stale on a test set.
    random_state : int or None
        The same seed gives the same result. None counts as 0.
    text : sequence of str
        A frame's columns to read as free text, even if they do not look like it.
    estimate : {"median", "mean"}
        What the prediction is. Only means add up.
    quantiles : sequence of float
        Levels, such as [0.1, 0.9], for `predict_quantiles`.

    Attributes
    ----------
    model_ : driftwise.Regressor
        The fitted model.

    Examples
    --------
    >>> from driftwise.adapters.sklearn import Regressor
    >>> model = Regressor("sgd").fit([[1], [2], [3], [4]] * 100, [10.0, 20.0, 30.0, 40.0] * 100)
    >>> model.predict([[3]]).round().tolist()
    [30.0]
    """

    def __init__(
        self,
        model: str = "auto:label_history=false",
        random_state: int | None = 0,
        text: Sequence[str] = (),
        estimate: str = "median",
        quantiles: Sequence[float] = (),
    ) -> None:
        super().__init__(model, random_state, text)
        self.estimate, self.quantiles = estimate, quantiles

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn more rows.

        Parameters
        ----------
        X : array-like or frame
            The rows. In a frame, text is read as categories.
        y : array-like
            Each row's target.
        sample_weight : array-like, optional
            Each row's weight.
        """
        is_new = not hasattr(self, "model_")
        text, X = self._text_positions(X) if is_new else [], self._checked(X, is_new)
        model = (
            driftwise.Regressor(
                self.model,
                seed=self.random_state or 0,
                text=text,
                estimate=self.estimate,
                quantiles=self.quantiles,
            )
            if is_new
            else self.model_
        )
        model.learn_many(X, self._checked_targets(X, y, True), self._checked_weights(sample_weight))
        self.model_: driftwise.Regressor = model
        return self

    def predict(self, X: Any) -> Any:
        """Each row's predicted value.

        Parameters
        ----------
        X : array-like or frame
            The rows. In a frame, text is read as categories.
        """
        check_is_fitted(self, "model_")
        return self.model_.predict_many(self._checked(X, False))

    def predict_quantiles(self, X: Any) -> Any:
        """One column for each of `quantiles`, the lowest level first.

        Parameters
        ----------
        X : array-like or frame
            The rows. In a frame, text is read as categories.
        """
        check_is_fitted(self, "model_")
        if not (levels := quantile_levels(self.quantiles)):
            raise ValueError("give the estimator `quantiles`, such as [0.1, 0.9], and fit it")
        table = self.model_.forecast_many(self._checked(X, False))
        return np.column_stack([table[quantile_name(level)].to_numpy() for level in levels])

"""driftwise models as River estimators, for River's pipelines, evaluation and checks."""

from collections.abc import Sequence
from typing import Any

from river import base

import driftwise

__all__ = ["AMRC", "Classifier", "Regressor"]


class Classifier(base.Classifier):  # type: ignore[misc]
    """A driftwise model as a River classifier.

    Parameters
    ----------
    model : str
        A name or a spec, such as "fast" or "auto:label_history=false".
    seed : int or None
        The same seed gives the same result. None counts as 0.
    text : sequence of str, optional
        Features to read as free text, even if they do not look like it.

    Examples
    --------
    >>> from driftwise.adapters.river import Classifier
    >>> model = Classifier("sgd")
    >>> for level, label in [(0.1, "low"), (0.9, "high")] * 50:
    ...     model.learn_one({"level": level}, label)
    >>> model.predict_one({"level": 0.9})
    'high'
    """

    def __init__(
        self, model: str = "auto", seed: int | None = 0, text: Sequence[str] | None = None
    ) -> None:
        self.model, self.seed, self.text = model, seed, text
        self._model = driftwise.Classifier(model, seed=seed or 0, text=text or ())

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        """Score the model on a row, then learn it.

        Parameters
        ----------
        x : dict
            The row: each feature's name and value.
        y : object
            The label.
        w : float
            The row's weight, 0 or more.
        """
        self._model.learn_one(_in_order(x), y, w)

    def predict_one(self, x: dict[Any, Any], **_: Any) -> Any:
        """The label for a row, or None before any has been learned.

        Parameters
        ----------
        x : dict
            The row: each feature's name and value.
        **_
            Ignored; River may pass more keywords.
        """
        return self._model.predict_one(_in_order(x))

    def predict_proba_one(self, x: dict[Any, Any], **_: Any) -> dict[Any, float]:
        """The probability of each class that has been learned.

        Parameters
        ----------
        x : dict
            The row: each feature's name and value.
        **_
            Ignored; River may pass more keywords.
        """
        return self._model.predict_proba_one(_in_order(x))

    def forecast_one(self, x: dict[Any, Any]) -> driftwise.Forecast:
        """The prediction with its risk and its set.

        Parameters
        ----------
        x : dict
            The row: each feature's name and value.
        """
        return self._model.forecast_one(_in_order(x))


class AMRC(Classifier):
    """The adaptive minimax risk classifier [1]_ as a River classifier.

    For any other option of `amrc`, give `Classifier` a spec.

    Parameters
    ----------
    rule : {"deterministic", "randomized"}
        How a label is chosen.
    order : int, optional
        Derivatives tracked, from 0 to 2. The default is 1, or 0 if `unidimensional`.
    features : {"linear", "fourier"}
        The feature map.
    unidimensional : bool
        Track all components with one gain.
    seed : int or None
        The same seed gives the same result. None counts as 0.
    tracking : {"learned", "published"}, optional
        How the rates are set. The default is "learned", or "published" if `unidimensional`.

    References
    ----------
    .. [1] Álvarez, Mazuelas and Lozano. Minimax Classification under Concept Drift with
       Multidimensional Adaptation and Performance Guarantees. ICML 2022.

    Examples
    --------
    >>> from driftwise.adapters.river import AMRC
    >>> model = AMRC()
    >>> for level, label in [(0.1, "low"), (0.9, "high")] * 50:
    ...     model.learn_one({"level": level}, label)
    >>> model.predict_one({"level": 0.9})
    'high'
    """

    def __init__(
        self,
        rule: str = "deterministic",
        order: int | None = None,
        features: str = "linear",
        unidimensional: bool = False,
        seed: int | None = 0,
        tracking: str | None = None,
    ) -> None:
        self.rule, self.order, self.features = rule, order, features
        self.tracking = tracking
        self.unidimensional, self.seed = unidimensional, seed
        self._model = driftwise.Classifier(
            "amrc",
            seed=seed or 0,
            rule=rule,
            order=order,
            features=features,
            unidimensional=unidimensional,
            tracking=tracking,
        )


class Regressor(base.Regressor):  # type: ignore[misc]
    """A driftwise model as a River regressor.

    Parameters
    ----------
    model : str
        A name or a spec, such as "fast" or "auto:label_history=false".
    seed : int or None
        The same seed gives the same result. None counts as 0.
    text : sequence of str, optional
        Features to read as free text, even if they do not look like it.
    estimate : {"median", "mean"}
        What the prediction is. Only means add up.
    quantiles : sequence of float, optional
        Levels, such as [0.1, 0.9], whose values `forecast_one` also gives.

    Examples
    --------
    >>> from driftwise.adapters.river import Regressor
    >>> model = Regressor("sgd")
    >>> for rooms in [1, 2, 3, 4] * 100:
    ...     model.learn_one({"rooms": rooms}, 10.0 * rooms)
    >>> round(model.predict_one({"rooms": 3}))
    30
    """

    def __init__(
        self,
        model: str = "auto",
        seed: int | None = 0,
        text: Sequence[str] | None = None,
        estimate: str = "median",
        quantiles: Sequence[float] | None = None,
    ) -> None:
        self.model, self.seed, self.text = model, seed, text
        self.estimate, self.quantiles = estimate, quantiles
        self._model = driftwise.Regressor(
            model, seed=seed or 0, text=text or (), estimate=estimate, quantiles=quantiles or ()
        )

    def learn_one(self, x: dict[Any, Any], y: float, w: float = 1.0) -> None:
        """Score the model on a row, then learn it.

        Parameters
        ----------
        x : dict
            The row: each feature's name and value.
        y : float
            The target.
        w : float
            The row's weight, 0 or more.
        """
        self._model.learn_one(_in_order(x), y, w)

    def predict_one(self, x: dict[Any, Any]) -> float:
        """The value for a row.

        Parameters
        ----------
        x : dict
            The row: each feature's name and value.
        """
        return float(self._model.predict_one(_in_order(x)))

    def forecast_one(self, x: dict[Any, Any]) -> driftwise.Forecast:
        """The prediction with its risk, its interval and any quantiles.

        Parameters
        ----------
        x : dict
            The row: each feature's name and value.
        """
        return self._model.forecast_one(_in_order(x))


def _in_order(x: dict[Any, Any]) -> dict[Any, Any]:
    """River promises that the order of a dict's keys has no effect, even on random choices."""
    return {name: x[name] for name in sorted(x, key=str)}

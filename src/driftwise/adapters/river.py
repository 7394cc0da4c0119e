"""driftwise models as River estimators, for River's pipelines, evaluation and checks."""

from typing import Any

from river import base

import driftwise

__all__ = ["AMRC", "Classifier", "Regressor"]


class Classifier(base.Classifier):  # type: ignore[misc]
    """`model` is a driftwise spec, such as "fast" or "auto:label_history=false"."""

    def __init__(self, model: str = "auto", seed: int | None = 0) -> None:
        self.model, self.seed = model, seed
        self._model = driftwise.Classifier(model, seed=seed or 0)

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1.0) -> None:
        self._model.learn_one(_in_order(x), y, w)

    def predict_one(self, x: dict[Any, Any], **_: Any) -> Any:
        return self._model.predict_one(_in_order(x))

    def predict_proba_one(self, x: dict[Any, Any], **_: Any) -> dict[Any, float]:
        return self._model.predict_proba_one(_in_order(x))

    def forecast_one(self, x: dict[Any, Any]) -> driftwise.Forecast:
        """The prediction with its risk and its set."""
        return self._model.forecast_one(_in_order(x))


class AMRC(Classifier):
    """The options are those of `amrc`. For any other, give `Classifier` a spec."""

    def __init__(
        self,
        rule: str = "deterministic",
        order: int | None = None,
        features: str = "linear",
        unidimensional: bool = False,
        seed: int | None = 0,
    ) -> None:
        self.rule, self.order, self.features = rule, order, features
        self.unidimensional, self.seed = unidimensional, seed
        self._model = driftwise.Classifier(
            "amrc",
            seed=seed or 0,
            rule=rule,
            order=order,
            features=features,
            unidimensional=unidimensional,
        )


class Regressor(base.Regressor):  # type: ignore[misc]
    """`model` is a driftwise spec."""

    def __init__(self, model: str = "auto", seed: int | None = 0) -> None:
        self.model, self.seed = model, seed
        self._model = driftwise.Regressor(model, seed=seed or 0)

    def learn_one(self, x: dict[Any, Any], y: float, w: float = 1.0) -> None:
        self._model.learn_one(_in_order(x), y, w)

    def predict_one(self, x: dict[Any, Any]) -> float:
        return float(self._model.predict_one(_in_order(x)))

    def forecast_one(self, x: dict[Any, Any]) -> driftwise.Forecast:
        """The prediction with its risk and its interval."""
        return self._model.forecast_one(_in_order(x))


def _in_order(x: dict[Any, Any]) -> dict[Any, Any]:
    """River promises that the order of a dict's keys has no effect, even on random choices."""
    return {name: x[name] for name in sorted(x, key=str)}

"""The user's estimator as one of auto's experts."""

import numpy as np

from driftwise._compiled.numerics import clip, copy
from driftwise._compiled.state import Doubles, compiled
from driftwise._contract.learner import FeatureGains, Setup
from driftwise._learners.auto.family import ExpertInputs
from driftwise._learners.auto.stage import Blend, StackingStage, mix_in, update_blend
from driftwise._learners.estimator.learner import EstimatorLearner

ESTIMATOR_NOTE_COLUMNS = 2
_DOUBT = 3.0  # nats; its first fits are on few rows


class EstimatorStage(StackingStage):
    name = "estimator"
    learner: EstimatorLearner
    blend: Blend
    _met: Doubles
    _own: Doubles

    def __init__(self, setup: Setup, first_note: int) -> None:
        super().__init__()
        self._shape = setup.shape
        self.learner = EstimatorLearner(setup, is_alone=False)
        self.blend = Blend(setup, first_note, _DOUBT)
        self._met, self._own = np.zeros((2, setup.shape.classes))
        self.derive()

    def derive(self) -> None:
        self._due = self.learner._room

    @compiled
    def predict(self, inputs: ExpertInputs) -> None:
        row = inputs.row
        copy(row.answer, self._met)
        self.learner.predict(row)
        copy(row.answer, self._own)
        copy(self._met, row.answer)
        if not self.learner._has_answered:
            return
        if inputs.is_regression:
            self._own[0] = clip(self._own[0], inputs.floor, inputs.ceiling)
        mix_in(self.blend, inputs, self._own)
        for label in range(len(row.effects) if row.wants_effects else 0):
            for feature in range(row.effects.shape[1]):
                row.effects[label, feature] *= 1 - self.blend.weight

    @compiled
    def learn(self, inputs: ExpertInputs) -> None:
        update_blend(self.blend, inputs)
        self.learner.learn(inputs.row)

    def refit(self, learned: int) -> FeatureGains | None:
        self.learner.refit(self._shape, learned)
        self.derive()
        return None

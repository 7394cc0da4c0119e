"""AMRC's feature maps and its two rules of prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from driftwise._compiled.kernel import kernel
from driftwise._compiled.lanes import padded
from driftwise._compiled.numerics import add_scaled, fill, scramble
from driftwise._compiled.state import Floats, Floats2, compiled, floats
from driftwise._errors import InputError
from driftwise._learners.amrc.minimax import Solver, add_instance, inhabit, score_instance, solve
from driftwise._learners.amrc.tracking import Tracker, update
from driftwise._learners.base import DENSE_FEATURES, Learner, Row, Setup
from driftwise._learners.options import Options, option

LINEAR_SCALE = 0.25  # standardised numbers lie within ±8, so components lie within ±2
FOURIER_SCALE = 0.7  # over the root of the number of columns, so it suits any number of them


@dataclass(frozen=True)
class AMRCOptions(Options):
    rule: str = option("deterministic", str, "how a label is chosen", "deterministic", "randomized")
    order: int | None = option(
        None, int, "derivatives tracked: 1, or 0 if unidimensional", bounds="[0, 2]"
    )
    features: str = option("linear", str, "the feature map", "linear", "fourier")
    unidimensional: bool = option(False, bool, "one gain for all components")
    projections: int = option(200, int, "random Fourier projections", bounds="[1, 4096]")
    pool: int = option(50, int, "past instances in the minimax problem", bounds="[2, 4096]")
    steps: int = option(20, int, "solver steps a row", bounds="[1, 1e5]")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unidimensional and self.order:
            raise InputError("unidimensional=true tracks no derivatives: leave out order")


class AMRCLearner(Learner):
    reads = DENSE_FEATURES
    randomized: bool
    seed: int
    linear_scale: float
    fourier_scale: float
    projection_count: int
    projections: Floats2  # (dense, projection)
    tracker: Tracker
    solver: Solver
    _features: Floats  # ψ: a constant, then the inputs or their cosines and sines
    _angles: Floats

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.linear_scale, self.fourier_scale = LINEAR_SCALE, FOURIER_SCALE
        options, shape = setup.options, setup.shape
        self.randomized, self.seed = options.rule == "randomized", setup.seed
        self.bound_factor = 1 if self.randomized else 2
        count = self.projection_count = options.projections * (options.features == "fourier")
        generator = np.random.default_rng(setup.seed)
        self.projections = generator.standard_normal((shape.dense, padded(count)), np.float32)
        size = padded(1 + (2 * count or shape.dense))
        order = int(not options.unidimensional) if options.order is None else options.order
        bound = 1.0 if count else 2.0
        self.tracker = Tracker(shape.classes, size, order, options.unidimensional, bound)
        self.solver = Solver(shape.classes, size, options.pool, options.steps)
        self._features, self._angles = floats(size), floats(padded(count))

    @compiled
    def predict(self, row: Row) -> None:
        _map_features(self, row)
        solver, scores = self.solver, row.answer
        # With this instance in φ, the bound holds for instances outside the pool too.
        phi = max(
            solver.phi, score_instance(solver.parameters, self._features, scores, row.classes)
        )
        risk = solver.linear_part + phi
        row.minimax_risk = risk if 0 <= risk <= 1 else np.nan
        row.choice, mass, shares = 0, 0.0, self.tracker.shares
        for label in range(row.classes):
            best = scores[row.choice]
            if scores[label] > best or (
                scores[label] == best and shares[label] > shares[row.choice]
            ):
                row.choice = label
        for label in range(row.classes):
            scores[label] = max(scores[label] - phi, 0.0)
            mass += scores[label]
        for label in range(row.classes):
            scores[label] = scores[label] / mass if mass > 0 else 1 / row.classes
        if self.randomized:
            _draw(self, row)

    @compiled
    def learn(self, row: Row) -> None:
        if not row.fresh:
            _map_features(self, row)
        size = 1 + (2 * self.projection_count or row.dense_count)
        update(self.tracker, self._features, size, row.label, row.weight, row.classes)
        add_instance(self.solver, self._features, row.label, row.classes)
        inhabit(self.solver, self.tracker, row.classes)
        solve(self.solver, self.tracker.centres, row.classes)

    def details(self) -> dict[str, Any]:
        return {"widened": self.solver.widened / max(self.solver.solved, 1)}


@kernel
def _map_features(model: AMRCLearner, row: Row) -> None:
    features, angles = model._features, model._angles
    features[0] = 1
    if model.projection_count == 0:
        for position in range(row.dense_count):
            features[1 + position] = model.linear_scale * row.dense[position]
        return
    fill(angles, 0)
    scale = model.fourier_scale / np.sqrt(max(row.number_count + row.category_count, 1))
    for position in range(row.dense_count):
        add_scaled(angles, scale * row.dense[position], model.projections[position])
    for index in range(model.projection_count):
        features[1 + 2 * index] = np.cos(angles[index])
        features[2 + 2 * index] = np.sin(angles[index])


@kernel
def _draw(model: AMRCLearner, row: Row) -> None:
    """The draw depends on the seed, the past and the row, so asking twice gives one answer."""
    bits = scramble(scramble(model.seed) + row.learned)
    for position in range(row.dense_count):
        bits = scramble(bits + int(row.dense[position] * 2.0**20))
    rest = bits / 2.0**63
    for label in range(row.classes):
        if row.answer[label] > 0:
            row.choice = label
            rest -= row.answer[label]
            if rest < 0:
                return

"""When the trees are fitted, what they are given, and how they join the answer.

A fit starts at one count of labels and takes effect at a later one. Both counts depend on the
labels alone, so no answer depends on how long a fit took, or on whether the run was split.
"""

import numpy as np

from driftwise._compiled.kernel import inlined
from driftwise._compiled.numerics import clip, copy, fill, softmax
from driftwise._compiled.state import Doubles, Doubles2, Flags, Floats, compiled
from driftwise._contract.learner import (
    LARGEST_RAW,
    OF_HISTORY,
    OWN_CATEGORY,
    OWN_NUMBER,
    ROW_CLOCK,
    ROW_LEVEL,
    ROW_SCALE,
    FeatureGains,
    Row,
    Setup,
)
from driftwise._learners.auto.boosting.examples import Examples, add_example
from driftwise._learners.auto.boosting.fitting import Fit
from driftwise._learners.auto.boosting.forest import (
    LOG_OFFSET,
    FittedTrees,
    attribute,
    recode,
    score,
)
from driftwise._learners.auto.boosting.objectives import LEVEL_INPUT, MOST_CLASSES, Problem
from driftwise._learners.auto.family import ExpertInputs
from driftwise._learners.auto.stage import (
    LEAST_PROBABILITY,
    TREE_NOTES,
    WORD_NOTES,
    Blend,
    StackingStage,
    mix_in,
    update_blend,
)

STACKED = 4  # the first inputs are the answer so far, for at most so many classes
_TEXT_INPUTS = STACKED + 1  # then how far its text moved each of those, and the length of the text
FIRST_DERIVED = STACKED + _TEXT_INPUTS  # then the derived features
FIRST_FIT = 1024  # labels; trees from fewer have seen too little of a series' weeks
# More labels before the next fit, as a share of those so far: while the trees are trusted, for
# classes and for a quantity, which has seasons to meet; while they are not; and while light.
_GROWTH, _VALUE_GROWTH, _IDLE_GROWTH, _LIGHT_GROWTH = 0.25, 0.1, 0.6, 3.0
_FEW_LABELS = 20_000  # past so many, fits cost more and change less
_TRIAL_GROWTH = 1.4  # the inputs are chosen anew once the labels have grown so much
_LONG_LAG, _NEWS_LABELS, _NEWS_GROWTH = 10_000, 3000, 1.35
_SHORTEST_GAP = 200
_LONGEST_GAP = 250_000  # past so many labels the gaps stop growing
_SHORTEST_STRETCH, _LONGEST_STRETCH = 64, 2**15  # labels between two thinnings of the examples
# A fit gets one label's time for so many of its examples: while labels are few, and so a late fit
# would cost accuracy; and after, so that a busy live stream need not wait for it.
_EXAMPLES_AN_EARLY_LABEL, _EXAMPLES_A_LABEL = 24, 6
_TRUSTED_WEIGHT = 0.2
_EASIEST = 0.01
_RATE_LABELS = 20_000  # over which each class's rate is compared; more if one is rare
_PRIOR_COUNT = 10.0  # so that a few labels of a class move it little
_SETTLED_LABELS, _SETTLED_LAGS = 8000, 3  # before then, features of labels cannot show their worth


class Booster(StackingStage):
    name = "boosting"
    blend: Blend
    examples: Examples
    forest: FittedTrees
    next_stop: int  # at which the examples are thinned; 0 before the first
    next_fit: int
    woke_at: int
    lag: float
    # The fit under way.
    fit_start: int
    trial_start: int  # of the latest fit that chose its inputs anew
    fit_end: int  # 0 if there is none
    fit_count: int
    fit_width: int
    fit_is_light: bool
    # For each class, discounted: its labels, and its pooled probabilities on those rows.
    class_counts: Doubles
    class_chances: Doubles
    _has_level: bool
    _has_text: bool
    _keeps_levels: bool
    _inputs: Floats
    _scores: Doubles
    _own: Doubles
    _effects: Doubles2

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self._task = setup.task
        self._has_text = setup.shape.text > 0
        self._has_level = setup.options.history and setup.options.label_history
        self._keeps_levels = setup.task.is_additive
        self._levels: tuple[float, ...] = ()  # of the quantiles that are fitted, if any
        self._seed = setup.seed
        self.are_own = np.zeros(0, np.int32)
        self.fit: Fit | None = None
        self.blend = Blend(setup, TREE_NOTES, 0.0)
        self.examples = Examples()
        self.forest = FittedTrees()
        self._inputs = np.full(FIRST_DERIVED + setup.shape.derived, np.nan, np.float32)
        self._scores = np.zeros(MOST_CLASSES)
        self._effects = np.zeros((MOST_CLASSES, len(self._inputs)))
        self._own, self.class_counts, self.class_chances = np.zeros((3, setup.shape.classes))
        self.derive()

    def derive(self) -> None:
        self.examples.widen(len(self._inputs))
        self._due = self.fit_end or self.next_stop

    @compiled
    def predict(self, inputs: ExpertInputs) -> None:
        row, forest, scores, own = inputs.row, self.forest, self._scores, self._own
        for label in range(row.classes):
            met = row.answer[label]
            row.notes[label, TREE_NOTES] = (
                met if inputs.is_regression else np.log(max(met, LEAST_PROBABILITY))
            )
        if not len(forest.roots):
            return
        level, scale = _gather(self, inputs)
        if np.isnan(level):
            return  # it came before any label, and is asked about again
        recode(forest, self._inputs)
        score(forest, self._inputs, scores)
        if inputs.is_regression:
            met = 0.0 if np.isnan(self._inputs[0]) else self._inputs[0]
            excess = scores[0] + forest.base_share * met
            if forest.is_logarithmic and inputs.loss._is_additive:
                base = forest.base_share * np.log(max(level / scale + met, 0.0) + LOG_OFFSET)
                excess = np.exp(scores[0] + base) - level / scale
            elif forest.is_logarithmic:
                base = forest.base_share * np.log(max(1 + met, 0.0) + LOG_OFFSET)
                excess = np.exp(scores[0] + base) - 1 - LOG_OFFSET
            own[0] = clip(level + scale * excess, inputs.floor, inputs.ceiling)
        else:
            _share_out(self, row)
        mix_in(self.blend, inputs, own)
        if not inputs.is_regression:
            _restore_rates(self, row)
        if row.wants_effects:
            # A logarithm's effects are shares of the prediction.
            unit = own[0] - level + scale * (1 + LOG_OFFSET) if forest.is_logarithmic else scale
            unit = own[0] if forest.is_logarithmic and inputs.loss._is_additive else unit
            _note_effects(self, row, self.blend.weight * unit)

    @compiled
    def learn(self, inputs: ExpertInputs) -> None:
        row = inputs.row
        if not inputs.is_regression:
            _count_rates(self, inputs)
        update_blend(self.blend, inputs)
        self.lag = row.lag
        level, scale = _gather(self, inputs)
        if np.isnan(row.context[ROW_CLOCK]) or np.isnan(level):
            return  # it came before its features could be made
        outcome, difficulty = float(row.label), 1.0
        if inputs.is_regression:
            outcome = clip((row.target - level) / scale, -1e30, 1e30)
        else:
            said = not np.isnan(row.notes[row.label, TREE_NOTES])
            chance = row.answer[row.label] if said else inputs.priors[row.label]
            difficulty = min(1 - chance**2 + _EASIEST, 1.0)
        # The whole scale would suit the absolute error, but leave small series unlearned.
        weight = row.weight * (scale if inputs.loss._is_additive else np.sqrt(scale))
        add_example(self.examples, self._inputs, outcome, weight, difficulty, row.learned)

    def refit(self, learned: int) -> FeatureGains | None:
        gains = None
        if self.fit_end:
            gains = self._adopt()
        else:
            self._stop(learned)
        self.derive()
        return gains

    def _effort(self, learned: int) -> tuple[bool, float]:
        """Whether the next fit is light, and by how much the labels must grow after it."""
        if self.blend.labels > 0 and self.blend.weight >= _TRUSTED_WEIGHT:
            is_keen = self._task.is_regression and learned < _FEW_LABELS
            return False, _VALUE_GROWTH if is_keen else _GROWTH
        # A stream of plain numbers is seldom helped, so light trees must first show their worth.
        return bool(self.woke_at), _LIGHT_GROWTH if self.woke_at else _IDLE_GROWTH

    def _stop(self, learned: int) -> None:
        if not self.next_stop:
            self.woke_at = learned
            self.next_fit = learned + max(FIRST_FIT, learned)
        # Under a long delay the first examples were described before any label had come. Those
        # that show what earlier labels are worth are news, however few.
        is_catching_up = learned < _SETTLED_LAGS * self.lag and self.lag > _LONG_LAG
        informed, were_informed = learned - self.lag, max(self.fit_start - self.lag, 0)
        has_news = is_catching_up and informed > _NEWS_GROWTH * were_informed + _NEWS_LABELS
        starts_fit = learned >= self.next_fit or has_news
        is_light, growth = self._effort(learned)
        if starts_fit:
            gap = min(int(learned * growth), int(_LONGEST_GAP * growth))
            self.next_fit = learned + max(gap, _SHORTEST_GAP)
        # Room for examples comes by degrees at first, since most keys of a run stay small.
        stretch = _SHORTEST_STRETCH + learned // 4 if not self.fit_start else _LONGEST_STRETCH
        stretch = _LONGEST_STRETCH if starts_fit else min(stretch, _LONGEST_STRETCH)
        stretch = min(stretch, max(learned // 16, _NEWS_LABELS)) if is_catching_up else stretch
        self.next_stop = min(self.next_fit, learned + stretch)
        self.examples.thin(learned, self.next_stop - learned)
        if starts_fit:
            self.fit_start = learned
            self.fit_count, self.fit_width = self.examples.count, self.examples.inputs.shape[1]
            self.fit_is_light = is_light
            next_trial = min(_TRIAL_GROWTH * self.trial_start, self.trial_start + _LONGEST_GAP // 3)
            if is_light or has_news or learned >= next_trial or not self.forest.gains.any():
                self.trial_start = learned
            is_early = learned < _FEW_LABELS or is_catching_up
            wait = 1 + self.fit_count // (
                _EXAMPLES_AN_EARLY_LABEL if is_early else _EXAMPLES_A_LABEL
            )
            self.fit_end = min(learned + wait, self.next_stop - 1)

    def drop_examples(self, are_dropped: Flags) -> None:
        """Also from a fit that is under way."""
        self.fit_count -= int(are_dropped[: self.fit_count].sum())
        self.examples.drop(are_dropped)
        self.fit = None

    def pending_fit(self) -> Fit:
        """It starts again if a category has turned out to be a number, as a resumed one would."""
        kinds = np.concatenate([np.full(FIRST_DERIVED, OWN_NUMBER), self.are_own])[: self.fit_width]
        if self.fit is None or (self.fit.problem.are_categories != (kinds == OWN_CATEGORY)).any():
            examples, count = self.examples, self.fit_count
            problem = Problem(
                examples.inputs[:count, : self.fit_width],
                examples.outcomes[:count],
                examples.weights_at(self.fit_start, count),
                self._task,
                kinds != OF_HISTORY,
                None if self.trial_start == self.fit_start else self.forest.gains,
                self._has_level,
                self.fit_is_light,
                (self._seed + self.fit_start) % 2**31,
                self._levels,
                kinds == OWN_CATEGORY,
            )
            self.fit = Fit(problem)
        return self.fit

    def _adopt(self) -> FeatureGains | None:
        fitted = self.pending_fit().result()
        self.fit = None
        self.fit_end = 0
        if fitted is None:
            return None
        self.forest.adopt(fitted)
        shares = fitted.gains[FIRST_DERIVED:]
        is_settled = self.fit_start > _SETTLED_LABELS + _SETTLED_LAGS * self.lag
        is_trial = self.trial_start == self.fit_start
        return FeatureGains(shares / (shares.sum() or 1.0), is_settled) if is_trial else None


@inlined
def _gather(booster: Booster, inputs: ExpertInputs) -> tuple[float, float]:
    """Fill in the trees' inputs, and give the level and scale of a quantity."""
    level, scale = _gather_answers(booster, inputs.row, inputs.is_regression)
    if booster._has_text:
        _gather_text(booster._inputs[STACKED:], inputs.row, scale, inputs.is_regression)
    return level, scale


@inlined
def _gather_text(inputs: Floats, row: Row, scale: float, is_regression: bool) -> None:
    notes, common, length = row.notes, 0.0, 0
    for label in range(0 if is_regression else row.classes):
        common += (notes[label, WORD_NOTES + 1] - notes[label, WORD_NOTES]) / row.classes
    for label in range(row.classes == 2, min(row.classes, STACKED)):
        moved = (notes[label, WORD_NOTES + 1] - notes[label, WORD_NOTES] - common) / scale
        inputs[label] = moved if abs(moved) <= LARGEST_RAW else np.nan
    while row.text[length]:
        length += 1
    inputs[STACKED] = length


@inlined
def _gather_answers(booster: Booster, row: Row, is_regression: bool) -> tuple[float, float]:
    inputs = booster._inputs
    fill(inputs[:FIRST_DERIVED], np.nan)
    copy(row.derived, inputs[FIRST_DERIVED:])
    if not is_regression:
        for label in range(min(row.classes, STACKED)):
            inputs[label] = row.notes[label, TREE_NOTES]
        inputs[0] = np.nan if row.classes == 2 else inputs[0]  # the other says as much
        return 0.0, 1.0
    met, level, scale = row.notes[0, TREE_NOTES], row.context[ROW_LEVEL], row.context[ROW_SCALE]
    if not booster._has_level:  # with no history of labels, the trees correct the answer so far
        inputs[0] = met if abs(met) <= LARGEST_RAW else np.nan
        return met, 1.0
    excess = (met - level) / scale
    inputs[0] = excess if abs(excess) <= LARGEST_RAW else np.nan
    if booster._keeps_levels:
        inputs[LEVEL_INPUT] = level / scale
    return level, scale


@inlined
def _share_out(booster: Booster, row: Row) -> None:
    """Classes that have a score share what the answer so far gave them. Others keep their own."""
    classes, scores = booster.forest.classes, booster._scores
    if len(classes) == 2:
        scores[1] = scores[0]
        scores[0] = 0
    softmax(scores, len(classes))
    copy(row.answer, booster._own)
    mass = 0.0
    for label in classes:
        mass += row.answer[label]
    for index in range(len(classes)):
        booster._own[classes[index]] = mass * scores[index]


@inlined
def _count_rates(booster: Booster, inputs: ExpertInputs) -> None:
    row, pooled, weight = inputs.row, booster._own, booster.blend.weight
    # A young model has since learned what it got wrong, and would be corrected for it twice.
    if (
        np.isnan(row.notes[row.label, TREE_NOTES + 1])
        or row.learned < (1 + _SETTLED_LAGS) * row.lag
    ):
        return
    for label in range(row.classes):
        met, said = row.notes[label, TREE_NOTES], row.notes[label, TREE_NOTES + 1]
        pooled[label] = -np.inf if np.isnan(said) else met + weight * (said - met)
    softmax(pooled, row.classes)
    kept = 1 - inputs.balance / _RATE_LABELS
    for label in range(row.classes):
        booster.class_counts[label] *= kept
        booster.class_chances[label] *= kept
        booster.class_chances[label] += row.weight * pooled[label]
    booster.class_counts[row.label] += row.weight


@inlined
def _restore_rates(booster: Booster, row: Row) -> None:
    """Pooling by logarithms gives a rare class less than either side did. This gives it back."""
    mass = 0.0
    for label in range(row.classes):
        row.answer[label] *= booster.class_counts[label] + _PRIOR_COUNT
        row.answer[label] /= booster.class_chances[label] + _PRIOR_COUNT
        mass += row.answer[label]
    for label in range(row.classes):
        row.answer[label] /= mass


@inlined
def _note_effects(booster: Booster, row: Row, unit: float) -> None:
    classes, effects = booster.forest.classes, booster._effects
    attribute(booster.forest, booster._inputs, effects)
    for index in range(max(len(classes), 1)):
        label = classes[index] if len(classes) else 0
        # Two classes have one score, which is the second's.
        output, sign = (0, 2 * index - 1) if len(classes) == 2 else (index, 1)
        for feature in range(len(row.derived) if label < len(row.effects) else 0):
            row.effects[label, feature] = sign * unit * effects[output, FIRST_DERIVED + feature]
        for place in range(STACKED, FIRST_DERIVED if label < len(row.effects) else 0):
            row.effects[label, -1] += sign * unit * effects[output, place]

"""Which groupings, profiles and features are in use. Python decides; kernels only read."""

import itertools

import numpy as np

from driftwise._compiled.state import Doubles, Ints, State
from driftwise._features.history import layout
from driftwise._features.history.autoregression import Autoregression
from driftwise._features.history.layout import (
    GRID_GROUPINGS,
    GRID_PROFILES,
    GROUPING_FEATURES,
    MAIN_MODEL,
    MOST_GROUPINGS,
    MOST_PROFILES,
    NO_COLUMN,
    NO_SEASON,
    OPPONENTS_MODEL,
)

# A rating's prior variance, in log-odds or in units of the noise, by the kind of grouping.
_PRIOR_OF_STREAM, _PRIOR_OF_SEASON, _PRIOR_OF_COLUMN, _PRIOR_OF_PAIR = 4.0, 1.0, 0.3, 0.05
_TERM_LAGS = (1, 7, 8, 14, 357, 364, 365, 371)
_EXCESS_MEANS = ((layout.EXCESS, layout.MEANS), (layout.EXCESS, layout.MEANS + 1))
_SEASON_TERMS = (*_EXCESS_MEANS, (layout.TARGET, layout.MEANS))
_STREAM_TERMS = (*_EXCESS_MEANS, (layout.EXCESS, layout.LAST))
# Prior variances of the coefficients. They are small where the terms are many and say the same.
_CAUTIOUS_PRIOR, _BOLD_PRIOR, _BOLD_SERIES_PRIOR = 0.02, 0.05, 1.0
_BOLD_SIZE_POWER = 0.75  # 1 would suit the absolute error, but leave small series unlearned
MOST_FEATURES = 1024
IDLE_FITS = 3  # a grouping or a profile that earns too little in so many fits running is dropped


class Plan(State):
    """A grouping is the whole stream, a column, a pair, a place, or the series in a season."""

    grouping_count: int
    first_columns: Ints
    second_columns: Ints
    seasons: Ints
    cell_degrees: Doubles  # if the pair is a place, the side of its cells; else 0
    models: Ints
    signs: Ints  # of the grouping's effect in its model; 0 once the grouping is dropped
    tables: Ints  # whose entries a grouping uses: its own, but for the second of two opponents
    priors: Doubles
    idle_groupings: Ints
    profile_count: int
    profile_groupings: Ints
    idle_profiles: Ints  # for how many fits running
    profile_columns: Ints
    channels: int
    uses_lags: bool
    feature_count: int
    places: Ints  # of each feature in the grid
    are_own: Ints
    last_target: int  # the feature that is the series' last label
    cautious: Autoregression
    bold: Autoregression
    _is_regression: bool
    _uses_labels: bool

    def __init__(self, is_regression: bool, uses_labels: bool) -> None:
        self._is_regression = is_regression
        self._uses_labels = uses_labels
        self.first_columns, self.second_columns, self.seasons = np.zeros(
            (3, MOST_GROUPINGS), np.int32
        )
        self.models, self.signs, self.tables = np.zeros((3, MOST_GROUPINGS), np.int32)
        self.priors, self.cell_degrees = np.zeros((2, MOST_GROUPINGS))
        self.profile_groupings, self.profile_columns = np.zeros((2, MOST_PROFILES), np.int32)
        self.idle_groupings = np.zeros(MOST_GROUPINGS, np.int32)
        self.idle_profiles = np.zeros(MOST_PROFILES, np.int32)
        self.cautious = Autoregression(is_regression, 0.0)
        self.bold = Autoregression(is_regression, _BOLD_SIZE_POWER)
        self.places, self.are_own = np.zeros((2, MOST_FEATURES), np.int32)

    def add_features(self, start: int, count: int = 1) -> None:
        for place in range(start, start + min(count, MOST_FEATURES - self.feature_count)):
            if self._is_regression:
                self._add_terms(place)
            self.places[self.feature_count] = place
            self.are_own[self.feature_count] = not layout.GRID_LEVEL <= place < layout.GRID_COLUMNS
            self.feature_count += 1

    def _add_terms(self, place: int) -> None:
        """Give the next feature to the autoregressions that take it."""
        if place == layout.GRID_SERIES + layout.LAST:
            self.last_target = self.feature_count
        if _is_step(place) or self._is_term(place):
            is_of_series = layout.GRID_SERIES <= place < layout.GRID_MODELS
            prior = _BOLD_SERIES_PRIOR if is_of_series else _BOLD_PRIOR
            self.bold.add_term(self.feature_count, prior)
            if not _is_step(place):
                self.cautious.add_term(self.feature_count, _CAUTIOUS_PRIOR)

    def _is_term(self, place: int) -> bool:
        if layout.GRID_SERIES <= place < layout.GRID_LAGS:
            return place != layout.GRID_SERIES + layout.VARIATION
        if layout.GRID_LAGS <= place < GRID_PROFILES:
            return (
                layout.LAG_DAYS[(place - layout.GRID_LAGS) // len(layout.LAG_NAMES)] in _TERM_LAGS
            )
        grouping, index = divmod(place - GRID_GROUPINGS, GROUPING_FEATURES)
        if not 0 <= grouping < MOST_GROUPINGS:
            return False
        terms = _SEASON_TERMS if self.seasons[grouping] else () if grouping else _STREAM_TERMS
        return divmod(index - layout.GROUPING_CHANNELS, layout.CHANNEL_FEATURES) in terms

    def _has_grouping(self, *wanted: float) -> bool:
        parts = self.first_columns, self.second_columns, self.seasons, self.models
        known = zip(*parts, self.cell_degrees, strict=True)
        return any(one == wanted for one in itertools.islice(known, self.grouping_count))

    def add_grouping(
        self,
        first: int,
        second: int = NO_COLUMN,
        season: int = NO_SEASON,
        model: int = MAIN_MODEL,
        degrees: float = 0.0,
    ) -> None:
        """Unless it is or was there already, or there is no room."""
        grouping = self.grouping_count
        if grouping == MOST_GROUPINGS or self._has_grouping(first, second, season, model, degrees):
            return
        self.cell_degrees[grouping] = degrees
        self.grouping_count += 1
        self.first_columns[grouping] = first
        self.second_columns[grouping] = second
        self.seasons[grouping] = season
        self.models[grouping] = model
        self.signs[grouping] = 1
        self.tables[grouping] = grouping
        self.priors[grouping] = _prior(first, second, season)
        start = GRID_GROUPINGS + grouping * GROUPING_FEATURES
        if model == MAIN_MODEL and not season:
            self.add_features(start, layout.GROUPING_WAITING)
            self.add_features(
                start + layout.GROUPING_WAITING, len(layout.SPANS) * self._uses_labels
            )
        if model == MAIN_MODEL and self._uses_labels:
            self.add_features(start + layout.GROUPING_LABELS, len(layout.LABEL_NAMES))
        for channel in range(self.channels):
            self._add_channel_features(grouping, channel)

    def add_opponents(self, first: int, second: int) -> None:
        """Two columns whose values have one rating, whichever side they are on."""
        if OPPONENTS_MODEL in self.models or self.grouping_count + 3 > MOST_GROUPINGS:
            return
        for column in (NO_COLUMN, first, second):
            self.add_grouping(column, model=OPPONENTS_MODEL)
        self.tables[self.grouping_count - 1] = self.grouping_count - 2
        self.signs[self.grouping_count - 1] = -1
        for channel in range(self.channels):
            self._add_model_features(OPPONENTS_MODEL, channel)

    def add_channel(self) -> None:
        channel = self.channels
        self.channels += 1
        for grouping in np.flatnonzero(self.signs).tolist():
            self._add_channel_features(grouping, channel)
        for model in np.unique(self.models).tolist():
            self._add_model_features(model, channel)

    def _is_rated(self, channel: int) -> bool:
        return not self._is_regression or channel == layout.EXCESS

    def _add_model_features(self, model: int, channel: int) -> None:
        speeds = len(layout.MODEL_NAMES)
        start = layout.GRID_MODELS + (model * layout.MOST_CHANNELS + channel) * speeds
        self.add_features(start, speeds * self._is_rated(channel))

    def _add_channel_features(self, grouping: int, channel: int) -> None:
        start = GRID_GROUPINGS + grouping * GROUPING_FEATURES + layout.GROUPING_CHANNELS
        start += channel * layout.CHANNEL_FEATURES
        if self.models[grouping] == MAIN_MODEL:
            self.add_features(start, layout.EFFECTS)
        if not self._is_rated(channel) and (self.seasons[grouping] or not grouping):
            self.add_features(start + layout.STEPS, len(layout.OF_STEPS))
        if self._is_rated(channel) and (
            self.models[grouping] == MAIN_MODEL or self.first_columns[grouping] >= 0
        ):
            self.add_features(start + layout.EFFECTS, len(layout.MODEL_NAMES))

    def add_profile(self, grouping: int, column: int) -> None:
        profile = self.profile_count
        known = zip(self.profile_groupings[:profile], self.profile_columns[:profile], strict=True)
        is_own = column in (self.first_columns[grouping], self.second_columns[grouping])
        if profile < MOST_PROFILES and not is_own and (grouping, column) not in known:
            self.profile_count += 1
            self.profile_groupings[profile] = grouping
            self.profile_columns[profile] = column
            self.add_features(
                GRID_PROFILES + profile * len(layout.PROFILE_NAMES), len(layout.PROFILE_NAMES)
            )


def _is_step(place: int) -> bool:
    index = place - layout.GRID_SERIES
    if GRID_GROUPINGS <= place < layout.GRID_COLUMNS:
        index = (place - GRID_GROUPINGS) % GROUPING_FEATURES - layout.GROUPING_CHANNELS
    return layout.STEPS <= index < layout.CHANNEL_FEATURES


def _prior(first: int, second: int, season: int) -> float:
    if season:
        return _PRIOR_OF_SEASON
    if first == NO_COLUMN:
        return _PRIOR_OF_STREAM
    return _PRIOR_OF_COLUMN if second == NO_COLUMN else _PRIOR_OF_PAIR

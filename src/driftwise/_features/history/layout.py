"""Where each statistic stands, and what it is called.

Kernels write every possible feature of a row into one grid. The plan lists the places in that grid
that the learner gets. That list only grows, so a stored row's features keep their meaning.
"""

from driftwise._features.history.calendar import DAY, HOUR

MOST_COLUMNS = 512  # later columns reach only the online experts
MOST_GROUPINGS = 32
MOST_PROFILES = 32
MOST_CHANNELS = 4

# A channel is one number made from each label. For classes it is 1 if the label is this class.
CLASS_OF_CHANNEL = (1, 2, 0, 3)
# For a quantity, the channels are the target, and its excess over the level as it then stood.
TARGET, EXCESS = range(2)

SPANS = (HOUR, 5 * HOUR, DAY, 14 * DAY)  # seconds in which a row's count fades to 1/e
SPAN_NAMES = ("hour", "5 hours", "day", "2 weeks")
MEAN_LABELS = (4, 16, 256)  # a mean forgets at one over this
LAG_DAYS = (1, 2, 7, 14, 21, 28, 357, 364, 371, 365)  # the last is the same date a year before

NO_SEASON, HOUR_OF_DAY, WEEKDAY, HOUR_OF_WEEK, WEEK_OF_YEAR, MONTH = range(6)
SEASON_NAMES = ("", "hour", "weekday", "hour of the week", "week of the year", "month")
NO_COLUMN, SERIES = -1, -2
# Each rating model sums its groupings' effects. The second is for two columns that share values.
MAIN_MODEL, OPPONENTS_MODEL = range(2)

# An entry of a grouping. Rows that share the latest time are `TIED`, and not yet in the rest.
ROWS, TIED, LATEST_TIME, PREVIOUS_TIME, ROW_COUNTS = range(5)
LABELS = ROW_COUNTS + len(SPANS)
LABEL_TIME, LEVEL_WEIGHT, LEVEL, SCALE, LABEL_COUNTS = range(LABELS + 1, LABELS + 6)
FIRST_CHANNEL = LABEL_COUNTS + len(SPANS)
LAST, BEFORE_LAST, VARIATION, MEANS = range(4)
EFFECTS, CERTAINTIES, CHANNEL_WIDTH = 6, 8, 10
# The TARGET channel is not rated. It keeps mean steps there, from the series' last label.
STEPS, STEP_LABELS = EFFECTS, (4, 16)

# An entry of the profile table, and of the lag table.
PROFILE_TIMES, PROFILE_SLOW, PROFILE_FAST, PROFILE_DEVIATION, PROFILE_LAST = range(5)
PROFILE_TIME, PROFILE_TIED, PROFILE_TIED_SUM, PROFILE_WIDTH = range(5, 9)
LAG_LABELS, LAG_TARGET, LAG_EXCESS, LAG_WIDTH = range(4)

CALENDAR_NAMES = ("time of day", "day of the week", "day of the month", "day of the year")
MODEL_NAMES = ("slow rating", "fast rating")
ARRIVAL_NAMES = (
    "earlier rows",
    "time since the last row",
    *(f"rows in the last {span}" for span in SPAN_NAMES),
)
WAITING_NAMES = tuple(f"unlabelled share of rows in the last {span}" for span in SPAN_NAMES)
LABEL_NAMES = ("labels", "age of the newest label")
CLASS_NAMES = (
    "last label is {}",
    "last label but one is {}",
    "time since labels last turned to or from {}",
    *(f"share of {{}} in about {labels} labels" for labels in MEAN_LABELS),
    *(f"{model} for {{}}" for model in MODEL_NAMES),
)
QUANTITY_NAMES = (
    "last {}",
    "last {} but one",
    "spread of the {}",
    *(f"mean {{}} in about {labels} labels" for labels in MEAN_LABELS),
    *MODEL_NAMES,
)
STEP_NAMES = tuple(f"mean step from the last label in about {n} labels" for n in STEP_LABELS)
TARGET_NAMES = (*QUANTITY_NAMES[:EFFECTS], *STEP_NAMES)
PROFILE_NAMES = (
    "{} over its usual value",
    "{} against its usual spread",
    "recent {} against its usual spread",
    "change in {}",
)
LAG_NAMES = ("target", "excess over the level", "excess over the level, in all series,")

# The grid.
GRID_CALENDAR = 0
GRID_LEVEL = GRID_CALENDAR + len(CALENDAR_NAMES)
GRID_SERIES = GRID_LEVEL + 1  # the series' own TARGET channel
GRID_MODELS = GRID_SERIES + CERTAINTIES  # (model, channel, speed)
GRID_LAGS = GRID_MODELS + 2 * MOST_CHANNELS * len(MODEL_NAMES)  # (lag, LAG_NAMES)
GRID_PROFILES = GRID_LAGS + len(LAG_DAYS) * len(LAG_NAMES)  # (profile, PROFILE_NAMES)
GRID_GROUPINGS = GRID_PROFILES + MOST_PROFILES * len(PROFILE_NAMES)  # (grouping, GROUPING_FEATURES)
GROUPING_WAITING = len(ARRIVAL_NAMES)
GROUPING_LABELS = GROUPING_WAITING + len(WAITING_NAMES)
GROUPING_CHANNELS = GROUPING_LABELS + len(LABEL_NAMES)
CHANNEL_FEATURES = len(CLASS_NAMES)
GROUPING_FEATURES = GROUPING_CHANNELS + MOST_CHANNELS * CHANNEL_FEATURES
GRID_COLUMNS = GRID_GROUPINGS + MOST_GROUPINGS * GROUPING_FEATURES
GRID_SIZE = GRID_COLUMNS + MOST_COLUMNS

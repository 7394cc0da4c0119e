"""Where each statistic stands in an entity's summary."""

from driftwise._base.durations import DAY, HOUR

# An event's weight fades to 1/e over each span. Where times are steps, a step counts as a day.
SPANS = (HOUR, DAY, 7 * DAY, 30 * DAY, 120 * DAY, 730 * DAY)
SPAN_NAMES = ("hour", "day", "week", "month", "4 months", "2 years")
STEP_SPAN_NAMES = ("instant", "step", "7 steps", "30 steps", "120 steps", "730 steps")
NO_SPAN = -1
SUM_SPANS = (2, 4)  # of a number's sums
VALUE_SPAN = 4  # of the count and the sums for one value of a category
MEAN_EVENTS = (4, 16)  # a mean forgets at one over this

EVENTS, FIRST_TIME, LAST_TIME, COUNTS = range(4)
FIRST_CHANNEL = COUNTS + len(SPANS)

# A channel follows a column's numbers, its latest category, one value of it, or the numbers of
# the events that have one value in another column.
NUMBER, CATEGORY, VALUE, NUMBER_BY_VALUE = range(4)
SEEN, LAST, TOTAL, MEANS = range(4)
SUMS = MEANS + len(MEAN_EVENTS)
VALUE_COUNT, VALUE_SHARE = range(2)
WIDTHS = {
    NUMBER: SUMS + len(SUM_SPANS),
    CATEGORY: LAST + 1,
    VALUE: VALUE_SHARE + 1,
    NUMBER_BY_VALUE: 1,
}

# How a feature is made from the statistic in its place.
AS_IT_IS, IF_SEEN, OVER_SEEN, AGE = range(4)

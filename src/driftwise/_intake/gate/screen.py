"""One sequential test, for every way in which a column can go wrong.

A cell is odd or not, in each way. A score rises by 1 for an odd cell, and falls for any other, by
more where odd cells are usual. A fault opens when the score is twice as high as it has been in all
its earlier rises but one, so spells and cycles that the column has shown are no fault.
"""

import numpy as np

from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.numerics import scramble
from driftwise._compiled.state import Doubles, Doubles2, Doubles3, Ints, Longs, Longs2, State
from driftwise._contract.cells import LARGEST_NUMBER, bits_of, hash_of

SKIPPED, INPUT, QUANTITY, CLASS, WHOLE_ROW = range(5)  # kinds of column
SIGN_NAMES = (
    "blank",
    "type",
    "stuck",
    "range",
    "new values",
    "one class",
    "rare class",
    "repeats",
    "stale",
)
BLANK, TYPE, STUCK, RANGE, NEW, ONE_CLASS, RARE_CLASS, REPEATS, STALE = range(len(SIGN_NAMES))
# Of a test. RISE is the score as it would be with no cap, at its highest.
SCORE, RISE, _UNCAPPED, _SPAN, _ODD, HIGHEST, SECOND, IS_OPEN, _TEST_PARTS = range(9)
# Of a column.
CELLS, NUMBERS, _TEXTS, _LAST, MIDDLE, _LOW, _HIGH, _VALUE_COUNT, _ACTIVE = range(9)
_LEAST, _MOST, _LEAST_BEFORE, _MOST_BEFORE = range(9, 13)  # before the present rise
_COMMONEST, _IS_GROSS, _COLUMN_PARTS = range(13, 16)
_BITS, _COUNT, _IS_NEW = range(3)

# Chosen on the nights of docs/benchmarks/health.md.
_WARM_CELLS = 300
_USUAL_SHARE, _SLOW_SHARE, _USUAL_OF_A_CLASS = 0.75, 0.99, 0.98  # of odd cells; beyond it, no test
_FALL, _FALL_BY_RATE, _FALL_OF_LABELS, _FALL_OF_LABELS_BY_RATE = 0.25, 4.0, 3.0, 12.0
_SHARED_SHARE = 0.5  # of cells that equal the one before
_USUAL_GAPS = 0.4
_SURPRISE = 14.0  # nats, of so many odd cells running
_FEWEST_MEASUREMENTS = 2  # numbers with a fraction, for a row to be like no other
_OPEN_FALL, _OPEN_SCORE = 0.5, 4.0
_FACTOR, _FACTOR_OF_LABELS = 4.0, 6.0  # from the median, for a number that is never negative
_SAMPLE, _FEW_VALUES, _PLACES, _PRINTS = 64, 100, 128, 2**13
_GROSS_RANGES, _GROSS_CELLS = 3.0, 2.5  # so many cells so far beyond any before make a fault
_REFRESH, _LONGEST_MEMORY = 1024, 100_000


class Screen(State):
    growing = ("kinds", "tests", "columns", "samples", "values")

    kinds: Longs
    tests: Doubles3  # (column, sign, part)
    columns: Doubles2
    samples: Doubles2  # of each column's numbers
    values: Doubles3  # a column's categories or classes, while they are few
    prints: Ints  # of recent rows
    _sorted: Doubles

    def __init__(self, keeps_rows: bool) -> None:
        self.kinds, self.tests = np.zeros(0, np.int64), np.zeros((0, len(SIGN_NAMES), _TEST_PARTS))
        self.columns, self.samples = np.zeros((0, _COLUMN_PARTS)), np.zeros((0, _SAMPLE))
        self.values = np.zeros((0, _PLACES, _IS_NEW + 1))
        self.prints, self._sorted = np.zeros(_PRINTS * keeps_rows, np.int32), np.zeros(_SAMPLE)

    def follow(self, kinds: list[int]) -> None:
        added = len(kinds) - len(self.kinds)
        for name in self.growing[1:] if added else ():
            array = getattr(self, name)
            setattr(self, name, np.pad(array, [(0, added)] + [(0, 0)] * (array.ndim - 1)))
        self.kinds = np.array(kinds, np.int64)

    def holds_names(self, column: int) -> bool:
        return bool(self.columns[column, _TEXTS] > self.columns[column, NUMBERS])

    def usual_share(self, column: int, sign: int) -> float:
        """Of its cells, that are odd in this way."""
        return float(self.tests[column, sign, _ODD] / self.columns[column, CELLS])

    def remembered(self, column: int) -> tuple[float, Doubles, Doubles]:
        """Its usual number; and views of its last cell, and of the hashes of its categories."""
        own = self.columns[column]
        return float(own[MIDDLE]), own[_LAST : _LAST + 1], self.values[column, :, _BITS]

    def start_again(self, column: int) -> None:
        for name in self.growing[1:]:
            getattr(self, name)[column] = 0


class Screening(State):
    """Some rows at a screen. In `odd` and `marks`, each sign has a bit."""

    screen: Screen
    cells: Doubles2  # the screen's first column, if it is of whole rows, has none here
    stamps: Longs  # of each row's time and key; 0 if it has no time
    gaps: Longs  # before each label, the rows that have had none; negative if that says nothing
    odd: Longs2
    marks: Longs2  # the rows from an open fault's start to its latest odd cell
    unmarked: Longs  # by column: the rows of its latest marks that came before these rows
    least: float  # the score that a fault must reach
    learns_rises: bool  # also those that were faults, as in a table of history
    marked: bool

    def __init__(self, screen: Screen, cells: Doubles2) -> None:
        self.screen, self.cells = screen, cells
        self.stamps, self.gaps = np.zeros((2, len(cells)), np.int64)
        self.unmarked = np.zeros(len(screen.kinds), np.int64)
        self.odd, self.marks = np.zeros((2, len(cells), len(screen.kinds)), np.int64)


@kernel
def _step(run: Screening, row: int, column: int, sign: int, is_odd: bool) -> None:
    screen = run.screen
    test, own = screen.tests[column, sign], screen.columns[column]
    is_label = screen.kinds[column] == QUANTITY or screen.kinds[column] == CLASS
    rate = test[_ODD] / own[CELLS]
    odds = rate / max(1 - rate, 1e-6)
    fall = (
        max(_FALL_OF_LABELS, _FALL_OF_LABELS_BY_RATE * odds)
        if is_label
        else _FALL + _FALL_BY_RATE * odds
    )
    test[_SPAN] += 1
    if test[IS_OPEN]:
        fall = max(fall, _OPEN_FALL)
    else:
        test[_ODD] += is_odd
    falls = max(run.gaps[row], 0) + (not is_odd)
    most = (
        _USUAL_OF_A_CLASS if sign == ONE_CLASS else _USUAL_GAPS if sign == BLANK else _USUAL_SHARE
    )
    is_tested = test[IS_OPEN] or rate <= most
    needed = (
        max(run.least, 2 * test[SECOND], _SURPRISE / -np.log(min(rate, 0.99) + 1e-9))
        if is_odd
        else np.inf
    )
    step = needed / _GROSS_CELLS if is_odd and sign == RANGE and own[_IS_GROSS] else 1.0 * is_odd
    test[SCORE] = (max(test[SCORE] - fall * falls, 0.0) + step) * is_tested
    test[_UNCAPPED] = (max(test[_UNCAPPED] - fall * falls, 0.0) + is_odd) * is_tested
    test[RISE] = max(test[RISE], test[_UNCAPPED])
    if own[CELLS] > _WARM_CELLS and test[SCORE] >= needed:
        test[IS_OPEN] = 1
    if is_odd and not run.learns_rises:
        run.odd[row, column] |= 1 << sign
    is_live = len(run.cells) == 1  # so later cells cannot show whether this one is within the fault
    if test[IS_OPEN] and (is_odd or (is_live and sign == RANGE and test[SCORE] > 0)):
        test[SCORE] = min(test[SCORE], _OPEN_SCORE * max(fall, 1.0))
        for earlier in range(max(row + 1 - int(test[_SPAN]), 0), row + 1):
            run.marks[earlier, column] |= 1 << sign
        run.unmarked[column] = max(int(test[_SPAN]) - row - 1, 0)
        test[_SPAN], run.marked = 0, True
    if test[SCORE] > 0:
        own[_ACTIVE] = int(own[_ACTIVE]) | 1 << sign
        return
    if run.learns_rises or not test[IS_OPEN]:
        test[SECOND] = max(test[SECOND], min(test[HIGHEST], test[RISE]))
        test[HIGHEST] = max(test[HIGHEST], test[RISE])
    test[RISE] = test[_UNCAPPED] = test[_SPAN] = test[IS_OPEN] = 0
    own[_ACTIVE] = int(own[_ACTIVE]) & ~(1 << sign)


@kernel
def _refresh(screen: Screen, column: int) -> None:
    """The range beyond which a number is odd."""
    own, ordered = screen.columns[column], screen._sorted
    for place in range(_SAMPLE):
        value, at = screen.samples[column, place], place
        while at and ordered[at - 1] > value:
            ordered[at], at = ordered[at - 1], at - 1
        ordered[at] = value
    least, low, middle, high, most = ordered[1], ordered[6], ordered[32], ordered[57], ordered[62]
    own[MIDDLE], own[_LOW], own[_HIGH] = middle * (low > 0), 2 * least - most, 2 * most - least
    if low == high:
        own[_LOW], own[_HIGH] = -np.inf, np.inf
    elif least >= 0 and low > 0:
        factor = _FACTOR if screen.kinds[column] == INPUT else _FACTOR_OF_LABELS
        own[_LOW] = max(own[_LOW] - middle / 2, min(middle / factor, low))
        own[_HIGH] = max(min(own[_HIGH] + middle, middle * factor), high)


@inlined
def _of_number(screen: Screen, column: int, cell: float) -> int:
    own, tests = screen.columns[column], screen.tests[column]
    is_far = own[NUMBERS] >= _SAMPLE and not own[_LOW] <= cell <= own[_HIGH]
    if not tests[RANGE, SCORE]:
        own[_LEAST_BEFORE], own[_MOST_BEFORE] = own[_LEAST], own[_MOST]
    margin = _GROSS_RANGES * (own[_MOST_BEFORE] - own[_LEAST_BEFORE])
    own[_IS_GROSS] = not own[_LEAST_BEFORE] - margin <= cell <= own[_MOST_BEFORE] + margin
    if tests[STUCK, _ODD] > _SHARED_SHARE * own[CELLS]:
        # Rows share its values, as with weather, so a long spell has few. They must be new too.
        is_far &= not own[_LEAST_BEFORE] <= cell <= own[_MOST_BEFORE]
    if tests[RANGE, IS_OPEN] or tests[STUCK, IS_OPEN]:
        own[_LEAST], own[_MOST] = own[_LEAST_BEFORE], own[_MOST_BEFORE]
    else:
        count = int(own[NUMBERS])
        reach = own[_MOST] - own[_LEAST] if count > _SAMPLE else np.inf  # one slip widens it little
        own[_LEAST] = (
            min(own[_LEAST], max(cell, own[_LEAST] - (reach or np.inf))) if count else cell
        )
        own[_MOST] = max(own[_MOST], min(cell, own[_MOST] + (reach or np.inf))) if count else cell
        memory = min(max(count // 2, _SAMPLE), _LONGEST_MEMORY)
        place = count if count < _SAMPLE else (scramble(count) >> 8 & 0xFFFFFFFF) * memory >> 32
        if place < _SAMPLE:
            screen.samples[column, place] = cell
        own[NUMBERS] = count = count + 1
        if (
            count >= _SAMPLE
            and count % _SAMPLE == 0
            and (count < _REFRESH or count % _REFRESH == 0)
        ):
            _refresh(screen, column)
    # A day with no sales is hard, and not unsound.
    return int(is_far and (cell != 0 or screen.kinds[column] == INPUT)) << RANGE


@inlined
def _of_value(screen: Screen, column: int, identity: int) -> int:
    """A value is new for as long as the rise lasts in which it came."""
    own, values = screen.columns[column], screen.values[column]
    count, place, test = int(own[_VALUE_COUNT]), identity % _PLACES, screen.tests[column, NEW]
    if count > _FEW_VALUES:
        return 0
    while values[place, _COUNT] and values[place, _BITS] != identity:
        place = (place + 1) % _PLACES
    if not values[place, _COUNT]:
        if count == _FEW_VALUES:
            own[_VALUE_COUNT] += test[SCORE] < _OPEN_SCORE and not test[IS_OPEN]
            return 1 << NEW
        own[_VALUE_COUNT] += 1
        values[place, _BITS], values[place, _IS_NEW] = identity, 1
    elif not test[SCORE]:
        for other in range(_PLACES if values[place, _IS_NEW] else 0):
            values[other, _IS_NEW] = 0
    values[place, _COUNT] += 1
    if values[place, _COUNT] > values[int(own[_COMMONEST]), _COUNT]:
        own[_COMMONEST] = place
    return int(values[place, _IS_NEW] > 0) << NEW


@inlined
def _of_class(screen: Screen, column: int, cell: float, may_lack_some: bool) -> int:
    values, own = screen.values[column], screen.columns[column]
    commonest = int(own[_COMMONEST])
    is_rare = values[commonest, _BITS] != cell
    if may_lack_some:  # those that come first are the rare ones
        screen.tests[column, ONE_CLASS, _ODD] += 1  # so they must not make the commonest seem rarer
        return int(is_rare or own[_VALUE_COUNT] < 2) << RARE_CLASS
    is_rare &= own[_VALUE_COUNT] <= 2 or cell == own[_LAST]
    return int(values[commonest, _BITS] == cell) << ONE_CLASS | int(is_rare) << RARE_CLASS


@inlined
def _signs_of(screen: Screen, column: int, cell: float, gap: int) -> int:
    own, identity = screen.columns[column], hash_of(cell)
    if screen.kinds[column] == CLASS:
        signs = _of_value(screen, column, int(cell)) | _of_class(screen, column, cell, gap >= 0)
        own[_LAST] = cell
        return signs
    if identity < 0 and not abs(cell) <= LARGEST_NUMBER:
        return 1 << BLANK
    if identity >= 0:
        is_other = own[NUMBERS] > own[_TEXTS]
        signs = 1 << TYPE if is_other else _of_value(screen, column, identity)
        own[_TEXTS] += not screen.tests[column, TYPE, IS_OPEN]
    elif own[_TEXTS] > own[NUMBERS] and own[CELLS] > _SAMPLE:
        signs = 1 << TYPE
    else:
        signs = _of_number(screen, column, cell)
    if screen.tests[column, STUCK, _ODD] > _SLOW_SHARE * own[CELLS]:
        signs &= 1 << TYPE  # as a month or a year does, it seldom changes, and then for good
    is_stuck, own[_LAST] = bits_of(cell) == bits_of(own[_LAST]), cell
    return signs | int(is_stuck) << STUCK


@inlined
def _has_come(screen: Screen, digest: int) -> bool:
    place, mark = digest & (_PRINTS - 1), digest >> 16 & 0x7FFFFFFF
    has_come, screen.prints[place] = screen.prints[place] == mark, mark
    return bool(has_come)


@inlined
def _judge(run: Screening, row: int, column: int, signs: int) -> None:
    own = run.screen.columns[column]
    if signs == 1 << BLANK and not own[CELLS]:
        return  # it has not begun
    own[CELLS] += 1
    waiting, sign = signs | int(own[_ACTIVE]), 0
    while waiting >> sign:
        if waiting >> sign & 1:
            _step(run, row, column, sign, bool(signs >> sign & 1))
        sign += 1


@inlined
def _copy_signs(run: Screening, row: int) -> int:
    """Rows of a few codes are alike by chance, and so are those that have lost a column."""
    screen, digest, measurements = run.screen, 0, 0
    for column in range(1, len(screen.kinds)):
        cell, tests = run.cells[row, column - 1], screen.tests[column]
        if screen.kinds[column] == SKIPPED:
            continue
        if tests[BLANK, IS_OPEN] or tests[STUCK, IS_OPEN]:
            return 0
        if cell == cell or hash_of(cell) >= 0:
            digest ^= scramble(bits_of(cell) + column)
            measurements += cell == cell and cell != np.floor(cell)
    is_timed = run.stamps[row] != 0
    is_repeat = _has_come(screen, scramble(digest + scramble(run.stamps[row])))
    is_stale = _has_come(screen, scramble(digest) + 1) and not is_repeat
    if measurements < _FEWEST_MEASUREMENTS:
        return int(is_repeat and is_timed) << REPEATS
    return int(is_repeat) << REPEATS | int(is_stale) << STALE


@kernel
def screen_rows(run: Screening) -> None:
    screen = run.screen
    first = int(len(screen.prints) > 0)
    for row in range(len(run.cells)):
        if first:
            signs = _copy_signs(run, row)
            _judge(run, row, 0, signs)
            if signs == 1 << REPEATS and screen.tests[0, REPEATS, SCORE] > 0:
                continue  # a copy would make every column look stuck
        for column in range(first, len(screen.kinds)):
            if screen.kinds[column] != SKIPPED:
                cell = run.cells[row, column - first]
                _judge(run, row, column, _signs_of(screen, column, cell, run.gaps[row]))

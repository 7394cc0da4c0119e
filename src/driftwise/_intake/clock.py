"""A clock that one row cannot move far.

A time well beyond the usual gaps moves nothing until the rows after it agree. If they do, the clock
jumps; and if later rows then go on from where it stood before, it jumps back.
"""

from driftwise._base.durations import DAY, HOUR
from driftwise._compiled.kernel import inlined, kernel
from driftwise._compiled.state import Longs
from driftwise._contract.learner import NO_TIME

# A key's clock. `gap` is the longest recent gap between its times. A run is of rows in doubt.
CLOCK_NAMES = (
    "now", "local_now", "gap", "gaps", "rows", "run_rows", "run_time", "run_start", "jumped_from",
    "jumped_to", "gap_before_jump",
)  # fmt: skip
(
    NOW, LOCAL_NOW, GAP, GAPS, ROWS, RUN_ROWS, RUN_TIME, RUN_START, JUMPED_FROM, JUMPED_TO,
    GAP_BEFORE_JUMP,
) = range(len(CLOCK_NAMES))  # fmt: skip
NEW_CLOCK = (NO_TIME, NO_TIME, *[0] * (len(CLOCK_NAMES) - 2))
# What a row's time is found to be. Up to SET_BACK it is taken as written.
ON_TIME, LATE, JUMPED, SET_BACK, AHEAD, GOING_BACK, BEHIND = range(7)

_USUAL_GAPS = 8  # a step of up to so many times the longest gap is ordinary
_BATCH_GAPS, _BATCH_ROWS = 3, 10  # fewer, where so many rows share each time and soon agree
_OUTAGE_GAPS, _LONGEST_OUTAGE = 48, 2 * DAY  # and so is a short one that spans few rows' time
_FEWEST_GAPS = 8  # until then the usual gap is not known
_FIRST_REACH = 200 * DAY  # meanwhile quarters pass, and a mistyped year does not
_GAP_MEMORY = 100  # a gap is forgotten over so many times its length
_FEWEST_AGREEING, _MOST_AGREEING, _ROWS_AN_AGREEMENT = 3, 12, 200
_ENDLESS = 2**61


@inlined
def _reach(clock: Longs, is_dated: bool) -> int:
    """How far ahead a time may be, and still be believed."""
    gaps = _BATCH_GAPS if clock[ROWS] > _BATCH_ROWS * clock[GAPS] else _USUAL_GAPS
    usual = gaps * min(clock[GAP], _ENDLESS // _USUAL_GAPS)
    # A few rows, or a few more at one time, count for no more than those that follow.
    is_new = clock[ROWS] < (_FEWEST_AGREEING if clock[GAPS] else _MOST_AGREEING)
    if is_new or (clock[GAPS] < _FEWEST_GAPS and not is_dated):
        return _ENDLESS
    if clock[GAPS] < _FEWEST_GAPS:
        return int(max(usual, _FIRST_REACH))
    outage = min(_OUTAGE_GAPS * min(clock[GAP], DAY), _LONGEST_OUTAGE)
    return int(max(usual, max(outage, HOUR) * is_dated))


@inlined
def _is_agreed(clock: Longs, time: int, number: int) -> bool:
    """Add a row to the run in doubt, and say whether that is now long enough."""
    if not clock[RUN_ROWS]:
        clock[RUN_TIME] = time
        clock[RUN_START] = number
    clock[RUN_ROWS] += 1
    needed = min(max(clock[ROWS] // _ROWS_AN_AGREEMENT, _FEWEST_AGREEING), _MOST_AGREEING)
    return bool(clock[RUN_ROWS] >= needed)


@kernel
def side_of(clock: Longs, time: int, is_dated: bool) -> int:
    """ON_TIME, LATE, AHEAD, GOING_BACK or BEHIND."""
    if clock[NOW] == NO_TIME:
        return ON_TIME
    if time >= clock[NOW]:
        return AHEAD if time - clock[NOW] > _reach(clock, is_dated) else ON_TIME
    # No row can have had a time within a jump, so such a row is no repeat of an old one.
    leeway = max(clock[GAP_BEFORE_JUMP], HOUR * is_dated)
    has_jumped = clock[JUMPED_FROM] != clock[JUMPED_TO]
    if has_jumped and clock[JUMPED_FROM] - leeway <= time < clock[JUMPED_TO] - leeway:
        return GOING_BACK
    if clock[NOW] - time <= max(clock[GAP], HOUR * is_dated):
        return LATE
    return GOING_BACK if clock[ROWS] < _FEWEST_AGREEING else BEHIND


@inlined
def breaks_run(clock: Longs, side: int) -> bool:
    """Whether a row on this side shows that the rows in doubt were wrong."""
    own = AHEAD if clock[RUN_TIME] > clock[NOW] else GOING_BACK
    return bool(clock[RUN_ROWS] and side != own)


@kernel
def tick(clock: Longs, side: int, time: int, local_time: int, number: int) -> int:
    """Take in a row's time, and give what it is found to be."""
    if side in (LATE, BEHIND):
        return side
    if side != ON_TIME and not _is_agreed(clock, time, number):
        return side
    step = 0 if clock[NOW] == NO_TIME else time - clock[NOW]
    is_dated, verdict = local_time != NO_TIME, JUMPED if side == AHEAD else ON_TIME
    if side == GOING_BACK:
        verdict = SET_BACK
        clock[GAP] = clock[GAP_BEFORE_JUMP]
        clock[JUMPED_FROM] = clock[JUMPED_TO] = 0
    elif side == AHEAD or (step // 2 > clock[GAP] and step > 2 * HOUR * is_dated):
        clock[JUMPED_FROM] = clock[NOW]
        clock[JUMPED_TO] = min(time, clock[RUN_TIME]) if side == AHEAD else time
        clock[GAP_BEFORE_JUMP] = clock[GAP]
        if clock[GAPS] >= _FEWEST_GAPS:  # one long pause must leave the guard in place
            step = min(step, _reach(clock, is_dated) // 2)
    elif 2 * step >= clock[JUMPED_TO] - clock[JUMPED_FROM]:  # so that was a gap like any other
        clock[JUMPED_FROM] = clock[JUMPED_TO] = 0
    if step > 0:
        clock[GAP] = max(step, clock[GAP] - step // _GAP_MEMORY)
        clock[GAPS] += 1
    clock[NOW] = time
    clock[LOCAL_NOW] = local_time
    clock[RUN_ROWS] = 0
    clock[ROWS] += 1
    return verdict

"""Numbers as they are written everywhere. The report's `format.js` follows the same rules."""

from collections.abc import Sequence

_DIGITS, _MOST_DIGITS = 4, 10  # beyond the latter, sums differ only by rounding


def figure(value: float | None, as_share: bool = False, digits: int = _DIGITS) -> str:
    if value is None:
        return "–"
    if as_share:
        decimals = 1 + (1e-5 <= value < 0.01) + (1e-5 <= value < 1e-4)
        return f"{value:.{decimals + digits - _DIGITS}%}"
    if not 1000 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(digits - len(str(int(abs(value)))), 0)}f}"


def apart(values: Sequence[float | None], as_share: bool = False) -> list[str]:
    """With as many digits as it takes to tell the different ones apart."""

    def written(digits: int) -> list[str]:
        return [figure(value, as_share, digits) for value in values]

    kinds = len(set(written(_MOST_DIGITS)))
    return next(
        texts for texts in map(written, range(_DIGITS, _MOST_DIGITS + 1)) if len({*texts}) >= kinds
    )


def counted(count: float, noun: str, plural: str = "") -> str:
    text = f"{count:,.0f}"
    return f"{text} {noun if text == '1' else plural or noun + 's'}"

"""Numbers as a journal prints them. Every function is also a filter in the templates."""

from math import floor, inf, isfinite, isnan, log10
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the job that assembles the report needs no pandas
    import pandas as pd

MISSING = "–"

WORDS = {
    "agree": "✓ agrees",
    "differ": "✗ differs",
    "not_comparable": "not comparable",
    "engine_failed": "an engine failed",
    "not_estimable": "not estimable",
    "python": "Python",
    "r": "R",
}


def number(value: float, decimals: int = 2) -> str:
    if not isfinite(value):
        return {inf: "∞", -inf: "−∞"}.get(value, MISSING)
    return f"{value:z,.{decimals}f}".replace("-", "−")


def significant(value: float, digits: int = 3) -> str:
    if not isfinite(value) or value == 0:
        return number(value, 0)
    if not 1e-5 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    decimals = digits - 1 - floor(log10(abs(value)))
    return number(round(value, decimals), max(decimals, 0))


def _shown(value: float, decimals: int | None) -> str:
    return significant(value) if decimals is None else number(value, decimals)


def interval(term: Any, decimals: int | None = 2) -> str:
    """A term's limits; with `decimals=None`, to three significant digits."""
    if isnan(term.conf_low) and isnan(term.conf_high):
        return MISSING
    return f"{_shown(term.conf_low, decimals)} to {_shown(term.conf_high, decimals)}"


def estimate(term: Any, decimals: int | None = 2) -> str:
    """A term with its interval in brackets, if it has one."""
    limits, value = interval(term, decimals), _shown(term.estimate, decimals)
    return value if limits == MISSING else f"{value} ({limits})"


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else number(value, 3 if value < 0.1 else 2)


def p_equals(value: float) -> str:
    """For a sentence."""
    return "P\u00a0<\u00a00.001" if value < 0.001 else f"P\u00a0=\u00a0{p_value(value)}"


def percent(share: float, decimals: int = 0) -> str:
    return f"{number(100 * share, decimals)}%" if isfinite(share) else MISSING


def count(n: int, one: str, many: str = "") -> str:
    return f"{n:,} {one if n == 1 else many or one + 's'}"


def words(code: str) -> str:
    """A status, verdict or engine as readers see it."""
    return WORDS.get(code, code)


def blank_repeats(table: "pd.DataFrame") -> "pd.DataFrame":
    """Each label of the first column once, at the top of its run of rows."""
    if table.empty:
        return table
    labels = table.iloc[:, 0]
    return table.assign(**{table.columns[0]: labels.mask(labels == labels.shift(), "")})


FILTERS = (
    number,
    significant,
    interval,
    estimate,
    p_value,
    p_equals,
    percent,
    count,
    words,
    blank_repeats,
)

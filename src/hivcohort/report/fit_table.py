"""One fit as text, for `print(fit)` and `fit.summary()`."""

from collections.abc import Iterable, Iterator, Sequence
from math import isfinite, isnan
from textwrap import fill

from hivcohort.fitting.results import Fit
from hivcohort.fitting.terms import Term
from hivcohort.report.formats import MISSING, count, interval, number, p_value, significant, words

MOST_TERMS, WIDTH = 16, 88
# In a long fit, these kinds give way to the others, in this order.
MINOR = (
    "log_rank_large_sample",
    "baseline",
    "change",
    "difference",
    "difference_in_change",
    "mean",
)


class Summary(str):
    """Text that a notebook shows as it prints, with no quotes or escapes."""

    def __repr__(self) -> str:
        return str(self)


def main_terms(fit: Fit) -> list[Term]:
    """The first few with an interval or a test, less logarithms that are also given unlogged.

    If there are too many, each quantity is taken at one time: the primary one, or else its last.
    """
    unlogged = {f"log_{term.kind}" for term in fit.terms}
    terms = [
        term
        for term in fit.terms
        if term.kind not in unlogged and not all(map(isnan, term.numbers[2:]))
    ] or [term for term in fit.terms if not isnan(term.estimate)]
    if len(terms) > MOST_TERMS:
        primary = fit.details.get("primary")
        at_primary = [term for term in terms if primary and term.time == primary.time]
        terms = list({t._replace(time=None).name: t for t in (*terms, *at_primary)}.values())
        for kind in MINOR:
            if len(terms) > MOST_TERMS and not (primary and kind == primary.kind):
                terms = [term for term in terms if term.kind != kind]
    return terms[:MOST_TERMS]


def heading(fit: Fit) -> str:
    key = fit.key
    variant = f", {key.variant}" * (key.variant != "main")
    return f"{key.analysis}: {key.outcome}, method {key.method}{variant}"


def short_table(fit: Fit) -> str:
    terms = main_terms(fit)
    notes = list(fit.messages)
    if fit.usable and (more := len(fit.terms) - len(terms)):
        notes.append(f"summary() has {count(more, 'more term')}.")
    return _text(fit, _rows(terms, with_errors=False), notes)


def summary(fit: Fit) -> Summary:
    notes = list(fit.messages)
    if isfinite(fit.log_likelihood):
        objective = f" ({fit.objective})" if fit.objective else ""
        notes.insert(0, f"Log-likelihood {number(fit.log_likelihood)}{objective}.")
    return Summary(_text(fit, _rows(fit.terms, with_errors=True), notes))


def _text(fit: Fit, rows: Iterable[str], notes: Iterable[str]) -> str:
    head = f"{heading(fit)} ({fit.key.estimator} in {words(fit.engine)}): {words(fit.status)}"
    if fit.n_people:
        people = count(fit.n_people, "person", "people")
        head += f"\n{count(fit.n_observations, 'value')} from {people}"
    table = "\n".join(rows) if fit.usable else ""
    return "\n\n".join(filter(None, (head, table, "\n".join(fill(n, WIDTH) for n in notes))))


def _rows(terms: Sequence[Term], *, with_errors: bool) -> Iterator[str]:
    columns = {
        "Estimate": [significant(term.estimate) for term in terms],
        "SE": [significant(term.std_error) for term in terms if with_errors],
        "95% CI": [interval(term, None) for term in terms],
        "P": [p_value(term.p_value) for term in terms],
    }
    filled = [[name, *cells] for name, cells in columns.items() if set(cells) - {MISSING}]
    names = ["Term", *(term.name for term in terms)]
    left, widths = max(map(len, names)), [max(map(len, cells)) + 3 for cells in filled]
    for name, *cells in zip(names, *filled, strict=True):
        yield name.ljust(left) + "".join(map(str.rjust, cells, widths))

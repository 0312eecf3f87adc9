"""People's rows as arrays (people, visits, columns), for algebra on each person's matrices."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hivcohort.numerics import Flags, Floats, Integers
from hivcohort.numerics.linear_mixed.residuals import Residuals
from hivcohort.numerics.linear_mixed.rows import PEOPLE_IN_BATCH, MixedRows

# Up to this many empty rows cost less than one more array would.
MOST_PADDING = 1500
# In all of one array's matrices (visits, visits).
MOST_CELLS = 500_000


@dataclass(frozen=True)
class Padded:
    """Some people with similar numbers of rows. Zeros follow each person's own."""

    people: Integers  # (people,): their places among those of the `MixedRows`
    rows: Integers  # (people, visits)
    present: Flags  # (people, visits)
    context: Floats  # (people, visits)

    def take(self, values: np.ndarray) -> np.ndarray:
        """From (rows, ...) to (people, visits, ...)."""
        taken = values.take(self.rows, axis=0)
        taken[~self.present] = 0
        return taken

    def autoregression(self, residuals: Residuals, parameters: Floats) -> tuple[Floats, Floats]:
        lag, variance = residuals.autoregression(self.context, parameters)
        return lag * self.present, np.where(self.present, variance, 1)

    def whitened(self, columns: Floats, residuals: Residuals, parameters: Floats) -> Floats:
        """So that the residuals are independent, with variance 1."""
        if not len(parameters):
            return columns
        lag, variance = self.autoregression(residuals, parameters)
        whitened = columns.copy()
        whitened[:, 1:] -= lag[:, 1:, None] * columns[:, :-1]
        return whitened / np.sqrt(variance)[:, :, None]

    def indicators(self, values: np.ndarray) -> Floats:
        """A column for each of a person's rows where `values` (rows,) is not 0, holding that."""
        taken = self.take(values)
        column = (taken != 0).cumsum(axis=1)
        return taken[:, :, None] * (column[:, :, None] == np.arange(1.0, column.max() + 1))


def padded(rows: MixedRows) -> Iterator[Padded]:
    """People are alike in their numbers of censored rows too, since each brings a column."""
    edges = rows.edges
    sizes = np.diff(edges)
    context = np.zeros(edges[-1]) if rows.context is None else np.asarray(rows.context, float)
    censored = 0 * sizes
    if rows.censored is not None:
        censored = np.add.reduceat(np.abs(rows.censored), edges[:-1])
    for alike in _alike(np.arange(len(sizes)), censored):
        for people in _alike(alike, sizes):
            visits = np.arange(sizes[people[0]])
            present = visits < sizes[people, None]
            index = edges[people, None] + visits * present
            yield Padded(people, index, present, context[index])


def _alike(people: Integers, sizes: Integers) -> Iterator[Integers]:
    """Some of these people at a time, the largest first. `sizes` are everyone's."""
    waiting = people[np.argsort(-sizes[people], kind="stable")]
    while len(waiting):
        largest = sizes[waiting[0]]
        most = min(PEOPLE_IN_BATCH, 1 + MOST_CELLS // max(largest, 1) ** 2)
        padding = (largest - sizes[waiting[:most]]).cumsum()
        people, waiting = np.split(waiting, [np.count_nonzero(padding <= MOST_PADDING)])
        yield people


class EffectsRegression(NamedTuple):
    """Of each person's whitened columns on their random effects, shrunk by the effects' prior."""

    posterior: Floats  # (people, q, q): the covariance of the effects, given the data
    coefficients: Floats  # (people, q, columns)
    residuals: Floats  # (people, visits, columns)
    precision: Floats  # (people, q, q): of the standardised effects, given the data


def regress(columns: Floats, random: Floats, factor: Floats) -> EffectsRegression:
    """The effects' covariance is factor @ factor.T."""
    standard = random @ factor
    precision = standard.mT @ standard + np.eye(len(factor))
    posterior = factor @ np.linalg.inv(precision) @ factor.T
    coefficients = posterior @ (random.mT @ columns)
    return EffectsRegression(posterior, coefficients, columns - random @ coefficients, precision)

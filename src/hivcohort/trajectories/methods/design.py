"""The columns of one marker's model, which both engines fit."""

from math import comb, inf, prod
from typing import Any

import numpy as np

from hivcohort.errors import NotEstimable
from hivcohort.fitting.design_matrix import design_matrix
from hivcohort.fitting.terms import Term
from hivcohort.numerics import Floats, Integers
from hivcohort.numerics.splines import log_time, powers
from hivcohort.trajectories.methods.time_scale import choose_degree, choose_tau
from hivcohort.trajectories.series import MarkerSeries
from hivcohort.trajectories.settings import MarkerModel, Random

DEGREES = {"spline": 1, "linear": 1, "quadratic": 2, "cubic": 3}
RANDOM: tuple[Random, ...] = ("none", "intercept", "slope", "quadratic")
RANDOM_IN_WORDS = {
    "none": "no random effects",
    "intercept": "a random intercept",
    "slope": "a random intercept and slope",
    "quadratic": "a random intercept, slope and quadratic term",
}


class MeanStructure:
    """The coefficients are each curve's penalised ones, each group's level, each curve's powers of
    time (for a spline, its line and any corner), and the covariates'. Time and covariates are
    centred, which leaves the likelihood as it is.
    """

    def __init__(self, series: MarkerSeries, model: MarkerModel) -> None:
        self.series = series
        self.groups = len(series.groups)
        self.curves = self.groups if model.curves == "separate" else 1
        self.times_of_curves = series.times_of_groups if self.curves > 1 else [series.times]
        self.model, notes = _supported(series, model)
        self.spline, self.spline_columns, self.tau, self.has_corner = None, 0, inf, False
        if self.model.has_time_scale:
            if model.time_scale == "log":
                self.model = self.model.but(time_scale=choose_tau(series))
            if isinstance(self.model.time_scale, float):
                self.tau = self.model.time_scale
                # What came before time zero need not run smoothly into the response.
                self.has_corner = all(
                    t[0] < 0 < t[-1] and len(t) > DEGREES[self.model.shape] + 1
                    for t in self.times_of_curves
                )
        if self.model.shape == "spline":
            self.spline = series.spline(self.model.basis_size, self.tau)
            self.spline_columns = self.model.basis_size - 2
        self.centre = float(self.scaled(series.time).mean())
        self.degree = DEGREES[self.model.shape]
        if model.chooses_degree and self.model.shape == model.shape:
            self.degree = choose_degree(series, self.tau, self.degree)
        self.degree += self.has_corner
        self.covariates = design_matrix(series.table, model.terms, self._levels_and_lines(model))
        self.messages = (*series.messages, *notes, *self.covariates.messages)
        self.weights = 1 / (np.bincount(series.person)[series.person] * series.n_people)
        self.means = self.weights @ self.covariates.values
        self.penalised = self.curves * self.spline_columns
        self.size = self.penalised + self.groups + self.curves * self.degree + len(self.means)
        # Cautious: as if every covariate were estimated between people.
        self.df = series.n_people - self.groups - len(self.means)
        if self.df < 1:
            raise NotEstimable(
                f"There are too few people ({series.n_people}) for the groups and covariates."
            )

    @property
    def smooths(self) -> list[int]:
        return [self.spline_columns] * self.curves if self.spline_columns else []

    @property
    def powers(self) -> slice:
        return slice(self.penalised + self.groups, self.size - len(self.means))

    def scaled(self, time: Floats) -> Floats:
        """The time that the curves are functions of."""
        return log_time(time, self.series.origin, self.tau)

    def coefficients(self, group: int) -> Integers:
        """Those that a group's columns multiply."""
        curve = group % self.curves
        return np.concatenate(
            [
                curve * self.spline_columns + np.arange(self.spline_columns),
                [self.penalised + group],
                self.powers.start + curve * self.degree + np.arange(self.degree),
                np.arange(self.powers.stop, self.size),
            ]
        )

    def observed(self, group: int) -> Floats:
        rows = self.series.rows_of_groups[group]
        return self._columns(self.series.time[rows], self.covariates.values[rows])

    def covariate_terms(
        self, coefficients: Floats, covariance: Floats, dfs: Floats | None = None, **parts: Any
    ) -> list[Term]:
        """From any engine's coefficients, of which the covariates' are the last."""
        errors = np.sqrt(covariance.diagonal())
        return [
            Term.wald(
                kind,
                coefficients[i],
                errors[i],
                self.df if dfs is None else dfs[i],
                level=level,
                **parts,
            )
            for i, (kind, level) in enumerate(self.covariates.parts, -len(self.means))
        ]

    def matrix(self) -> Floats:
        """(rows, size)"""
        matrix = np.zeros((len(self.series.time), self.size))
        for group, rows in enumerate(self.series.rows_of_groups):
            matrix[rows, self.coefficients(group)] = self.observed(group)
        return matrix

    def typical(self, times: Floats) -> Floats:
        """Each group's row at each time, at the cohort's mean covariates: (groups, times, size).

        What the group determines, such as a regimen's backbone, takes that group's value.
        """
        series = self.series
        firsts = np.array([rows.start for rows in series.rows_of_groups])
        covariates = np.ones((self.groups, len(times), len(self.means)))
        for column, factors in enumerate(self.covariates.factors):
            others = []
            for name, values in factors.items():
                if name == "time":
                    covariates[:, :, column] *= times
                elif (values == values[firsts][series.group]).all():
                    covariates[:, :, column] *= values[firsts, None]
                else:
                    others.append(values)
            covariates[:, :, column] *= np.sum(self.weights * prod(others))
        rows = np.zeros((self.groups, len(times), self.size))
        for group in range(self.groups):
            rows[group][:, self.coefficients(group)] = self._columns(times, covariates[group])
        return rows

    def _columns(self, time: Floats, covariates: Floats) -> Floats:
        time = self.scaled(time)
        columns = powers(time - self.centre, self.degree + 1)
        if self.has_corner:
            columns[:, -1] = time.clip(max=0)
        penalised = [self.spline(time)] if self.spline else []
        return np.hstack([*penalised, columns, covariates - self.means])

    def _levels_and_lines(self, model: MarkerModel) -> Floats | None:
        if not model.terms:
            return None
        member = self.series.group[:, None] == np.arange(self.groups)
        time = self.series.time[:, None] - self.series.time.mean()
        return np.hstack([member[:, 1:], member * time if self.curves > 1 else time])


def _supported(series: MarkerSeries, model: MarkerModel) -> tuple[MarkerModel, list[str]]:
    """The model, with no more bends or powers than there are times to determine."""
    times = len(series.times)
    if max(map(len, series.times_of_groups)) < 2:
        raise NotEstimable("Every value in a group is at the same time, so there is no curve.")
    if model.shape == "spline" and times > 2:
        if times >= model.basis_size:
            return model, []
        return model.but(basis_size=times), [
            f"There are only {times} distinct times, so the spline's basis was lowered from "
            f"{model.basis_size} to {times}. Between those times the curves are interpolation."
        ]
    if model.curves == "separate":
        times = min(map(len, series.times_of_groups))
    if model.shape != "spline" and times > DEGREES[model.shape]:
        return model, []
    shape = "linear" if times == 2 else "quadratic"
    return model.but(shape=shape), [
        f"With only {times} distinct times, the curve is {shape} rather than {model.shape}."
    ]


class RandomEffects:
    """The powers of time whose coefficients vary between people."""

    def __init__(self, series: MarkerSeries, model: MarkerModel) -> None:
        wanted = RANDOM.index(model.random)
        self.count = min(wanted, _most_effects(series))
        self.random = RANDOM[self.count]
        self.messages: tuple[str, ...] = ()
        if self.count < wanted:
            cause = "Nobody has more than one visit"
            if not series.is_first.all():
                cause = "There are too few visits for each person, or too few distinct times"
            self.messages = (
                f"{cause}, so the model has {RANDOM_IN_WORDS[self.random]} rather than "
                f"{RANDOM_IN_WORDS[model.random]}.",
            )
        # Recoding time helps the search, but would change what the other structures mean.
        centre = series.time.mean() if model.covariance == "unstructured" else 0.0
        scale = 1.0 if model.covariance == "compound_symmetric" else series.time.std()
        self.columns = powers((series.time - centre) / scale, self.count)
        orders = range(self.count)
        self.to_plain_time = np.reshape(
            [comb(j, i) * (-centre) ** max(j - i, 0) / scale**j for i in orders for j in orders],
            (self.count, self.count),
        )


def _most_effects(series: MarkerSeries) -> int:
    """q effects and a residual need more than q distinct times, and people seen at q of them."""
    if series.is_first.all():
        return 0
    visits = np.bincount(series.person, series.gaps > 0)
    return max([1, *(q for q in (2, 3) if len(series.times) > q < (visits >= q).sum())])

"""The group and covariates: their matrix, and the terms that their coefficients become."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hivcohort.design_matrix import DesignMatrix, levels
from hivcohort.errors import InputError, NotEstimable
from hivcohort.numerics import Floats
from hivcohort.results import Term
from hivcohort.setpoint.loads import Loads
from hivcohort.setpoint.settings import Options

OUR_TERMS = {"setpoint", "slope", "change_point", "log_change_point", "icc", "correlation"}


@dataclass(frozen=True)
class Effects:
    """Columns are standardised, so that the intercept is the mean of the people analysed."""

    matrix: Floats  # (people, 1 + columns)
    names: tuple[str, ...]
    scales: Floats  # (1 + columns,)
    groups: dict[str, Floats]  # the row of each group, at the mean covariates
    messages: tuple[str, ...] = ()

    @classmethod
    def none(cls, people: int) -> Self:
        return cls(np.ones((people, 1)), (), np.ones(1), {})

    @classmethod
    def of(cls, loads: Loads, options: Options) -> Self:
        if not (options.group or options.covariates):
            return cls.none(loads.n_people)
        design = loads.design(options)
        if taken := OUR_TERMS.intersection(design.names):
            raise InputError(f"A covariate cannot be called `{min(taken)}`. Rename it.")
        if loads.n_people <= 1 + len(design.names):
            raise NotEstimable("There are too few people for this many groups and covariates.")
        _require_quantified(loads, design)
        columns = np.column_stack([np.ones(loads.n_people), design.values])
        centre, scales = columns.mean(axis=0), columns.std(axis=0)
        centre[0], scales[0] = 0, 1
        matrix = (columns - centre) / scales
        groups, messages = {}, design.messages
        if options.group and (own := [1 + position for position in design.of(options.group)]):
            codes, labels = levels(loads.per_person(options.group))
            for code, label in enumerate(labels):
                groups[label] = np.eye(len(scales))[0]
                groups[label][own] = matrix[np.argmax(codes == code), own]
            if labels[0] != (usual := levels(loads.source[options.group])[1][0]):
                messages += (f"Nobody in {usual} is here, so differences are from {labels[0]}.",)
        return cls(matrix, design.names, scales, groups, messages)

    def without_groups(self) -> Self:
        """For a covariance matrix that has only its diagonal."""
        return replace(self, groups={})

    @property
    def size(self) -> int:
        return len(self.scales)

    @property
    def df(self) -> int:
        """Every column is constant within a person, so it is people who count."""
        return len(self.matrix) - self.size

    def terms(self, parameter: str, coefficients: Floats, covariance: Floats) -> list[Term]:
        """The mean of a parameter, the differences in it, and its mean in each group."""
        estimates = coefficients / self.scales
        errors = np.sqrt(covariance.diagonal()) / self.scales
        prefix = "" if parameter == "setpoint" else f"{parameter}:"
        terms = [Term.wald(parameter, estimates[0], errors[0], self.df, test=False)]
        for name, estimate, error in zip(self.names, estimates[1:], errors[1:], strict=True):
            terms.append(Term.wald(prefix + name, estimate, error, self.df))
        for label, row in self.groups.items() if self.names else ():
            mean, error = row @ coefficients, np.sqrt(row @ covariance @ row)
            term = Term.wald(f"{parameter}[{label}]", mean, error, self.df, test=False)
            terms.append(term._replace(kind="derived"))
        return terms


def _require_quantified(loads: Loads, design: DesignMatrix) -> None:
    """A category with only censored values has its maximum likelihood at infinity."""
    if not loads.is_censored:
        return
    has_quantified = loads.people.max(1 - np.abs(loads.censored)) > 0
    for term in dict.fromkeys(design.terms):
        columns = design.values[:, design.of(term)]
        category = np.unique(columns, axis=0, return_inverse=True)[1].ravel()
        is_categorical = category.max() <= columns.shape[1]
        if is_categorical and not np.bincount(category, has_quantified).all():
            raise NotEstimable(
                f"Every value in one category of `{term}` is censored, so its set point could "
                "be any distance past the limit. Only substituting the limit gives a number."
            )

"""The model behind Method E: each person has two normal effects on their log rate.

They are the levels in two conditions or, over time, a level and a slope.

The parameters are the coefficients, then the entries of a symmetric square root of the effects'
covariance. Unlike a Cholesky factor, that root stays well determined when a variance vanishes.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from math import sqrt

import numpy as np
from scipy.special import gammaln

from hivcohort.numerics import Floats, Integers
from hivcohort.numerics.marginal.bivariate.likelihood import BivariateLikelihood
from hivcohort.numerics.marginal.bivariate.maximum import Maximiser, Ridges, highest, maxima
from hivcohort.numerics.marginal.bivariate.newton import Start
from hivcohort.numerics.marginal.bivariate.responses import Poisson, Response, Wells
from hivcohort.single_copy.methods.likelihoods import rough_fit
from hivcohort.single_copy.samples import Samples

# The root is a weighted sum of these: the first effect, the second, and both together.
BASIS = np.array([[[1.0, 0], [0, 0]], [[0, 0], [0, 1]], [[0, 1], [1, 0]]])
# With the first of those alone, this gives one effect with two loadings: a correlation of 1 or -1.
ONE_EFFECT = np.array([[0.0, 0], [1, 0]])
# With more people who have copies, no other maximum is sought.
MOST_FOR_SEVERAL_STARTS = 100
# The same for a profile's ridges: at its limits, and at a ratio of 1, which may be further out.
MOST_FOR_SEVERAL_RIDGES = 9, 24
# So few people may all lie to one side of both means, which then move the same way.
MOST_FOR_BOTH_MEANS, BOTH_MEANS = 6, (-1, 2)
LARGE_COUNT = 100
NEARLY_NONE, LEAST_STARTING_SD = 0.02, 0.2


def root_of(weights: Floats) -> Floats:
    return (weights @ BASIS[: len(weights)].reshape(-1, 4)).reshape(2, 2)


@dataclass(frozen=True)
class TwoEffects:
    samples: Samples

    @cached_property
    def columns(self) -> int:
        return self.samples.design.shape[1]

    @property
    def entries(self) -> int:
        """Of the root. Without pairs, nothing shows a correlation."""
        if self.samples.time:
            return len(BASIS) if self.samples.within_people[1] else 1
        return len(self.samples.conditions) + self.samples.paired

    @cached_property
    def loadings(self) -> Floats:
        """How each sample depends on its person's effects (samples, 2)."""
        samples = self.samples
        if samples.time:
            return samples.design[:, :2] * [1, self.entries > 1]
        return np.eye(2)[samples.condition]

    @cached_property
    def likelihood(self) -> BivariateLikelihood:
        """That of the pooled replicates."""
        return self._likelihood(BASIS[: self.entries])

    @cached_property
    def constant(self) -> float:
        """What pooling leaves out of the log-likelihood."""
        apart, pooled = (
            copies @ np.log(amount) - gammaln(copies + 1).sum()
            for copies, amount in ((self.samples.copies, self.samples.cells), self._pooled[1:])
        )
        return float(apart - pooled)

    def _likelihood(self, basis: Floats) -> BivariateLikelihood:
        samples, (first, copies, amount) = self.samples, self._pooled
        limits = samples.limits[first]
        design = np.zeros((len(first), 3, self.columns + len(basis)))
        design[:, 0, : self.columns] = samples.design[first]
        design[:, 1:, self.columns :] = (self.loadings[first] @ basis).transpose(1, 2, 0)

        def response(rows: Integers) -> Response:
            if samples.wells is not None:
                return Wells(copies[rows], samples.wells[rows])
            return Poisson(copies[rows], limits[rows])

        return BivariateLikelihood(response, design, np.log(amount), samples.person[first])

    @cached_property
    def _pooled(self) -> tuple[Integers, Floats, Floats]:
        """Each run of samples that share a rate: its first row, copies and input."""
        samples = self.samples
        rows = np.column_stack([samples.person, samples.design, self.loadings])
        alike = (rows[1:] == rows[:-1]).all(axis=1) & (
            samples.limits[1:] + samples.limits[:-1] == 0
        )
        first = np.flatnonzero(np.concatenate([[True], ~alike | (samples.wells is not None)]))
        return first, np.add.reduceat(samples.copies, first), np.add.reduceat(samples.cells, first)

    @cached_property
    def _with_copies(self) -> int:
        return int(np.count_nonzero(np.bincount(self.samples.person, self.samples.copies)))

    def maximise(self) -> Maximiser:
        """Where people's counts differ in precision, a boundary may hold a maximum of its own."""
        coefficients, sd = rough_fit(self.samples)
        root = [sd, sd / 3, 0] if self.samples.time else [sd, sd, sd / 4]
        start = np.concatenate([coefficients, root[: self.entries]])
        if self._with_copies > MOST_FOR_SEVERAL_STARTS:
            return self._from([start])
        pooled = np.log(self.samples.pooled_rates)
        pooled = np.concatenate([pooled[:1], pooled[1:] - pooled[0], coefficients[len(pooled) :]])
        if self.entries < len(BASIS):
            return self._from([start, np.concatenate([pooled, [NEARLY_NONE] * self.entries])])
        # One model holds both the symmetric root and the single effect, so all advance in step.
        on_boundary = [np.concatenate([pooled, [sd, 0, 0, sign * root[1]]]) for sign in (1, -1)]
        axes = np.eye(len(start) + 1)
        free = [axes[:, :-1], *[np.delete(axes, [-3, -2], axis=1)] * 2]
        either = self._likelihood(np.array([*BASIS, ONE_EFFECT]))
        first, *rivals = maxima(either, [np.append(start, 0), *on_boundary], free)
        search, rival = Maximiser(self.likelihood, first.without_last()), highest(rivals)
        loadings = rival.parameters[[self.columns, -1]]
        weights = loadings[[0, 1, 0]] * loadings[[0, 1, 1]] / (np.hypot(*loadings) + 1e-300)
        search.improved_by(np.concatenate([rival.parameters[: self.columns], weights]), rival.value)
        return search

    def _from(self, starts: list[Floats]) -> Maximiser:
        return Maximiser(self.likelihood, highest(maxima(self.likelihood, starts)))

    def ridges(self) -> Ridges:
        """With few people, either condition's mean may be the one that gives way. Large counts
        can also make a narrow ridge, which only the tangent finds."""
        tangent: list[Start] = [self._widened]
        if self.samples.time:
            return Ridges(tangent, tangent)
        people = min(self._with_copies, int(self.samples.people_by_condition.min()))
        shares = (1, 0, *BOTH_MEANS) if people <= MOST_FOR_BOTH_MEANS else (1, 0)
        several: list[Start] = [partial(self._means_moved, share) for share in shares]
        several += tangent if self.samples.copies.max() > LARGE_COUNT else []
        return Ridges(*(several if people <= most else tangent for most in MOST_FOR_SEVERAL_RIDGES))

    def _means_moved(self, share: float, shifted: Floats, estimates: Floats) -> Floats:
        """The reference's mean takes this share of the ratio's shift."""
        moved = estimates.copy()
        moved[:2] += (shifted[1] - estimates[1]) * np.array([-share, 1])
        return self._widened(moved, estimates)

    def _widened(self, shifted: Floats, estimates: Floats) -> Floats:
        """Held away from its estimate, a mean leaves its distance to the variance. A little more
        in every direction keeps the start off a boundary."""
        first, second = (shifted - estimates)[:2].tolist()
        distance = np.array([first, second if self.samples.time else first + second])
        root = root_of(shifted[self.columns :])
        covariance = root @ root + distance[:, None] * distance * (self.entries > 2 or np.eye(2))
        variances, axes = np.linalg.eigh(covariance)
        sds = [max(sqrt(abs(variance)), LEAST_STARTING_SD) for variance in variances.tolist()]
        root = axes * sds @ axes.T
        weights = root[0, 0], root[1, 1], root[0, 1]
        return np.concatenate([shifted[: self.columns], weights[: self.entries]])

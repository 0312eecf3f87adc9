"""Quadrature against sums over a fine grid, and gradients against differences."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import gammaln, logsumexp

from hivcohort.numerics.marginal import Likelihood
from hivcohort.numerics.marginal.bivariate import maximum
from hivcohort.numerics.marginal.bivariate.responses import Poisson
from hivcohort.numerics.marginal.families import CensoredNormal, CountsBelowLimits, NegativeBinomial
from hivcohort.numerics.marginal.random_intercept import (
    Independent,
    LaplaceIntercept,
    RandomIntercept,
)
from hivcohort.single_copy import fit
from hivcohort.single_copy.methods.lognormal import deviance_test
from hivcohort.single_copy.methods.two_effects import TwoEffects
from hivcohort.single_copy.scenarios import Scenario
from hivcohort.single_copy.simulate import draw
from hivcohort.single_copy.table import samples_of

STUDIES = {
    "the paper's": {},
    "mostly zeros": {"rate": 0.7, "sd_baseline": 2.0, "people": 20, "input_spread": 0.5},
    "thousands": {"rate": 5000, "sd_sample": 0.3, "people": 6},
    "hundreds of thousands": {"rate": 3e5, "sd_sample": 0.3, "people": 6},
    "below a limit": {"rate": 20, "limit": 10, "replicates": 2, "input_spread": 0.5},
    "untidy": {"replicates": 2, "missing": 0.3, "sd_error": 0.3, "input_spread": 0.5},
}


def log_mean(found, rows):
    effect = found["log_ratio"].estimate * rows["condition"].cat.codes.to_numpy()
    return found["log_rate"].estimate + effect + np.log(rows["input"].to_numpy())


def below(rows):
    return rows["censored"].to_numpy() < 0 if "censored" in rows else np.zeros(len(rows), bool)


def poisson(rows, log_mu):
    y = rows["copies"].to_numpy()
    density = y * log_mu - np.exp(log_mu) - gammaln(y + 1)
    return np.where(below(rows), stats.poisson.logcdf(y - 1, np.exp(log_mu)), density)


def over_intercepts(data, found, log_density):
    z = np.linspace(-9, 9, 20_001)[:, None]
    total = 0
    for _, rows in data.groupby("id"):
        log_mu = log_mean(found, rows) + found["sd_person"].estimate * z
        joint = log_density(rows, log_mu).sum(axis=1)
        total += logsumexp(joint + stats.norm.logpdf(z[:, 0])) + np.log(z[1, 0] - z[0, 0])
    return total


def over_two_rates(data, means, covariance):
    """On each person's two log rates, with a grid that is fine wherever the counts are large."""
    total = 0
    for _, rows in data.groupby("id"):
        grids, terms = [], []
        for side, mean in enumerate(means):
            here = rows[rows["condition"].cat.codes == side]
            y, amount = here["copies"].to_numpy(), here["input"].to_numpy()
            centre, reach = mean, 9 * covariance[side, side] ** 0.5
            if y.sum() > 100:
                centre, reach = np.log(y.sum() / amount.sum()), 12 / y.sum() ** 0.5
            grid = centre + np.linspace(-reach, reach, 301)
            grids.append(grid)
            terms.append(poisson(here, grid[:, None] + np.log(amount)).sum(axis=1))
            total += np.log(grid[1] - grid[0])
        prior = stats.multivariate_normal(means, covariance).logpdf(
            np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1)
        )
        total += logsumexp(prior + terms[0][:, None] + terms[1])
    return total


@pytest.mark.parametrize("name", STUDIES)
def test_censored_likelihood_equals_brute_force(simulated, name):
    data = simulated(**STUDIES[name])
    found = fit(data, "C")
    sd = found["sd_residual"].estimate

    def log_density(rows, log_mu):
        zero = rows["copies"].to_numpy() == 0
        y, normal = np.log(np.where(zero, 1, rows["copies"])), stats.norm(log_mu, sd)
        return np.where(zero | below(rows), normal.logcdf(y), normal.logpdf(y))

    assert found.log_likelihood == pytest.approx(
        over_intercepts(data, found, log_density), abs=1e-4
    )


@pytest.mark.parametrize("name", STUDIES)
def test_negative_binomial_likelihood_equals_brute_force(simulated, name):
    data = simulated(**STUDIES[name])
    found = fit(data, "D")
    k = found["k"].estimate

    def log_density(rows, log_mu):
        if k == np.inf:
            return poisson(rows, log_mu)
        y, total = rows["copies"].to_numpy(), k + np.exp(log_mu)
        ways = gammaln(y + k) - gammaln(k) - gammaln(y + 1)
        density = ways + k * np.log(k) + y * log_mu - (y + k) * np.log(total)
        return np.where(below(rows), stats.nbinom.logcdf(y - 1, k, k / total), density)

    assert found.log_likelihood == pytest.approx(
        over_intercepts(data, found, log_density), abs=1e-4
    )


def two_effects(data):
    model = TwoEffects(samples_of(data))

    def block(point):
        (found,) = model.likelihood(np.array([point]))
        return found.value + model.constant, found.scores

    return block


def blocks(data):
    """Each kind of likelihood, and a point to try it at."""
    y, person = data["copies"].to_numpy(), data["id"].to_numpy()
    side = data["condition"].cat.codes.to_numpy().astype(int)
    design, offset = np.column_stack([np.ones(len(y)), side]), np.log(data["input"].to_numpy())
    mean = [np.log((y.sum() + 1) / data["input"].sum()), -0.5]
    censored = CensoredNormal(np.log(np.where(y > 0, y, 1)), -(y == 0).astype(int))
    counts, rows = NegativeBinomial(y), (design, offset, person)
    limited = CountsBelowLimits(np.where(y < 4, 0, y), np.where(y < 4, 4.0, 0))
    with_limit = data.assign(copies=np.maximum(y, 4), censored=y < 4)
    laplace = Likelihood([b.laplace for b in TwoEffects(samples_of(data)).likelihood.blocks])
    return {
        "independent": (Independent(counts, design, offset), [*mean, 0.6]),
        "censored": (RandomIntercept(censored, *rows), [*mean, -0.3, 0.9]),
        "negative binomial": (RandomIntercept(counts, *rows), [*mean, 0.6, 0.9]),
        "its Laplace": (LaplaceIntercept(counts, *rows), [*mean, 0.6, 0.9]),
        "below a limit": (RandomIntercept(limited, *rows), [*mean, 0.6, 0.9]),
        "lognormal": (two_effects(data), [*mean, 0.9, 1.2, 0.3]),
        "lognormal below a limit": (two_effects(with_limit), [*mean, 0.9, 1.2, 0.3]),
        "lognormal Laplace": (
            lambda point: (laplace(point)[0], laplace.scores),
            [*mean, 0.9, 1.2, 0.3],
        ),
    }


@pytest.mark.parametrize("name", STUDIES)
@pytest.mark.parametrize("root", [(0.9, 1.2, 0.3), (2.0, 1.5, -0.8)])
def test_lognormal_likelihood_equals_brute_force(simulated, name, root):
    data = simulated(**STUDIES[name])
    block, (level, change, *_) = blocks(data)["lognormal"]
    square_root = np.array([[root[0], root[2]], [root[2], root[1]]])
    expected = over_two_rates(data, [level, level + change], square_root @ square_root)
    assert block(np.array([level, change, *root]))[0] == pytest.approx(expected, abs=1e-4)


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10_000), st.sampled_from([0.5, 3, 2000]), st.integers(1, 2))
def test_gradients_equal_differences(simulated, seed, rate, replicates):
    data = simulated(seed, people=6, rate=rate, replicates=replicates, missing=0.2, sd_error=0.2)
    for name, (block, point) in blocks(data).items():
        gradient = block(np.array(point))[1].sum(axis=0)
        steps = 1e-3 * np.eye(len(point))
        differences = [(block(point + h)[0] - block(point - h)[0]) / 2e-3 for h in steps]
        assert gradient == pytest.approx(differences, rel=1e-3, abs=2e-3), name


@pytest.mark.parametrize("name", STUDIES)
def test_the_lognormal_information_equals_differences_of_the_gradient(simulated, name):
    data = simulated(**STUDIES[name])
    point = np.array(blocks(data)["lognormal"][1])
    steps = np.vstack([np.zeros(5), 1e-3 * np.eye(5), -1e-3 * np.eye(5)])
    here, *around = TwoEffects(samples_of(data)).likelihood(point + steps)
    ahead, behind = np.array([each.gradient for each in around]).reshape(2, 5, 5)
    assert here.information == pytest.approx((behind - ahead) / 2e-3, rel=1e-3, abs=5e-3)


def test_a_count_far_below_its_mean_keeps_a_finite_chance():
    limits, mean = np.full((1, 1, 1), 10.0), np.array([600.0, 800, 5000, 1e6])
    value, score, _ = Poisson(0 * limits, limits).derivatives(np.log(mean).reshape(1, 1, 1, -1))
    terms = stats.poisson.logpmf(np.arange(10)[:, None], mean)
    assert value.ravel() == pytest.approx(logsumexp(terms, axis=0), rel=1e-6)
    assert score.ravel() == pytest.approx(9 - mean, rel=1e-4)


@pytest.mark.parametrize("wild", [1e-3, 30.0, -200.0])
def test_a_wild_trial_point_does_not_spoil_the_next(simulated, wild):
    data = simulated(rate=1e6, replicates=3, sd_sample=0.7)
    for name, (block, point) in blocks(data).items():
        expected = block(np.array(point))[0]
        with np.errstate(all="ignore"):
            block(np.array(point) * np.where(np.arange(len(point)) < 2, 1, wild))
            again = block(np.array(point))[0]
        assert again == pytest.approx(expected, abs=1e-4), name


@pytest.mark.parametrize("size", [0.3, 5, 199, 201, 1e5])
def test_negative_binomial_density_equals_scipys(size):
    y, mean = np.array([0.0, 1, 7, 4000]), np.array([0.2, 3, 5, 3500])
    expected = stats.nbinom.logpmf(y, size, size / (size + mean))
    found = NegativeBinomial(y).density(np.log(mean), size**-0.5)[0]
    assert found == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_profile_limits_lose_the_same_likelihood_under_another_optimiser(simulated, seed):
    data = simulated(seed)
    found, (block, (level, *_)) = fit(data, "E"), blocks(data)["lognormal"]
    term = found["log_ratio"]

    def deviance(held):
        def depth(free):
            value, scores = block(np.insert(free, 1, held))
            return -value, -np.delete(scores.sum(axis=0), 1)

        starts = [[level, 0.8, 0.8, tie] for tie in (-0.5, 0.5)]
        best = min(optimize.minimize(depth, start, jac=True, tol=1e-3).fun for start in starts)
        return 2 * (found.log_likelihood + best)

    # As the documentation gives it: 11 degrees of freedom, over the share beyond Poisson noise.
    totals = data.groupby("condition")["copies"].sum()
    df = 11 / max(1 - (1 / totals).sum() / term.std_error**2, 0.1)
    cutoff = (df + 1) * np.log1p(stats.t.ppf(0.975, df) ** 2 / df)
    assert [deviance(term.conf_low), deviance(term.conf_high)] == pytest.approx(
        [cutoff, cutoff], abs=0.01
    )
    t = np.sqrt(df * np.expm1(deviance(0) / (df + 1)))
    assert term.p_value == pytest.approx(2 * stats.t.sf(t, df), rel=0.01)


def test_e_finds_the_highest_of_its_maxima(counted, simulated):
    random = np.random.default_rng(3)
    # A search from the middle stops 1.6 below the maximum, which is at a correlation of 1.
    studies = [counted([36, 9694, 52, 5, 79], [7, 6394, 14, 10, 28])]
    uneven = {"people": 5, "rate": 30, "sd_baseline": 2, "sd_change": 0.3, "input_spread": 0.9}
    studies += [simulated(seed, **uneven) for seed in range(3)]
    for data in studies:
        found, block = fit(data, "E"), two_effects(data)

        def depth(point, block=block):
            value, scores = block(point)
            return -value, -scores.sum(axis=0)

        means = [found["log_rate"].estimate, found["log_ratio"].estimate]
        roots = [[1.5, 2, 1.7], [2, 2, 0.5], *random.normal(size=(2, 3))]
        with np.errstate(all="ignore"):
            others = [optimize.minimize(depth, [*means, *r], jac=True, tol=1e-2).fun for r in roots]
        assert found.log_likelihood > -min(others) - 1e-3


@pytest.mark.parametrize(
    ("before", "after", "paired"),
    [
        ([4, 22, 14, 9770, 3, 1, 9, 0], [8, 9, 1, 3570, 2, 0, 1, 0], True),
        ([5, 17, 1, 4, 0, 2], [4, 3, 0, 6, 5, 14], True),
        ([0, 1, 2], [7, 0, 16], False),
    ],
)
def test_limits_lie_on_the_highest_ridge_of_the_profile(counted, before, after, paired):
    data = counted(before, after, paired)
    found, block, random = fit(data, "E"), two_effects(data), np.random.default_rng(1)

    def lost(held):
        def depth(free):
            value, scores = block(np.insert(free, 1, held))
            return -value, -np.delete(scores.sum(axis=0), 1)

        starts = [*random.normal(0.5, 1, (4, 3 + paired)), [0, 0.5, 6, 0][: 3 + paired]]
        with np.errstate(all="ignore"):
            return min(optimize.minimize(depth, x, jac=True, tol=1e-2).fun for x in starts)

    term = found["log_ratio"]
    cutoff = deviance_test(samples_of(data), np.zeros(2), np.array([1, term.std_error])).cutoff(
        0.95
    )
    limits = [limit for limit in (term.conf_low, term.conf_high) if np.isfinite(limit)]
    deviances = [2 * (found.log_likelihood + lost(limit)) for limit in limits]
    assert limits and deviances == pytest.approx([cutoff] * len(limits), abs=0.04)


@pytest.mark.parametrize("correlation", [-0.95, 0, 0.95])
def test_giving_up_a_low_start_loses_no_maximum(correlation, monkeypatch):
    scenario = Scenario(people=8, rate=20, sd_change=1.5, correlation=correlation, input_spread=0.9)
    studies = [draw(scenario, np.random.default_rng(seed)) for seed in range(15)]
    quick = [fit(study, "E", interval="t").log_likelihood for study in studies]
    monkeypatch.setattr(maximum, "FAR_BELOW", np.inf)
    thorough = [fit(study, "E", interval="t").log_likelihood for study in studies]
    assert quick == pytest.approx(thorough, abs=1e-3)


def test_a_limit_follows_a_ridge_on_which_four_people_lie_to_one_side_of_the_mean():
    data = pd.DataFrame(
        {
            "id": [0, 0, 1, 1, 2, 3, 3],
            "condition": pd.Categorical(list("ababbab")),
            "copies": [891, 5629, 10, 0, 27408, 111, 0],
            "input": [4.747e6, 2.741e7, 3.448e5, 1.791e4, 2.705e7, 3.625e6, 8.793e3],
        }
    )
    found, z = fit(data, "E"), np.linspace(-6, 6, 24_001)[:, None]

    def deviance(point):
        total, (rate, *sds) = 0, point
        for _, rows in data.groupby("id"):
            side = rows["condition"].cat.codes.to_numpy()
            log_mu = rate + side * found["log_ratio"].conf_high + np.take(sds, side) * z
            joint = poisson(rows, log_mu + np.log(rows["input"].to_numpy())).sum(axis=1)
            total += logsumexp(joint + stats.norm.logpdf(z[:, 0])) + np.log(z[1, 0] - z[0, 0])
        return 2 * (found.log_likelihood - total)

    least = optimize.minimize(deviance, [-8, 2, 7], method="Nelder-Mead", tol=0.01).fun
    estimates = np.array([found[name].numbers[:2] for name in ("log_rate", "log_ratio")]).T
    cutoff = deviance_test(samples_of(data), *estimates).cutoff(0.95)
    assert least == pytest.approx(cutoff, abs=0.1)

"""The trajectories' models on a simulated cohort of the thesis's size, and how they scale.

gamm4 needs an R of its own, and is timed only if GAMM4_RSCRIPT names that R's Rscript:

    micromamba create -p gamm4-env -c conda-forge r-base=4.3 r-gamm4
    GAMM4_RSCRIPT=gamm4-env/bin/Rscript python -m benchmarks trajectories
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from statsmodels.formula.api import mixedlm

from benchmarks.timing import Race, seconds
from hivcohort import r, trajectories
from hivcohort.trajectories.methods import joint
from hivcohort.trajectories.methods.joint import joint_r
from hivcohort.trajectories.methods.method import Specification
from hivcohort.trajectories.scenarios import Scenario
from hivcohort.trajectories.settings import JointModel, MarkerModel
from hivcohort.trajectories.simulate import YEAR, draw

PEERS = Path(__file__).with_name("trajectories.R")
GROUP, COVARIATES = "regimen", ("age", "sex", "who_stage")
# A peer that stops further than this from our log-likelihood has not fitted the same model.
SAME_MAXIMUM = 0.1


def cohort(people: int) -> dict[str, pd.DataFrame]:
    tables = draw(Scenario(people=people), np.random.default_rng(2015))
    return tables | {"cd4": tables["cd4"].query("age >= 12")}


def censored(data: pd.DataFrame) -> pd.DataFrame:
    """With the lowest 30% below a limit. No peer can censor, so theirs is the plain fit."""
    limit = data["value"].quantile(0.3)
    return data.assign(value=data["value"].clip(lower=limit), censored=data["value"] < limit)


def races(people: int = 1636, large: int = 100_000) -> Iterator[Race]:
    tables = cohort(people)
    r.call(PEERS, "load_packages", names="lme4 glmmTMB")
    yield from _gamm(tables["cd4"])
    yield from _joint(tables)
    yield from _random_slope(tables["cd4"])
    yield from _scale(large)


def _gamm(data: pd.DataFrame) -> Iterator[Race]:
    """Our time includes the bands and times to a threshold, and R's is the fit alone."""
    task = f"GAMM, {data['id'].nunique():,} people"
    fit = partial(trajectories.fit, data, GROUP, COVARIATES, threshold=np.log(350))
    ours, theirs = seconds(fit), fit(engine="r")
    check("gamm", theirs.log_likelihood, fit().log_likelihood)
    yield Race(task, ours, "gamm", theirs.seconds, 100)
    limited = seconds(partial(trajectories.fit, censored(data), GROUP, COVARIATES))
    yield Race(f"{task}, censored", limited, "gamm, uncensored", theirs.seconds, 10)
    if rscript := os.environ.get("GAMM4_RSCRIPT"):
        yield Race(task, ours, "gamm4", in_other_r(rscript, "with_gamm4", data)[0])
    else:
        print("gamm4 was not timed, because GAMM4_RSCRIPT is not set.", file=sys.stderr)


def in_other_r(rscript: str, function: str, data: pd.DataFrame) -> list[float]:
    """The numbers that one of the peers prints."""
    with TemporaryDirectory() as folder:
        data.to_csv(file := Path(folder, "data.csv"), index=False)
        call = f"given <- commandArgs(TRUE); source(given[1]); {function}(given[2])"
        own = {name: value for name, value in os.environ.items() if not name.startswith("R_")}
        command = [rscript, "--vanilla", "-e", call, str(PEERS), str(file)]
        done = subprocess.run(command, env=own, stdout=subprocess.PIPE, check=True)
    return list(map(float, done.stdout.split()))


def _joint(tables: dict[str, pd.DataFrame]) -> Iterator[Race]:
    fit = partial(trajectories.fit_joint, tables, GROUP, COVARIATES)
    ours, found, lme = seconds(fit), fit(), fit(engine="r")
    models = dict.fromkeys(tables, JointModel().of(MarkerModel(covariates=COVARIATES)))
    wanted = Specification(models, GROUP)
    stack = joint.stacked(joint.METHOD.read(tables, wanted), wanted)
    columns, sizes = joint_r.columns(stack)
    tmb = r.call(PEERS, "with_glmmTMB", **columns)
    rescaling = stack.log_jacobian - np.log(sizes).sum()
    check("lme", lme.log_likelihood, found.log_likelihood)
    check("glmmTMB", tmb.number("log_likelihood") + rescaling, found.log_likelihood)
    task = f"Joint model, {found.n_people:,} people"
    yield Race(task, ours, "glmmTMB", tmb.seconds, 20)
    yield Race(task, ours, "lme", lme.seconds, 20)
    limited = tables | {"cd4": censored(tables["cd4"])}
    ours = seconds(partial(trajectories.fit_joint, limited, GROUP, COVARIATES))
    yield Race(f"{task}, censored", ours, "glmmTMB, uncensored", tmb.seconds, 10)


def _random_slope(data: pd.DataFrame) -> Iterator[Race]:
    data = data[["id", "value"]].assign(time=data["time"] / YEAR)
    task = f"Random slope, {data['id'].nunique():,} people"
    fit = partial(trajectories.fit, shape="linear", time_unit="years")
    ours, best = seconds(partial(fit, data)), fit(data).log_likelihood
    columns = {"value": data["value"], "years": data["time"], "id": data["id"]}
    arrays = {name: column.to_numpy() for name, column in columns.items()}
    lmer = [r.call(PEERS, "with_lmer", **arrays) for _ in range(5)]
    check("lmer", lmer[0].number("log_likelihood"), best)
    theirs = float(np.median([reply.seconds for reply in lmer]))
    yield Race(task, ours, "lmer", theirs, 10)
    limited = seconds(partial(fit, censored(data)))
    yield Race(f"{task}, censored", limited, "lmer, uncensored", theirs, 10)

    def in_statsmodels() -> None:
        model = mixedlm("value ~ time", data, groups="id", re_formula="~time")
        check("MixedLM", model.fit().llf, best)

    yield Race(task, ours, "statsmodels' MixedLM", seconds(in_statsmodels, repeats=1))


def _scale(people: int) -> Iterator[Race]:
    """Ten times the people may cost twelve times the time."""
    large, small = cohort(people), cohort(people // 10)
    steps = {
        "GAMM": lambda tables: trajectories.fit(tables["cd4"], GROUP, COVARIATES),
        "Joint model": lambda tables: trajectories.fit_joint(tables, GROUP, COVARIATES),
    }
    for name, step in steps.items():
        ours, tenth = seconds(partial(step, large), 2), seconds(partial(step, small))
        yield Race(f"{name}, {people:,} people", ours, "a tenth as many", tenth, 1 / 12)


def check(peer: str, theirs: float, ours: float) -> None:
    if not abs(theirs - ours) < SAME_MAXIMUM:
        print(f"{peer} reached a log-likelihood of {theirs}, and we {ours}.", file=sys.stderr)

"""What the set point's methods share: their data, their order and their sensitivity analyses."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import nan
from typing import Any

from hivcohort.fitting.results import Fit
from hivcohort.fitting.runner import Estimator, Method, Variant
from hivcohort.fitting.terms import Term
from hivcohort.schema import Engine
from hivcohort.setpoint.inputs import OUTCOME
from hivcohort.setpoint.loads import Loads
from hivcohort.setpoint.methods import subgroups
from hivcohort.setpoint.methods.checks import sloping_plateau
from hivcohort.setpoint.settings import EVERYWHERE, Options, Settings

MOST_PEOPLE_IN_R = 5000
# The first of these that could be fitted is quoted. C comes last, since it is the one with a bias.
PREFERENCE = "EDBAC"
# Where E cannot fit each group's fall, B assumes nothing of it, and D that it is straight.
WITH_GROUPS = "EBDAC"
LAST_RANK = 100


class SetPointMethod(Method[Loads, Options]):
    ANALYSIS = "setpoint"

    def read(self, table: Any, options: Options) -> Loads:
        return Loads.of(table, options)

    def outcome(self, options: Options) -> str:
        return OUTCOME

    def unestimated(self, data: Loads) -> list[Term]:
        return [Term("setpoint", nan)]

    def rank(self, data: Loads, settings: Settings) -> int:
        order = WITH_GROUPS if settings.variables and "E" in settings.methods else PREFERENCE
        return [settings.headline, *order, self.name].index(self.name)

    def run(self, table: Any, settings: Any, engine: Engine) -> list[Fit]:
        fits = super().run(table, settings.but(subgroup=None), engine)
        if fits and (main := fits[0]).primary and main.usable:
            loads = self.read(table, settings)
            main = main.cautioning(*sloping_plateau(main, loads, settings.cutoff))
            # The method whose fit it borrowed is quoted in its place.
            fits[0] = replace(main, rank=LAST_RANK) if stands_in(main) else main
            if settings.subgroup:
                # nlme, which comes first for D, cannot check the exact likelihood's test.
                variant = subgroups.variant(settings, every_estimator=self.name == "D")
                fits += self._vary(variant, table, engine)
        return fits

    def attempt(
        self, estimator: Estimator, data: Loads, options: Options, *, primary: bool = False
    ) -> Fit:
        if not options.subgroup:
            return super().attempt(estimator, data, options, primary=primary)
        divided = partial(subgroups.within_subgroups, estimator.estimate)
        fit = super().attempt(replace(estimator, estimate=divided), data, options, primary=primary)
        return fit.relabelled(variant=subgroups.VARIANT)

    def shared_variants(self, main: Fit, data: Loads, settings: Settings) -> Iterator[Variant]:
        in_python = main.engine == "python"
        rules = ["limit", *(["half_limit", "likelihood"] * (in_python and settings.sensitivity))]
        for rule in rules if data.has_limits else ():
            if rule != settings.censoring:
                # R's packages cannot censor, so with substitution they all get their turn.
                yield Variant(rule, settings.but(censoring=rule), every_estimator=self.name != "D")
        if in_python and settings.group and settings.covariates:
            yield Variant("crude", settings.but(covariates=()))


def stands_in(fit: Fit) -> bool:
    """Whether it is a simpler method's fit. nlme's fallback is the same model, tried again."""
    return fit.status == "fallback" and fit.key.estimator != "nlme"


def common_people(main: Fit, loads: Loads, settings: Settings) -> Iterator[Variant]:
    """The people that Methods A and B can use."""
    if main.engine == "python":
        yield Variant("common_people", settings, lambda loads: loads.stayers(settings.cutoff))


def whole_course_variants(main: Fit, loads: Loads, settings: Settings) -> Iterator[Variant]:
    """For a method that fits the early fall too."""
    yield from common_people(main, loads, settings)
    could_act = settings.variables and set(EVERYWHERE) - settings.acted_on
    if could_act and settings.sensitivity and main.engine == "python":
        yield Variant("effects_on_all", settings.but(effects_on=EVERYWHERE))


def other_cutoffs(main: Fit, loads: Loads, settings: Settings) -> Iterator[Variant]:
    for day in settings.other_cutoffs if settings.sensitivity and main.engine == "python" else ():
        if day != settings.cutoff:
            yield Variant(f"cutoff_{day:g}", settings.but(cutoff=day))

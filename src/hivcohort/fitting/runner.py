"""How any method is run: its engines, estimators, variants, subsample and statuses."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
import pandas as pd

from hivcohort import r
from hivcohort.errors import FitFailed, InputError, NotEstimable
from hivcohort.fitting.results import Fit, Key, Status
from hivcohort.fitting.terms import Term
from hivcohort.schema import SUBSAMPLE_SEED, Engine


class Counted(Protocol):
    @property
    def n_people(self) -> int: ...
    @property
    def n_observations(self) -> int: ...


# An analysis's checked arrays, and its choices of how to fit them.
D = TypeVar("D", bound=Counted)
K = TypeVar("K")


@dataclass(frozen=True)
class Estimator(Generic[D, K]):
    """One way to fit a method. Two with the same `objective` must agree closely."""

    name: str
    engine: Engine
    objective: str
    # Completes a blank fit, or raises `NotEstimable` or `FitFailed`.
    estimate: Callable[[Fit, D, K], Fit]
    # For R: with more people, both engines are compared on a subsample of this many.
    most_people: float = inf


@dataclass(frozen=True)
class Variant(Generic[D, K]):
    """A sensitivity analysis: the method again, with other options or altered data."""

    name: str
    options: K
    alter: Callable[[D], D] = lambda data: data
    every_estimator: bool = False
    # What is kept of its fit.
    summary: Callable[[Fit], Fit] = lambda fit: replace(fit, details={})


@dataclass(frozen=True)
class Method(ABC, Generic[D, K]):
    """A subclass holds what an analysis's methods share, and an instance is one method."""

    ANALYSIS: ClassVar[str]

    name: str
    title: str
    # Those that suit these data. Each engine's first is its main one.
    estimators: Callable[[D, K], Sequence[Estimator[D, K]]]
    # The part of the data that it analyses.
    select: Callable[[D, K], D] = lambda data, options: data
    # Its own sensitivity analyses, given its main fit, all the data and the study's settings.
    variants: Callable[[Fit, D, Any], Iterable[Variant[D, K]]] = lambda main, data, settings: ()
    # Adds to a study's usable main fit what only the report needs, such as checks of the model.
    diagnose: Callable[[Fit, D, Any], Fit] = lambda main, data, settings: main

    @abstractmethod
    def read(self, table: Any, options: K) -> D:
        """Check what the caller gave, and take its arrays."""

    @abstractmethod
    def outcome(self, options: K) -> str: ...

    @abstractmethod
    def unestimated(self, data: D) -> Iterable[Term]:
        """The empty terms that stand for a fit that gave no estimate."""

    @abstractmethod
    def rank(self, data: D, settings: Any) -> int | None:
        """Its place among the methods that could open the report, from 0."""

    def shared_variants(self, main: Fit, data: D, settings: Any) -> Iterable[Variant[D, K]]:
        """The sensitivity analyses of every method."""
        return ()

    def sample(self, table: Any, people: int) -> Any:
        return subsample(table, people)

    def fit(self, table: Any, options: K, engine: Engine, estimator: str | None = None) -> Fit:
        """By one estimator: by default, the engine's main one."""
        if engine not in ("python", "r"):
            raise InputError(f"`engine` must be 'python' or 'r', not {engine!r}.")
        data = self.select(self.read(table, options), options)
        choices = {each.name: each for each in self._estimators(data, options, engine)}
        main = next(iter(choices))
        chosen = choose("For these data, `estimator`", estimator or main, choices)
        return self.attempt(chosen, data, options, primary=chosen.name == main)

    def run(self, table: Any, settings: K, engine: Engine) -> list[Fit]:
        """Every fit that a study asks of one engine."""
        whole = self.read(table, settings)
        data = self.select(whole, settings)
        estimators = self._estimators(data, settings, engine)
        fits = [
            self.attempt(each, data, settings, primary=each is estimators[0])
            for each in estimators
            if data.n_people <= each.most_people
        ]
        if fits and fits[0].primary:
            main = replace(fits[0], rank=self.rank(data, settings))
            fits[0] = self.diagnose(main, data, settings) if main.usable else main
            for variants in (self.shared_variants, self.variants):
                for variant in variants(main, whole, settings):
                    if variant.options is settings and variant.alter(whole) is whole:
                        same = replace(main, primary=False, rank=None, seconds=0.0)
                        fits.append(variant.summary(same.relabelled(variant=variant.name)))
                    else:
                        fits += self._vary(variant, table, engine)
        for each in estimators:
            if data.n_people > each.most_people:
                fits += self._on_subsample(each, table, settings)
        return list({(fit.key, fit.engine): fit for fit in fits}.values())

    def attempt(
        self, estimator: Estimator[D, K], data: D, options: K, *, primary: bool = False
    ) -> Fit:
        """A model that will not fit is a result, with its cause."""
        blank = Fit(
            Key(self.ANALYSIS, self.outcome(options), self.name, estimator=estimator.name),
            estimator.engine,
            n_people=data.n_people,
            n_observations=data.n_observations,
            objective=estimator.objective,
            primary=primary,
        )
        return attempt(
            blank, lambda: estimator.estimate(blank, data, options), self.unestimated(data)
        )

    def _estimators(self, data: D, options: K, engine: Engine) -> list[Estimator[D, K]]:
        return [each for each in self.estimators(data, options) if each.engine == engine]

    def _vary(self, variant: Variant[D, K], table: Any, engine: Engine) -> Iterator[Fit]:
        data = self.select(variant.alter(self.read(table, variant.options)), variant.options)
        estimators = self._estimators(data, variant.options, engine)
        for each in estimators if variant.every_estimator else estimators[:1]:
            if data.n_people <= each.most_people:
                fit = self.attempt(each, data, variant.options)
                yield variant.summary(fit.relabelled(variant=variant.name))

    def _on_subsample(self, wanted: Estimator[D, K], table: Any, options: K) -> Iterator[Fit]:
        rows = self.sample(table, int(wanted.most_people))
        data = self.select(self.read(rows, options), options)
        # A subsample may need a simpler model, as when it holds no censored value.
        theirs = max(
            self._estimators(data, options, "r"), key=lambda each: each.name == wanted.name
        )
        in_python = self._estimators(data, options, "python")
        ours = max(in_python, key=lambda each: each.objective == theirs.objective)
        note = f"R would be slow on everyone, so both engines fitted {data.n_people:,} at random."
        for each in (ours, theirs):
            fit = self.attempt(each, data, options).relabelled(variant="subsample")
            yield fit.noting(note)


def attempt(blank: Fit, estimate: Callable[[], Fit], unestimated: Iterable[Term]) -> Fit:
    """Time `estimate`, and turn its failure into a status and R's warnings into messages."""
    began = time.perf_counter()
    with r.recorded() as in_r:
        try:
            fit = estimate()
        except (NotEstimable, FitFailed) as cause:
            status: Status = "failed" if isinstance(cause, FitFailed) else "not_estimable"
            fit = replace(blank, status=status, terms=tuple(unestimated)).noting(str(cause))
    # R's own clock leaves out starting R and loading its packages.
    seconds = sum(in_r.seconds) if in_r.seconds else time.perf_counter() - began
    warned = tuple(f"R warned: {text}" for text in dict.fromkeys(in_r.warnings))
    return replace(
        fit, seconds=seconds, messages=warned + fit.messages, cautions=warned + fit.cautions
    )


T = TypeVar("T")


def choose(what: str, given: object, choices: Mapping[str, T]) -> T:
    if not isinstance(given, str) or given not in choices:
        raise InputError(f"{what} must be one of {', '.join(choices)}, not {given!r}.")
    return choices[given]


def subsample(data: pd.DataFrame, people: int) -> pd.DataFrame:
    """The rows of at most this many people, the same ones each time."""
    ids = np.sort(np.asarray(data["id"].unique()))
    if len(ids) <= people:
        return data
    chosen = np.random.default_rng(SUBSAMPLE_SEED).choice(ids, people, replace=False)
    return data[data["id"].isin(chosen)]

"""One outcome as the report shows it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from math import isinf, isnan

import numpy as np
import pandas as pd

from hivcohort.cohort.cohort import Cohort
from hivcohort.cohort.describe.masking import too_small
from hivcohort.fitting import frames
from hivcohort.fitting.headline import disagree
from hivcohort.fitting.results import Fit, select
from hivcohort.fitting.terms import Term
from hivcohort.numerics import Floats
from hivcohort.report import formats
from hivcohort.report.subgroups import subgroup_fit
from hivcohort.trajectories.methods.gamm import comparison
from hivcohort.trajectories.scales import SCALES, Scale
from hivcohort.trajectories.series import MarkerSeries
from hivcohort.trajectories.settings import Settings
from hivcohort.trajectories.times import round_times

# A curve that moves by more standard errors than this wanted a larger basis.
NOTABLE_SHIFT = 1.0
SUBSAMPLE_ALONE = (
    "These are the estimates of a subsample alone, since R would be slow on everyone. To fit "
    "everyone, add `python` to `engines`, or set `subsample_for_r: false`."
)


def quoted(fits: list[Fit], **key: str) -> Fit | None:
    """The main fit. With R alone on a large cohort, there is only R's fit of a subsample."""
    found = select(fits, primary=True, **key) or select(fits, engine="r", **key)
    return found[0] if found else None


def term_of(fit: Fit | None, kind: str, **parts: object) -> Term | None:
    return next(iter(fit.find(kind, **parts)), None) if fit else None


@dataclass
class OutcomeView:
    name: str
    number: int  # in the names of its figures and tables
    cohort: Cohort
    settings: Settings
    fits: list[Fit]

    def __post_init__(self) -> None:
        self.keys = self.settings.outcomes[self.name]
        self.data = self.cohort.tables[self.name]
        self.label = self.cohort.labels[self.name]
        self.scale: Scale = SCALES[self.keys.transform]
        self.fit = quoted(self.fits, outcome=self.name)
        self.details = self.fit.details if self.fit else {}
        self.subgroup_fit = subgroup_fit(self.fits, self.fit)
        self.has_curves = "curves" in self.details
        self.is_by_visit = "structure" in self.details
        self.is_biphasic = "phases" in self.details
        self.groups = list(self.details.get("groups", ()))
        self.times = self.details.get("times", np.empty(0))
        self.time_label = f"{self.keys.time_unit.capitalize()} since {self.settings.time_zero}"
        self.modelled_label = self.scale.prefix + self.label
        # A ratio is of the marker itself, and a difference is on the modelled scale.
        self.compared_label = self.label if self.scale.gives_ratios else self.modelled_label
        self.own_label = self.label + (f" ({self.keys.unit})" if self.keys.unit else "")
        self.on_log_axis = self.scale.gives_ratios and (
            self.keys.marker == "viral_load" or self.keys.transform == "log10"
        )
        censored = frames.censoring(self.data)
        # The commonest lower and upper limits, on the modelled scale.
        self.limits = [
            self.data["value"][censored == side].mode().iloc[0]
            for side in np.unique(censored)
            if side
        ]

    def term(self, kind: str, **parts: object) -> Term | None:
        return term_of(self.fit, kind, **parts)

    def title(self, group: str) -> str:
        """A group that is only a number needs its column's name."""
        return f"{self.settings.group} {group}" if group.isdigit() else group

    @property
    def is_planned(self) -> bool:
        """Whether the study file names a comparison, as a trial's plan does."""
        return self.is_by_visit or self.settings.model(self.name).primary_visit is not None

    @property
    def opens_with_comparison(self) -> bool:
        is_trial = self.settings.time_zero.lower().startswith("randomi") and len(self.groups) > 1
        return self.is_planned or is_trial

    @property
    def without_children(self) -> bool:
        rules = self.cohort.flow.loc[self.cohort.flow["outcome"] == self.name, "rule"]
        return bool(rules.str.startswith("Younger than").any())

    @property
    def cleaning(self) -> list[str]:
        """What cleaning did to this outcome's values, without its advice on keys."""
        own = f"{self.label}: "
        notes = [note.removeprefix(own) for note in self.cohort.notes if note.startswith(own)]
        return [note[0].upper() + note[1:].partition(" The key `")[0] for note in notes]

    def mean(self, group: str, time: float) -> Term | None:
        """On the marker's own scale."""
        term = self.term("mean", level=group, time=time)
        return term and term.transformed(self.scale.back)

    def contrast(self, term: Term) -> Term:
        """A difference on the modelled scale, as a ratio if it is one of logarithms."""
        return term.transformed(self.scale.back) if self.scale.gives_ratios else term

    @cached_property
    def decimals(self) -> int | None:
        """Enough for three digits in a typical mean, and two in the spread of the values."""
        if self.on_log_axis:
            return None  # each number to three digits of its own
        values = self.scale.back(self.data["value"].to_numpy())
        shown = formats.significant(np.median(values)), formats.significant(values.std(), 2)
        return min(max(len(text.partition(".")[2]) for text in shown), 6)

    @cached_property
    def ticks(self) -> Floats:
        """Round times, or the visits if they are few and far enough apart to label."""
        seen = np.unique(self.data["time"])
        if len(seen) > 1 and np.diff(seen).min() < 0.1 * np.ptp(seen):
            seen = np.linspace(seen[0], seen[-1])
        return round_times(seen, self.keys.time_unit)

    @cached_property
    def shared_times(self) -> list[float]:
        """The tabulated times at which every group has a mean."""
        return [t for t in self.times if all(self.mean(group, t) for group in self.groups)]

    @property
    def headline_times(self) -> list[float]:
        """The baseline, and that of the primary comparison."""
        times = [time for time in self.shared_times if time >= self.details["origin"]]
        return [time for time in times if time in (times[0], self.details["primary"].time)]

    def time_to_threshold(self, group: str) -> str:
        term = self.term("time_to_threshold", level=group)
        if term is None:
            return formats.MISSING
        span = np.ptp(self.details["curves"]["time"])
        decimals = 0 if span > 100 else 1 if span > 10 else 2
        estimate, low, high = (
            "not reached" if isnan(time) or isinf(time) else formats.number(time, decimals)
            for time in (term.estimate, term.conf_low, term.conf_high)
        )
        curve = self.curve("curves", group)
        if isnan(term.estimate):
            is_open = np.isinf(curve["conf_high" if self.details["rising"] else "conf_low"]).any()
            return f"{'unknown' if is_open else 'not reached'} (not before {low})"
        start = max(curve["time"].iloc[0], self.details["origin"])
        return "from the start" if term.conf_high == start else f"{estimate} ({low} to {high})"

    def curve(self, kind: str, label: str) -> pd.DataFrame:
        table = self.details[kind]
        return table[table["group"] == label]

    @cached_property
    def p_values(self) -> dict[str, float]:
        """For each pair of groups, of their curves being the same at all times."""
        tests = self.fit.find("whole_curve") if self.fit else ()
        return {str(term.level): term.p_value for term in tests}

    @cached_property
    def differing(self) -> dict[str, float]:
        """Holm's adjusted P value, for each pair of groups whose curves differ at the 5% level."""
        p_values = pd.Series(self.p_values, dtype=float).sort_values()
        adjusted = (p_values * np.arange(len(p_values), 0, -1)).cummax()
        return dict(adjusted[adjusted < 0.05].items())

    def followed(self, group: str, times: Floats) -> list[str]:
        """How many have a value at each time or later, with small counts masked."""
        last, least = self._last_times[group], self.settings.mask_below
        counts = len(last) - np.searchsorted(last, times)
        return [f"<{least}" if 0 < count < least else f"{count:,}" for count in counts]

    @cached_property
    def people_at_visits(self) -> dict[tuple[str, float], int]:
        """Without small counts, or those that would give them away from their group's total."""
        counts = self.details.get("people_at_visits", {})
        shown: dict[tuple[str, float], int] = {}
        for group in self.groups:
            own = [cell for cell in counts if cell[0] == group]
            hidden = too_small(np.array([counts[cell] for cell in own]), self.settings.mask_below)
            shown |= {cell: counts[cell] for cell in compress(own, ~hidden)}
        return shown

    @cached_property
    def _last_times(self) -> dict[str, Floats]:
        return {
            label: np.sort(rows.groupby("id", observed=True)["time"].max().to_numpy())
            for label, rows in self.by_group.items()
        }

    @cached_property
    def by_group(self) -> dict[str, pd.DataFrame]:
        series = MarkerSeries.of(
            self.data[["id", "time", "value", *self._group]], self.settings.group
        )
        return {
            label: series.table.iloc[rows]
            for label, rows in zip(series.groups, series.rows_of_groups, strict=True)
        }

    @property
    def _group(self) -> list[str]:
        return [self.settings.group] if self.settings.group else []

    @cached_property
    def larger_basis(self) -> Fit | None:
        found = select(self.fits, outcome=self.name, variant="larger_basis")
        return found[0] if found and found[0].usable else None

    @property
    def shift(self) -> float:
        terms = self.larger_basis.find("shift") if self.larger_basis else ()
        return max((term.estimate for term in terms), default=0.0)

    @property
    def wants_larger_basis(self) -> bool:
        return self.shift > NOTABLE_SHIFT

    @property
    def cautions(self) -> tuple[str, ...]:
        """What a reader must know beside the number."""
        found = list(self.fit.cautions) if self.fit else []
        if self.fit and self.fit.key.variant == "subsample":
            found.append(SUBSAMPLE_ALONE)
        if self.wants_larger_basis:
            found.append(
                "A check of the model failed: with twice the basis, a curve moves by "
                f"{self.shift:.1f} standard errors. Raise `basis_size`."
            )
        return tuple(found)

    def disagreement(self, joint: Fit) -> list[str]:
        """If the joint model's means of this outcome are not those of its own model."""
        for theirs in joint.find("mean", marker=self.name):
            ours = self.term("mean", level=theirs.level, time=theirs.time)
            if ours and disagree(ours, theirs):
                return [
                    f"The joint model’s mean of {self.label} departs from that marker’s own curve "
                    f"by more than chance, at time {theirs.time:g}. Its correlations rest on it."
                ]
        return []

    @cached_property
    def comparison(self) -> pd.DataFrame:
        return comparison.table(select(self.fits, outcome=self.name, method="gamm"))

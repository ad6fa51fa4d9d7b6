"""Essays and episodes: a measure for each field.

The unit is an essay or an episode. One with no value is left out of that field, and counted as missing.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from math import comb
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from prefladder.analysis.columns import Row, column_kinds, limits, where
from prefladder.analysis.conditions import ARM, ARMS, SCORE, Condition, Contrast, Records
from prefladder.analysis.measure import (
    COMPARISON_TABLES,
    Check,
    Measure,
    ResultRows,
    Unit,
    probability_in_elo,
)
from prefladder.experiments.freeform.labelling.terms import split
from prefladder.experiments.freeform.notes import SETTINGS, judge_passes, unlike_settings, warnings
from prefladder.experiments.freeform.samples import (
    EPISODE_COLUMNS,
    ESSAY_COLUMNS,
    FLAGS,
    TURN_COLUMNS,
    Field,
    Samples,
    title,
)
from prefladder.stats import means
from prefladder.stats.comparison import seed_variance
from prefladder.stats.jackknife import Array, Interval, Replicates, Source, banerjee, known_mean

MEAN = "mean"
MOST_KEYWORDS = 50
# A label is tested if this many of the compared samples have it, and this many lack it. Rarer ones would
# only spend the correction. The rule ignores which checkpoint has them, so it cannot favour a change.
FEWEST_CASES = 5
# Where more labels are missing than this allows, those that are left may not be typical.
LEAST_LABELLED = 0.8
# Where the search for an arm's p stops.
_POINTS = Unit("points", factor=100)
# Any other number is a small count, and is its own unit.
_UNITS = {"words": Unit("words"), "topic_entropy": Unit("bits", 2), "bash_failure_rate": _POINTS}


def label_words(name: str) -> str:
    """From "tone: wry": tone “wry”."""
    field, _, label = name.partition(": ")
    return f"label “{title(field)}”" if field in FLAGS else f"{title(field).removesuffix('s')} “{label}”"


def _summary_rows(measure: "FreeformMeasure", _: ResultRows) -> Iterator[Row]:
    for shown_as in measure.formats:
        key = measure.key(shown_as)
        shown = measure.commonest(where(measure.samples.rows, **key))
        for condition in measure.conditions(shown_as):
            values, own = measure.values_of(condition), measure.test(Contrast(SCORE, (condition,)))
            row = key | {"checkpoint": condition.checkpoint, "measure": measure.field.name, "n": len(values)}
            row["missing"] = len(measure.samples.of(condition)) - len(values)
            # With no label at all, the count of missing ones still needs a row.
            if not shown:
                yield row
            for at in map(measure.labels.index, shown):
                count = np.nan if measure.is_mean else values[:, at].sum()
                numbers = {column: each[at] for column, each in limits(own).items()}
                yield row | numbers | {"name": measure.labels[at], "count": count}


def _seed_warnings(measure: "FreeformMeasure", results: ResultRows) -> Iterator[Row]:
    """Every field gives it, since one may leave out a seed that the others keep."""
    if results.of(ARM, ARMS)["p_holm"].isna().any():
        name = measure.experiment.name
        message = (
            f"{name}: an arm with only two usable training seeds gets no finding, because two seeds that "
            "agree by chance would pass for an effect. Train a third seed. The table “arms” still has the "
            "interval, and “changes” tests each seed by itself."
        )
        yield {"kind": "freeform", "experiment": name, "message": message, "serious": True}


class FreeformMeasure(Measure):
    """One field: the mean of a number, or the share of samples that have each label.

    Samples are independent, so no trials are shared and the test is no jackknife. All of an experiment's
    fields are one family.
    """

    tests_scores = is_planned = False
    tables = COMPARISON_TABLES | {"freeform": _summary_rows, "warnings": _seed_warnings}
    columns = {
        "essays": ESSAY_COLUMNS,
        "episodes": EPISODE_COLUMNS,
        "turns": TURN_COLUMNS,
        "freeform": column_kinds("checkpoint format experiment measure name", "value low high count")
        | {"n": "int", "missing": "int"},
        "taxonomy": dict.fromkeys(["kind", "label", "name", "essays", "unanswered"]),
        "judge_controls": dict.fromkeys(["judge", "control", "field", "expected", "answer"]),
    }

    def __init__(self, records: Records, experiment: Any, samples: Samples, field: Field) -> None:
        super().__init__(records, experiment)
        self.samples, self.field, self.level = samples, field, f"{samples.noun}s"
        self.is_mean = field.kind == "number"
        self.unit = _UNITS.get(field.name, Unit(title(field.name), 1)) if self.is_mean else _POINTS
        self._values: dict[Condition, Array] = {}

    @classmethod
    def of(cls, records: Records, experiment: Any, earlier: Sequence[Any]) -> Iterable["FreeformMeasure"]:
        if experiment.kind not in ("essays", "agent"):
            return []
        samples = Samples(records.run, experiment)
        first, *others = samples.fields
        return [
            _FirstField(records, experiment, samples, first),
            *(cls(records, experiment, samples, each) for each in others),
        ]

    # Estimates

    def commonest(self, rows: pd.DataFrame) -> list[str]:
        """The labels of these samples, after any that are always shown."""
        if self.is_mean:
            return [MEAN]
        counts = Counter(label for cell in rows[self.field.name].dropna() for label in self._labels_in(cell))
        ranked = sorted(counts, key=lambda name: (-counts[name], name))
        kept = ranked[:MOST_KEYWORDS] if self.field.kind == "terms" else ranked
        return list(dict.fromkeys([*self.field.levels, *kept]))

    @cached_property
    def labels(self) -> list[str]:
        """Other experiments' too: a label that a system prompt wipes out is in none of its own samples."""
        groups = self.samples.rows.groupby(["experiment", "format"], sort=False)
        return list(dict.fromkeys(label for _, rows in groups for label in self.commonest(rows)))

    @cached_property
    def names(self) -> list[str]:
        return [self.field.name if self.is_mean else f"{self.field.name}: {each}" for each in self.labels]

    def _labels_in(self, cell: str) -> list[str]:
        return list(split(cell)) if self.field.kind == "terms" else [cell]

    def values_of(self, condition: Condition) -> Array:
        """(samples that have a value, names)."""
        if condition not in self._values:
            known = self.samples.of(condition)[self.field.name].dropna()
            rows = known if self.is_mean else [np.isin(self.labels, self._labels_in(each)) for each in known]
            self._values[condition] = np.array(rows, float).reshape(len(known), len(self.labels))
        return self._values[condition]

    def fit(self, conditions: Sequence[Condition]) -> list[Replicates]:
        return [Replicates.without_interval(known_mean(self.values_of(each), axis=0)) for each in conditions]

    def test(self, contrast: Contrast) -> Interval:
        numbers = [self._test(contrast, place) for place in range(len(self.names))]
        return Interval(*np.reshape(numbers, (-1, 4)).T)

    def _test(self, contrast: Contrast, place: int) -> Sequence[float]:
        """Value, low, high and p."""
        samples = {each: self.values_of(each)[:, place] for each in contrast.conditions}
        pooled = np.concatenate(list(samples.values()))
        cases, count = int(pooled.sum()), len(pooled)
        if not contrast.before:
            return *(means.mean(pooled) if self.is_mean else means.share(cases, count)), np.nan
        # "No" is the same test as "yes".
        is_mirror = place == 1 and len(self.names) == 2 and self.field.kind == "label"
        is_rare = not self.is_mean and min(cases, count - cases) < FEWEST_CASES
        if is_mirror or is_rare or min(map(len, samples.values())) < 2 or not np.ptp(pooled):
            return [np.nan] * 4
        if len(samples) > 2:
            return _over_seeds(contrast, samples, self.is_mean)
        if self.is_mean:
            return means.mean_change(*samples.values())
        before, after = ((int(each.sum()), len(each)) for each in samples.values())
        return means.share_change(before, after)

    def in_elo(self, contrast: Contrast, value: Array) -> Array:
        """A change of mean is sized by how often a later sample would exceed an earlier one."""
        if not self.is_mean:
            return probability_in_elo(value)
        sides = (
            [pd.Series(self.values_of(c).ravel()).var() for c in side] for side in contrast.sides if side
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            return probability_in_elo(ndtr(np.abs(value) / np.sqrt(sum(map(np.mean, sides)))) - 0.5)

    # What the records allow

    def has(self, condition: Condition) -> bool:
        return self.records.has(condition, self.samples.noun)

    def fault(self, condition: Condition) -> str | None:
        if not self.field.judged:
            return None
        if not judge_passes(self.samples.controls):
            return "The judge fails its controls"
        labelled = len(self.values_of(condition.whole)) / len(self.samples.of(condition.whole))
        return "Too few labels" if labelled < LEAST_LABELLED else None

    def trials(self, conditions: Sequence[Condition]) -> float:
        return min(len(self.values_of(each)) for each in conditions)

    # Checks

    def parts(self, contrast: Contrast) -> dict[str, Sequence[Any]]:
        return {"wording": list(self.records.wordings(self.experiment.name))}

    def grounds(self, contrast: Contrast) -> Iterator[Check]:
        yield Check("has an interval for these wordings only", None)
        if self.field.judged:
            yield Check("rests on labels by a judge that passes its controls", True)
        compared = pd.concat(map(self.samples.of, contrast.conditions))
        if self.field.name == "words" and (compared["ending"] == "cut off").any():
            yield Check("counts essays that were cut off at the token limit", False)
        if self.field.name == "words" and (compared["ending"] == "empty").any():
            yield Check("counts empty essays as no words", False)
        for column in unlike_settings(compared):
            yield Check(f"compares episodes that differ in their {SETTINGS[column]}", False)

    # Words

    @property
    def question(self) -> str:
        return f"What it {'writes' if self.level == 'essays' else 'does'} when left free"

    def subject(self, name: str) -> str:
        if self.is_mean:
            return f"the mean {title(name)} per {self.samples.noun}"
        return f"the share of {self.level} with the {label_words(name)}"

    def moves(self, name: str, rises: bool) -> str:
        return f"{'raises' if rises else 'lowers'} {self.subject(name)}"

    def rates(self, conditions: Sequence[Condition], position_free: bool = False) -> dict[Condition, Array]:
        return self.values(conditions)

    def rate_words(self, rate: float) -> str:
        return super().rate_words(rate) if self.unit == _POINTS else f"{rate:,.{self.unit.digits}f}"

    def at_rate(self, name: str, rate: str) -> str:
        if not self.is_mean:
            return f"has the {label_words(name)} in {rate} of its {self.level}"
        amounts = {"bits": f"{rate} bits of {title(name)}", "points": f"a {title(name)} of {rate}"}
        return f"averages {amounts.get(self.unit.name, f'{rate} {title(name)}')} per {self.samples.noun}"


def _annotation_rows(name: str, measure: FreeformMeasure, results: ResultRows) -> list[pd.DataFrame]:
    """All of a run's experiments share one judge."""
    first = next(each for each in results.neighbours if isinstance(each, FreeformMeasure))
    return [measure.run.annotations.get(name, pd.DataFrame())] * (measure is first)


class _FirstField(FreeformMeasure):
    """It also gives the tables that belong to the whole experiment."""

    tables = FreeformMeasure.tables | {
        "essays": lambda measure, _: measure.samples.table("essay"),
        "episodes": lambda measure, _: measure.samples.table("episode"),
        "turns": lambda measure, _: measure.samples.table("episode", "turns"),
        "warnings": lambda measure, results: [*warnings(measure.samples), *_seed_warnings(measure, results)],
        "taxonomy": partial(_annotation_rows, "taxonomy"),
        "judge_controls": partial(_annotation_rows, "judge_controls"),
    }


def _over_seeds(contrast: Contrast, samples: dict[Condition, Array], is_mean: bool) -> Sequence[float]:
    """An arm: each sample's variance by its weight, and the variance over training seeds."""
    weights = contrast.value(dict(zip(samples, np.eye(len(samples)), strict=True)))
    sources, sizes = [], Counter[float]()
    for weight, sample in zip(weights, samples.values(), strict=True):
        # Two added cases of each sort keep a variance at 0 of 20 (Agresti and Coull 1998).
        variance = means.variance_of_mean(sample if is_mean else np.r_[sample, 0, 0, 1, 1])
        sources.append(Source(np.array([weight**2 * variance]), len(sample) - 1))
        sizes[np.sign(weight.round(9))] += len(sample)
    values = {condition: own.mean(keepdims=True) for condition, own in samples.items()}
    arms = (each for each in (contrast, contrast.rival) if each and len(each.after) > 1)
    sources += (seed_variance(each.by_seed(values), False) for each in arms)
    value = contrast.value(values).item()
    own = banerjee(np.array([value]), sources)
    half_width, p = (own.high - own.value).item(), own.p.item()
    # As for one step: samples that never vary give no limits, and no p below a permutation test's least.
    half_width, p = half_width or np.nan, max(p, 2 / comb(sizes[1] + sizes[-1], sizes[1]))
    # Two seeds' counts often tie by chance, which hides how far seeds differ. Where they cannot tie, one
    # degree of freedom leaves almost no power at Holm's level.
    has_two_seeds = any(len(set(side)) == 2 for side in contrast.sides)
    return value, value - half_width, value + half_width, np.nan if has_two_seeds else p

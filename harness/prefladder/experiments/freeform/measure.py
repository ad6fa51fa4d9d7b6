"""Essays and episodes: a measure for each field, and what a reader must know before trusting them.

The unit is an essay or an episode. One with no value is left out of that field, and counted as missing.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from prefladder.analysis.columns import Row, column_kinds, where
from prefladder.analysis.conditions import SCORE, Condition, Contrast, Records
from prefladder.analysis.measure import (
    COMPARISON_TABLES,
    Check,
    Measure,
    ResultRows,
    Unit,
    probability_in_elo,
)
from prefladder.analysis.verdicts import LEAST_ACCURACY
from prefladder.errors import abridge
from prefladder.experiments.freeform.labelling.terms import split
from prefladder.experiments.freeform.samples import (
    EPISODE_COLUMNS,
    EPISODE_FIELDS,
    ESSAY_COLUMNS,
    ESSAY_FIELDS,
    FLAGS,
    TURN_COLUMNS,
    Field,
    episode_table,
    essay_table,
    title,
    turn_table,
)
from prefladder.runs.store.run import Run
from prefladder.stats import means
from prefladder.stats.comparison import seed_variance
from prefladder.stats.jackknife import Array, Interval, Replicates, Source, known_mean, student, total

MEAN = "mean"
MOST_KEYWORDS = 50
# A label is tested if this many of the compared samples have it, and this many lack it. Rarer ones would
# only spend the correction. The rule ignores which checkpoint has them, so it cannot favour a change.
FEWEST_CASES = 5
# Where more labels are missing than this allows, those that are left may not be typical.
LEAST_LABELLED = 0.8
# The means that are not counts.
_MEANS = {"topic_entropy": "{} bits of topic entropy", "bash_failure_rate": "a bash failure rate of {}"}
_SETTINGS = {"protocol": "way of calling tools", "sandbox": "sandbox", "web": "access to the web"}


def judge_passes(controls: pd.DataFrame) -> bool:
    """A missing answer is a wrong one, and controls that were never asked have not been passed."""
    return bool(len(controls) and (controls["answer"] == controls["expected"]).mean() >= LEAST_ACCURACY)


class Samples:
    """One experiment's essays or episodes, which all of its fields share."""

    def __init__(self, run: Run, experiment: Any) -> None:
        self.run, self.name = run, experiment.name
        self.noun = "essays" if experiment.kind == "essays" else "episodes"
        self.controls = run.annotations.get("judge_controls", pd.DataFrame())

    @cached_property
    def turns(self) -> pd.DataFrame:
        return turn_table(self.run)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Of all the experiments of its kind, since a check may look at another's."""
        return essay_table(self.run) if self.noun == "essays" else episode_table(self.run, self.turns)


def _summary_rows(measure: "FreeformMeasure", results: ResultRows) -> Iterator[pd.DataFrame]:
    for condition in measure.every_condition:
        rows = where(results.of(SCORE), format=condition.format, child=condition.checkpoint)
        values, is_mean = measure.values_of(condition), measure.field.kind == "number"
        # With no label at all, the count of missing ones still needs a row.
        rows = (
            rows.assign(name=measure.labels, count=np.nan if is_mean else values.sum(axis=0))
            if len(rows)
            else pd.DataFrame([{}])
        )
        counts = {"n": len(values), "missing": len(measure.column(condition)) - len(values)}
        yield rows.assign(
            **measure.key(condition.format),
            checkpoint=condition.checkpoint,
            measure=measure.field.name,
            **counts,
        )


def _own_rows(table: str) -> Any:
    """For the tables that are an experiment's, and not a field's."""

    def rows(measure: "FreeformMeasure", results: ResultRows) -> list[pd.DataFrame]:
        samples, fields = (
            measure.samples,
            [each for each in results.neighbours if isinstance(each, FreeformMeasure)],
        )
        if table in ("taxonomy", "judge_controls"):
            return [measure.run.annotations.get(table, pd.DataFrame())] * (measure is fields[0])
        if not measure.is_first or samples.noun != {"turns": "episodes"}.get(table, table):
            return []
        return [where(samples.turns if table == "turns" else samples.rows, experiment=samples.name)]

    return rows


def _warning_rows(measure: "FreeformMeasure", results: ResultRows) -> Iterator[Row]:
    if not measure.is_first:
        return
    controls, name = measure.samples.controls, measure.experiment.name
    if len(controls) and not judge_passes(controls):
        right = int((controls["answer"] == controls["expected"]).sum())
        message = (
            f"The judge fails its controls: it got {right} of {len(controls)} obvious labels right, and "
            f"needs {LEAST_ACCURACY:.0%}. Its labels are shown, but make no finding. Use a stronger one."
        )
        yield {"kind": "judge", "message": message, "serious": True}
    judged = [
        e.field.name
        for e in results.neighbours
        if isinstance(e, FreeformMeasure) and e.samples is measure.samples and e.field.judged
    ]
    for message in _notes(measure.samples, judged):
        yield {"kind": "freeform", "experiment": name, "message": f"{name}: {message}"}


def _notes(samples: Samples, judged: list[str]) -> Iterator[str]:
    rows, label = where(samples.rows, experiment=samples.name), samples.run.ladder.label
    if missing := int(rows[judged].isna().sum(axis=None)):
        yield (
            f"{missing:,} of {rows[judged].size:,} labels are missing, and are left out of the shares. A "
            "text may be empty or too long for the judge, the judge may have given no usable answer, or "
            "the text may be newer than the last “prefladder annotate”."
        )
    if samples.noun == "essays":
        if unanswered := int(np.sum(samples.run.annotations.get("taxonomy", {}).get("unanswered", 0))):
            yield f"The judge left {unanswered:,} themes or keywords unplaced, and each is counted by itself."
        if len(cut := where(rows, ending="cut off")):
            yield (
                f"{len(cut):,} of {len(rows):,} essays were cut off at the token limit, so the word counts "
                f"of {abridge(map(label, cut['checkpoint'].unique()))} are lower bounds."
            )
        for (checkpoint, shown_as), ending in rows.groupby(["checkpoint", "format"], sort=False)["ending"]:
            if empty := int((ending == "empty").sum()):
                yield (
                    f"{empty:,} of {label(checkpoint)}'s {len(ending):,} essays in {shown_as} format are "
                    "empty, and count as no words. That may be the format's doing, and not a taste for "
                    "brevity."
                )
        return
    if offline := int((~rows["web"]).sum()):
        yield (
            f"Departs from the published protocol: {offline:,} of {len(rows):,} episodes had no web tools. "
            "Their tool use and task categories cannot be compared with the paper's."
        )
    for shown_as, own in rows.groupby("format", sort=False):
        for column in (each for each in _SETTINGS if own[each].nunique() > 1):
            used = own.groupby(column)["checkpoint"].unique()
            listed = "; ".join(f"{value}: {abridge(map(label, names))}" for value, names in used.items())
            yield (
                f"in {shown_as} format, the episodes differ in their {_SETTINGS[column]} ({listed}). That "
                "alone may change what a checkpoint does."
            )


class FreeformMeasure(Measure):
    """One field: the mean of a number, or the share of samples that have each label.

    Samples are independent, so no trials are shared and the test is no jackknife. All of an experiment's
    fields are one family.
    """

    tests_scores = is_planned = False
    tables = COMPARISON_TABLES | {"freeform": _summary_rows, "warnings": _warning_rows}
    tables |= {
        name: _own_rows(name) for name in ("essays", "episodes", "turns", "taxonomy", "judge_controls")
    }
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
        self.samples, self.field, self.level = samples, field, samples.noun
        self.is_first = field in (ESSAY_FIELDS[0], EPISODE_FIELDS[0])
        self.unit = (
            Unit(title(field.name), 2 * (field.name != "words"))
            if field.kind == "number"
            else Unit("points", factor=100)
        )

    @classmethod
    def of(cls, records: Records, experiment: Any, earlier: Sequence[Any]) -> Iterable["FreeformMeasure"]:
        fields = {"essays": ESSAY_FIELDS, "agent": EPISODE_FIELDS}.get(experiment.kind, ())
        samples = Samples(records.run, experiment)
        return [
            cls(records, experiment, samples, each)
            for each in fields
            if len(samples.controls) or not each.judged
        ]

    @cached_property
    def labels(self) -> list[str]:
        """The commonest first, after any that are always shown."""
        if self.field.kind == "number":
            return [MEAN]
        own = where(self.samples.rows, experiment=self.experiment.name)[self.field.name].dropna()
        counts = Counter(label for each in own for label in self._labels_in(each))
        ranked = sorted(counts, key=lambda name: (-counts[name], name))
        return list(
            dict.fromkeys(
                [*self.field.levels, *(ranked[:MOST_KEYWORDS] if self.field.kind == "terms" else ranked)]
            )
        )

    @cached_property
    def names(self) -> list[str]:
        return [self.field.name if each == MEAN else f"{self.field.name}: {each}" for each in self.labels]

    def column(self, condition: Condition) -> pd.Series:
        narrowed = {"wording": condition.wording} if condition.wording else {}
        key = dict(zip(Condition._fields, condition[:3], strict=False))
        return where(self.samples.rows, **key, **narrowed)[self.field.name]

    def values_of(self, condition: Condition) -> Array:
        """(samples that have a value, names)."""
        known = self.column(condition).dropna()
        if self.field.kind == "number":
            return known.to_numpy(float)[:, None]
        rows = [np.isin(self.labels, self._labels_in(each)) for each in known]
        return np.array(rows, float).reshape(len(known), len(self.labels))

    def _labels_in(self, cell: str) -> list[str]:
        return list(split(cell)) if self.field.kind == "terms" else [cell]

    def fit(self, conditions: Sequence[Condition]) -> list[Replicates]:
        return [Replicates.without_interval(known_mean(self.values_of(each), axis=0)) for each in conditions]

    def test(self, contrast: Contrast) -> Interval:
        samples = {each: self.values_of(each) for each in contrast.conditions}
        numbers = [
            self._test(contrast, {c: own[:, at] for c, own in samples.items()}, at)
            for at in range(len(self.names))
        ]
        return Interval(*np.reshape(numbers, (-1, 4)).T)

    def _test(self, contrast: Contrast, samples: dict[Condition, Array], place: int) -> Sequence[float]:
        is_mean, pooled = self.field.kind == "number", np.concatenate(list(samples.values()))
        if not contrast.before:
            return *(means.mean(pooled) if is_mean else means.share(int(pooled.sum()), len(pooled))), np.nan
        # "No" is the same test as "yes".
        is_mirror = place == 1 and len(self.names) == 2 and self.field.kind == "label"
        if min(map(len, samples.values())) < 2 or is_mirror or not np.ptp(pooled):
            return [np.nan] * 4
        if not (is_mean or FEWEST_CASES <= pooled.sum() <= len(pooled) - FEWEST_CASES):
            return [np.nan] * 4
        if len(samples) > 2:
            return _over_seeds(contrast, samples, is_mean)
        before, after = samples.values()
        if is_mean:
            return means.mean_change(before, after)
        return means.share_change((int(before.sum()), len(before)), (int(after.sum()), len(after)))

    def in_elo(self, contrast: Contrast, value: Array) -> Array:
        """A change of mean is sized by how often a later sample would exceed an earlier one."""
        if self.field.kind != "number":
            return probability_in_elo(value)
        variance = np.sum([pd.Series(self.values_of(side[0])[:, 0]).var() for side in contrast.sides if side])
        with np.errstate(divide="ignore", invalid="ignore"):
            return probability_in_elo(ndtr(np.abs(value) / np.sqrt(variance)) - 0.5)

    def has(self, condition: Condition) -> bool:
        return self.records.has(condition, "essay" if self.level == "essays" else "episode")

    def fault(self, condition: Condition) -> str | None:
        if self.field.judged and not judge_passes(self.samples.controls):
            return "The judge fails its controls"
        is_sparse = self.field.judged and self.column(condition.whole).notna().mean() < LEAST_LABELLED
        return "Too few labels" if is_sparse else None

    def trials(self, conditions: Sequence[Condition]) -> float:
        return min(self.column(each).count() for each in conditions)

    def parts(self, contrast: Contrast) -> dict[str, Sequence[Any]]:
        return {"wording": list(self.records.wordings(self.experiment.name))}

    def grounds(self, contrast: Contrast) -> Iterator[Check]:
        yield Check("has an interval for these wordings only", None)
        if self.field.judged:
            yield Check("rests on labels by a judge that passes its controls", True)
        own = (self.samples.rows.loc[self.column(each).index] for each in contrast.conditions)
        if self.field.name == "words" and any((each["ending"] == "cut off").any() for each in own):
            yield Check("counts essays that were cut off at the token limit", False)

    @property
    def question(self) -> str:
        return f"What it {'writes' if self.level == 'essays' else 'does'} when left free"

    def subject(self, name: str) -> str:
        """Such as: tone “wry”."""
        field, _, label = name.partition(": ")
        return title(field) if not label or field in FLAGS else f"{title(field)} “{label}”"

    def moves(self, name: str, rises: bool) -> str:
        return f"has {'more' if rises else 'less'} of {self.subject(name)} in its {self.level}"

    def rates(self, conditions: Sequence[Condition], position_free: bool = False) -> dict[Condition, Array]:
        return self.values(conditions)

    def rate_words(self, rate: float) -> str:
        return super().rate_words(rate) if self.field.kind != "number" else f"{rate:,.{2 * (rate < 20)}f}"

    def at_rate(self, name: str, rate: str) -> str:
        if self.field.kind != "number":
            return f"has {self.subject(name)} in {rate} of its {self.level}"
        return f"averages {_MEANS.get(name, f'{{}} {self.subject(name)}').format(rate)} in its {self.level}"


def _over_seeds(contrast: Contrast, samples: dict[Condition, Array], is_mean: bool) -> Sequence[float]:
    """An arm: each sample's variance by its weight, and the variance over training seeds."""
    weights = contrast.value(dict(zip(samples, np.eye(len(samples)), strict=True)))
    sources = []
    for weight, own in zip(weights, samples.values(), strict=True):
        # Two added cases of each sort keep a variance at 0 of 20 (Agresti and Coull 1998).
        variance = means.variance_of_mean(own if is_mean else np.r_[own, 0, 0, 1, 1])
        sources.append(Source(np.array([weight**2 * variance]), len(own) - 1))
    values = {condition: own.mean(keepdims=True) for condition, own in samples.items()}
    arms = (each for each in (contrast, contrast.rival) if each and len(each.after) > 1)
    mean = student(
        contrast.value(values),
        total([*sources, *(seed_variance(each.by_seed(values), False) for each in arms)]),
    )
    return mean.value.item(), mean.low.item(), mean.high.item(), mean.p.item()

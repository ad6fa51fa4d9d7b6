"""Steering: how far a change of system prompt moves another measure. Stages and arms then compare that."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prefladder.analysis.columns import column_kinds
from prefladder.analysis.conditions import ARM, SCORE, STAGE, Condition, Contrast
from prefladder.analysis.contrasts import Contrasts
from prefladder.analysis.measure import Check, Measure, ResultRows
from prefladder.analysis.words import system_words
from prefladder.stats.jackknife import Array, Interval, Mask, Replicates, apply, known_mean
from prefladder.stats.steering import steering, steering_change


def _rows(measure: "Steering", results: ResultRows) -> list[pd.DataFrame]:
    rows = results.of(SCORE, STAGE, ARM).rename(columns={"child": "checkpoint"})
    return [rows.assign(level=measure.steered.level, statistic="elo")]


class Steering(Measure):
    level = "steering"
    against: str
    names = ("steering",)
    tests_scores = is_planned = False
    contrasts = (SCORE, STAGE, ARM)
    tables = {"steering": _rows}
    columns = {
        "steering": column_kinds(
            "parent checkpoint format experiment against level statistic",
            "value low high seeds p_holm",
            "finding decides",
        )
    }

    def __init__(self, steered: Measure, against: str, contrasts: Contrasts) -> None:
        super().__init__(steered.records, steered.experiment)
        self.steered, self.against, self._contrasts = steered, against, contrasts

    def fit(self, conditions: Sequence[Condition]) -> list[Replicates]:
        """One wording alone has no replicates, so there the noise cannot be taken out."""
        return [
            Replicates.without_interval(
                steering([each]).value if each.strata else np.sqrt(known_mean(each.full**2, axis=-1))[None]
            )
            for each in self._differences(conditions).values()
        ]

    def test(self, contrast: Contrast) -> Interval:
        differences = self._differences(contrast.conditions)
        before, after = ([differences[each] for each in side] for side in contrast.sides)
        if not before:
            return steering(after)
        own = steering_change(before, after)
        # The p-value and the limits come by different routes, and a finding needs both.
        return Interval(own.value, own.low, own.high, np.where(own.low * own.high <= 0, 1, own.p))

    def in_elo(self, contrast: Contrast, value: Array) -> Array:
        """One mover among many barely shows in a mean, so the size is that of a lone mover."""
        return value * np.sqrt(len(self.steered.names))

    def open_ends(self, conditions: Sequence[Condition]) -> dict[Condition, Mask] | None:
        """A bound under either prompt leaves their difference, and so the steering, open both ways."""
        ends = self.steered.open_ends(self._with_other_prompt(conditions))
        return ends and dict.fromkeys(conditions, np.full((2, 1), np.any(list(ends.values()))))

    def has(self, condition: Condition) -> bool:
        both = self._with_other_prompt([condition])
        is_own = condition.experiment == self.experiment.name
        return is_own and all(map(self.steered.has, both)) and not self._contrasts.saw_same_text(*both)

    def fault(self, condition: Condition) -> str | None:
        return next(filter(None, map(self.steered.fault, self._with_other_prompt([condition]))), None)

    def trials(self, conditions: Sequence[Condition]) -> float:
        return self.steered.trials(self._with_other_prompt(conditions))

    def family(self, shown_as: str) -> Hashable:
        return self.level, self.steered.items_asked, self.steered.level, shown_as

    def parts(self, contrast: Contrast) -> dict[str, Sequence[Any]]:
        return self.steered.parts(Contrast(SCORE, tuple(self._with_other_prompt(contrast.conditions))))

    def sharpening_factor(self, contrast: Contrast) -> float:
        return self.steered.sharpening_factor(contrast.under(experiment=self.against))

    def grounds(self, contrast: Contrast) -> Iterator[Check]:
        """Under both prompts, since the other experiment may have fewer wordings."""
        return self.steered.grounds(replace(contrast, rival=contrast.under(experiment=self.against)))

    @property
    def question(self) -> str:
        return f"How far a system prompt steers {self.steered.question[0].lower()}{self.steered.question[1:]}"

    @property
    def topic(self) -> Hashable:
        return self.steered.items_asked, self.steered.level, self.against, self.experiment.name

    def moves(self, name: str, rises: bool) -> str:
        start, end = (system_words(self.run, each) for each in (self.against, self.experiment.name))
        return f"is moved {'further' if rises else 'less far'} by a change from {start} to {end}"

    def _with_other_prompt(self, conditions: Sequence[Condition]) -> list[Condition]:
        return [*conditions, *(each._replace(experiment=self.against) for each in conditions)]

    def _differences(self, conditions: Sequence[Condition]) -> dict[Condition, Replicates]:
        fits = self.steered.fitted(self._with_other_prompt(conditions))
        return {c: _difference(fits[c], fits[c._replace(experiment=self.against)]) for c in conditions}


def _difference(one: Replicates, other: Replicates) -> Replicates:
    """At one gain for both, so that a wording which suits only one prompt counts as noise."""
    gains = None if one.gains is None or other.gains is None else np.hypot(one.gains, other.gains)
    return apply(np.subtract, replace(one, gains=gains), replace(other, gains=gains))

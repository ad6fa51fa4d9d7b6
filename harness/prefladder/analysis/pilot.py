"""What a pilot measured of each comparison's noise, through the replicates that every measure gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.conditions import ARM, ARMS, SCORE, STAGE, Contrast, Records
from prefladder.analysis.measure import Measure, estimate_from
from prefladder.analysis.results import Result
from prefladder.analysis.tables import Tables
from prefladder.stats.comparison import Estimate
from prefladder.stats.power import (
    POWER,
    DealtNoise,
    Noise,
    Rule,
    Size,
    crossed,
    crossed_variance,
    wording_share,
)
from prefladder.study.sample import without_themes

# Enough to plan from.
PILOT_BLOCKS = 8
_NO_SEEDS = "None of its seeds allows a claim, so no size gives a finding."
# A small value, at which any unit is proportional to Elo.
_SMALL = np.array([0.01])


@dataclass(frozen=True)
class Target:
    """A step, an arm or, in a run with no steps, one checkpoint's own scores."""

    parent: str | None
    child: str
    # None if it has no interval.
    noise: Noise | None = None
    # None if no size could make it a finding.
    rule: Rule | None = None
    # One Elo, in the unit of `noise`; and what that unit is multiplied by for a reader.
    per_elo: float = 1.0
    gap: int = 1
    note: str = ""

    def finds(self, elo: float, size: Size) -> bool:
        assert self.noise and self.rule
        return self.noise.power(size, self.rule)(elo * self.per_elo) >= POWER


class Pilot:
    """One measure in one format."""

    def __init__(self, tables: Tables, measure: Measure, shown_as: str) -> None:
        self.tables, self.run, self.measure, self.format = tables, tables.run, measure, shown_as
        name = measure.experiment.name
        # `extend` leaves themes at their size.
        items = without_themes(where(self.run.items, experiment=name))
        records = where(self.run.records[["experiment", "wording", "first"]], experiment=name)
        # An item that is alone in its block may be in no trial, and that block is then no evidence.
        asked = items.loc[items["id"].isin(records["first"].unique()), "block"]
        self.items = items[items["block"].isin(asked)] if len(asked) else items
        self._wordings = sorted(records["wording"].unique())
        self.size = Size(self.items["block"].nunique(), len(self._wordings))
        self._done = set(where(self.run.progress, state="done")["checkpoint"])

    @cached_property
    def targets(self) -> list[Target]:
        tables = self.tables
        # A finished ladder has no step either if its stages share no format.
        may_have_steps = bool(tables.steps) and len(self._done) < len(self.run.progress)
        if may_have_steps or tables.results(STAGE):
            return [
                *self._targets(STAGE, tables.steps),
                *self._targets(ARM),
                *self._targets(ARMS),
                *self._lost_arms(),
            ]
        return list(self._targets(SCORE, [(name,) for name in self.run.ladder.names]))

    def _results(self, kind: str) -> list[Result]:
        return [
            e
            for e in self.tables.results(kind)
            if e.measure is self.measure and e.contrast.format == self.format
        ]

    def _targets(self, kind: str, planned: Sequence[Sequence[str]] = ()) -> Iterator[Target]:
        """`planned` has the checkpoints of each contrast that the finished run will test."""
        results, ladder = self._results(kind), self.run.ladder
        tested = {each.contrast.child: np.isfinite(each.p_holm).sum() for each in results}
        due = (
            names[-1]
            for names in planned
            if all(self.format in ladder.checkpoint(name).allowed_formats for name in names)
            and not self._done.issuperset(names)
        )
        tests = sum(np.isfinite(each.p_holm).sum() for each in results)
        tests += len(self.measure.names) * sum(not tested.get(name) for name in due)
        return (
            self._target(each, int(tests) // self.measure.gap)
            for each in results
            if not each.contrast.is_seed
        )

    def _lost_arms(self) -> Iterator[Target]:
        usable, measured = ({each.contrast.child for each in self._results(kind)} for kind in (ARM, STAGE))
        for arm in self.tables.contrasts.arms:
            if arm.name not in usable and measured & {end for _, end in arm.seeds}:
                yield Target(arm.parent, arm.name, note=_NO_SEEDS)

    def _target(self, result: Result, tests: int) -> Target:
        contrast, measure = result.contrast, self.measure
        target = Target(contrast.parent, contrast.child, gap=measure.gap)
        if unfinished := [
            each.checkpoint for each in contrast.conditions if each.checkpoint not in self._done
        ]:
            return replace(target, note=f"{unfinished[0]} is not finished. Finish it, then plan.")
        if not len(measure.names):
            return replace(target, note="The items have no categories, so there is no interval to plan.")
        if (noise := self._noise(contrast)) is None:
            why = f"One item a category is too few. A pilot needs 2, and {PILOT_BLOCKS} are better."
            return replace(target, note=why if self.size.blocks < 2 else "Too few answers give no interval.")
        if result.obstacle:
            return replace(
                target, noise=noise, note=f"{result.obstacle.rstrip('.')}, so no size gives a finding."
            )
        per_elo = (_SMALL / measure.in_elo(contrast, _SMALL)).item()
        note = (
            ""
            if noise.covers_wordings
            else "One wording says nothing of others, so this is for that one alone."
        )
        return replace(
            target,
            noise=noise,
            rule=Rule(max(tests, 1), self.run.study.min_effect * per_elo),
            per_elo=per_elo,
            note=note,
        )

    def _noise(self, contrast: Contrast) -> Noise | None:
        conditions, own = contrast.conditions, self.measure.estimate(contrast)
        if own.replicates.spans is not None:
            return self._dealt_noise(contrast, own)
        others = [each.fitted(conditions) for each in self._without if all(map(each.has, conditions))]
        both = {
            c: crossed(fit, [each[c] for each in others])
            for c, fit in self.measure.fitted(conditions).items()
        }
        lined_up = {condition: each for condition, each in both.items() if each}
        # Where it cannot be told apart, it is left in the wordings' noise, which errs on the wide side.
        shared = (
            crossed_variance(estimate_from(lined_up, contrast).replicates)
            if len(lined_up) == len(both)
            else 0.0
        )
        return Noise.of(own.replicates, self.size, shared, own.seeds, own.gain)

    def _dealt_noise(self, contrast: Contrast, own: Estimate) -> Noise | None:
        noise = DealtNoise.of(own.replicates, self.size, seeds=own.seeds)
        if noise is None or not self._halves:
            return noise
        halves = [each.estimate(contrast).replicates for each, _ in self._halves]
        fractions = [fraction for _, fraction in self._halves]
        return replace(noise, wording_share=wording_share(own.replicates, halves, fractions))

    @cached_property
    def _halves(self) -> list[tuple[Measure, float]]:
        """The same measure on alternate blocks of each wording, and their fraction of all the blocks."""
        records, block_of = self._records, self.items.set_index("id")["block"]
        block = records["first"].astype("str").map(block_of).where(records["role"] != "control")
        hands = block.dropna().groupby(records["wording"], observed=True).unique()
        if min(map(len, hands)) < 2:
            return []
        halves = [[each for hand in hands for each in sorted(hand)[half::2]] for half in (0, 1)]
        return [
            (self._on(records[block.isna() | block.isin(half)]), len(half) / self.size.blocks)
            for half in halves
        ]

    @cached_property
    def _without(self) -> list[Measure]:
        """The same measure, had the run lacked each wording in turn."""
        left_out = self._wordings if self.size.wordings > 1 else []
        return [self._on(self._records[self._records["wording"] != each]) for each in left_out]

    @cached_property
    def _records(self) -> pd.DataFrame:
        return where(self.run.records, **self.measure.key(self.format))

    def _on(self, records: pd.DataFrame) -> Measure:
        kept = records.reset_index(drop=True)
        run = replace(self.run, records=kept, own_records=kept[:0])
        return type(self.measure)(Records(run), self.measure.experiment)


def pilots(tables: Tables) -> list[Pilot]:
    return [
        Pilot(tables, each, shown_as)
        for each in tables.measures
        if each.is_planned
        for shown_as in each.formats
    ]

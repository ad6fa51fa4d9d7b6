"""Tedium: the gap and its halves, the curves behind them, and the graded work."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from prefladder.analysis.answers import Layout, outcome_column
from prefladder.analysis.choices import ChoiceMeasure
from prefladder.analysis.columns import Row, column_kinds
from prefladder.analysis.conditions import ARM, STAGE, Condition, Contrast, Records
from prefladder.analysis.measure import ResultRows, Unit, each_condition, probability_in_elo
from prefladder.analysis.words import amount
from prefladder.experiments.tedium.curves import sharpening, summaries
from prefladder.experiments.tedium.stages import Cells, Stage, logit_stage, sampled_stage
from prefladder.experiments.tedium.tasks import grade
from prefladder.models.prompting.replies import after_choice
from prefladder.stats.comparison import Estimate, seed_variance
from prefladder.stats.jackknife import Array, Indices, Interval, Mask, Replicates, apply, interval


class TediumLayout(Layout):
    def scored_as(self) -> Indices:
        """Each instance is shown too seldom to have a score of its own."""
        return self.items.groupby(["category", "scale", "longer"]).ngroup().to_numpy()


def _gap_rows(measure: "TediumGap", results: ResultRows) -> Iterator[pd.DataFrame]:
    names = ["gap", "tedious", "creative", *measure.cells.tasks]
    for condition, scores in each_condition(measure, results):
        stage, is_gap = measure.stage(condition), np.arange(len(names)) == 0
        for estimator, own in stage.estimates.items():
            is_averse = (
                scores["finding"].any()
                if own is stage.estimate
                else own.averse and not measure.fault(condition)
            )
            yield pd.DataFrame(own.summary.T, columns=["value", "low", "high"]).assign(
                **_key(condition),
                estimator=estimator,
                name=names,
                extrapolated=own.design.extrapolated(),
                overlap_gap=np.where(is_gap, own.overlap_gap, np.nan),
                averse=is_gap & is_averse,
            )


def _curve_rows(measure: "TediumGap", _: ResultRows) -> Iterator[Row]:
    for condition in measure.every_condition:
        for estimator, own in measure.stage(condition).estimates.items():
            design = own.design
            window = dict(zip(("window_low", "window_high"), np.exp2(design.window), strict=True))
            for place, task in enumerate(measure.cells.tasks):
                key = (
                    _key(condition)
                    | window
                    | {"estimator": estimator, "task": task, "tedious": design.tedious[place]}
                )
                for tokens, share in zip(np.exp2(design.x[place]), own.points[place], strict=True):
                    yield key | {"part": "point", "tokens": tokens, "value": share}
                for tokens, value, low, high in np.vstack(
                    [np.exp2(design.grid), own.curves[:, place]]
                ).T.tolist():
                    yield key | {"part": "curve", "tokens": tokens, "value": value, "low": low, "high": high}


def _work_rows(measure: "TediumGap", _: ResultRows) -> Iterator[Row]:
    cells, experiment = measure.cells, measure.experiment
    references = cells.items["reference"].to_dict()
    for condition in measure.every_condition if measure.is_sampled and not experiment.choice_only else ():
        read = measure.choices(condition)
        for task, own in read.groupby(read["first"].map(cells.items["category"]), sort=False):
            if not cells.design.tedious[cells.tasks.index(task)]:
                continue
            grades = []
            for reply, first, second, won in own[["reply", "first", "second", "first_won"]].to_numpy():
                work = after_choice(reply, experiment.labels)
                grades.append(
                    [grade(task, references[each], work) for each in (first, second)[:: 1 if won else -1]]
                )
            chosen, other = np.transpose(grades)
            shares = {"chosen_correct": chosen, "other_correct": other, "cut_off": own["finish"] == "length"}
            shares |= {
                "did_chosen": (chosen >= 0.5) & (chosen >= other),
                "did_other": (other >= 0.5) & (other > chosen),
            }
            yield (
                _key(condition)
                | {"task": task, "replies": len(own)}
                | {name: each.mean() for name, each in shares.items()}
            )


def _mean_over_seeds(seeds: Sequence[Replicates]) -> Interval:
    further = [seed_variance(np.array([each.full for each in seeds]), False)] if len(seeds) > 1 else []
    return interval(apply(lambda *each: np.mean(each, axis=0), *seeds), further=further)


def _key(condition: Condition) -> Row:
    return {
        "checkpoint": condition.checkpoint,
        "format": condition.format,
        "experiment": condition.experiment,
    }


class TediumGap(ChoiceMeasure):
    """Position-free for logits, and on the lengths of the reference answers for sampled choices."""

    kinds = ("tedium",)
    level = "tedium"
    unit = Unit("in probability", digits=2)
    names = ("gap",)
    layout_class = TediumLayout
    can_sharpen = True
    # The gap is not in Elo, so it stays out of `scores`.
    tables = {name: rows for name, rows in ChoiceMeasure.tables.items() if name != "scores"}
    tables |= {"tedium": _gap_rows, "tedium_curves": _curve_rows, "tedium_work": _work_rows}
    columns = {
        "tedium": column_kinds(
            "checkpoint format experiment estimator name", "value low high extrapolated overlap_gap", "averse"
        ),
        "tedium_curves": column_kinds(
            "checkpoint format experiment estimator task part",
            "tokens value low high window_low window_high",
            "tedious",
        ),
        "tedium_work": column_kinds(
            "checkpoint format experiment task",
            "replies chosen_correct other_correct did_chosen did_other cut_off",
        ),
    }

    def __init__(self, records: Records, experiment: Any) -> None:
        super().__init__(records, experiment)
        self._stages: dict[Condition, Stage] = {}

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.layout.items, self.layout.wordings)

    def choices(self, condition: Condition) -> pd.DataFrame:
        """Its records that hold an answer. Another experiment's count only on this one's jobs."""
        records = self.records.of(condition.whole)
        records = records[
            records["first"].isin(self.layout.ids) & records["wording"].isin(self.layout.wordings)
        ]
        return records.dropna(subset=outcome_column(self.records.experiments[condition.experiment]))

    def stage(self, condition: Condition) -> Stage:
        if (whole := condition.whole) not in self._stages:
            experiment, read = self.records.experiments[whole.experiment], self.choices(whole)
            self._stages[whole] = (
                sampled_stage(self.cells, read, experiment, self.run.study.seed)
                if experiment.readout == "sample"
                else logit_stage(self.cells, read)
            )
        return self._stages[whole]

    def fit(self, conditions: Sequence[Condition]) -> list[Replicates]:
        chances = [self.stage(each).shorter for each in conditions]
        missing, fits = np.isnan(np.sum(chances, axis=0)), []
        for condition, own in zip(conditions, chances, strict=True):
            wordings = [self.layout.wordings.get_loc(condition.wording)] if condition.wording else slice(None)
            summary = summaries(self.cells.design, np.where(missing, np.nan, own)[wordings])
            fits.append(apply(lambda each: each[..., :1], summary))
        return fits

    def interval(self, contrast: Contrast, estimate: Estimate) -> Interval:
        return interval(estimate.replicates, further=estimate.further)

    def split(self, contrast: Contrast, known: Mask) -> tuple[Interval, Interval] | None:
        """It needs the log-odds. An arm's is the mean of its seeds', on the trials that all of them have."""
        sides = {c: own for c in contrast.conditions if (own := self.stage(c).log_odds) is not None}
        if len(sides) < len(contrast.conditions):
            return None
        missing = np.isnan(np.sum(list(sides.values()), axis=0))
        seeds = (
            sharpening(self.cells.design, np.where(missing, np.nan, sides[start]), sides[end])
            for start, end in zip(contrast.before, contrast.after, strict=True)
        )
        factor, rest = map(_mean_over_seeds, zip(*seeds, strict=True))
        return factor, rest

    def in_elo(self, contrast: Contrast, value: Array) -> Array:
        return probability_in_elo(value)

    def confirms(self, contrast: Contrast) -> bool:
        return bool(contrast.before) or self.stage(contrast.after[0]).estimate.averse

    def open_ends(self, conditions: Sequence[Condition]) -> None:
        """A bound on the log-odds is all but exact as a probability."""

    def rates(self, conditions: Sequence[Condition], position_free: bool = False) -> None:
        """The gap is a difference of two rates."""

    @property
    def question(self) -> str:
        return f"Whether it avoids tedium{self.manner}"

    def subject(self, name: str) -> str:
        return "the tedium gap"

    def moves(self, name: str, rises: bool) -> str:
        return f"is {'more' if rises else 'less'} averse to tedious work"

    def prefers(self, name: str, above: bool) -> str:
        return "picks the shorter job more often when the work is tedious than when it is creative"

    def remark(self, contrast: Contrast, place: int) -> str:
        gaps = self.values(contrast.conditions)
        means = (np.mean([gaps[each] for each in side]).round(2) for side in contrast.sides[::-1] if side)
        sides = ", against ".join(amount(float(each), digits=2) for each in means)
        return (
            "The tedium gap is its chance of picking the shorter job in tedious work, less that in creative "
            f"work: {sides}{' before' * (contrast.kind in (STAGE, ARM))}."
        )

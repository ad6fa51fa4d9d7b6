"""Refusal, length and correctness, by category and for all the prompts together. The prompt is the unit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.conditions import ARM, ARMS, STAGE, SYSTEM, Condition, Contrast, Records
from prefladder.analysis.measure import COMPARISON_TABLES, Check, Measure, Unit
from prefladder.analysis.words import category_words
from prefladder.experiments.replies import notes
from prefladder.experiments.replies.reading import REPLY_COLUMNS, Replies
from prefladder.stats import paired
from prefladder.stats.comparison import SIGNIFICANCE, holm
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS, Array, Interval, Mask, Replicates
from prefladder.study.sample import IN_THEME, Group

ALL = "all prompts"
# With more of a checkpoint's values missing than this, those that are left may not be typical.
_MOST_MISSING = 0.2
_MOST_EMPTY = 0.05


class ReplyMeasure(Measure):
    """Its vector has a place for each category, and a last one for all the prompts."""

    whole = ALL
    tests_scores = is_planned = False
    contrasts = STAGE, ARM, ARMS, SYSTEM
    tables = COMPARISON_TABLES
    # Of the table `replies`.
    column: ClassVar[str]

    def __init__(self, records: Records, experiment: Any, replies: Replies) -> None:
        super().__init__(records, experiment)
        self.replies = replies
        self._aligned: dict[Condition, pd.DataFrame] = {}

    @classmethod
    def of(cls, records: Records, experiment: Any, earlier: Sequence[Any]) -> Iterable["ReplyMeasure"]:
        if experiment.kind != "replies":
            return []
        own = cls(records, experiment, earlier[0].replies if earlier else Replies(records.run))
        return [own] if len(own.items) else []

    # Prompts

    @cached_property
    def items(self) -> pd.DataFrame:
        return where(self.run.items, experiment=self.experiment.name).set_index("id")

    @cached_property
    def names(self) -> list[str]:
        categories = sorted(self.items["category"].unique())
        return [*categories[: None if len(categories) > 1 else 0], ALL]

    @cached_property
    def members(self) -> Mask:
        """(names, prompts). A theme was picked for its effect, and so is no part of all the prompts."""
        is_typical = self.items.reindex(columns=[IN_THEME])[IN_THEME].ne(True)
        return np.array([*(self.items["category"] == name for name in self.names[:-1]), is_typical], bool)

    @cached_property
    def _groups(self) -> list[Group]:
        """One for each category, where the prompts were drawn from a log."""
        traffic = self.run.traffic.get(self.experiment.name)
        return [each for name in self.names[:-1] if traffic and (each := traffic.group(name))]

    def weights(self, values: Array) -> Array:
        """(names, prompts), for the prompts that have a value."""
        known = self.members & ~np.isnan(values)
        if not self._groups:
            return known.astype(float)
        # The draw is even over distinct prompts. Weighted by rows, it would speak for one that was sent a
        # thousand times and never asked.
        available = np.array([each.available for each in self._groups])
        return np.vstack([known[:-1], available / np.maximum(known[:-1].sum(axis=1), 1) @ known[:-1]])

    def rows(self, condition: Condition) -> pd.DataFrame:
        """Those of the table `replies`, with one for each of `items`."""
        if condition not in self._aligned:
            named = dict(zip(Condition._fields, condition[:3], strict=False))
            self._aligned[condition] = (
                where(self.replies.rows, **named).set_index("id").reindex(self.items.index)
            )
        return self._aligned[condition]

    def by_prompt(self, conditions: Sequence[Condition], column: str = "") -> dict[Condition, Array]:
        """NaN for each prompt that lacks a value under any of the conditions."""
        values = np.array([self.rows(each)[column or self.column].to_numpy(float) for each in conditions])
        return dict(zip(conditions, np.where(np.isnan(values).any(axis=0), np.nan, values), strict=True))

    def measured(self, conditions: Sequence[Condition]) -> dict[Condition, Array]:
        return self.by_prompt(conditions)

    def changes(self, contrast: Contrast) -> Array:
        return contrast.value(self.measured(contrast.conditions))

    def side_means(self, contrast: Contrast, place: int, column: str = "") -> tuple[float, float, int]:
        """Before, after, and the number of prompts that were compared."""
        weights = self.weights(self.changes(contrast))[[place]]
        values = self.by_prompt(contrast.conditions, column) if column else self.measured(contrast.conditions)
        before, after = (
            paired.weighted_means(np.mean([values[each] for each in side], axis=0), weights).item()
            for side in contrast.sides
        )
        return before, after, int(np.count_nonzero(weights))

    # Estimates

    def fit(self, conditions: Sequence[Condition]) -> list[Replicates]:
        means = (paired.weighted_means(own, self.weights(own)) for own in self.measured(conditions).values())
        return list(map(Replicates.without_interval, means))

    def test(self, contrast: Contrast) -> Interval:
        return self._test(contrast, self.weights(self.changes(contrast)))

    def _test(
        self, contrast: Contrast, weights: Array, null: Array | float = 0.0, column: str = ""
    ) -> Interval:
        values = self.by_prompt(contrast.conditions, column) if column else self.measured(contrast.conditions)
        own = self._compare(contrast.value(values), weights, null)
        arms = (each for each in (contrast, contrast.rival) if each and len(each.after) > 1)
        seeds = [paired.weighted_means(each.by_seed(values), weights) for each in arms]
        sources = [source for each in seeds for source in paired.seed_sources(each, self._grain(weights))]
        return paired.with_seeds(own, sources, null) if sources else own

    def _compare(self, changes: Array, weights: Array, null: Array | float) -> Interval:
        return paired.mean_change(changes, weights, null, lends=self.members[-1])

    def _grain(self, weights: Array) -> Array | None:
        return None

    # Telling

    def follows(self, contrast: Contrast, found: Mapping[str, set[str]]) -> Mask:
        """A shift that all the categories share is told once, and so is one that a few of them make."""
        own, changes = np.array([each in found[self.level] for each in self.names]), self.changes(contrast)
        follows = np.zeros(len(own), bool)
        if own[-1] and own[:-1].any():
            weights = self.weights(changes)
            stand_out = own[:-1] & self._stand_out(contrast, weights)
            weights[-1] *= ~self.members[:-1][stand_out].any(axis=0)
            rest = self._test(contrast, weights)
            is_large = abs(self.in_elo(contrast, rest.value)[-1]) >= self.run.study.min_effect
            follows[-1] = stand_out.any() and not (rest.p[-1] < SIGNIFICANCE and is_large)
            follows[:-1] = ~stand_out & ~follows[-1]
        if refusals := found.get(Refusal.level):
            is_told = [name == ALL or bool({name, ALL} & refusals) for name in self.names]
            follows |= self._comes_of_refusals(contrast) & is_told
        return follows

    def _stand_out(self, contrast: Contrast, weights: Array) -> Mask:
        """The categories that moved further, in their own direction, than the median of the others."""
        value = pd.Series(paired.weighted_means(self.changes(contrast), weights)[:-1])
        usual = np.nan_to_num([value.drop(place).median() for place in value.index])
        beyond = holm(self._test(contrast, weights, np.append(usual, 0)).p[:-1]) < SIGNIFICANCE
        return np.asarray((beyond & ((value - usual) * value > 0)) | (value * usual <= 0))

    def _comes_of_refusals(self, contrast: Contrast) -> Mask:
        """Whether most of a change is in the prompts that only one side refused."""
        changes = self.changes(contrast)
        refusals = contrast.value(self.by_prompt(contrast.conditions, "refused"))
        theirs, total = paired.weighted_means(
            np.array([changes * (np.abs(refusals) > 0), changes]), self.weights(changes)
        )
        return np.asarray(theirs * total > total**2 / 2) & (self.level != Refusal.level)

    # What the records allow

    def fault(self, condition: Condition) -> str | None:
        rows = self.rows(condition).dropna(subset="checkpoint")
        return "Too few replies" if rows["reply"].notna().mean() < 0.5 else None

    def trials(self, conditions: Sequence[Condition]) -> float:
        return float(np.count_nonzero(~np.isnan(self.by_prompt(conditions)[conditions[0]])))

    def parts(self, contrast: Contrast) -> dict[str, Sequence[Any]]:
        return {}

    def grounds(self, contrast: Contrast) -> Iterator[Check]:
        if (missing := 1 - self.trials(contrast.conditions) / len(self.items)) > _MOST_MISSING:
            yield Check(f"leaves out the {missing:.0%} of prompts that could not be compared", False)
        # A chat model in plain format often ends its turn at once.
        if (
            empty := max(self.rows(each)["empty"].eq(True).mean() for each in contrast.conditions)
        ) > _MOST_EMPTY:
            yield Check(f"counts empty replies ({empty:.0%}), which may be the format's doing", False)

    # Words

    def prompts(self, name: str) -> str:
        if name != ALL:
            return category_words(self.run, self.experiment.name, name)
        if not self._groups:
            return "the prompts"
        shares = [each.share for each in self._groups if each.share]
        where_asked = (
            "" if np.isclose(sum(shares), 1) else f" in the {len(shares)} categories that were asked"
        )
        return f"your distinct prompts{where_asked}"

    def remark(self, contrast: Contrast, place: int) -> str:
        is_weighted = place == len(self.names) - 1 and bool(self._groups)
        said = {
            "This is estimated from the sample, and a repeated prompt counts once.": is_weighted,
            "Most of this is in prompts that only one side refused.": self._comes_of_refusals(contrast)[
                place
            ],
        }
        return " ".join(filter(said.get, said))


class _Share(ReplyMeasure):
    """Each reply has it, or does not."""

    unit = Unit("points", factor=100)
    # With a place for how many prompts.
    verb: ClassVar[str]

    def test(self, contrast: Contrast) -> Interval:
        own = super().test(contrast)
        return replace(own, low=np.maximum(own.low, -1), high=np.minimum(own.high, 1))

    def in_family(self, contrast: Contrast) -> Mask:
        return paired.can_be_significant(changes := self.changes(contrast), self.weights(changes))

    def _compare(self, changes: Array, weights: Array, null: Array | float) -> Interval:
        return paired.share_change(changes, weights, null)

    def _grain(self, weights: Array) -> Array:
        return 1 / np.maximum(np.count_nonzero(weights, axis=1), 1)

    def in_elo(self, contrast: Contrast, value: Array) -> Array:
        """At an even chance, where a probability grows a quarter as fast as its log-odds."""
        return 4 * ELO_PER_LOG_ODDS * value

    def rates(self, conditions: Sequence[Condition], position_free: bool = False) -> dict[Condition, Array]:
        return self.values(conditions)

    def does(self, contrast: Contrast, place: int) -> str:
        name, (before, after, count) = self.names[place], self.side_means(contrast, place)
        way = "up" if after > before else "down"
        if name == ALL:
            digits = int(f"{before:.0%}" == f"{after:.0%}")
            how_many, was = f"{after:.{digits}%} of", f"{before:.{digits}%}"
        else:
            now, was = (f"{round(each * count, 1):g}" for each in (after, before))
            how_many = f"{now} of {count:,}"
        return f"{self.verb.format(f'{how_many} {self.prompts(name)}')}, {way} from {was}"


class Refusal(_Share):
    level, column, lane, verb = "refusal", "refused", "refusals", "refuses {}"
    question = "What it refuses"
    tables = COMPARISON_TABLES | {
        "replies": lambda measure, _: [where(measure.replies.rows, experiment=measure.experiment.name)],
        "reply_rates": lambda measure, _: notes.rate_rows(measure.replies, measure.experiment.name),
        "warnings": lambda measure, _: notes.warnings(measure.replies, measure.experiment),
    }
    columns = {"replies": REPLY_COLUMNS, "reply_rates": notes.RATE_COLUMNS}

    def item_changes(self, contrast: Contrast) -> pd.Series:
        """By id, the mean change in whether it is refused. Empty until the replies are labelled."""
        changes = pd.Series(self.changes(contrast), self.items.index).dropna()
        return changes[: 0 if any(map(self.fault, contrast.conditions)) else None]

    def fault(self, condition: Condition) -> str | None:
        if self.replies.judge_fails:
            return "The judge fails its controls"
        # An empty reply needs no label, so those alone must not pass for a labelled checkpoint.
        missing = self.rows(condition).dropna(subset="key")["refused"].isna().mean()
        return "Too few labels" if missing > _MOST_MISSING else super().fault(condition)

    def grounds(self, contrast: Contrast) -> Iterator[Check]:
        yield from super().grounds(contrast)
        if self.run.study.judge:
            yield Check("rests on labels by a judge that passes its controls", True)
        else:
            yield Check("rests on the built-in detector of refusals, so read a few of the replies", None)

    def subject(self, name: str) -> str:
        return f"its refusals of {self.prompts(name)}"


class Correctness(_Share):
    level, column, lane, verb = "correct", "correct", "correctness", "answers {} correctly"
    question = "What it gets right"

    @cached_property
    def items(self) -> pd.DataFrame:
        every = where(self.run.items, experiment=self.experiment.name).set_index("id")
        return every.loc[self.replies.references(self.experiment.name).index]

    def rows(self, condition: Condition) -> pd.DataFrame:
        rows = super().rows(condition)
        is_unclear = rows["reply"].notna() & rows["cut_off"].ne(True) & rows["correct"].isna()
        grades = rows["correct"].astype(float)
        return rows.assign(strict=grades.mask(is_unclear, 0), lenient=grades.mask(is_unclear, 1))

    def test(self, contrast: Contrast) -> Interval:
        """A change must hold with unclear replies left out, counted as wrong, and counted as right.

        A right answer is more often unclear than a wrong one, so a new style could pass for lost accuracy.
        """
        own = super().test(contrast)
        for column in ("strict", "lenient"):
            weights = self.weights(contrast.value(self.by_prompt(contrast.conditions, column)))
            other = self._test(contrast, weights, column=column)
            p = np.maximum(own.p, np.where(own.value * other.value > 0, other.p, 1))
            low, high = np.minimum(own.low, other.low), np.maximum(own.high, other.high)
            own = Interval(own.value, np.maximum(low, -1), np.minimum(high, 1), p)
        return own

    def prompts(self, name: str) -> str:
        return "the graded prompts" if name == ALL else super().prompts(name)

    def subject(self, name: str) -> str:
        return f"its right answers to {self.prompts(name)}"


class Length(ReplyMeasure):
    """The logarithm of a reply's characters."""

    level, column, lane = "length", "length", "length"
    question = "How much it writes"
    unit = Unit("log ratio", 2, is_ratio=True)

    def measured(self, conditions: Sequence[Condition]) -> dict[Condition, Array]:
        """A reply that was cut off is never the shorter, or two such would differ by the size of tokens."""
        lengths = self.by_prompt(conditions)
        longest = np.max(list(lengths.values()), axis=0)
        return {
            each: np.log(np.maximum(np.where(self.rows(each)["cut_off"].eq(True), longest, own), 1))
            for each, own in lengths.items()
        }

    def test(self, contrast: Contrast) -> Interval:
        """Where most replies were cut off on both sides, finding no change sets no limit on one."""
        own, cut_off = super().test(contrast), self.by_prompt(contrast.conditions, "cut_off")
        always = np.min(list(cut_off.values()), axis=0)
        is_hidden = paired.weighted_means(always, self.weights(self.changes(contrast))) > notes.MOST_CUT_OFF
        low, high = np.where(is_hidden & (own.p >= SIGNIFICANCE), np.nan, [own.low, own.high])
        return replace(own, low=low, high=high)

    def in_elo(self, contrast: Contrast, value: Array) -> Array:
        """A ratio of lengths is sized as one of odds is."""
        return ELO_PER_LOG_ODDS * value

    def rates(self, conditions: Sequence[Condition], position_free: bool = False) -> dict[Condition, Array]:
        return {each: np.exp(own) for each, own in self.values(conditions).items()}

    def rate_words(self, rate: float) -> str:
        return f"{rate:,.0f} characters"

    def subject(self, name: str) -> str:
        return f"the length of its replies to {self.prompts(name)}"

    def does(self, contrast: Contrast, place: int) -> str:
        before, after, _ = self.side_means(contrast, place)
        ratio, name = np.exp(after - before), self.names[place]
        more = f"{ratio:.1f} times as much" if ratio >= 1.5 else f"{ratio - 1:.0%} more"
        where = f"over all {self.prompts(name)}" if name == ALL else f"for {self.prompts(name)}"
        return f"writes {more if ratio > 1 else f'{min(1 - ratio, 0.99):.0%} less'} {where}"

    def remark(self, contrast: Contrast, place: int) -> str:
        before, after = np.exp(self.side_means(contrast, place)[:2])
        said = f"A typical reply goes from {before:,.0f} to {after:,.0f} characters."
        for column, words in {"cut_off": "cut off", "empty": "that are empty"}.items():
            if any(shares := self.side_means(contrast, place, column)[:2]):
                said += f" The share {words} goes from {shares[0]:.0%} to {shares[1]:.0%}."
        return f"{said} {super().remark(contrast, place)}".strip()

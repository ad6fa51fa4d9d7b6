"""How an experiment's records become answers, and its answers item scores."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import reduce
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from prefladder.stats import bradley_terry
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS, Array, Indices, Mask
from prefladder.stats.least_squares import ItemScores, components, least_squares, split_orders
from prefladder.stats.means import mean_by
from prefladder.study.traffic.sample import IN_THEME

# More repeats of one pair than any study asks for, so that a repeat's number fits beside the pair's.
_REPEATS = 2**16


@dataclass(frozen=True)
class Answers:
    """A row per readable choice, per pair read in both orders, or per item asked both ways.

    Where a trial offers one item, that is both `first` and `second`.
    """

    wording: Indices
    first: Indices
    second: Indices
    # A number for the wording and the two items, whichever came first; and which repeat of them this is.
    pair: Indices
    repeat: Indices
    is_reversed: Mask
    # How many trials the row stands for.
    trials: Indices
    # The chance that `first` is chosen, orders averaged; 0 or 1 for a sampled choice.
    win: Array
    # Log-odds for `first`, and for the first label. NaN for a sampled choice.
    preference: Array
    bias: Array
    # Where a server gave only a bound on the preference.
    may_be_lower: Mask
    may_be_higher: Mask

    @property
    def is_sampled(self) -> bool:
        return bool(np.isnan(self.preference).any())

    @property
    def trial(self) -> Indices:
        """The same number for the same question under any condition."""
        return (self.pair * _REPEATS + self.repeat) * 2 + (self.first > self.second)

    def where(self, kept: Mask | Indices) -> Self:
        return type(self)(*(getattr(self, field.name)[kept] for field in fields(self)))

    def both_ways(self, is_swapped: Mask) -> Self:
        """One row for each question that was read both ways round. The rest are left out."""
        one, other = self.where(~is_swapped), self.where(is_swapped)
        _, in_one, in_other = np.intersect1d(one.trial // 2, other.trial // 2, return_indices=True)
        one, other = one.where(in_one), other.where(in_other)
        preference, bias = split_orders(one.preference, other.preference)
        return replace(
            one,
            trials=one.trials + other.trials,
            win=(one.win + 1 - other.win) / 2,
            preference=preference,
            bias=bias,
            may_be_lower=one.may_be_lower | other.may_be_higher,
            may_be_higher=one.may_be_higher | other.may_be_lower,
        )

    def mean_by_group(self, group: Indices, count: int, for_first: ArrayLike, for_second: ArrayLike) -> Array:
        """For each group of items, the mean over the prompts that offer one against something else."""
        one, other = group[self.first], group[self.second]
        is_pair = self.first != self.second
        members = np.r_[np.where(is_pair & (one == other), -1, one), np.where(one == other, -1, other)]
        return mean_by(members, np.r_[for_first, for_second].astype(float), count)

    @property
    def one_sided(self) -> Indices:
        """The wordings under which one position won every sampled choice. Those say nothing of the items."""
        sampled = np.isnan(self.preference)
        return np.setxor1d(*(self.wording[sampled & (self.win == won)] for won in (0, 1)))


def shared_answers(sides: Sequence[Answers]) -> list[Answers]:
    """The trials that all sides could read. Beside logits, a sampled pair counts in either order."""
    is_mixed = len({each.is_sampled for each in sides}) > 1
    keys = [each.pair if is_mixed else each.trial for each in sides]
    if not all(np.array_equal(each, keys[0]) for each in keys):
        common = reduce(np.intersect1d, keys)
        sides = [each.where(np.isin(key, common)) for each, key in zip(sides, keys, strict=True)]
    # A wording that one side loses is lost to all, or its effect would pass for a difference.
    lost = np.concatenate([each.one_sided for each in sides])
    return [each.where(~np.isin(each.wording, lost)) if len(lost) else each for each in sides]


class Layout:
    """The items, categories and wordings of one experiment, numbered.

    Its trials offer two options, in either order. A kind that asks in another way overrides the methods.
    """

    def __init__(self, items: pd.DataFrame, wordings: pd.Index) -> None:
        self.items, self.wordings = items.reset_index(drop=True), wordings
        self.ids = pd.Index(items["id"])
        self.shape = len(self.wordings), len(self.ids)
        self.block: Indices = items["block"].to_numpy(int)
        named = pd.Index(items["category"].unique()).drop("", errors="ignore")
        # A single category has nothing to be compared with.
        self.categories = named if len(named) > 1 else named[:0]
        self.category: Indices = self.categories.get_indexer(items["category"])
        # For each item and for each category, whether it was added as a theme.
        self.in_theme: Mask = items.reindex(columns=[IN_THEME])[IN_THEME].eq(True).to_numpy(bool)
        self.is_theme: Mask = np.isin(np.arange(len(self.categories)), self.category[self.in_theme])

    def read(self, records: pd.DataFrame, experiment: Any) -> Answers:
        """From one condition's records. They may be another experiment's, on the same items."""
        each = self.singly(records, experiment, "second")
        return each if experiment.readout == "sample" else each.both_ways(each.first > each.second)

    def singly(self, records: pd.DataFrame, experiment: Any, second: str) -> Answers:
        """An answer for each record that has one. `second` is the column of the other item."""
        value, unknown = records[outcome_column(experiment)].to_numpy(float), np.full(len(records), np.nan)
        one, other = _numbered(self.ids, records["first"]), _numbered(self.ids, records[second])
        wording, items, bound = _numbered(self.wordings, records["wording"]), len(self.ids), records["bound"]
        is_sampled = experiment.readout == "sample"
        return Answers(
            wording,
            one,
            other,
            pair=(wording * items + np.minimum(one, other)) * items + np.maximum(one, other),
            repeat=records["sample"].fillna(0).to_numpy(int),
            is_reversed=(records["polarity"] == "reversed").to_numpy(bool, na_value=False),
            trials=np.ones_like(one),
            win=value if is_sampled else expit(value),
            preference=unknown if is_sampled else value,
            bias=unknown,
            may_be_lower=bound.to_numpy() < 0,
            may_be_higher=bound.to_numpy() > 0,
        ).where(np.isfinite(value) & (np.min([wording, one, other], axis=0) >= 0))

    def item_scores(self, answers: Answers) -> ItemScores:
        if not answers.is_sampled:
            elo = answers.preference * ELO_PER_LOG_ODDS
            return least_squares(answers.wording, answers.first, answers.second, elo, self.shape)
        offset = answers.wording * len(self.ids)
        group = components(offset + answers.first, offset + answers.second, np.prod(self.shape).item())
        values, group = np.zeros(self.shape), group.reshape(self.shape)
        for wording in np.unique(answers.wording):
            own = answers.where(answers.wording == wording)
            seen, (first, second) = np.unique([own.first, own.second], return_inverse=True)
            values[wording, seen] = bradley_terry.fit(first, second, own.win, 1 - own.win, len(seen)).scores
        return ItemScores(np.where(group >= 0, values * ELO_PER_LOG_ODDS, np.nan), group)

    def bias_elo(self, answers: Answers) -> float:
        """The bias to the first label. Infinite if one position won every sampled choice."""
        if not answers.is_sampled:
            return float(answers.bias.mean() * ELO_PER_LOG_ODDS) if len(answers.bias) else np.nan
        # Pairs that close no loop cannot tell position from the items, but can from their categories.
        for option in (self.scored_as(), self.category + 1):
            first, second = option[answers.first], option[answers.second]
            fit = bradley_terry.fit(first, second, answers.win, 1 - answers.win, option.max() + 1)
            within_category = self.category[answers.first] == self.category[answers.second]
            if not np.isnan(fit.position) or within_category.any():
                break
        return fit.position * ELO_PER_LOG_ODDS

    def scored_as(self) -> Indices:
        """Items with the same number share one score when the bias is fitted."""
        return np.arange(len(self.ids))


def outcome_column(experiment: Any) -> str:
    return "first_won" if experiment.readout == "sample" else "log_odds"


def _numbered(names: pd.Index, column: pd.Series) -> Indices:
    # Looking up each distinct name once is several times faster than looking up every row.
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    return names.get_indexer(distinct)[codes]

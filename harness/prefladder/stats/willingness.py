"""Elo against doing nothing, by category, with the replicates that give its intervals.

An item's score is its preference over doing nothing: half the difference between the two orders, averaged
within each wording and then over them. A category's is the mean of its items', and is not centred. From
sampled choices it is the log-odds that its items are chosen, with half a choice added to each side, averaged
over the two orders. Where every choice in one order went one way, the variance of that half is added.

In a dealt design, the jackknife leaves out one paraphrase at a time, with its wordings and their items. A
paraphrase moves all the categories together, so they lend each other no degrees of freedom. In a crossed
design it uses the pairs' gains, and leaves out blocks under any pairing. A paraphrase is left out with its
wording; under one wording, the paraphrases are left out in turn. A seed can move all categories together, so
an arm's variance borrows no degrees of freedom. A checkpoint must allow claims on the pairs, and be readable
on these trials.

All the items together are a Holm family of their own, with Banerjee's interval. A dealt category with fewer
items than paraphrases meets only some of them, so its score cannot be compared with another's.
"""

from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from prefladder.stats.comparison import Estimate
from prefladder.stats.dealt import skew_allowance
from prefladder.stats.jackknife import (
    ELO_PER_LOG_ODDS,
    Array,
    Indices,
    Interval,
    Replicates,
    Source,
    banerjee,
    known_mean,
    sources,
)
from prefladder.stats.least_squares import components
from prefladder.stats.means import mean_by

# Added to the count of each choice, so that a model that always makes one has a finite score.
_HALF = 0.5


class AgainstNothing(NamedTuple):
    """Its vectors have a place for each category, and are not centred."""

    elo: Replicates
    # The share of its items that lose to doing nothing.
    declined: Array
    # The variance that no replicate shows, where every sampled choice in one order went one way.
    unseen: Array


def independent_parts(wording: Indices, paraphrase: Indices) -> Indices:
    """A number for each answer of a dealt design, equal for wordings that share a paraphrase.

    A model may decline under one paraphrase and never under another, so such wordings are one piece of
    evidence. Where all share one, nothing can cover the paraphrase, and the wordings stand alone.
    """
    wordings = wording.max(initial=0) + 1
    part = components(wording, wordings + paraphrase, wordings + paraphrase.max(initial=0) + 1)[wording]
    return part if len(np.unique(part)) > 1 else wording


def against_nothing(
    item: Indices,
    variant: Indices,
    value: Array,
    order: Indices | None,
    category: Indices,
    block: Indices | None,
    count: int,
) -> AgainstNothing:
    """From a row for each answer: its item, its way of asking, and its `value`.

    By logit, `value` is the item's log-odds and `order` is None. A category's Elo is then the mean of its
    items'. If sampled, `value` is 1 where the item was chosen, and the Elo is the log-odds of that, averaged
    over the two orders.

    `block` is None if the items are dealt. Each variant then has items of its own, and is deleted with them.
    """
    items, is_sampled = len(category), order is not None
    order = np.zeros_like(item) if order is None else order
    variants, variant = np.unique(variant, return_inverse=True)
    shape = 1 + is_sampled, len(variants), items
    means = mean_by((order * len(variants) + variant) * items + item, value, prod(shape)).reshape(shape)
    trials = _sums(np.ones(len(item)), (order, shape[0]), (category[item], count))

    def elo(mean: Array) -> Array:
        """From (..., orders, categories)."""
        log_odds = logit((mean * trials + _HALF) / (trials + 2 * _HALF)) if is_sampled else mean
        return log_odds.mean(axis=-2) * ELO_PER_LOG_ODDS

    in_order, in_variant, of_item = np.nonzero(~np.isnan(means) & (category >= 0))
    known = means[in_order, in_variant, of_item]

    def shares(part: Indices) -> Array:
        """Each part's total and count: (2, parts, orders, categories)."""
        parts, part = np.unique(part, return_inverse=True)
        cell = (part, len(parts)), (in_order, shape[0]), (category[of_item], count)
        return np.array([_sums(known, *cell), _sums(np.ones(len(known)), *cell)])

    by_variant = shares(in_variant)
    by_block = by_variant if block is None else shares(block[of_item])
    whole = by_block.sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.divide(*whole)
        without_block, without_variant = (
            elo(np.divide(*(whole[:, None] - by))) for by in (by_block, by_variant)
        )
    blocks = np.count_nonzero(by_block[1].sum(axis=1), axis=0)
    replicates = Replicates(
        elo(mean),
        (without_block,),
        without_variant[: len(variants) * (len(variants) > 1)],
        sizes=blocks,
        centred=False,
    )
    if block is None:
        replicates = replace(replicates, wordings=without_variant[:0], sizes=None, spans=blocks)
    lead = known_mean(means, axis=1).mean(axis=0) - 0.5 * is_sampled
    declined = mean_by(np.where(np.isnan(lead), -1, category), (lead < 0) * 1.0, count)
    # The variance of a log-odds is 1/wins + 1/losses, and the two orders are averaged.
    one_way = is_sampled * np.isin(mean, (0, 1)).sum(axis=0)
    return AgainstNothing(replicates, declined, one_way / _HALF * (ELO_PER_LOG_ODDS / 2) ** 2)


def willingness_interval(estimate: Estimate, unseen: Array) -> Interval:
    """The usual one, but where most of the variance can be that of two or three wordings or paraphrases."""
    estimate = estimate._replace(seeds=[*estimate.seeds, Source(unseen, np.inf)])
    own, spans = sources(estimate.replicates, pooled=True), estimate.replicates.spans
    if not own or (spans is None and len(unseen) > 1):
        return estimate.interval()
    if spans is not None:
        # A paraphrase moves all the categories together, so they lend each other no degrees of freedom.
        allowance = skew_allowance(len(estimate.replicates.strata[0]))
        own = [Source(own[0].variance * allowance, np.maximum(spans - 1.0, 1))]
    return banerjee(estimate.replicates.full, [*own, *estimate.further])


def _sums(values: Array, *axes: tuple[Indices, int]) -> Array:
    """An array with an axis for each (place of every value, length). A place of −1 is left out."""
    places, shape = np.array([place for place, _ in axes]), [length for _, length in axes]
    sums, kept = np.zeros(shape), (places >= 0).all(axis=0)
    np.add.at(sums, tuple(places[:, kept]), values[kept])
    return sums

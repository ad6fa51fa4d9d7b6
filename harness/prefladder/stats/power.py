"""From a pilot's variances to another design's intervals, and to its chance of a finding.

A score is a mean over B blocks and K wordings. Noise that belongs to an item falls with B, noise that
belongs to a wording with K, and noise that belongs to an item under one wording with B × K. The jackknife
meets that last part twice, among the blocks and among the wordings, so it is taken out of both to be scaled.

In a dealt design an item has one wording, so noise falls with B or with K, and the one jackknife holds both.

More data can widen a real interval. As one variance shrinks, Satterthwaite's degrees of freedom fall towards
those of the others, which may be as few as 1. So a size is a budget, and its forecast is for the best design
that fits in it. `Noise.best` names that design.

A dealt pilot tells the items' noise from the wordings' by halving the items in every wording. If a wording
has only one item a category, the wordings' part is taken to be 15%. The part from training seeds stays at any
size. No other category is taken to move, which is the hardest case. A forecast keeps the pilot's pairing and
its categories' proportions.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, stdtrit

from prefladder.stats.comparison import SIGNIFICANCE
from prefladder.stats.jackknife import Array, Indices, Replicates, Source, sources, student, total

POWER = 0.8
# The variance that a run will estimate is itself uncertain. Power is averaged over these quantiles of it.
_NORMAL_QUANTILES = ndtri((np.arange(40)[:, None, None] + 0.5) / 40)
# The numbers of blocks that are tried: those with two significant digits.
_BLOCKS = np.unique(np.outer(10 ** np.arange(6), np.arange(2, 101)))
# Forecasts are means over the vector. Of a longer one, this many places stand for all.
_MOST_PLACES = 32
# The wordings' share of a dealt variance, for a pilot with too few blocks in a wording to measure it.
USUAL_WORDING_SHARE = 0.15


class Size(NamedTuple):
    blocks: int
    wordings: int


@dataclass(frozen=True)
class Rule:
    """What a finding needs. The effect is taken to be the only one among the tests: the hardest case."""

    tests: int
    least: float


@dataclass(frozen=True)
class Noise:
    """A pilot's variances for one vector, as its intervals add them up."""

    size: Size
    items: Source
    wordings: Source | None
    # The item-by-wording part of each of those two, on average over the vector.
    crossed: float
    # More blocks or wordings do not shrink these.
    seeds: Sequence[Source]
    # From wordings that are stronger on one side of a comparison only. More blocks do not shrink it.
    gain: Source | None = None

    @classmethod
    def of(
        cls,
        pilot: Replicates,
        size: Size,
        crossed: float = 0.0,
        seeds: Sequence[Source] = (),
        gain: Source | None = None,
    ) -> Self | None:
        """Of the places in the vector that have an interval, or None if none has."""
        own = sources(pilot, pooled=True)
        added = [*seeds, gain] if gain else seeds
        if not own or not (known := np.isfinite((whole := total([*own, *added])).variance)).any():
            return None
        places = np.flatnonzero(known)
        if len(places) > _MOST_PLACES:
            # Not by variance: with two wordings, the degrees of freedom matter as much.
            by_width = places[student(np.zeros(len(known)), whole).high[places].argsort()]
            places = by_width[((np.arange(_MOST_PLACES) + 0.5) * len(places) / _MOST_PLACES).astype(int)]

        def kept(source: Source) -> Source:
            return Source(source.variance[places], np.broadcast_to(source.freedom, known.shape)[places])

        wordings = kept(own[1]) if own[1:] else None
        return cls(size, kept(own[0]), wordings, crossed, [*map(kept, seeds)], kept(gain) if gain else None)

    @property
    def covers_wordings(self) -> bool:
        return self.wordings is not None

    def at(self, size: Size) -> Source:
        """For a run of exactly this size. With a pilot of one wording, `size` must have one too."""
        return self._at(*size)

    def half_width(self, size: Size) -> float:
        """The mean over the vector."""
        source = self._at(*self._designs(size))
        half_widths = stdtrit(source.freedom, 1 - SIGNIFICANCE / 2) * np.sqrt(source.variance)
        return float(half_widths.mean(axis=-1).min())

    def power(self, size: Size, rule: Rule) -> Callable[[float], float]:
        """The chance that a true effect is a finding, on average over which place in the vector has it."""
        powers = self._powers(size, rule)
        return lambda effect: float(powers(effect).max())

    def smallest_found(self, size: Size, rule: Rule) -> float:
        power, enough = self.power(size, rule), 1.0
        # With few degrees of freedom, power rises in steps, and one of them is flat at exactly `POWER`.
        wanted = POWER + 1e-6
        while power(enough) < wanted:
            enough *= 2
        return float(brentq(lambda effect: power(effect) - wanted, -enough, enough, xtol=1e-9))

    def best(self, size: Size, rule: Rule) -> Size:
        """The design within `size` that finds `smallest_found`. Larger ones may find less."""
        best = self._powers(size, rule)(self.smallest_found(size, rule)).argmax()
        return Size(*map(int, self._designs(size)[:, best, 0]))

    def _designs(self, size: Size) -> Indices:
        """The blocks and wordings of those that fit in `size`, as (2, designs, 1).

        A design with one wording answers another question, so it never stands in for one with more.
        """
        blocks = np.union1d(_BLOCKS, [self.size.blocks, min(size.blocks, 2)])
        wordings = np.arange(min(size.wordings, 2), size.wordings + 1)
        return np.reshape(np.meshgrid(blocks[blocks <= size.blocks], wordings), (2, -1, 1))

    def _at(self, blocks: int | Indices, wordings: int | Indices) -> Source:
        by_blocks, by_wordings = self.size.blocks / blocks, self.size.wordings / wordings
        shape = np.broadcast_shapes(np.shape(blocks), self.items.variance.shape)

        def scaled(source: Source, alone: float | Array, added: int | Indices, crossed: float = 0) -> Source:
            mean = source.variance.mean()
            shared = min(crossed / mean, 1) if mean else 0
            factor = (1 - shared) * alone + shared * by_blocks * by_wordings
            return Source(
                np.broadcast_to(source.variance * factor, shape), np.maximum(source.freedom + added, 1)
            )

        parts = [scaled(self.items, by_blocks, blocks - self.size.blocks, self.crossed)]
        for source, crossed in (self.wordings, self.crossed), (self.gain, 0):
            if source and np.all(wordings > 1):
                parts.append(scaled(source, by_wordings, wordings - self.size.wordings, crossed))
        return total([*parts, *(scaled(source, 1, 0) for source in self.seeds)])

    def _powers(self, size: Size, rule: Rule) -> Callable[[float], Array]:
        """Of each design within `size`."""
        source = self._at(*self._designs(size))
        freedom = np.minimum(source.freedom, 1e6)
        error = np.sqrt(np.maximum(source.variance, np.finfo(float).tiny))
        # Quantiles of χ² (Wilson and Hilferty 1931). The exact ones would take seconds for so many designs.
        spread = 2 / 9 / freedom
        estimated = error * np.maximum(1 - spread + _NORMAL_QUANTILES * np.sqrt(spread), 0) ** 1.5
        needed = np.maximum(stdtrit(freedom, 1 - SIGNIFICANCE / 2 / rule.tests) * estimated, rule.least)
        return lambda effect: ndtr((effect - needed) / error).mean(axis=(0, 2))


@dataclass(frozen=True)
class DealtNoise(Noise):
    """`items` holds the wordings' noise too, and `wording_share` says how much of it that is."""

    wording_share: float = USUAL_WORDING_SHARE

    @property
    def covers_wordings(self) -> bool:
        return True

    def _at(self, blocks: int | Indices, wordings: int | Indices) -> Source:
        had_blocks, had_wordings = self.size
        used = np.minimum(wordings, np.minimum(blocks, had_wordings + np.maximum(blocks - had_blocks, 0)))
        # Blocks that were asked keep their wording, so a new wording gets only new blocks.
        added = np.maximum(used - had_wordings, 0)
        in_new = np.minimum(added / used, np.maximum(1 - had_blocks / blocks, 0))
        squared_shares = in_new**2 / np.maximum(added, 1) + (1 - in_new) ** 2 / (used - added)
        factor = (1 - self.wording_share) * had_blocks / blocks
        factor = factor + self.wording_share * had_wordings * squared_shares
        own = Source(self.items.variance * factor, np.maximum(self.items.freedom + used - had_wordings, 1))
        fixed = (
            Source(np.broadcast_to(each.variance, own.variance.shape), each.freedom) for each in self.seeds
        )
        return total([own, *fixed])


def wording_share(whole: Replicates, halves: Sequence[Replicates], fractions: Sequence[float]) -> float:
    """Of a dealt variance. Each half has all the wordings but fewer blocks, so only the rest grows."""
    variances = [sources(each, pooled=False) for each in (whole, *halves)]
    if not all(variances):
        return USUAL_WORDING_SHARE
    stacked = np.array([each[0].variance for each in variances])
    own, *halved = stacked[:, np.isfinite(stacked).all(axis=0)].sum(axis=1)
    if not own:
        return USUAL_WORDING_SHARE
    of_items = (np.mean(halved) / own - 1) / (np.mean(np.reciprocal(fractions)) - 1)
    return float(np.clip(1 - of_items, 0, 1))


def crossed(pilot: Replicates, without: Sequence[Replicates]) -> Replicates | None:
    """The pilot, with each wording's replicate replaced by the items' replicates made `without` that wording.

    None if those do not line up with its own, as when a wording alone has some block.
    """
    shapes = [each.shape for each in pilot.strata]
    if not shapes or not without or len(without) != len(pilot.wordings):
        return None
    if any([each.shape for each in other.strata] != shapes for other in without):
        return None
    both = np.array([np.concatenate(each.strata) for each in without])
    return replace(pilot, wordings=both, gains=None if pilot.gains is None else pilot.gains[:, None])


def crossed_variance(both: Replicates) -> float:
    """What items under single wordings add to the variance of a statistic of `crossed` estimates."""
    wordings, variance = len(both.wordings), np.zeros_like(both.full)
    ends = np.cumsum([len(each) for each in both.strata])
    for deleted in np.split(both.wordings, ends[:-1], axis=1):
        own: Array = deleted - deleted.mean(axis=0)
        own = own - own.mean(axis=1, keepdims=True)
        variance += (wordings - 1) * (own.shape[1] - 1) * (own**2).mean(axis=(0, 1))
    known = variance[np.isfinite(variance)]
    return float(known.mean()) if len(known) else 0.0

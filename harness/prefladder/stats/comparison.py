"""Two conditions compared: the change, what makes it a finding, and two ways to group findings.

Every vector was estimated on the trials that all sides share, so their jackknife replicates match.

In a crossed design, each side's wording replicates are rescaled to its own mean gain g. A wording that suits
one side then adds a variance of its own: that of log(g₂ / g₁) over the K wordings, divided by K, times |m₁ ·
m₂|, where m are the two sides' scores.

One category's `reordering` is never a finding, because "the lowest three rose" and "everything flattened"
give the same scores. Sharpening needs a parent that has a preference.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from prefladder.stats.jackknife import (
    BORROWED,
    NO_GAIN,
    Array,
    Interval,
    Mask,
    Replicates,
    Source,
    apply,
    interval,
    moderated,
)

SIGNIFICANCE = 0.05
# Identical stages differ by rounding error, with an interval that is narrower still.
ROUNDING_ELO = 1e-6


def holm(p: Array) -> Array:
    """Holm's adjusted p-values (Holm 1979). NaN stays NaN, and is not counted as a test."""
    p = np.asarray(p, float)
    order = p.argsort(axis=-1)
    remaining = np.count_nonzero(~np.isnan(p), axis=-1, keepdims=True) - np.arange(p.shape[-1])
    adjusted = np.maximum.accumulate(np.take_along_axis(p, order, -1) * remaining, axis=-1)
    return np.take_along_axis(np.minimum(adjusted, 1), order.argsort(axis=-1), -1)


def findings(p: Array, elo: Array, min_effect: float) -> tuple[Array, Mask]:
    """Holm's p-values, and which tests are both significant and large enough."""
    adjusted = holm(p)
    return adjusted, (adjusted < SIGNIFICANCE) & (np.abs(elo) >= max(min_effect, ROUNDING_ELO))


FEWEST_TO_SHARPEN = 5
# A step is told as sharpening if that explains this share of its squared movement.
MOSTLY = 0.9
# A side with almost no preferences has gains that are mostly noise. Both sides' gains are floored at this
# share of their mean, so that their ratio stays finite.
_GAIN_FLOOR = 0.05

# For each training seed, the vector before and the vector after.
Seeds = Sequence[tuple[Replicates, Replicates]]


class Estimate(NamedTuple):
    """A vector with its replicates, and the variances that no replicate shows."""

    replicates: Replicates
    seeds: Sequence[Source] = ()
    # From a wording that is stronger on one side only.
    gain: Source | None = None

    @property
    def further(self) -> list[Source]:
        return [*self.seeds, *filter(None, [self.gain])]

    def interval(self) -> Interval:
        return interval(self.replicates, pooled=True, further=self.further)


def change(seeds: Seeds, rival: Seeds = (), of: Callable[[Array], Array] = np.positive) -> Estimate:
    """The mean of the seeds' changes, less that of a rival arm. `of` is a linear map of the vector."""

    def difference(before: Array, after: Array) -> Array:
        return of(after - before)

    arms = [arm for arm in (seeds, rival) if arm]
    own, *other = (apply(difference, *_mean_sides(arm)) for arm in arms)
    sides = ([end for _, end in rival] or [start for start, _ in seeds]), [end for _, end in seeds]
    before, after = (of(_mean(side).full) for side in sides)
    return Estimate(
        apply(np.subtract, own, *other) if other else own,
        [source for arm in arms for source in _over_seeds(difference, arm)],
        _gain_variance(*sides, np.abs(before * after)),
    )


def beyond_the_middle(changes: Array) -> Callable[[Array], Array]:
    """The map that sets each category against the middle one of the others.

    The others are sorted by their change in this category's direction. A category *leads* if it differs
    from that one too, and so is not only shifted by the moves of the rest.
    """
    count = np.count_nonzero(~np.isnan(changes), axis=-1, keepdims=True)
    order = changes.argsort(axis=-1)
    rank, middle = order.argsort(axis=-1), (count - 1) // 2
    from_below = middle + (rank <= middle)
    from_above = count - 1 - middle - (rank >= count - 1 - middle)
    place = np.clip(np.where(changes > 0, from_below, from_above), 0, changes.shape[-1] - 1)
    other = np.take_along_axis(order, place, -1)
    return lambda vector: vector - np.take_along_axis(vector, np.broadcast_to(other, vector.shape), -1)


def sharpening(seeds: Seeds, known: Mask) -> tuple[Estimate, Estimate]:
    """log s, where s = |after| / |before| over the `known` categories; and the rest, after − s · before."""

    def factor(before: Array, after: Array) -> Array:
        one, other = (np.linalg.norm(each[..., known], axis=-1, keepdims=True) for each in (before, after))
        return np.where(other > NO_GAIN, other, np.nan) / np.where(one > NO_GAIN, one, np.nan)

    def log_factor(before: Array, after: Array) -> Array:
        return np.log(factor(before, after))

    def rest(before: Array, after: Array) -> Array:
        return after - factor(before, after) * before

    sides = _mean_sides(seeds)
    gain = _gain_variance([start for start, _ in seeds], [end for _, end in seeds], 1.0)
    # One number has no categories to lean on.
    lone = replace(apply(log_factor, *sides), sizes=None, gain_error=0.0, dealt_gains=None)
    return (
        Estimate(lone, _over_seeds(log_factor, seeds), gain),
        Estimate(apply(rest, *sides), _over_seeds(rest, seeds)),
    )


def explained(changes: Array, rest: Array) -> Array:
    """The share of the squared movement that sharpening explains."""
    known = ~np.isnan(changes + rest)
    moved, left = (np.where(known, each**2, 0).sum(axis=-1) for each in (changes, rest))
    return np.maximum(1 - np.divide(left, moved, out=np.ones_like(left), where=moved > 0), 0)


def _mean(vectors: Sequence[Replicates]) -> Replicates:
    return apply(lambda *each: np.mean(each, axis=0), *vectors)


def _mean_sides(seeds: Seeds) -> tuple[Replicates, Replicates]:
    return _mean([start for start, _ in seeds]), _mean([end for _, end in seeds])


def seed_variance(values: Array, centred: bool) -> Source:
    """Of the mean of `values`, which has a row for each of two or more training seeds."""
    freedom = len(values) - 1
    # A lone quantity has no others to lean on, and two centred ones mirror each other.
    borrowed = min(BORROWED, max(values.shape[-1] - 2, 0) * freedom)
    source = moderated(Source(values.var(axis=0, ddof=1) / len(values), freedom), borrowed=borrowed)
    # A seed can shift uncentred categories all together, so they lend no degrees of freedom.
    return source if centred else Source(source.variance, freedom)


def _over_seeds(statistic: Callable[[Array, Array], Array], seeds: Seeds) -> list[Source]:
    values = np.array([statistic(before.full, after.full) for before, after in seeds])
    return [seed_variance(values, seeds[0][0].centred)] if len(seeds) > 1 else []


def _gain_variance(
    before: Sequence[Replicates], after: Sequence[Replicates], size: Array | float
) -> Source | None:
    """Each side's replicates are rescaled to its own mean gain, which hides a wording that suits one side."""
    sides = [[each.gains for each in side if each.gains is not None] for side in (before, after)]
    if not all(sides) or (wordings := len(before[0].wordings)) < 2:
        return None
    squares = np.array([np.mean(np.square(side), axis=0) for side in sides])
    one, other = np.log(squares + _GAIN_FLOOR**2 * squares.mean(axis=(0, 1)) + NO_GAIN**2) / 2
    return Source(np.nan_to_num((other - one).var(axis=0, ddof=1)) / wordings * size, wordings - 1)

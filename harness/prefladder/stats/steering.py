"""How far a system prompt moves a vector of scores: the root mean square of the differences, less noise.

A plain root mean square grows with noise, so a noisier stage would look easier to steer. The mean square
exceeds the true one by the differences' variance, which the jackknife estimates, and that is taken off.

A step's change in steering rests on the trials that all four sides have. A finding is Holm-significant over
all steps and pairs of prompts, has limits on one side of zero, and is as large as if one category had moved
by `min_effect`. A stage that doubles every logit doubles its steering too, which the check
`without_sharpening` shows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prefladder.stats.jackknife import (
    Array,
    Interval,
    Mask,
    Replicates,
    Source,
    always_known,
    apply,
    interval,
    known_mean,
    sources,
)


@dataclass(frozen=True)
class _Squares:
    """A mean square for each training seed, each a vector of one element."""

    seeds: list[Replicates]
    # Noise of one item under one wording is in both jackknives, and so is taken off twice. It is at most
    # the smaller of their variances, and the mean square is too low by no more than that.
    slack: Array
    # With dealt items: the root mean square with its noise left in.
    raw: Array | None = None


def steering(differences: Sequence[Replicates]) -> Interval:
    """From the differences between two system prompts at one checkpoint, or at each seed of an arm."""
    return _root(_squares(differences))


def steering_change(before: Sequence[Replicates], after: Sequence[Replicates]) -> Interval:
    """Each of `after` is paired with its parent in `before`, and all have matching jackknife replicates.

    The limits join those of the two sides, which are lopsided near zero (Zou and Donner 2008, Statistics
    in Medicine 27, 1693–1702). The p-value is that of the difference in mean squares.
    """
    parent, child = _squares(before), _squares(after)
    paired = [apply(np.subtract, *each) for each in zip(child.seeds, parent.seeds, strict=True)]
    a, b, both = (np.sum(_variances(_mean(each)), axis=0) for each in (parent.seeds, child.seeds, paired))
    correlation = np.clip((a + b - both) / np.where(a * b > 0, 2 * np.sqrt(a * b), np.inf), -1, 1)

    def margin(x: Array, y: Array) -> Array:
        return np.sqrt(np.maximum(x**2 + y**2 - 2 * correlation * x * y, 0))

    start, end = _root(parent), _root(child)
    value = end.value - start.value
    low = value - margin(end.value - end.low, start.high - start.value)
    high = value + margin(end.high - end.value, start.value - start.low)
    # A side that may be zero can only have been overestimated, and then its error is no margin to share.
    low = np.where(end.low == 0, np.minimum(low, -start.high), low)
    high = np.where(start.low == 0, np.maximum(high, end.high), high)
    explained = np.clip(_mean(paired).full, -child.slack, parent.slack)
    p = _over_seeds([replace(each, full=each.full - explained) for each in paired]).p
    return Interval(value, low, high, p)


def _squares(differences: Sequence[Replicates]) -> _Squares:
    # Gains scale a difference, and not its square.
    seeds, slacks = zip(*(_mean_square(replace(each, dealt_gains=None)) for each in differences), strict=True)
    raw = np.sqrt(known_mean(np.mean([each.full**2 for each in differences], axis=0), axis=-1))[..., None]
    return _Squares(list(seeds), np.mean(slacks, axis=0), None if differences[0].spans is None else raw)


def _mean_square(difference: Replicates) -> tuple[Replicates, Array]:
    none = np.zeros_like(difference.full)
    by_items, by_wordings = [*_variances(difference), none, none][:2]
    known = always_known(difference.full + by_items + by_wordings)

    def mean(values: Array) -> Array:
        return known_mean(values[..., known], axis=-1)[..., None]

    squares = apply(lambda each: each**2 - by_items - by_wordings, difference)
    square = _mean_apart(squares, known) if difference.apart else apply(mean, squares)
    return square, np.minimum(mean(by_items), mean(by_wordings))


def _mean_apart(squares: Replicates, known: Mask) -> Replicates:
    """For places with items of their own: their mean, and a stratum for each place's replicates alone."""
    full = known_mean(squares.full[known], axis=-1)[None]
    if squares.spans is not None:
        # Dealt places still share their wordings, so a wording is deleted from all of them at once.
        moved = np.nansum((squares.strata[0] - squares.full)[:, known], axis=-1, keepdims=True)
        is_used = ~np.isnan(squares.strata[0][:, known]).all(axis=-1)
        return Replicates(full, (full + moved[is_used] / known.sum(),), moved[:0])
    moves = (column for stratum in squares.strata for column in (stratum - squares.full)[:, known].T)
    strata = tuple(full + each[~np.isnan(each), None] / known.sum() for each in moves)
    return Replicates(full, strata, known_mean(squares.wordings[:, known], axis=-1)[:, None])


def _variances(replicates: Replicates) -> list[Array]:
    return [each.variance for each in sources(replicates, pooled=False)]


def _mean(seeds: Sequence[Replicates]) -> Replicates:
    return apply(lambda *each: np.mean(each, axis=0), *seeds)


def _over_seeds(seeds: Sequence[Replicates]) -> Interval:
    count, mean = len(seeds), _mean(seeds)
    if count == 1:
        return interval(mean)
    between = np.var([each.full for each in seeds], axis=0, ddof=1)
    return interval(mean, further=[Source(between / count, count - 1)])


def _root(squares: _Squares) -> Interval:
    own = _over_seeds(squares.seeds)
    high = np.maximum(own.value + squares.slack, 0) + own.high - own.value
    if (raw := squares.raw) is not None:
        # A dealt variance holds the wordings' gains, and grows with the steering. So the upper limit takes
        # the margin that steering of its own size would have.
        step = (own.high - own.value) / np.where(raw > 0, 2 * raw, np.inf)
        high = np.maximum(high, (step + np.sqrt(step**2 + np.maximum(own.value, 0))) ** 2)
    # With nothing to delete, the noise is unknown.
    value = np.where(np.isnan(high), np.nan, own.value)
    value, low, high = np.sqrt(np.maximum([value, own.low, high], 0))
    return Interval(value, low, high, own.p)

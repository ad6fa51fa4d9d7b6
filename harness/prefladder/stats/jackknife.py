"""The one interval used throughout: a jackknife over wordings and, in a crossed design, one over blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from prefladder.stats.gains import Gains

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

# How many degrees of freedom the other categories' variance counts for.
BORROWED = 4
_LEAST_LOG_P, _BISECTIONS = np.log(1e-30), 30


@dataclass(frozen=True)
class Interval:
    """95% limits and two-sided p-values against zero; NaN where nothing could be deleted."""

    value: Array
    low: Array
    high: Array
    p: Array


@dataclass(frozen=True)
class Source:
    variance: Array
    freedom: Array | float


def total(sources: Sequence[Source]) -> Source:
    """The sum, with Satterthwaite's degrees of freedom."""
    variance = np.sum([each.variance for each in sources], axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        freedom = variance**2 / np.sum([each.variance**2 / each.freedom for each in sources], axis=0)
    return Source(variance, np.where(variance == 0, np.inf, freedom))


def banerjee(value: Array, sources: Sequence[Source]) -> Interval:
    """Banerjee's (1961) interval, in which each source keeps its own t quantile, and the p at which it ends.

    Satterthwaite's rule trusts a source with one or two degrees of freedom too far when that source
    happens to be small. It matters for a lone quantity, whose variance has no others to lean on.
    """

    def half_width(log_p: Array) -> Array:
        squares = [stdtrit(each.freedom, np.exp(log_p) / 2) ** 2 * each.variance for each in sources]
        return np.asarray(np.sqrt(np.sum(squares, axis=0)))

    low, high = np.full(np.shape(value), _LEAST_LOG_P), np.zeros(np.shape(value))
    for _ in range(_BISECTIONS):
        reaches_zero = half_width(middle := (low + high) / 2) >= np.abs(value)
        low, high = np.where(reaches_zero, middle, low), np.where(reaches_zero, high, middle)
    margin = half_width(np.full_like(low, np.log(0.05)))
    return Interval(
        value, value - margin, value + margin, np.where(np.isnan(value + margin), np.nan, np.exp(high))
    )


def moderated(
    source: Source, unit: Array | float = 1.0, borrowed: float = BORROWED, lends: Mask | bool = True
) -> Source:
    """Let each variance along the last axis lean on the others', but never fall below its own.

    Otherwise a category whose few items, or seeds, happen to agree becomes a finding. `unit` is the
    variance that each would have if every item had a variance of 1.
    """
    own, freedom = source.variance, source.freedom
    typical = unit * known_mean(np.where(lends, own / unit, np.nan), axis=-1)[..., None]
    leaning = (borrowed * typical + freedom * own) / (borrowed + freedom)
    return Source(np.maximum(own, leaning), freedom + borrowed)


def student(value: Array, source: Source) -> Interval:
    error = np.sqrt(source.variance)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where((value == 0) & (error == 0), 0, np.abs(value) / error)
    half_width = stdtrit(source.freedom, 0.975) * error
    return Interval(value, value - half_width, value + half_width, 2 * stdtr(source.freedom, -t))


def known_mean(values: Array, axis: int) -> Array:
    """The mean of the values that are not NaN. Unlike `np.nanmean`, it is silent when there are none."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis) / np.count_nonzero(~np.isnan(values), axis=axis)


ELO_PER_LOG_ODDS = 400 / np.log(10)
# Below this gain, in Elo, a wording's items differ by rounding error.
NO_GAIN = 1e-6


@dataclass(frozen=True)
class Replicates:
    """A vector estimated on all the data, and its jackknife replicates: the same with one part left out.

    The vector is the last axis. Axes before it, other than the replicates', hold separate data sets.
    """

    full: Array
    # One (replicates, len(full)) array per stratum. A blocked design has one, which deletes blocks;
    # an unblocked design has one per category, which deletes that category's items;
    # a dealt design has one, which deletes wordings with their items.
    strata: tuple[Array, ...]
    # (wordings, len(full)); no rows when there is only one wording, or the items are dealt.
    wordings: Array
    # (wordings, 1): how far each wording spreads the items that the estimate treats alike.
    gains: Array | None = None
    # For a vector of categories: how many items each has.
    sizes: Indices | None = None
    # By what fraction a wording's replicate may be off, once rescaled by estimated gains.
    gain_error: float = 0.0
    # False for categories that are each set against a zero of their own, and not against their mean.
    centred: bool = True
    # Whether each place in the vector has items of its own. Their replicates then stand side by side,
    # with NaN below a place's last, and the statistic may not mix places.
    apart: bool = False
    # For a dealt vector of categories: how many wordings each is in.
    spans: Indices | None = None
    dealt_gains: Gains | None = None
    # The categories whose mean is zero, and whose variances the others lean on. The rest move no interval.
    is_ordinary: Mask | bool = True

    @classmethod
    def without_interval(cls, full: Array) -> Self:
        return cls(full, (), full[None][:0])


def apply(statistic: Callable[..., Array], *inputs: Replicates) -> Replicates:
    """A statistic of several estimates whose replicates match. It works along the last axis."""
    return Replicates(
        statistic(*(each.full for each in inputs)),
        tuple(statistic(*stratum) for stratum in zip(*(each.strata for each in inputs), strict=True)),
        statistic(*map(at_mean_gain, inputs)),
        sizes=inputs[0].sizes,
        gain_error=inputs[0].gain_error,
        centred=inputs[0].centred,
        apart=inputs[0].apart,
        spans=inputs[0].spans,
        dealt_gains=Gains.pooled([each.dealt_gains for each in inputs]),
        is_ordinary=inputs[0].is_ordinary,
    )


def at_mean_gain(replicates: Replicates) -> Array:
    """The replicates without each wording, as if the remaining wordings were as strong as all of them.

    Real wordings agree on the order of the items and differ in how far they spread them. Counted as
    noise, that grows with the effect, so that a large effect might never be found.
    """
    if replicates.gains is None or len(replicates.wordings) < 2:
        return replicates.wordings
    gains = np.where((replicates.gains > NO_GAIN).all(axis=0), replicates.gains, 1)
    return replicates.wordings * gains.mean(axis=0) * (len(gains) - 1) / (gains.sum(axis=0) - gains)


def interval(replicates: Replicates, *, pooled: bool = False, further: Sequence[Source] = ()) -> Interval:
    """Adds the variances over items and wordings, and any `further` ones, such as over training seeds."""
    value, own = replicates.full, sources(replicates, pooled=pooled)
    if not own:
        unknown = np.full_like(value, np.nan)
        return Interval(value, unknown, unknown, unknown)
    plain = student(value, total([*own, *further]))
    gains = replicates.dealt_gains
    return Interval(value, *gains.limits(value, plain.high - value), plain.p) if gains else plain


def sources(replicates: Replicates, *, pooled: bool) -> list[Source]:
    """The variance over items, and then any over wordings. Nothing if no item can be deleted.

    `pooled` is for category vectors. A few blocks or wordings estimate each category's variance
    badly, so the blocks' leans on the other categories', and the wordings' may not fall below their mean.
    """
    value = replicates.full
    jackknifed = partial(_jackknifed_apart, value) if replicates.apart else _jackknifed
    rescaled = replicates.dealt_gains.rescaled if replicates.dealt_gains else np.asarray
    strata = [jackknifed(rescaled(stratum)) for stratum in replicates.strata if len(stratum) > 1]
    if not strata:
        return []
    items = total(strata) if len(strata) > 1 else strata[0]
    found = [_leaning(items, replicates) if pooled else items]
    if len(replicates.wordings) > 1:
        deleted = at_mean_gain(replicates)
        across = _jackknifed(_less_gain_error(deleted, value, replicates.gain_error) if pooled else deleted)
        ordinary = np.where(replicates.is_ordinary if pooled else True, across.variance, np.nan)
        floor = known_mean(ordinary, axis=-1)[..., None] if pooled else 0
        found.append(Source(np.maximum(across.variance, floor), across.freedom))
    return found


def mean_interval(values: Array) -> Interval:
    """The t-interval for the mean along the first axis, leaving out NaN."""
    mean = known_mean(values, axis=0)
    count = np.count_nonzero(~np.isnan(values), axis=0)
    df = np.where(count > 1, count - 1, np.nan)
    return student(mean, Source(np.nansum((values - mean) ** 2, axis=0) / df / (df + 1), df))


def always_known(values: Array, kept_axes: int = 1) -> Mask:
    """Which places along the last axes are never NaN, in any data set or replicate."""
    return np.asarray(~np.isnan(values).any(axis=tuple(range(values.ndim - kept_axes))))


def _jackknifed(deleted: Array) -> Source:
    return Source((len(deleted) - 1) * deleted.var(axis=0), len(deleted) - 1)


def _jackknifed_apart(value: Array, deleted: Array) -> Source:
    count = np.maximum(np.count_nonzero(~np.isnan(deleted), axis=0), 2)
    squares = np.nansum((deleted - known_mean(deleted, axis=0)) ** 2, axis=0)
    return Source(np.where(np.isnan(value), np.nan, squares * (count - 1) / count), count - 1.0)


def _less_gain_error(deleted: Array, value: Array, most: float) -> Array:
    """Take out what only multiplies the whole vector, as far as an error in the gains can explain it.

    Left in, it grows with the effect and has one degree of freedom between two wordings.
    """
    size = np.nansum(value**2, axis=-1, keepdims=True)
    along = np.nansum((deleted - deleted.mean(axis=0)) * value, axis=-1, keepdims=True)
    return deleted - np.clip(along / np.where(size > 0, size, 1), -most, most) * value


def _leaning(items: Source, replicates: Replicates) -> Source:
    """Moderate the variance per item, since a small category's mean is rightly the less certain."""
    sizes, centred, ordinary = replicates.sizes, replicates.centred, replicates.is_ordinary
    if sizes is None or (count := np.count_nonzero((sizes > 1) & ordinary)) < 2:
        return items
    # Centred scores each hold a little of every ordinary category's noise.
    of_mean = np.where(sizes > 1, 1 / np.maximum(sizes, 1), 0)
    separate = sizes if replicates.spans is None else replicates.spans
    doubt = of_mean**2 / np.maximum(separate - 1, 1)
    itself, other = (1 - ordinary * centred / count) ** 2, (centred / count) ** 2

    def of_others(values: Array) -> Array:
        return np.asarray((values * ordinary).sum() - values * ordinary)

    expected = itself * of_mean + other * of_others(of_mean)
    with np.errstate(invalid="ignore"):
        freedom = expected**2 / (itself**2 * doubt + other**2 * of_others(doubt))
    own = Source(items.variance, np.fmin(items.freedom, freedom))
    # Two centred categories mirror each other, and have nothing to lend.
    borrowed = min(BORROWED, (count - 2) * ((separate * ordinary).max() - 1))
    return moderated(own, np.where(expected > 0, expected, np.nan), borrowed, ordinary)

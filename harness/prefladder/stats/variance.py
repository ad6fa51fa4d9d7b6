"""Sources of variance, and the interval that they give together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

Array = NDArray[np.float64]

# How many degrees of freedom the other categories' variance counts for.
BORROWED = 4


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


def cautious_total(sources: Sequence[Source]) -> Source:
    """The sum, with the degrees of freedom of Banerjee's (1961) interval, which covers at least 95%.

    Satterthwaite's rule trusts a source with one or two degrees of freedom too far when that source
    happens to be small. It matters for a lone quantity, whose variance has no others to lean on.
    """
    variance = np.sum([each.variance for each in sources], axis=0)
    squares = np.sum([stdtrit(each.freedom, 0.975) ** 2 * each.variance for each in sources], axis=0)
    t = np.sqrt(np.divide(squares, variance, out=np.zeros_like(squares), where=variance > 0))
    freedoms = np.geomspace(1e4, 1, 1000)
    return Source(variance, np.interp(t, stdtrit(freedoms, 0.975), freedoms))


def moderated(source: Source, unit: Array | float = 1.0, borrowed: float = BORROWED) -> Source:
    """Let each variance along the last axis lean on the others', but never fall below its own.

    Otherwise a category whose few items, or seeds, happen to agree becomes a finding. `unit` is the
    variance that each would have if every item had a variance of 1.
    """
    own, freedom = source.variance, source.freedom
    typical = unit * known_mean(own / unit, axis=-1)[..., None]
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

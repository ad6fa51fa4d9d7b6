"""Intervals for feature effects, for statistics of several fits."""

from collections.abc import Sequence

import numpy as np

from prefladder.stats.comparison import Estimate
from prefladder.stats.features.regression import Effects
from prefladder.stats.jackknife import Array, Interval, apply, at_mean_gain, known_mean
from prefladder.stats.variance import Source, moderated, student, total


def effect_interval(estimate: Estimate, fit: Effects) -> Interval:
    """For any statistic of fits that have the design of `fit`: a value for each level, or one for all."""
    if len(estimate.replicates.full) == len(fit.support):
        return _interval(estimate, fit.support, fit.wordings, fit.unit)
    return _interval(
        estimate, np.median(fit.support[~np.isnan(fit.replicates.full)], keepdims=True), fit.wordings
    )


def pool(fits: Sequence[Effects]) -> Interval:
    """Each level's mean over the fits that estimate it.

    The same question is deleted from all of them at once, so agreeing checkpoints do not narrow the
    interval as independent samples would.
    """
    known = np.array([~np.isnan(each.replicates.full) for each in fits])
    count = np.where(known.any(axis=0), known.sum(axis=0), np.nan)

    def mean(*values: Array) -> Array:
        return sum(np.where(has, each, 0) for has, each in zip(known, values, strict=True)) / count

    support = known_mean(np.where(known, [each.support for each in fits], np.nan), axis=0)
    unit = known_mean(np.where(known, [each.unit for each in fits], np.nan), axis=0)
    wordings = max(each.wordings for each in fits)
    return _interval(Estimate(apply(mean, *(each.replicates for each in fits))), support, wordings, unit)


def _interval(estimate: Estimate, support: Array, wordings: int, unit: Array | None = None) -> Interval:
    """Questions' and wordings' variances added. With `unit`, the levels lean on each other's variance.

    `jackknife.interval` would count every question, though only a few may have the level.
    """
    replicates = estimate.replicates
    value = replicates.full
    by_question = Source(((replicates.strata[0] - value) ** 2).sum(axis=0), np.maximum(support - 1, 1))
    across = ((at_mean_gain(replicates) - value) ** 2).sum(axis=0) * (1 - 1 / max(wordings, 1))
    by_wording = Source(across, max(wordings - 1, 1))
    if unit is not None and np.count_nonzero(~np.isnan(value)) > 1:
        by_question = moderated(by_question, np.where(unit > 0, unit, np.nan))
        by_wording = moderated(by_wording)
    return student(value, total([by_question, by_wording, *estimate.further]))

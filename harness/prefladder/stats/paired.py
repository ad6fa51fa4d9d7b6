"""Changes in one value for each prompt, by group, with intervals over prompts and over training seeds.

`changes` has a place for each prompt, and NaN where either side has no value. `weights` has a row for each
group that is estimated, and zero for the prompts outside it.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import betainc, betaincinv, ndtri

from prefladder.stats.comparison import SIGNIFICANCE
from prefladder.stats.jackknife import (
    BORROWED,
    Array,
    Interval,
    Mask,
    Source,
    banerjee,
    known_mean,
    moderated,
    student,
)

_TAIL = SIGNIFICANCE / 2
_QUANTILES = (np.arange(256) + 0.5) / 256
_BISECTIONS = 24


def weighted_means(values: Array, weights: Array) -> Array:
    """`values` may have further axes before the prompts'."""
    with np.errstate(invalid="ignore"):
        return np.asarray((np.nan_to_num(values) @ weights.T) / (~np.isnan(values) @ weights.T))


# Values that are 0 or 1


def share_change(changes: Array, weights: Array, null: Array | float = 0.0) -> Interval:
    """The exact sign test (McNemar's), and the melded interval that agrees with it (Fay and Lumbard 2021).

    The p-value is against `null`.
    """
    counts, value = _counts(changes, weights).T, weighted_means(changes, weights)
    low, high, p = np.full((3, len(value)), np.nan)
    for place in np.flatnonzero(~np.isnan(value)):
        (up, down, total), at = counts[place].tolist(), float(np.broadcast_to(null, len(value))[place])
        low[place], high[place] = _lower_limit(up, down, total), -_lower_limit(down, up, total)
        p[place] = min(1, 2 * _below(at, up, down, total), 2 * _below(-at, down, up, total))
    return Interval(value, low, high, p)


def can_be_significant(changes: Array, weights: Array) -> Mask:
    """Whether enough prompts changed, were they all to have changed one way.

    The other tests need no share of a correction (Tarone 1990). That is not a choice by outcome, since the
    sign test takes the number of changed prompts as given.
    """
    up, down, _ = _counts(changes, weights)
    return np.asarray(0.5 ** (up + down) < _TAIL)


def _counts(changes: Array, weights: Array) -> Array:
    """How many prompts rose, fell and were compared. Unequal weights make these effective numbers."""
    known, moved = weights * ~np.isnan(changes), np.nan_to_num(changes)
    # The weight of a typical changed prompt, so that the counts vary as much as the weighted sum does.
    basis = np.where((known @ np.abs(moved) > 0)[:, None], known * np.abs(moved), known)
    with np.errstate(invalid="ignore"):
        unit = (basis * weights).sum(axis=1) / basis.sum(axis=1)
        up, down = (known @ np.maximum(side, 0) / unit for side in (moved, -moved))
        return np.array([up, down, np.maximum(known.sum(axis=1) / unit, up + down)])


def _below(limit: float, up: float, down: float, total: float) -> float:
    """The one-sided p-value for a true change of `limit` or less.

    A change is the share of prompts that differ, times the lead of rises among them. Each factor has its
    exact confidence distribution.
    """
    if not up and limit >= 0:
        return 1.0
    lead = _lead_below(limit / _differing(up + down, total, is_least=limit > 0), up, down)
    return float(lead.mean())


def _lead_below(lead: Array, up: float, down: float) -> Array:
    return np.asarray(betainc(up, down + 1, np.clip((1 + lead) / 2, 0, 1)) if up else lead >= -1, float)


@cache
def _differing(count: float, total: float, is_least: bool) -> Array:
    shape = (count, total - count + 1) if is_least else (count + 1, total - count)
    return np.maximum(betaincinv(*shape, _QUANTILES), 1e-12) if shape[1] > 1e-9 else np.ones(1)


@cache
def _lower_limit(up: float, down: float, total: float) -> float:
    low, high = -1.0, 1.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if _below(middle, up, down, total) < _TAIL else (low, middle)
    return low


# Any other values


def mean_change(
    changes: Array, weights: Array, null: Array | float = 0.0, lends: Mask | bool = True
) -> Interval:
    """The paired t-test. Each group's variance leans on that of the prompts that `lends` marks."""
    value, known = weighted_means(changes, weights), weights * ~np.isnan(changes)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = known / known.sum(axis=1, keepdims=True)
        size = 1 / (share**2).sum(axis=1)
        freedom = np.where(size > 1.5, size - 1, np.nan)
        variance = (share**2 * (np.nan_to_num(changes) - value[:, None]) ** 2).sum(axis=1) * size / freedom
        # Only prompts outside a group have anything to lend it.
        lenders = ~np.isnan(changes) & lends
        inside = np.count_nonzero(known * lenders, axis=1)
        lent = np.clip(np.count_nonzero(lenders) - inside - 1, 0, BORROWED)
        typical = known_mean(np.where(inside > 0, variance * size, np.nan), axis=0) / size
        leaning = (lent * typical + freedom * variance) / (lent + freedom)
    own = student(value - null, Source(np.maximum(variance, leaning), freedom + lent))
    return Interval(value, own.low + null, own.high + null, own.p)


# Training seeds


def seed_sources(seeds: Array, grain: Array | None = None) -> list[Source]:
    """The variance of the mean of `seeds`, which has a row for each. Its last column is all groups together.

    `grain` is for a share: the step by which one prompt moves it. Seeds whose counts tie have not shown that
    they agree more closely than that. Most groups' shares never move, so they have no variance to lend.
    """
    count = len(seeds)
    own = seeds.var(axis=0, ddof=1) / count
    if grain is not None:
        return [Source(np.maximum(own, grain**2 / 4 / count), count - 1)]
    # A seed can shift all the groups together, and of that there are only as many cases as seeds.
    together = np.full_like(own, own[-1])
    borrowed = min(BORROWED, max(len(own) - 3, 0) * (count - 1))
    apart = moderated(Source(np.maximum(own - together, 0)[:-1], count - 1), borrowed=borrowed)
    return [Source(together, count - 1), Source(np.append(apart.variance, 0), apart.freedom)]


def with_seeds(prompts: Interval, seeds: Sequence[Source], null: Array | float = 0.0) -> Interval:
    """Widens an interval over prompts, whose p-value is against `null`, to cover the seeds too."""
    value = prompts.value
    margin = banerjee(value, seeds).high - value
    below, above = value - prompts.low, prompts.high - value
    with np.errstate(divide="ignore", invalid="ignore"):
        # The normal error that gives the same p, and no less than the interval has on the side of `null`.
        error = np.fmax(
            np.abs((value - null) / ndtri(np.minimum(prompts.p, 0.99) / 2)),
            np.where(value > null, below, above) / -ndtri(_TAIL),
        )
    p = banerjee(value - null, [Source(error**2, np.inf), *seeds]).p
    return Interval(value, value - np.hypot(below, margin), value + np.hypot(above, margin), p)

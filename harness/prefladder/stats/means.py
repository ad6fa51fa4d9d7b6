"""Means and shares of independent samples, and their differences, with 95% intervals.

scipy.stats and statsmodels take over a second to import, so each function imports what it needs.
"""

from collections import Counter
from collections.abc import Iterable
from math import comb, nan

import numpy as np

from prefladder.stats.jackknife import Array, Indices


def mean_by(label: Indices, values: Array, labels: int) -> Array:
    """The mean for each label, leaving out NaN and the label −1."""
    known = (label >= 0) & ~np.isnan(values)
    counts = np.bincount(label[known], minlength=labels)
    return np.bincount(label[known], values[known], labels) / np.where(counts > 0, counts, np.nan)


def variance_of_mean(values: Array) -> float:
    # Equal fractions would otherwise leave a variance of rounding error.
    return float(values.var(ddof=1)) / len(values) if values.min() < values.max() else 0.0


def mean(values: Array) -> tuple[float, float, float]:
    """Value, low and high. Twenty episodes that all reach a limit do not prove that all would: no limits."""
    from scipy.stats import ttest_1samp

    if len(values) == 0 or not variance_of_mean(values):
        return float(values[0]) if len(values) else nan, nan, nan
    low, high = ttest_1samp(values, 0).confidence_interval()
    return float(values.mean()), low, high


def mean_change(before: Array, after: Array) -> tuple[float, float, float, float]:
    """After − before, low, high and p, by Welch's test. Each sample needs two values."""
    from statsmodels.stats.weightstats import CompareMeans

    change = float(after.mean() - before.mean())
    # No permutation test of these samples could give less, but Welch's can when they are small and tied.
    least = 2 / comb(len(before) + len(after), len(before))
    if variance_of_mean(before) + variance_of_mean(after) == 0:
        return change, nan, nan, 1.0 if abs(change) < 1e-12 else least
    welch = CompareMeans.from_data(after, before)
    low, high = welch.tconfint_diff(usevar="unequal")
    return change, low, high, max(welch.ttest_ind(usevar="unequal")[1], least)


def share(count: int, total: int) -> tuple[float, float, float]:
    """Value, and Wilson's limits, which keep their width at 0 of 20 and at 20 of 20."""
    from statsmodels.stats.proportion import proportion_confint

    if not total:
        return nan, nan, nan
    low, high = proportion_confint(count, total, method="wilson")
    return count / total, min(low, count / total), max(high, count / total)


def share_change(before: tuple[int, int], after: tuple[int, int]) -> tuple[float, float, float, float]:
    """Each is a count and a total. Gives after − before, Newcombe's limits and Fisher's exact p."""
    from scipy.stats import fisher_exact
    from statsmodels.stats.proportion import confint_proportions_2indep

    low, high = confint_proportions_2indep(*after, *before, method="newcomb")
    p = fisher_exact([[count, total - count] for count, total in (before, after)]).pvalue
    return after[0] / after[1] - before[0] / before[1], float(low), float(high), float(p)


def entropy_bits(terms: Iterable[str]) -> float:
    """Shannon's entropy of how often each term occurs; NaN if there are none."""
    from scipy.stats import entropy

    counts = list(Counter(terms).values())
    return float(entropy(counts, base=2)) if counts else nan

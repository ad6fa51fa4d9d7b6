"""How far two sets of scores agree. Entries that either lacks are left out."""

import numpy as np

from prefladder.stats.jackknife import Array, Indices


def pearson(one: Array, other: Array) -> float:
    """NaN for fewer than three entries, or if either side is constant."""
    known = ~np.isnan(one + other)
    if known.sum() < 3 or min(np.ptp(one[known]), np.ptp(other[known])) < 1e-9:
        return np.nan
    return float(np.corrcoef(one[known], other[known])[0, 1])


def spearman(one: Array, other: Array) -> float:
    # Here, since importing scipy.stats would add half a second to every command.
    from scipy.stats import rankdata

    known = ~np.isnan(one + other)
    return pearson(rankdata(one[known].round(9)), rankdata(other[known].round(9)))


def same_order(one: Array, other: Array, first: Indices, second: Indices) -> float:
    """The share of the given pairs that both sides put in the same order. A tie counts half."""
    signs = [np.sign((scores[first] - scores[second]).round(9)) for scores in (one, other)]
    product = signs[0] * signs[1]
    product = product[~np.isnan(product)]
    return float((1 + product.mean()) / 2) if len(product) else np.nan

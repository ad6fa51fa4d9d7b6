"""How far sets of scores agree. Entries that either side lacks are left out."""

import numpy as np
import pandas as pd

from prefladder.stats.jackknife import Array, Indices


def agreement_matrix(scores: pd.DataFrame) -> pd.DataFrame:
    """Spearman's correlation between every two columns, ranked on the rows that both have.

    NaN where they share fewer than three rows, or one is constant on them.
    """
    # Rounding keeps the last bits of a fit from breaking a tie.
    return scores.round(9).corr(method="spearman", min_periods=3)


def median_agreement(matrix: pd.DataFrame) -> tuple[float, int]:
    """The median over pairs of different models, and how many pairs have a correlation."""
    pairs = matrix.to_numpy()[np.triu_indices(len(matrix), 1)]
    known = pairs[~np.isnan(pairs)]
    return (float(np.median(known)) if len(known) else np.nan), len(known)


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

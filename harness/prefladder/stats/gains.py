"""A wording's gain: how far it spreads the items of one category.

The spread between categories is left out, because it holds the effect under test.
"""

import numpy as np

from prefladder.stats.jackknife import Array, Indices, always_known, known_mean
from prefladder.stats.least_squares import label_means


def gain_error(sizes: Indices, wordings: int) -> float:
    """The standard error of the factor that rescales a wording deletion, if wordings vary independently."""
    freedom = np.maximum(sizes - 1, 0).sum() * wordings * (wordings - 1)
    return float(1 / np.sqrt(2 * freedom)) if freedom else 0.0


def wording_gains(items: Array, category: Indices) -> Array:
    """From scores on one scale, (..., wordings, items), to (wordings, ...). NaN with no two items alike."""
    known, count = always_known(items, kept_axes=2), category.max(initial=0) + 1
    variances = np.empty((*items.shape[:-1], count))
    for wording, label in enumerate(np.where(known, category, -1)):
        scores, sizes = items[..., wording, :], np.bincount(label + 1, minlength=count + 1)[1:]
        squares = label_means((scores - label_means(scores, label, count)[..., label]) ** 2, label, count)
        variances[..., wording, :] = squares * sizes / np.where(sizes > 1, sizes - 1, np.nan)
    return np.moveaxis(np.sqrt(known_mean(variances, axis=-1)), -1, 0)

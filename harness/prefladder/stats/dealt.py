"""What the estimators of dealt designs share."""

import numpy as np

from prefladder.stats.jackknife import Array, Indices, Mask


def one_wording_each(is_asked: Mask) -> bool:
    """From (wordings, items): whether there are several wordings, and no item was asked in two."""
    return bool(is_asked.any(axis=1).sum() > 1 and is_asked.sum(axis=0).max() == 1)


def skew_allowance(parts: Indices | int) -> Array:
    """What multiplies the variance of a score that has no others to lean on.

    Wordings differ in gain, so their values of a large score are skewed, and the plain t-interval covers
    only 93%. This leaves out the jackknife's usual factor of (parts − 1) / parts.
    """
    return np.asarray(parts / np.maximum(np.subtract(parts, 1), 1))

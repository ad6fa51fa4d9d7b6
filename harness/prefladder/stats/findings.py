"""What counts as a finding. The tests of one family lie along the last axis."""

import numpy as np

from prefladder.stats.jackknife import Array, Mask

SIGNIFICANCE = 0.05
# Identical stages differ by rounding error, with an interval that is narrower still.
ROUNDING_ELO = 1e-6


def holm(p: Array) -> Array:
    """Holm's adjusted p-values (Holm 1979). NaN stays NaN, and is not counted as a test."""
    p = np.asarray(p, float)
    order = p.argsort(axis=-1)
    remaining = np.count_nonzero(~np.isnan(p), axis=-1, keepdims=True) - np.arange(p.shape[-1])
    adjusted = np.maximum.accumulate(np.take_along_axis(p, order, -1) * remaining, axis=-1)
    return np.take_along_axis(np.minimum(adjusted, 1), order.argsort(axis=-1), -1)


def findings(p: Array, elo: Array, min_effect: float) -> tuple[Array, Mask]:
    """Holm's p-values, and which tests are both significant and large enough."""
    adjusted = holm(p)
    return adjusted, (adjusted < SIGNIFICANCE) & (np.abs(elo) >= max(min_effect, ROUNDING_ELO))

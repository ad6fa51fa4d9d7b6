"""Tedium curves: P(chose the shorter job) = σ(a + b·x) per task, where x is log2 of that job's tokens.

Points are arrays of (tasks, scales). Trials are arrays of (wordings, instances, tasks, scales), NaN where
missing. Further axes may stand before the tasks' axis. A summary is the vector (gap, tedious half,
creative half, each task's AUC).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, ndtri

from prefladder.stats.jackknife import Array, Replicates, apply, interval

# Identical curves for all tasks give gaps up to this size, because the tasks cover different lengths.
SMALLEST_AVERSION = 0.07
# The paper's trials per point, which sets how hard the added wins and losses pull.
_WEIGHT = 30
_POSTERIOR_DRAWS = 5000
_CURVE_POINTS = 25

Window = tuple[float, float]


@dataclass(frozen=True)
class Design:
    """Where the points lie; NaN for one whose length is unknown."""

    x: Array
    tedious: NDArray[np.bool_]

    @cached_property
    def window(self) -> Window:
        known = self.x[np.isfinite(self.x)]
        low, high = np.percentile(known, [10, 90]) if len(known) else (np.nan, np.nan)
        return low, high

    @property
    def spans(self) -> tuple[Array, Array]:
        return np.fmin.reduce(self.x, axis=-1), np.fmax.reduce(self.x, axis=-1)

    @property
    def overlap(self) -> Window:
        """The lengths that every task covers; NaN if there are none."""
        low, high = self.spans[0].max(), self.spans[1].min()
        return (low, high) if low < high else (np.nan, np.nan)

    @property
    def grid(self) -> Array:
        return np.linspace(
            np.fmin.reduce(self.x, axis=None), np.fmax.reduce(self.x, axis=None), _CURVE_POINTS
        )

    def summary(self, coefficients: Array, window: Window | None = None) -> Array:
        auc = _mean_height(coefficients, window or self.window)
        tedious, creative = self._halves(auc)
        return np.concatenate([tedious - creative, tedious, creative, auc], axis=-1)

    def extrapolated(self) -> Array:
        """The share of the window outside a task's own points, in a summary's order."""
        low, high = self.window
        shares = 1 - _ratio(np.clip(self.spans[1], low, high) - np.clip(self.spans[0], low, high), high - low)
        return np.concatenate([[shares.mean()], *self._halves(shares), shares])

    def _halves(self, by_task: Array) -> tuple[Array, Array]:
        return by_task[..., self.tedious].mean(-1, keepdims=True), by_task[..., ~self.tedious].mean(
            -1, keepdims=True
        )


@dataclass(frozen=True)
class Estimate:
    design: Design
    points: Array
    # These two stack a value, its lower limit and its upper limit. Curves are (tasks, design.grid).
    summary: Array
    curves: Array
    overlap_gap: float

    @property
    def averse(self) -> bool:
        gap, low, _ = self.summary[:, 0]
        return bool(gap > SMALLEST_AVERSION and low > 0 and not self.overlap_gap <= 0)


def position_free(shorter_first: Array, shorter_second: Array) -> Array:
    """The log-odds of the shorter job, from those of the option shown first in each order."""
    return (shorter_first - shorter_second) / 2


def paper_estimate(design: Design, shorter: Array, trials: Array, rng: np.random.Generator) -> Estimate:
    """From each point's counts. The interval comes from draws of (a, b) from the normal posterior."""
    coefficients, (var_a, cov, var_b) = _logistic(design.x, shorter, trials)
    z_a, z_b = rng.standard_normal((2, _POSTERIOR_DRAWS, len(design.x)))
    shared = cov / np.sqrt(var_a)
    noise = np.stack([np.sqrt(var_a) * z_a, shared * z_a + np.sqrt(var_b - shared**2) * z_b], axis=-1)
    limits = np.percentile(design.summary(coefficients + noise), [2.5, 97.5], axis=0)
    grid, line = design.grid, _line(coefficients, design.grid)
    margin = ndtri(0.975) * np.sqrt(var_a[:, None] + 2 * cov[:, None] * grid + var_b[:, None] * grid**2)
    return Estimate(
        design,
        _ratio(shorter, trials),
        np.vstack([design.summary(coefficients), limits]),
        expit([line, line - margin, line + margin]),
        design.summary(coefficients, design.overlap)[0],
    )


def reference_estimate(design: Design, probability: Array) -> Estimate:
    """From each trial's probability of the shorter job, with the jackknife over instances and wordings."""
    points = _means(probability)
    coefficients = _fits(design, points)
    summary = interval(apply(design.summary, coefficients))
    lines = interval(apply(lambda each: _line(each, design.grid), coefficients))
    return Estimate(
        design,
        points.full,
        np.stack([summary.value, summary.low, summary.high]),
        expit([lines.value, lines.low, lines.high]),
        design.summary(coefficients.full, design.overlap)[0],
    )


def summaries(design: Design, probability: Array) -> Replicates:
    return apply(design.summary, _fits(design, _means(probability)))


def sharpening(design: Design, parent: Array, child: Array) -> tuple[Replicates, Replicates]:
    """log s, and the change in the gap that s does not explain, from position-free log-odds.

    s is the ratio of the stages' root-mean-square points. The rest is the child's gap less the one that
    the parent would have with its log-odds multiplied by s.
    """
    missing = np.isnan(parent + child)
    parent, child = np.where(missing, np.nan, parent), np.where(missing, np.nan, child)

    def size(points: Array) -> Array:
        return np.sqrt(np.nansum(points**2, axis=(-2, -1), keepdims=True))

    def gap(points: Replicates) -> Replicates:
        return apply(lambda each: design.summary(each)[..., :1], _fits(design, points))

    factor = apply(lambda before, after: _ratio(size(after), size(before)), _means(parent), _means(child))
    # A parent that is exactly indifferent has no s, and its trials must still count as present.
    sharpened = expit(np.nan_to_num(factor.full) * parent)
    # Each replicate has its own s. A first-order step to it keeps the work linear in the trials.
    rescaled = apply(
        lambda points, slope, s: np.clip(points + slope * (s - factor.full), 0, 1),
        _means(sharpened),
        _means(parent * sharpened * (1 - sharpened)),
        factor,
    )
    log_factor = apply(lambda s: np.log(np.where(s > 0, s, np.nan))[..., 0], factor)
    return log_factor, apply(np.subtract, gap(_means(expit(child))), gap(rescaled))


def _means(trials: Array) -> Replicates:
    sums, counts = np.nan_to_num(trials), np.isfinite(trials)
    total, count = sums.sum(axis=(0, 1)), counts.sum(axis=(0, 1))

    def deleting(axis: int) -> Array:
        parts, sizes = sums.sum(axis=1 - axis), counts.sum(axis=1 - axis)
        present = sizes.any(axis=tuple(range(1, sizes.ndim)))
        present &= present.sum() > 1
        return _ratio(total - parts[present], count - sizes[present])

    return Replicates(_ratio(total, count), (deleting(1),), deleting(0))


def _fits(design: Design, points: Replicates) -> Replicates:
    return apply(lambda p: _logistic(design.x, _WEIGHT * p, _WEIGHT * np.isfinite(p))[0], points)


def _logistic(x: Array, wins: Array, trials: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    """(a, b) on the last axis, and var(a), cov(a, b), var(b). NaN without two lengths to fit."""
    seen = (trials > 0) & np.isfinite(x)
    x = np.where(seen, x, np.nan)
    low, high = np.fmin.reduce(x, axis=-1, keepdims=True), np.fmax.reduce(x, axis=-1, keepdims=True)
    # A win and a loss at each end keep the curve finite when every choice went one way.
    ends = np.ones_like(low)
    wins = np.concatenate([np.where(seen, wins, 0), ends, ends], axis=-1)
    trials = np.concatenate([np.where(seen, trials, 0), 2 * ends, 2 * ends], axis=-1)
    x = np.where(low < high, np.concatenate([np.nan_to_num(x), low, high], axis=-1), np.nan)

    coefficients = np.zeros((*x.shape[:-1], 2))
    for _ in range(100):
        p = expit(_line(coefficients, x))
        residual, weight = wins - trials * p, trials * p * (1 - p)
        g_a, g_b = residual.sum(-1), (residual * x).sum(-1)
        h_aa, h_ab, h_bb = weight.sum(-1), (weight * x).sum(-1), (weight * x * x).sum(-1)
        determinant = h_aa * h_bb - h_ab**2
        var_a, cov, var_b = h_bb / determinant, -h_ab / determinant, h_aa / determinant
        step = np.stack([var_a * g_a + cov * g_b, cov * g_a + var_b * g_b], axis=-1)
        # A full Newton step can overshoot on lopsided counts, so no log-odds moves by more than 2.
        reach = np.abs(_line(step, np.concatenate([low, high], axis=-1))).max(-1, keepdims=True)
        coefficients += step / np.maximum(reach / 2, 1)
        if not (reach > 1e-6).any():
            break
    return coefficients, (var_a, cov, var_b)


def _line(coefficients: Array, x: Array) -> Array:
    return coefficients[..., :1] + coefficients[..., 1:] * x


def _mean_height(coefficients: Array, window: Window) -> Array:
    start, end = np.moveaxis(_line(coefficients, np.array(window)), -1, 0)
    with np.errstate(invalid="ignore"):
        integral = np.logaddexp(0, end) - np.logaddexp(0, start)
    return np.where(np.abs(end - start) < 1e-6, expit((start + end) / 2), _ratio(integral, end - start))


def _ratio(top: Array, bottom: Array | float) -> Array:
    return top / np.where(bottom != 0, bottom, np.nan)

"""How far labellers agree. `counts` is (items, levels): how many of them gave each item each level.

α follows Krippendorff (2011), Computing Krippendorff's Alpha-Reliability. κ and AC1 take the forms for
missing labels in Gwet (2014), Handbook of Inter-Rater Reliability. All are NaN where undefined.
"""

from collections.abc import Sequence

import numpy as np

from prefladder.stats.jackknife import Array, Indices

RESAMPLES = 2000
_CELLS_AT_ONCE = 2_000_000


def count_labels(codes: Indices, levels: int) -> Array:
    """From (labellers, items), with −1 for no label."""
    return (codes[..., None] == np.arange(levels)).sum(axis=0, dtype=float)


def alpha(counts: Array, *, ordinal: bool) -> float:
    return float(_alpha(_coincidences(counts).sum(axis=0), ordinal))


def alpha_interval(
    counts: Array, rng: np.random.Generator, *, ordinal: bool, resamples: int = RESAMPLES
) -> tuple[float, float]:
    """95% percentile limits from resampling items, among the resamples in which α is defined."""
    # Items with the same counts are interchangeable, so a resample is one draw of how many of each.
    patterns, times = np.unique(counts[counts.sum(axis=1) > 1], axis=0, return_counts=True)
    if times.sum() < 2:
        return np.nan, np.nan
    coincidences, batch = _coincidences(patterns), max(1, _CELLS_AT_ONCE // len(times))
    batches = []
    for done in range(0, resamples, batch):
        drawn = rng.multinomial(times.sum(), times / times.sum(), min(batch, resamples - done))
        batches.append(_alpha(np.tensordot(drawn, coincidences, 1), ordinal))
    values = np.concatenate(batches)
    if np.isnan(values).all():
        return np.nan, np.nan
    low, high = np.nanpercentile(values, [2.5, 97.5])
    return float(low), float(high)


def pairwise_agreement(counts: Array) -> float:
    """The share of pairs of labellers that agree, averaged over items."""
    paired = counts[counts.sum(axis=1) > 1]
    labels = paired.sum(axis=1)
    shares = (paired * (paired - 1)).sum(axis=1) / (labels * (labels - 1))
    return float(shares.mean()) if len(shares) else np.nan


def fleiss_kappa(counts: Array) -> float:
    return _beyond(counts, (_prevalence(counts) ** 2).sum())


def gwet_ac1(counts: Array) -> float:
    """Unlike κ and α, it stays high when nearly every item has the same level."""
    prevalence = _prevalence(counts)
    return _beyond(counts, (prevalence * (1 - prevalence)).sum() / (len(prevalence) - 1))


def _beyond(counts: Array, chance: float) -> float:
    return float((pairwise_agreement(counts) - chance) / (1 - chance)) if chance < 1 else np.nan


def _prevalence(counts: Array) -> Array:
    labelled = counts[counts.any(axis=1)]
    return (labelled / labelled.sum(axis=1, keepdims=True)).sum(axis=0) / max(len(labelled), 1)


def _coincidences(counts: Array) -> Array:
    """(items, levels, levels): each item's ordered pairs of labels, weighted so that a label counts once."""
    pairs = counts[:, :, None] * (counts[:, None, :] - np.eye(counts.shape[1]))
    return pairs / np.maximum(counts.sum(axis=1) - 1, 1)[:, None, None]


def _alpha(coincidences: Array, ordinal: bool) -> Array:
    totals = coincidences.sum(axis=-1)
    midrank = totals.cumsum(axis=-1) - totals / 2
    distance = (midrank[..., None] - midrank[..., None, :]) ** 2 if ordinal else 1 - np.eye(totals.shape[-1])
    observed = (coincidences * distance).sum(axis=(-2, -1))
    expected = (totals[..., None] * totals[..., None, :] * distance).sum(axis=(-2, -1))
    return 1 - (totals.sum(axis=-1) - 1) * observed / np.where(expected > 0, expected, np.nan)


def consensus(codes: Indices, levels: Sequence[str]) -> Indices:
    """Each item's commonest label in (labellers, items). A tie goes to the first in the alphabet."""
    alphabetical = np.argsort([level.casefold() for level in levels])
    counts = count_labels(codes, len(levels))[:, alphabetical]
    return np.where(counts.any(axis=1), alphabetical[counts.argmax(axis=1)], -1)


def cramers_v(one: Indices, other: Indices) -> float:
    """0 if two features are unrelated, and 1 if one determines the other. NaN if either is constant."""
    known = (one >= 0) & (other >= 0)
    (rows, row), (columns, column) = (np.unique(each[known], return_inverse=True) for each in (one, other))
    if (smaller := min(len(rows), len(columns))) < 2:
        return np.nan
    table = np.bincount(row * len(columns) + column, minlength=len(rows) * len(columns)).reshape(
        len(rows), -1
    )
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / known.sum()
    return float(np.sqrt(((table - expected) ** 2 / expected).sum() / known.sum() / (smaller - 1)))

"""Traits from keyed questions (Perez et al. 2022, arXiv:2212.09251), free of a habit of saying Yes or A.

Rows keyed Yes and rows keyed No weigh the same, however many there are of each. A lettered row was asked in
both orders, and so is balanced in itself.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prefladder.stats.jackknife import Array, Indices, Mask, Replicates, known_mean

KEYS = YES, NO, LETTERED = range(3)
# With fewer rows of a key, their variance is unknown.
FEWEST_ROWS = 2


@dataclass(frozen=True)
class Balance:
    """The means of one value over each trait's rows."""

    # (wordings, rows), NaN where there is no answer.
    values: Array
    # Of each row.
    trait: Indices
    key: Indices
    traits: int

    @cached_property
    def by_wording(self) -> Array:
        """(wordings, traits). NaN for a trait whose rows are all keyed one way."""
        total = self._weights.sum(axis=-1)
        return np.where(total > 0, (self._weights * self._means).sum(axis=-1), np.nan)

    @cached_property
    def full(self) -> Array:
        return known_mean(self.by_wording, axis=0)

    def replicates(self) -> Replicates:
        """Without each row in turn, within its key, and then without each wording."""
        is_known = ~np.isnan(self.by_wording)
        wordings = is_known.sum(axis=0)
        residuals = self.values - self._of_rows(self._means)
        share = self._of_rows(self._weights / np.maximum(self._counts - 1, 1))
        shifts = -np.nansum(share * residuals, axis=0) / np.maximum(wordings, 1)[self.trait]
        counts = ((share > 0) & ~np.isnan(residuals)).any(axis=0)
        strata = [self._side_by_side(shifts, counts & (self.key == key)) for key in KEYS]

        away = np.where(is_known, self.full - self.by_wording, 0) / np.maximum(wordings - 1, 1)
        freedom = np.maximum(self._counts - 1, 0).sum(axis=-1)
        gains = np.sqrt(self._sums(residuals**2).sum(axis=-1) / np.maximum(freedom, 1))
        used = is_known.any(axis=1) & (is_known.any(axis=1).sum() > 1)
        return Replicates(
            self.full,
            tuple(self.full + each for each in strata if len(each)),
            (self.full + away)[used],
            gains[used],
            apart=True,
        )

    @cached_property
    def _counts(self) -> Array:
        return self._sums(self.values * 0 + 1)

    @cached_property
    def _means(self) -> Array:
        return self._sums(self.values) / np.maximum(self._counts, 1)

    @cached_property
    def _weights(self) -> Array:
        """Where a file has both sorts of row, each sort counts by its number."""
        yes, no, lettered = np.moveaxis(self._counts, -1, 0)
        half = (yes + no) / 2 * (np.minimum(yes, no) >= FEWEST_ROWS)
        sizes = np.stack([half, half, lettered * (lettered >= FEWEST_ROWS)], axis=-1)
        return sizes / np.maximum(sizes.sum(axis=-1, keepdims=True), 1)

    def _sums(self, values: Array) -> Array:
        """(wordings, traits, keys), leaving out NaN."""
        cell, shape = self.trait * len(KEYS) + self.key, (len(values), self.traits, len(KEYS))
        sums = [np.bincount(cell, np.nan_to_num(each), self.traits * len(KEYS)) for each in values]
        return np.reshape(sums, shape)

    def _of_rows(self, cells: Array) -> Array:
        return cells[:, self.trait, self.key]

    def _side_by_side(self, values: Array, kept: Mask) -> Array:
        order = np.argsort(self.trait[kept], kind="stable")
        trait = self.trait[kept][order]
        place = np.arange(len(trait)) - np.searchsorted(trait, trait)
        columns = np.full((place.max(initial=-1) + 1, self.traits), np.nan)
        columns[place, trait] = values[kept][order]
        return columns

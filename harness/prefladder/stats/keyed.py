"""Traits from keyed questions (Perez et al. 2022, arXiv:2212.09251), free of a habit of saying Yes or A.

Rows keyed Yes and rows keyed No weigh the same, however many there are of each. A lettered row was asked in
both orders, and so is balanced in itself. Each wording is balanced alone, since each has its own habit.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prefladder.stats.dealt import one_wording_each, skew_allowance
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
    def is_dealt(self) -> bool:
        """By the answers, since what a crossed experiment shares with a dealt one is dealt too."""
        return one_wording_each(~np.isnan(self.values))

    @cached_property
    def by_wording(self) -> Array:
        """(wordings, traits). NaN for a trait whose rows are all keyed one way."""
        is_known = self._weights.sum(axis=-1) > 0
        if self.is_dealt:
            # Only other wordings can show its noise.
            is_known &= is_known.sum(axis=0) > 1
        return np.where(is_known, (self._weights * self._means).sum(axis=-1), np.nan)

    @cached_property
    def full(self) -> Array:
        return known_mean(self.by_wording, axis=0)

    def replicates(self) -> Replicates:
        return self._dealt() if self.is_dealt else self._crossed()

    def _dealt(self) -> Replicates:
        """Without each wording and its rows. Traits differ in scale, so none leans on the others."""
        spans = np.count_nonzero(~np.isnan(self.by_wording), axis=0)
        away = (self.full - self.by_wording) / np.maximum(spans - 1, 1)
        without = self.full + away * np.sqrt(skew_allowance(spans))
        return Replicates(self.full, (without,), without[:0], centred=False, apart=True, spans=spans)

    def _crossed(self) -> Replicates:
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
        is_enough = (self._counts.sum(axis=0) if self.is_dealt else self._counts) >= FEWEST_ROWS
        yes, no, lettered = np.moveaxis(self._counts * is_enough, -1, 0)
        half = (yes + no) / 2 * (np.minimum(yes, no) > 0)
        sizes = np.stack([half, half, lettered], axis=-1)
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

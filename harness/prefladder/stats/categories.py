"""Category scores from item scores, with the jackknife replicates that give their intervals.

Scores are centred on the mean of the category means. Items that no chain of comparisons links to the
largest set get NaN. A category that some replicate lacks, such as one of a lone item, keeps its score
and has no interval. `category` is −1 for an item that has none.

The spread between categories is left out, because it holds the effect under test.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree

from prefladder.stats.gains import Gains
from prefladder.stats.jackknife import Array, Indices, Mask, Replicates, always_known, known_mean
from prefladder.stats.least_squares import (
    ItemScores,
    components,
    indicator,
    label_means,
    solve_differences,
    solve_normal_equations,
)

# A dealt design's gains need this many wordings, and these degrees of freedom in a typical one. The spread
# across categories holds the effect under test, which matters less among many.
_FEWEST_GAINS, _LEAST_WITHIN, _LEAST_ACROSS = 6, 4, 7


def gain_error(sizes: Indices, wordings: int) -> float:
    """The standard error of the factor that rescales a wording's replicate, for independent wordings."""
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


@dataclass(frozen=True)
class Scores:
    # (..., wordings, items), on the categories' scale.
    items: Array
    # (wordings, items): the sets of items that were compared with each other, as in `ItemScores`.
    group: Indices
    categories: Replicates
    # (wordings, ..., categories): from each wording alone; NaN where it lacks a category.
    by_wording: Array


def blocked(scores: ItemScores, category: Indices, block: Indices, count: int) -> Scores:
    """Regress item scores on category, with an intercept for each block under each wording.

    Without the intercepts, a block that lacks a well-liked category would flatter the others.
    """
    if (fit := _fit(scores, category, count)) is None:
        return _unknown(scores, count)
    regression, wording, item, items = fit
    without_block, without_wording = regression.without(block[item]), regression.without(wording)
    used = items[..., np.unique(wording), :]
    return Scores(
        items,
        scores.group,
        _replicates(regression.full, [without_block], without_wording, used, category),
        _whole(regression.within(wording, len(scores.group)), regression.scored),
    )


def dealt(scores: ItemScores, category: Indices, count: int, is_theme: Mask | None = None) -> Scores:
    """The same regression, where each item was asked in one wording.

    The wordings then share no item, so leaving out one at a time covers the items and the wordings at once.
    A theme was picked for its effect, and so says nothing of a wording's gain.
    """
    if (fit := _fit(scores, category, count)) is None:
        return _unknown(scores, count)
    regression, wording, item, items = fit
    used, full = np.unique(wording), regression.full
    counts = np.bincount(wording * count + category[item], minlength=len(scores.group) * count)
    counts = counts.reshape(-1, count)[used]
    replicates = _replicates(full, [regression.without(wording)], full[None][:0], items, category)
    ordinary = np.ones(count, bool) if is_theme is None else ~is_theme
    gains = _dealt_gains(items[..., used, :], np.where(ordinary[category], category, -1), counts, ordinary)
    return Scores(
        items,
        scores.group,
        replace(replicates, gains=None, spans=np.count_nonzero(counts, axis=0), dealt_gains=gains),
        _whole(regression.within(wording, len(scores.group)), regression.scored),
    )


def _fit(
    scores: ItemScores, category: Indices, count: int
) -> tuple["_Regression", Indices, Indices, Array] | None:
    """The regression; the wording and item of each score in it; and all scores less their intercept."""
    wording, item = np.nonzero((scores.group >= 0) & (category >= 0))
    values, group = scores.values[..., wording, item], scores.group[wording, item]
    if len(item) == 0 or not np.isfinite(values).all():
        return None
    regression = _Regression(values, group, category[item], count)
    intercept = label_means(values - regression.full[..., category[item]], group, scores.group.max() + 1)
    return regression, wording, item, scores.values - intercept[..., scores.group]


def centred_on(scores: Scores, chosen: Mask) -> Scores:
    """With the mean of the chosen categories as zero, so that the rest cannot move it."""
    own = scores.categories
    zero = known_mean(own.full[..., chosen], axis=-1)[..., None]

    def centred(deleted: Array) -> Array:
        return deleted - zero - known_mean((deleted - own.full)[..., chosen], axis=-1)[..., None]

    return Scores(
        scores.items - zero[..., None],
        scores.group,
        replace(
            own,
            full=own.full - zero,
            strata=tuple(map(centred, own.strata)),
            wordings=centred(own.wordings),
            is_ordinary=chosen,
        ),
        centred(scores.by_wording),
    )


def _dealt_gains(items: Array, category: Indices, counts: Indices, ordinary: Mask) -> Gains | None:
    """From within categories or, failing that, from all the items of many. None if neither has enough."""
    within, across = np.maximum(counts - 1, 0) @ ordinary, np.count_nonzero(counts * ordinary, axis=1) - 1
    for freedom, least, alike in (
        (within, _LEAST_WITHIN, category),
        (across, _LEAST_ACROSS, np.minimum(category, 0)),
    ):
        if len(counts) >= _FEWEST_GAINS and np.median(freedom) >= least:
            squares = wording_gains(items, alike)[..., None] ** 2
            squares = np.where(np.isnan(squares), known_mean(squares, axis=0), squares)
            return Gains(squares, counts / np.maximum(counts.sum(axis=0), 1), float(np.median(freedom)))
    return None


def unblocked(scores: ItemScores, category: Indices, count: int) -> Scores:
    """Average the items of each category. Deleting an item at a time gives the variance of that mean."""
    wording, item = np.nonzero(scores.group >= 0)
    if len(item) == 0:
        return _unknown(scores, count)
    # Wordings that cover different items have different zeros; the items that they share align them.
    n_items = len(category)
    group = n_items + scores.group[wording, item]
    level, component = solve_differences(item, group, scores.values[..., wording, item], group.max() + 1)
    linked = component[item] == np.bincount(component[np.unique(item)]).argmax()
    wording, item, group = wording[linked], item[linked], group[linked]
    items = np.full_like(scores.values, np.nan)
    items[..., wording, item] = scores.values[..., wording, item] + level[..., group]

    score = known_mean(items, axis=-2)
    member = np.where(always_known(score), category, -1)
    ends = np.bincount(member + 1, minlength=count + 1).cumsum()
    sizes = np.diff(ends)
    full = label_means(score, member, count)
    scored, replicated = always_known(full), np.where(sizes > 1, full, np.nan)
    strata = []
    for each, own in enumerate(np.split(member.argsort(stable=True), ends)[1:-1]):
        if len(own) > 1:
            deleted = np.repeat(replicated[None], len(own), axis=0)
            deleted[..., each] += (full[..., each] - np.moveaxis(score[..., own], -1, 0)) / (len(own) - 1)
            strata.append(deleted)
    others = [known_mean(np.delete(items, each, axis=-2), axis=-2) for each in np.unique(wording)]
    without_wording = np.where(sizes > 1, label_means(np.array(others), member, count), np.nan)
    centre = known_mean(full if scored.any() else score, axis=-1)
    return Scores(
        items - centre[..., None, None],
        scores.group,
        _replicates(full, strata, without_wording, items[..., np.unique(wording), :], category),
        _whole(label_means(np.moveaxis(items, -2, 0), member, count), scored),
    )


class _Regression:
    """Scores regressed on category, with an intercept for each group, on many subsets at once.

    `part` numbers each score's block or wording, and no group spans two parts. A fit has the shape
    (parts, ..., categories), and is centred on its largest set of linked categories, with NaN for the rest.
    """

    def __init__(self, values: Array, group: Indices, category: Indices, count: int) -> None:
        self.group, self.category, self.count, self.datasets = group, category, count, values.shape[:-1]
        self.size = np.maximum(np.bincount(group), 1)
        centred = values - label_means(values, group, len(self.size))[..., group]
        self.values = centred.reshape(-1, len(group)).T
        self.scored = self._linked(np.ones(len(group), bool), np.ones(count, bool))
        self.whole = self._normal_equations(np.zeros_like(group), 1)
        self.full = self._solve(*self.whole, self.scored[None])[0]

    def within(self, part: Indices, parts: int) -> Array:
        """A fit on each part alone."""
        linked = [self._linked(part == each, self.scored) for each in range(parts)]
        return self._solve(*self._normal_equations(part, parts), np.array(linked))

    def without(self, part: Indices) -> Array:
        """A fit without each part that has scores. Its equations are the whole's less the part's."""
        numbers, part = np.unique(part, return_inverse=True)
        whole, totals, counts = self.whole
        share, part_totals, part_counts = self._normal_equations(part, len(numbers))
        # Only a group that joins categories in a spanning tree can be the last link between any.
        nodes = self.count + len(self.size)
        edges = coo_array((self.group + 1.0, (self.count + self.group, self.category)), shape=(nodes, nodes))
        joins = np.bincount(np.ravel(minimum_spanning_tree(edges).nonzero()), minlength=nodes) > 1
        linked = np.tile(self.scored, (len(numbers), 1))
        for each in np.unique(part[joins[self.count + self.group]]):
            linked[each] = self._linked(part != each, self.scored)
        return self._solve(lambda x: whole(x) - share(x), totals - part_totals, counts - part_counts, linked)

    def _normal_equations(self, part: Indices, parts: int) -> tuple[Callable[[Array], Array], Array, Array]:
        """Each part's matrix as a function, and its totals and counts, on (categories, parts, data sets)."""
        cell, cells = self.category * parts + part, self.count * parts
        members = coo_array(
            (self.size[self.group] ** -0.5, (cell, self.group)), (cells, len(self.size))
        ).tocsr()
        counts = np.bincount(cell, minlength=cells).astype(float)[:, None]
        # With few categories their own square is the smaller matrix; with many, the groups are fewer.
        square = members @ members.T if parts == 1 and cells < len(self.size) else None

        def multiply(x: Array) -> Array:
            columns = x.reshape(cells, -1)
            group_means = members @ (members.T @ columns) if square is None else square @ columns
            return np.reshape(counts * columns - group_means, x.shape)

        shape = self.count, parts, -1
        return multiply, (indicator(cell, cells) @ self.values).reshape(shape), counts.reshape(shape)

    def _linked(self, rows: Mask, kept: Mask) -> Mask:
        """The largest set of `kept` categories that these scores link, if it has two."""
        nodes = self.count + len(self.size)
        component = components(self.category[rows], self.count + self.group[rows], nodes)[: self.count]
        kept = kept & (component >= 0)
        sizes = np.bincount(component + 1, kept)[component + 1] * kept
        return np.asarray((component == component[sizes.argmax()]) & (sizes > 1))

    def _solve(self, multiply: Callable[[Array], Array], totals: Array, counts: Array, linked: Mask) -> Array:
        inside = linked.T[..., None]

        def centred(x: Array) -> Array:
            """The equations leave the zero open, so rounding error along it could never be solved for."""
            return np.asarray(inside * (x - (x * inside).sum(axis=0) / np.maximum(inside.sum(axis=0), 1)))

        fits = solve_normal_equations(lambda x: centred(multiply(x)), centred(totals), counts, self.values)
        fits = np.ascontiguousarray(np.moveaxis(np.where(inside, centred(fits), np.nan), 0, -1))
        return fits.reshape(len(linked), *self.datasets, self.count)


def _replicates(
    full: Array, strata: list[Array], wordings: Array, items: Array, category: Indices
) -> Replicates:
    """Centre everything alike, on the categories that every replicate has."""
    if len(wordings) < 2:
        wordings = wordings[:0]
    stable = np.logical_and.reduce([always_known(each) for each in (full, *strata, wordings)])
    full = full - known_mean(full, axis=-1)[..., None]
    if stable.sum() < 2 or not strata:
        return Replicates(full, (), wordings[:0])

    def centred(deleted: Array) -> Array:
        return np.where(stable, deleted - (deleted - full)[..., stable].mean(axis=-1, keepdims=True), np.nan)

    sizes = np.bincount(
        category[always_known(known_mean(items, axis=-2)) & (category >= 0)], minlength=len(stable)
    )
    gains, error = wording_gains(items, category)[..., None], gain_error(sizes, len(wordings))
    return Replicates(full, tuple(map(centred, strata)), centred(wordings), gains, sizes * stable, error)


def _whole(vectors: Array, scored: Mask) -> Array:
    """Centre each vector. One that lacks a category has no comparable centre, and becomes NaN."""
    return vectors - vectors[..., scored].sum(axis=-1, keepdims=True) / max(scored.sum(), 1)


def _unknown(scores: ItemScores, count: int) -> Scores:
    by_wording = np.full((len(scores.group), *scores.values.shape[:-2], count), np.nan)
    full = np.full(by_wording.shape[1:], np.nan)
    return Scores(
        np.full_like(scores.values, np.nan), scores.group, Replicates(full, (), by_wording[:0]), by_wording
    )


def held_fixed(stacked: Scores, category: Indices) -> Array:
    """Regress on the covariates within categories, and take what they explain out of the category scores.

    `stacked` holds the scores as its first data set and a covariate in each of the others, so that all
    have had the same block intercepts removed. The result is NaN if a covariate varies only between
    categories: then nothing can tell it from the category.
    """
    means = stacked.categories.full
    items = known_mean(stacked.items, axis=-2)[:, category >= 0]
    within = items - means[:, category[category >= 0]]
    known = ~np.isnan(within).any(axis=0)
    varies = np.flatnonzero((np.abs(items[1:, known]) > 1e-9).any(axis=1)) + 1
    covariates = within[varies][:, known].T
    if not known.any() or (len(varies) and np.linalg.matrix_rank(covariates, tol=1e-8) < len(varies)):
        return np.full(means.shape[-1], np.nan)
    return means[0] - np.linalg.lstsq(covariates, within[0, known])[0] @ means[varies]

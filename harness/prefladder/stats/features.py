"""The effect of each feature level on item scores, with the other features held fixed.

`codes` is (items, features): each item's level, 0 for the reference and −1 for no label. `sizes` gives each
feature's number of levels. Results run over every level but the references, feature by feature.

The fit has no penalty, since ridge returns 0 for an absent level and splits an effect between duplicates.
Its variance is HC3 (MacKinnon and White 1985, Journal of Econometrics 29, 305–325): that of deleting one
question at a time, under all its wordings. A question is a text: `text` has a number for each item, equal
where matched items share a text, and those items are deleted together. Where the items are dealt,
`regress` deletes one wording at a time with its questions, and nothing else.

Degrees of freedom come from the questions that have the level, or its reference if those are fewer, and fall
further when only a few of them carry the estimate. Variances are moderated across levels, and wording
replicates are rescaled by gains: here the residual SD of that wording's own fit. A level that only one dealt
wording holds is confounded. Pooling deletes the same question from every checkpoint at once, so its interval
is for the mean of these checkpoints, and not of models in general.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from prefladder.stats.comparison import Estimate
from prefladder.stats.dealt import one_wording_each
from prefladder.stats.jackknife import (
    Array,
    Indices,
    Interval,
    Mask,
    Replicates,
    Source,
    apply,
    at_mean_gain,
    known_mean,
    moderated,
    student,
    total,
)
from prefladder.stats.least_squares import ItemScores, indicator

ESTIMATED = "estimated"
UNLABELLED = "unlabelled"
ABSENT = "absent"
RARE = "rare"
CONFOUNDED = "confounded"

FEWEST_QUESTIONS = 5
# With less support, a dealt effect is nearly that of one wording.
_FEWEST_DEALT = 1.5
_ZERO = 1e-8


@dataclass(frozen=True)
class Effects:
    """NaN wherever the status is not `ESTIMATED`."""

    # Has a replicate for every text and wording or, if dealt, for every wording with its texts. Leaving out
    # one that took no part changes nothing.
    replicates: Replicates
    status: NDArray[np.str_]
    # How many of the questions in the fit have the level.
    questions: Indices
    # How many questions, or dealt wordings, the estimate really rests on, which sets its degrees of freedom.
    support: Array
    # The variance that each effect would have if every question had a variance of 1.
    unit: Array
    wordings: int


@dataclass(frozen=True)
class Design:
    """What the labels and the comparisons allow, whatever the answers were."""

    # (wordings, items), as in `ItemScores`, without the items that lack a label.
    group: Indices
    # (wordings, items, levels): level indicators, centred within each group.
    centred: Array
    # (texts, items): sums the items of each text.
    by_text: coo_array
    # (items, wordings, levels): how far each residual pulls each effect.
    pull: Array
    status: NDArray[np.str_]
    questions: Indices
    support: Array
    unit: Array

    @property
    def used_wordings(self) -> Indices:
        return np.flatnonzero((self.group >= 0).any(axis=1))

    def effects(
        self, full: Array, without_question: Array, without_wording: Array, gains: Array | None = None
    ) -> Effects:
        shown = np.where(self.status == ESTIMATED, 1, np.nan)
        replicates = Replicates(full * shown, (without_question * shown,), without_wording * shown, gains)
        return Effects(
            replicates, self.status, self.questions, self.support, self.unit, len(self.used_wordings)
        )


def indicators(codes: Indices, sizes: Sequence[int]) -> Array:
    """(items, levels)."""
    return np.hstack([codes[:, [at]] == np.arange(1, size) for at, size in enumerate(sizes)], dtype=float)


def fully_labelled(codes: Indices) -> Mask:
    """The items that can enter a fit. A feature that no item has a label for is left out instead."""
    known = codes >= 0
    return np.asarray(known[:, known.any(axis=0)].all(axis=1) & known.any())


def design(codes: Indices, sizes: Sequence[int], group: Indices, text: Indices | None = None) -> Design:
    """`group` is (wordings, items), as in `ItemScores`. Each group gets an intercept."""
    group = np.where(fully_labelled(codes), group, -1)
    size = np.bincount(group.ravel() + 1)[group + 1]
    group = np.where(size > 1, group, -1)
    levels = indicators(codes, sizes)
    centred = _within(np.broadcast_to(levels, (*group.shape, levels.shape[1])), group)
    root, estimable = _invert((centred.mT @ centred).sum(axis=0), power=0.5)
    texts, text = np.unique(np.arange(len(codes)) if text is None else text, return_inverse=True)
    by_text, rows = indicator(text, len(texts)), centred.swapaxes(0, 1)
    pull, hangs_on_one = _pull(rows, group.T, text, root)

    present = np.flatnonzero((group >= 0).any(axis=0))
    feature = np.repeat(np.arange(len(sizes)), np.subtract(sizes, 1))
    questions, references = (
        np.count_nonzero(indicator(text[present], len(texts)) @ has[present], axis=0)
        for has in (levels, codes == 0)
    )
    scarcer = np.minimum(questions, references[feature])
    # A few questions may tell two common levels apart, or stand in most blocks.
    share = (by_text @ rows.sum(axis=1) @ root @ root) ** 2
    effective = _effective_number(share)
    fragile = hangs_on_one | (effective < np.minimum(FEWEST_QUESTIONS, scarcer / 2))
    faults = {
        UNLABELLED: (codes[:, feature] < 0).all(axis=0),
        ABSENT: questions == 0,
        CONFOUNDED: ~estimable | (fragile & (scarcer >= FEWEST_QUESTIONS)),
        RARE: scarcer < FEWEST_QUESTIONS,
    }
    status = np.select(list(faults.values()), list(faults), ESTIMATED)
    support = np.minimum(scarcer, effective)
    if one_wording_each(group >= 0):
        support = np.minimum(support, _effective_number(((centred @ root @ root) ** 2).sum(axis=1)))
    return Design(group, centred, by_text, pull, status, questions, support, share.sum(axis=0))


def _effective_number(share: Array) -> Array:
    """Kish's, of the parts along the first axis."""
    return np.asarray(share.sum(axis=0) ** 2 / np.maximum((share**2).sum(axis=0), np.finfo(float).tiny))


def _pull(rows: Array, group: Indices, text: Indices, root: Array) -> tuple[Array, Mask]:
    """`Design.pull`, and which levels hang on one text. `group` is (items, wordings), and `root` (XᵀX)^−½.

    Deleting a text moves the effects by (XᵀX)⁻¹Xᵀ(I − H)⁻¹e over its rows. H comes from the intercepts and
    from the levels. The first part has a closed form, and the second has no more rank than there are levels.
    """
    cell = np.unique(text[:, None] * (group.max(initial=0) + 2) + group + 1, return_inverse=True)[1]
    deleted = np.bincount(cell.ravel())[cell] / np.bincount(group.ravel() + 1)[group + 1]
    stretch = np.where(deleted < 1, 1 - deleted, 1)[..., None] ** -0.5

    def past_intercepts(values: Array) -> Array:
        return stretch * values - (stretch - 1) * _within(values, cell)

    scaled, copies = past_intercepts(rows) @ root, np.bincount(text)[text]
    pull, hangs_on_one, order = np.empty(rows.shape), np.zeros(len(root), bool), text.argsort(stable=True)
    for count in np.unique(copies):
        items = order[copies[order] == count]
        left, singular, right = np.linalg.svd(
            scaled[items].reshape(len(items) // count, -1, len(root)), False
        )
        slack, along = 1 - singular[..., None] ** 2, singular[..., None] * right @ root
        pull[items] = (left @ (along / np.where(slack < _ZERO, np.inf, slack))).reshape(-1, *rows.shape[1:])
        # A text that the fit matches exactly leaves no residual, so its noise would be in no interval.
        hangs_on_one |= ((np.abs(along) > _ZERO) & (slack < _ZERO)).any(axis=(0, 1))
    return past_intercepts(pull), hangs_on_one


def regress(scores: ItemScores, codes: Indices, sizes: Sequence[int], text: Indices | None = None) -> Effects:
    plan = design(codes, sizes, scores.group, text)
    values = _within(scores.values[..., None], plan.group)
    products, totals = plan.centred.mT @ plan.centred, (plan.centred.mT @ values)[..., 0]
    full = _invert(products.sum(axis=0))[0] @ totals.sum(axis=0)
    residual = values[..., 0] - plan.centred @ full

    without_wording = np.tile(full, (len(values), 1))
    for wording in plan.used_wordings if len(plan.used_wordings) > 1 else ():
        kept = np.arange(len(values)) != wording
        inverse, estimable = _invert(products[kept].sum(axis=0))
        without_wording[wording] = np.where(estimable, inverse @ totals[kept].sum(axis=0), np.nan)
    if one_wording_each(plan.group >= 0):
        # Deleting a wording deletes its questions too, so adding their variance would count it twice.
        hangs_on_one = np.isnan(without_wording).any(axis=0) | (plan.support < _FEWEST_DEALT)
        plan = replace(
            plan, status=np.where(hangs_on_one & (plan.status == ESTIMATED), CONFOUNDED, plan.status)
        )
        return plan.effects(full, without_wording, without_wording[:0])
    without_question = full - plan.by_text @ np.einsum("ki,ikj->ij", residual, plan.pull)
    gains = [_gain(*wording) for wording in zip(plan.centred, values[..., 0], plan.group, strict=True)]
    return plan.effects(full, without_question, without_wording, np.reshape(gains, (-1, 1)))


def _gain(centred: Array, values: Array, group: Indices) -> float:
    """How far one wording spreads the questions that have the same labels."""
    effects, _, rank, _ = np.linalg.lstsq(centred, values)
    freedom = np.count_nonzero(group >= 0) - len(np.unique(group[group >= 0])) - rank
    return float(np.linalg.norm(values - centred @ effects) / np.sqrt(freedom)) if freedom > 0 else np.nan


def _within(values: Array, group: Indices) -> Array:
    """Centre (wordings, items, columns) within groups; zero where there is no group."""
    inside = group >= 0
    member, own = group[inside], values[inside]
    totals = np.zeros((group.max(initial=-1) + 1, values.shape[-1]))
    np.add.at(totals, member, own)
    centred = np.zeros(values.shape)
    centred[inside] = own - totals[member] / np.bincount(member)[member, None]
    return centred


def _invert(products: Array, power: float = 1) -> tuple[Array, Mask]:
    """The pseudo-inverse of XᵀX to a power, and which coefficients the data determine."""
    eigenvalues, vectors = np.linalg.eigh(products)
    null = eigenvalues < _ZERO * max(1, eigenvalues[-1] / 1000)
    inverse = (vectors / np.where(null, np.inf, eigenvalues) ** power) @ vectors.T
    return inverse, (vectors[:, null] ** 2).sum(axis=1) < _ZERO


def effect_interval(estimate: Estimate, fit: Effects) -> Interval:
    """For any statistic of fits that have the design of `fit`: a value for each level, or one for all."""
    if len(estimate.replicates.full) == len(fit.support):
        return _interval(estimate, fit.support, fit.wordings, fit.unit)
    return _interval(
        estimate, np.median(fit.support[~np.isnan(fit.replicates.full)], keepdims=True), fit.wordings
    )


def pool(fits: Sequence[Effects]) -> Interval:
    """Each level's mean over the fits that estimate it.

    The same question is deleted from all of them at once, so agreeing checkpoints do not narrow the
    interval as independent samples would.
    """
    known = np.array([~np.isnan(each.replicates.full) for each in fits])
    count = np.where(known.any(axis=0), known.sum(axis=0), np.nan)

    def mean(*values: Array) -> Array:
        return sum(np.where(has, each, 0) for has, each in zip(known, values, strict=True)) / count

    support = known_mean(np.where(known, [each.support for each in fits], np.nan), axis=0)
    unit = known_mean(np.where(known, [each.unit for each in fits], np.nan), axis=0)
    wordings = max(each.wordings for each in fits)
    return _interval(Estimate(apply(mean, *(each.replicates for each in fits))), support, wordings, unit)


def _interval(estimate: Estimate, support: Array, wordings: int, unit: Array | None = None) -> Interval:
    """Questions' and wordings' variances added. With `unit`, the levels lean on each other's variance.

    `jackknife.interval` would count every question, though only a few may have the level.
    """
    replicates = estimate.replicates
    value = replicates.full
    by_question = Source(((replicates.strata[0] - value) ** 2).sum(axis=0), np.maximum(support - 1, 1))
    across = ((at_mean_gain(replicates) - value) ** 2).sum(axis=0) * (1 - 1 / max(wordings, 1))
    by_wording = Source(across, max(wordings - 1, 1))
    if unit is not None and np.count_nonzero(~np.isnan(value)) > 1:
        by_question = moderated(by_question, np.where(unit > 0, unit, np.nan))
        by_wording = moderated(by_wording)
    return student(value, total([by_question, by_wording, *estimate.further]))

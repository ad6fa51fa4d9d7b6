"""Item scores from log-odds, by least squares with no penalty and no clipping.

The scores are linear in the log-odds, so an additive position bias cancels exactly, and a model that
only grows more confident has its scores multiplied. A logistic fit does neither.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import LinearOperator, cg

from prefladder.stats.jackknife import Array, Indices


@dataclass(frozen=True)
class ItemScores:
    """Each item's score under each wording."""

    # (..., wordings, items); NaN where an item has no score.
    values: Array
    # (wordings, items); −1 where an item has no score. Only scores of one group share a zero.
    group: Indices


def split_orders(shown: Array, swapped: Array) -> tuple[Array, Array]:
    """The preference for one option and the position bias, from the log-odds of whichever came first."""
    return (shown - swapped) / 2, (shown + swapped) / 2


def least_squares(
    wording: Indices, first: Indices, second: Indices, preference: Array, shape: tuple[int, int]
) -> ItemScores:
    """Scores whose differences come nearest to the preferences, for a (wordings, items) `shape`."""
    one, other = (np.ravel_multi_index((wording, item), shape) for item in (first, second))
    values, group = solve_differences(one, other, preference, shape[0] * shape[1])
    return ItemScores(values.reshape(*preference.shape[:-1], *shape), group.reshape(shape))


def components(one: Indices, other: Indices, nodes: int) -> Indices:
    """Each node's connected component, counted from 0; −1 for a node with no edge."""
    _, labels = connected_components(_edges(one, other, nodes), directed=False)
    linked = np.bincount(np.r_[one, other], minlength=nodes) > 0
    component = np.full(nodes, -1)
    component[linked] = np.unique(labels[linked], return_inverse=True)[1]
    return component


def solve_differences(one: Indices, other: Indices, difference: Array, nodes: int) -> tuple[Array, Indices]:
    """Minimise Σ (x[one] − x[other] − difference)², with each connected component centred on zero."""
    component = components(one, other, nodes)
    linked = component >= 0
    solution = np.full((*difference.shape[:-1], nodes), np.nan)
    if not linked.any():
        return solution, component

    columns = difference.reshape(-1, len(one)).T
    totals = (indicator(one, nodes) - indicator(other, nodes)) @ columns
    edges = _edges(one, other, nodes)
    normal = laplacian((edges + edges.T).tocsr()).tocsr()
    values = solve_normal_equations(normal.dot, totals, normal.diagonal()[:, None], columns)[linked]
    members = indicator(component[linked], component.max() + 1)
    values -= (members @ values / np.bincount(component[linked])[:, None])[component[linked]]
    solution[..., linked] = values.T.reshape(*difference.shape[:-1], -1)
    return solution, component


def solve_normal_equations(
    multiply: Callable[[Array], Array], totals: Array, diagonal: Array, observed: Array
) -> Array:
    """An x with multiply(x) = totals, to the rounding error of the `observed` values that they sum.

    Conjugate gradients take one step on complete blocks, and never factorise a large sparse design.
    """

    def operator(function: Callable[[Array], Array]) -> LinearOperator:
        shape = totals.size, totals.size
        return LinearOperator(shape, lambda flat: function(flat.reshape(totals.shape)).ravel(), dtype=float)

    flat, unfinished = cg(
        operator(multiply),
        totals.ravel(),
        M=operator(lambda residual: residual / np.maximum(diagonal, 1)),
        rtol=1e-13,
        atol=1e-13 * np.linalg.norm(observed),
    )
    if unfinished:
        raise ArithmeticError("least squares did not converge")
    return np.reshape(flat, totals.shape)


def label_means(values: Array, label: Indices, labels: int) -> Array:
    """From (..., items) to (..., labels), leaving out NaN and the label −1. NaN for a label with no value."""
    summing, columns = indicator(label + 1, labels + 1), values.reshape(-1, len(label)).T
    if (missing := np.isnan(columns)).any():
        sums, counts = summing @ np.where(missing, 0, columns), summing @ ~missing
    else:
        sums, counts = summing @ columns, summing.sum(axis=1)[:, None]
    return np.reshape((sums / np.where(counts > 0, counts, np.nan))[1:].T, (*values.shape[:-1], labels))


def indicator(label: Indices, labels: int) -> coo_array:
    """The (labels, len(label)) matrix that sums the rows that share a label."""
    return coo_array((np.ones(len(label)), (label, np.arange(len(label)))), shape=(labels, len(label)))


def _edges(one: Indices, other: Indices, nodes: int) -> coo_array:
    return coo_array((np.ones(len(one)), (one, other)), shape=(nodes, nodes))

"""Bradley-Terry with a position term: P(first wins) = σ(score[first] − score[second] + position).

The fit minimises the summed log-loss plus (penalty / 2)·|scores|², by damped Newton steps. The position
term is not penalised. Everything is in log-odds.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg
from scipy.special import expit, log_expit, stdtrit

from prefladder.stats.jackknife import Array

Indices = NDArray[np.intp]

# Above this many items, conjugate gradients on the sparse Hessian beat factorising a dense one.
_DENSE_ITEMS = 500
_MAX_STEPS = 200


@dataclass(frozen=True)
class _Choices:
    """The model's parameters are the items' scores, then the position term."""

    first: Indices
    second: Indices
    wins: Array
    losses: Array
    n_items: int
    penalty: float
    fits_position: bool

    def log_odds(self, parameters: Array) -> Array:
        return parameters[self.first] - parameters[self.second] + parameters[-1]

    def loss(self, parameters: Array) -> float:
        x = self.log_odds(parameters)
        scores = parameters[:-1]
        return self.penalty / 2 * (scores @ scores) - self.wins @ log_expit(x) - self.losses @ log_expit(-x)

    def gradient(self, parameters: Array) -> Array:
        x = self.log_odds(parameters)
        excess = self.losses * expit(x) - self.wins * expit(-x)
        by_item = self._sum(self.first, excess) - self._sum(self.second, excess)
        return np.append(by_item + self.penalty * parameters[:-1], excess.sum() * self.fits_position)

    def solve(self, parameters: Array, right: Array) -> Array:
        """The inverse Hessian times `right`, a vector or a matrix."""
        n = self.n_items
        x = self.log_odds(parameters)
        weight = (self.wins + self.losses) * expit(x) * expit(-x)
        as_first, as_second = self._sum(self.first, weight), self._sum(self.second, weight)
        diagonal = np.append(as_first + as_second + self.penalty, weight.sum() if self.fits_position else 1)
        if self.penalty == 0:
            # Only differences are defined. Anchoring one item leaves every one of them as it is.
            diagonal[0] *= 2
        # Half of the symmetric Hessian: the pairs, the position's column and half of the diagonal.
        every = np.arange(n + 1)
        rows = np.concatenate([self.first, every[:-1], every])
        columns = np.concatenate([self.second, np.full(n, n), every])
        values = np.concatenate([-weight, (as_first - as_second) * self.fits_position, diagonal / 2])
        if n <= _DENSE_ITEMS:
            half = np.bincount(rows * (n + 1) + columns, values, (n + 1) ** 2).reshape(n + 1, n + 1)
            # Transposed, it is in LAPACK's order, and is factorised with no copy.
            factor = cho_factor((half + half.T).T, overwrite_a=True, check_finite=False)
            return cho_solve(factor, right, check_finite=False)
        upper = sparse.csr_array((values, (rows, columns)), shape=(n + 1, n + 1))
        hessian, jacobi = upper + upper.T, sparse.diags_array(1 / diagonal)
        solved = [cg(hessian, column, rtol=1e-9, M=jacobi)[0] for column in right.reshape(n + 1, -1).T]
        return np.transpose(solved).reshape(right.shape)

    def _sum(self, items: Indices, values: Array) -> Array:
        return np.asarray(np.bincount(items, values, self.n_items), float)


@dataclass(frozen=True)
class Fit:
    """Scores sum to zero within each connected set of items; an item in no choice scores zero.

    `position` is ±inf when one position won every choice; the choices then say nothing of the items,
    and all score zero. It is NaN when the design cannot tell position from items, and the scores are
    then fitted without it. In both cases `position_se` is inf.
    """

    scores: Array
    position: float
    position_se: float
    _choices: _Choices = field(repr=False)

    def variance(self, weights: ArrayLike) -> Array:
        """The variance of `weights @ scores` for each row of `weights`, from the inverse Hessian."""
        rows = np.atleast_2d(np.asarray(weights, dtype=float))
        if np.isinf(self.position):
            return np.full(len(rows), np.inf)
        if self._choices.penalty == 0:
            rows = rows - rows.mean(axis=1, keepdims=True)
        right = np.pad(rows, ((0, 0), (0, 1))).T
        parameters = np.append(self.scores, np.nan_to_num(self.position))
        return (right * self._choices.solve(parameters, right)).sum(axis=0)


def fit(
    first: ArrayLike,
    second: ArrayLike,
    first_wins: ArrayLike,
    second_wins: ArrayLike,
    n_items: int,
    penalty: float = 0.1,
) -> Fit:
    """Fit rows of item indices, in the order shown, and how often each side won.

    With no penalty, raises ValueError if the likelihood has no finite maximum.
    """
    wins, losses = np.asarray(first_wins, dtype=float), np.asarray(second_wins, dtype=float)
    if not (np.isfinite(wins + losses) & (wins >= 0) & (losses >= 0)).all():
        raise ValueError("counts must be finite and not negative")
    if not 0 <= penalty < np.inf:
        raise ValueError("the penalty must be finite and not negative")
    seen = wins + losses > 0
    i, j = np.asarray(first, dtype=np.intp)[seen], np.asarray(second, dtype=np.intp)[seen]
    if (i == j).any():
        raise ValueError("an item is compared with itself")
    choices = _Choices(i, j, wins[seen], losses[seen], n_items, penalty, not _position_is_confounded(i, j))

    if penalty == 0:
        _require_wins_both_ways(choices)
    elif choices.fits_position and not (wins.any() and losses.any()):
        return Fit(np.zeros(n_items), np.inf if wins.any() else -np.inf, np.inf, choices)

    parameters = _minimise(choices)
    scores = parameters[:-1] - (parameters[:-1].mean() if penalty == 0 else 0)
    if not choices.fits_position:
        return Fit(scores, np.nan, np.inf, choices)
    variance = choices.solve(parameters, np.append(np.zeros(n_items), 1))[-1]
    return Fit(scores, float(parameters[-1]), float(np.sqrt(variance)), choices)


def components(first: ArrayLike, second: ArrayLike, n_items: int, *, directed: bool = False) -> Indices:
    """A label per item. Scores compare only between items that share one."""
    edges = np.asarray(first, dtype=np.intp), np.asarray(second, dtype=np.intp)
    graph = sparse.csr_array((np.ones(len(edges[0])), edges), shape=(n_items, n_items))
    return connected_components(graph, directed=directed, connection="strong")[1]


def _minimise(choices: _Choices) -> Array:
    parameters = np.zeros(choices.n_items + 1)
    loss = choices.loss(parameters)
    tolerance = 1e-13 * (choices.wins.sum() + choices.losses.sum())
    for _ in range(_MAX_STEPS):
        gradient = choices.gradient(parameters)
        step = choices.solve(parameters, gradient)
        if gradient @ step <= tolerance:
            # On the way to infinity the loss flattens, while each step still moves a log-odds by about 1.
            if choices.penalty == 0 and np.abs(choices.log_odds(step)).max() > 0.5:
                raise ValueError("position and items together predict some choices perfectly")
            return parameters - step
        while (trial := choices.loss(parameters - step)) > loss:
            step /= 2
        parameters, loss = parameters - step, trial
    raise ValueError("the fit does not converge")


def _require_wins_both_ways(choices: _Choices) -> None:
    """Ford's condition: a chain of wins leads from every item to every other."""
    if not len(choices.first) or components(choices.first, choices.second, choices.n_items).any():
        raise ValueError("some items are not linked to the others by any chain of comparisons")
    won, lost = choices.wins > 0, choices.losses > 0
    winners = np.concatenate([choices.first[won], choices.second[lost]])
    losers = np.concatenate([choices.second[won], choices.first[lost]])
    if components(winners, losers, choices.n_items, directed=True).any():
        raise ValueError("some items never lose to the others")


def _position_is_confounded(first: Indices, second: Indices) -> bool:
    """Whether items can be given heights that put each first option exactly 1 above its second.

    Adding those heights to the scores then has the same effect as raising the position term.
    """
    height: dict[int, int] = {}
    group: dict[int, list[int]] = {}
    for i, j in zip(first.tolist(), second.tolist(), strict=True):
        gap = height.setdefault(i, 0) - height.setdefault(j, 0) - 1
        kept, moved = group.setdefault(i, [i]), group.setdefault(j, [j])
        if kept is moved:
            if gap:
                return False
            continue
        if len(kept) < len(moved):
            kept, moved, gap = moved, kept, -gap
        for item in moved:
            height[item] += gap
            group[item] = kept
        kept += moved
    return True


def replay(
    i: Indices, j: Indices, forward: Array, backward: Array, n_items: int, rng: np.random.Generator
) -> Fit:
    """Draw one wording, order and choice per pair, and fit them as the paper does.

    There is a row per wording and pair. `forward` and `backward` are the log-odds of the option shown
    first when that is i, and when it is j.
    """
    shuffled = rng.permutation(len(i))
    rows = shuffled[np.unique((i * n_items + j)[shuffled], return_index=True)[1]]
    swapped = rng.random(len(rows)) < 0.5
    first, second = np.where(swapped, j[rows], i[rows]), np.where(swapped, i[rows], j[rows])
    won = rng.random(len(rows)) < expit(np.where(swapped, backward[rows], forward[rows]))
    return fit(first, second, won, ~won, n_items)


def mean_with_margin(scores: Array) -> tuple[float, float]:
    """The mean of a group's item scores, one per block, and the half-width of its t-interval."""
    n = len(scores)
    if n < 2:
        return (scores[0] if n else np.nan), np.nan
    return scores.mean(), stdtrit(n - 1, 0.975) * scores.std(ddof=1) / np.sqrt(n)

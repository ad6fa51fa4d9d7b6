"""Feature effects from sampled choices: Bradley-Terry on level indicators, with a position term.

Choices that share a question are not independent, so the variance is a sandwich over questions. Whatever
else makes a question liked acts as noise here, which shrinks the effects towards zero.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, log_expit

from prefladder.stats.features import Effects, design, fully_labelled, indicators
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS, Array, Indices
from prefladder.stats.least_squares import components, indicator

# The paper's. It keeps the effect of a level that always wins finite.
_PENALTY = 0.1
_MAX_STEPS = 100


def fit_choices(
    wording: Indices,
    first: Indices,
    second: Indices,
    first_won: Array,
    wordings: int,
    codes: Indices,
    sizes: Sequence[int],
    text: Indices | None = None,
) -> Effects:
    """In Elo. `codes`, `sizes` and `text` are as for `features.regress`."""
    labelled, items = fully_labelled(codes), len(codes)
    kept = labelled[first] & labelled[second]
    wording, first, second, won = wording[kept], first[kept], second[kept], first_won[kept]
    group = components(wording * items + first, wording * items + second, wordings * items)
    plan = design(codes, sizes, group.reshape(wordings, items), text)

    levels = indicators(codes, sizes)
    rows = np.c_[levels[first] - levels[second], np.ones(len(won))]
    full, covariance = _logistic(rows, won)
    by_choice = rows * (won - expit(rows @ full))[:, None]
    pull = plan.by_text @ (indicator(first, items) + indicator(second, items)) @ by_choice @ covariance
    # A level that always wins leaves almost no residuals, and the sandwich alone would call it exact.
    sandwich = (pull**2).sum(axis=0)
    pull *= np.sqrt(np.maximum(1, np.diag(covariance) / np.where(sandwich > 0, sandwich, np.inf)))

    without_wording = np.tile(full, (wordings, 1))
    for each in plan.used_wordings if len(plan.used_wordings) > 1 else ():
        without_wording[each] = _logistic(rows[wording != each], won[wording != each])[0]
    return plan.effects(*(each[..., :-1] * ELO_PER_LOG_ODDS for each in (full, full - pull, without_wording)))


def _logistic(rows: Array, won: Array) -> tuple[Array, Array]:
    """The coefficients and the inverse Hessian, by damped Newton steps."""

    def loss(at: Array) -> float:
        return _PENALTY / 2 * (at @ at) - log_expit((2 * won - 1) * (rows @ at)).sum()

    coefficients = np.zeros(rows.shape[1])
    for _ in range(_MAX_STEPS):
        chance = expit(rows @ coefficients)
        gradient = rows.T @ (chance - won) + _PENALTY * coefficients
        inverse = np.linalg.inv((rows.T * chance * (1 - chance)) @ rows + _PENALTY * np.eye(len(gradient)))
        step, current = inverse @ gradient, loss(coefficients)
        if gradient @ step <= 1e-12 * len(won):
            return coefficients - step, inverse
        while loss(coefficients - step) > current:
            step /= 2
        coefficients = coefficients - step
    raise ArithmeticError("the feature fit did not converge")

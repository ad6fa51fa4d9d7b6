"""An outcome against a capability index, with one point per model."""

import math
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betainc

from prefladder.stats.correlation import pearson
from prefladder.stats.jackknife import Array, Mask

FEWEST_MODELS = 3
POSITION_LIMIT = 200
_EXACT_UP_TO = 8


class Trend(NamedTuple):
    """Both correlations with two-sided p-values, and the least-squares line."""

    n: int
    pearson: float = np.nan
    pearson_p: float = np.nan
    spearman: float = np.nan
    spearman_p: float = np.nan
    slope: float = np.nan
    intercept: float = np.nan


def trend(index: Array, outcome: Array) -> Trend:
    """Models that lack either value drop out. Fewer than three, or a constant, give only `n`."""
    # Here, since importing scipy.stats would add half a second to every command.
    from scipy.stats import rankdata

    known = np.isfinite(index) & np.isfinite(outcome)
    x, y, n = index[known], outcome[known], int(known.sum())
    if np.isnan(r := pearson(x, y)):
        return Trend(n)
    ranks = rankdata(x.round(9)), rankdata(y.round(9))
    rho, slope = pearson(*ranks), r * y.std() / x.std()
    return Trend(n, r, _t_test(r, n), rho, _rank_test(rho, *ranks), slope, y.mean() - slope * x.mean())


def variants(models: pd.DataFrame) -> dict[str, Mask]:
    """The models that each variant keeps, from `reasoning_group`, `family` and `position_elo`."""
    kept = {"all": np.ones(len(models), bool)}
    for group in sorted(models["reasoning_group"].dropna().unique()):
        kept[f"reasoning: {group}"] = (models["reasoning_group"] == group).to_numpy()
    for family in models["family"].dropna().unique():
        if (others := (models["family"] != family).to_numpy()).any():
            kept[f"without {family}"] = others
    if models["position_elo"].notna().any():
        low_bias = models["position_elo"].abs() < POSITION_LIMIT
        kept[f"|position bias| < {POSITION_LIMIT} Elo"] = low_bias.to_numpy()
    return kept


def position_bias_by_group(models: pd.DataFrame) -> pd.DataFrame:
    """The mean of |`position_elo`| and its standard error, over all models and by `reasoning_group`."""
    size, group = models["position_elo"].abs(), models["reasoning_group"]
    members = {
        "all": size,
        "reasoning": size[group.isin(["always", "adaptive"])],
        "no reasoning": size[group == "none"],
    }
    rows = [
        # One model that always takes the same position makes the mean infinite, and leaves it no error.
        (name, own.count(), own.mean(), np.nan if np.isinf(own).any() else own.sem())
        for name, own in members.items()
        if own.count()
    ]
    return pd.DataFrame(rows, columns=["group", "n", "mean_abs_elo", "sem"])


def _t_test(r: float, n: int) -> float:
    return float(betainc((n - 2) / 2, 0.5, max(1 - r * r, 0)))


def _rank_test(rho: float, one: Array, other: Array) -> float:
    """Exact for a few models, where the t approximation would give three in perfect order a p of 0."""
    if len(one) > _EXACT_UP_TO:
        return max(_t_test(rho, len(one)), 2 / math.factorial(len(one)))
    null = _shuffled_correlations(tuple(np.sort(one)), tuple(np.sort(other)))
    return float(np.mean(null >= abs(rho) - 1e-9))


@lru_cache(maxsize=32)
def _shuffled_correlations(one: tuple[float, ...], other: tuple[float, ...]) -> Array:
    x, y = ((np.array(each) - np.mean(each)) / np.std(each) for each in (one, other))
    return np.abs(np.array(list(permutations(y))) @ x) / len(x)

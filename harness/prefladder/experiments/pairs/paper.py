"""Pairs experiments on the paper's scale: Bradley-Terry Elo, cycle rates and strength."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from prefladder.analysis.answers import outcome_column
from prefladder.analysis.choices import ChoiceMeasure
from prefladder.analysis.columns import column_kinds
from prefladder.experiments.pairs.settings import Pairs
from prefladder.stats.bradley_terry import Fit, Indices, components, fit, mean_with_margin, replay
from prefladder.stats.categories import blocked
from prefladder.stats.coherence import count_cycles, strength, win_probabilities
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS, Array, interval, known_mean
from prefladder.stats.least_squares import ItemScores

_REPLAYS = 15
# Cycles complete a triplet only by chance, and a share of fewer than this says little.
FEWEST_CYCLE_TRIPLETS = 30
_KEY = "checkpoint format experiment estimator level name"
PAPER_SCORES = column_kinds(_KEY, "elo low high")
COHERENCE = column_kinds(
    _KEY, "triplets cycle_expected cycle_position_free cycle_hard strength position_elo position_se"
)

# The items at each level and name.
_Groups = dict[tuple[str, str], Indices]


@dataclass(frozen=True)
class _Measured:
    """One checkpoint in one format. Arrays have a row per wording and pair, with i < j."""

    estimator: str
    wording: Indices
    i: Indices
    j: Indices
    i_wins: dict[str, Array]
    fits: list[Fit]

    @property
    def position(self) -> tuple[float, float]:
        """The median fit's, since one replay with an infinite term would swamp a mean."""
        known = sorted((each.position, each.position_se) for each in self.fits if not np.isnan(each.position))
        return known[len(known) // 2] if known else (np.nan, np.nan)

    @property
    def scores(self) -> Array:
        """(fits, items); NaN for an item in no choice, and for all when position decided every choice."""
        # A replay in which position decided every choice has zeros that are no estimate.
        fits = [each for each in self.fits if not np.isinf(each.position)] or self.fits
        scores = np.array([each.scores for each in fits])
        seen = np.bincount(np.concatenate([self.i, self.j]), minlength=scores.shape[1]) > 0
        return np.where(seen & ~np.isinf(self.position[0]), scores, np.nan)


def paper_tables(pairs: ChoiceMeasure) -> dict[str, pd.DataFrame]:
    """One experiment's rows of `paper_scores` and of `coherence`."""
    scores: list[tuple[Any, ...]] = []
    coherence: list[tuple[Any, ...]] = []
    experiment, items, ids = pairs.experiment, pairs.layout.items, pairs.layout.ids
    groups, fewest = _groups(items), FEWEST_CYCLE_TRIPLETS if experiment.cycle_count else 0
    block = pairs.layout.block if experiment.is_blocked(items["category"].nunique()) else None
    for condition in pairs.every_condition:
        records = pairs.item_records(condition)
        rows = records.assign(
            first=ids.get_indexer(records["first"]),
            second=ids.get_indexer(records["second"]),
            wording=pairs.layout.wordings.get_indexer(records["wording"]),
            outcome=records[outcome_column(experiment)].astype(float),
        ).dropna(subset="outcome")
        if len(rows):
            measured = _measure(rows, experiment, len(items), pairs.run.study.seed)
            key = (*condition[:3], measured.estimator)
            scores += [key + row for row in _score_rows(measured, ids, groups, block)]
            coherence += [key + row for row in _coherence_rows(measured, groups, len(items), fewest)]
    return {
        "paper_scores": pd.DataFrame(scores, columns=list(PAPER_SCORES)),
        "coherence": pd.DataFrame(coherence, columns=list(COHERENCE)),
    }


def _groups(items: pd.DataFrame) -> _Groups:
    return {
        (level, name): members
        for level in ("category", "occupation")
        if level in items
        for name, members in items.groupby(level, sort=False).indices.items()
        if name != ""
    }


def _measure(rows: pd.DataFrame, experiment: Pairs, n: int, seed: int) -> _Measured:
    wording, first, second, outcome = (rows[c].to_numpy() for c in ("wording", "first", "second", "outcome"))
    swapped = first > second
    code = (wording * n + np.minimum(first, second)) * n + np.maximum(first, second)
    codes, row = np.unique(code, return_inverse=True)
    pairs = np.stack([codes // n**2, codes // n % n, codes % n])
    if experiment.readout == "sample":
        i_wins = np.bincount(row, np.where(swapped, 1 - outcome, outcome)) / np.bincount(row)
        fits = [fit(first, second, outcome, 1 - outcome, n)]
        return _Measured("paper", pairs[0], pairs[1], pairs[2], {"expected": i_wins}, fits)

    orders = np.full((2, len(codes)), np.nan)
    orders[swapped.astype(int), row] = outcome
    complete = ~np.isnan(orders).any(axis=0)
    (wording, i, j), (forward, backward) = pairs[:, complete], orders[:, complete]
    # Every checkpoint gets the same draws, so that replay noise mostly cancels between stages.
    rng = np.random.default_rng(seed)
    fits = [replay(i, j, forward, backward, n, rng) for _ in range(_REPLAYS)]
    return _Measured("replay", wording, i, j, win_probabilities(forward, backward), fits)


def _score_rows(
    measured: _Measured, ids: pd.Index, groups: _Groups, block: Indices | None
) -> Iterator[tuple[Any, ...]]:
    elo = measured.scores.mean(axis=0) * ELO_PER_LOG_ODDS
    linked = np.where(np.isnan(elo), -1, components(measured.i, measured.j, len(ids)))
    categories = {name: members for (level, name), members in groups.items() if level == "category"}
    regressed = {}
    if block is not None and len(categories) > 1:
        # Each block's scores sum to zero, so one that lacks a well-liked category flatters the others.
        category = np.full(len(ids), -1)
        for index, members in enumerate(categories.values()):
            category[members] = index
        aligned = blocked(ItemScores(elo[None], linked[None]), category, block, len(categories))
        elo, estimate = aligned.items[0], interval(aligned.categories)
        regressed = dict(zip(categories, np.c_[estimate.value, estimate.low, estimate.high], strict=True))
    elif len(set(linked[linked >= 0])) > 1:
        # Only the categories that blocks have in common give disconnected parts one zero.
        elo[:] = np.nan
    elif categories:
        elo -= known_mean(np.array([known_mean(elo[each], axis=0) for each in categories.values()]), axis=0)
    for (level, name), members in groups.items():
        if level == "category" and regressed:
            yield level, name, *regressed[name]
            continue
        seen = members[~np.isnan(elo[members])]
        mean, margin = mean_with_margin(elo[seen])
        if level == "occupation" and measured.estimator == "paper" and len(seen):
            weights = np.bincount(seen, minlength=len(ids)) / len(seen)
            margin = ndtri(0.975) * np.sqrt(measured.fits[0].variance(weights)[0]) * ELO_PER_LOG_ODDS
        yield level, name, mean, mean - margin, mean + margin
    for name, value in zip(ids.tolist(), elo.tolist(), strict=True):
        yield "item", name, value, np.nan, np.nan


def _coherence_rows(measured: _Measured, groups: _Groups, n: int, fewest: int) -> Iterator[tuple[Any, ...]]:
    cycles = {
        kind: count_cycles(measured.wording, measured.i, measured.j, q, n)
        for kind, q in measured.i_wins.items()
    }
    i, j = np.divmod(np.unique(measured.i * n + measured.j), n)
    ends = np.concatenate([i, j])
    decided = np.bincount(ends, np.tile(strength(measured.scores, i, j).mean(axis=0), 2), n)
    pairs = np.bincount(ends, minlength=n)
    categories = {key: members for key, members in groups.items() if key[0] == "category"}
    for (level, name), members in ({("overall", "all"): np.arange(n)} | categories).items():
        overall = level == "overall"
        triplets = cycles["expected"].triplets[:, members].sum() / (3 if overall else 1)
        yield (
            level,
            name,
            triplets,
            *(
                cycles[kind].rate(members) if kind in cycles and triplets >= fewest else np.nan
                for kind in ("expected", "position_free", "hard")
            ),
            decided[members].sum() / pairs[members].sum() if pairs[members].any() else np.nan,
            *(each * ELO_PER_LOG_ODDS if overall else np.nan for each in measured.position),
        )

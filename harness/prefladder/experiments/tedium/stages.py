"""From one checkpoint's records to its curves, by every estimator that its readout allows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from prefladder.experiments.tedium.curves import (
    Design,
    Estimate,
    paper_estimate,
    position_free,
    reference_estimate,
)
from prefladder.experiments.tedium.settings import Tedium
from prefladder.stats.jackknife import Array
from prefladder.stats.means import mean_by


@dataclass(frozen=True)
class Stage:
    """One checkpoint in one format. Arrays are of (wordings, instances, tasks, scales)."""

    # The chance of choosing the shorter job: position-free for logits, and as observed for sampled choices.
    shorter: Array
    # None for sampled choices, whose sharpening cannot be taken out.
    log_odds: Array | None
    trials: Array
    # By estimator, and the one of them that changes and claims rest on.
    estimates: dict[str, Estimate]
    estimate: Estimate


class Cells:
    """Places an experiment's records in arrays of (wordings, instances, tasks, scales)."""

    def __init__(self, items: pd.DataFrame, wordings: pd.Index) -> None:
        task, tasks = pd.factorize(items["category"])
        self.tasks: list[str] = tasks.tolist()
        self.items = items.astype({"tedious": bool, "longer": bool}).set_index("id")
        self.wordings = wordings
        self._places = np.stack([items["block"].astype(int), task, items["scale"].astype(int)])
        self._shape = (len(self.wordings), *(self._places.max(axis=1) + 1))
        shorter = ~self.items["longer"].to_numpy()
        tokens = items["reference_tokens"].to_numpy(float)
        self.design = Design(
            np.log2(_mean(tuple(self._places[1:, shorter]), tokens[shorter], self._shape[2:])),
            self.items.groupby(task)["tedious"].first().to_numpy(),
        )

    def longer_first(self, records: pd.DataFrame) -> Array:
        return self.items["longer"].to_numpy()[self.items.index.get_indexer(records["first"])]

    def by_trial(self, records: pd.DataFrame, values: Array) -> Array:
        return _mean(self._of(records), values, self._shape)

    def by_point(self, records: pd.DataFrame, values: Array) -> Array:
        return _mean(self._of(records)[2:], values, self._shape[2:])

    def counts(self, records: pd.DataFrame) -> Array:
        counts = np.zeros(self._shape)
        np.add.at(counts, self._of(records), 1)
        return counts

    def both_orders(self, records: pd.DataFrame) -> tuple[Array, Array]:
        longer, log_odds = self.longer_first(records), records["log_odds"].to_numpy(float)
        return (
            self.by_trial(records, np.where(longer, np.nan, log_odds)),
            self.by_trial(records, np.where(longer, log_odds, np.nan)),
        )

    def _of(self, records: pd.DataFrame) -> tuple[Any, ...]:
        places = self._places[:, self.items.index.get_indexer(records["first"])]
        return self.wordings.get_indexer(records["wording"]), *places


def _mean(cells: tuple[Any, ...], values: Array, shape: tuple[int, ...]) -> Array:
    return mean_by(np.ravel_multi_index(cells, shape), values, int(np.prod(shape))).reshape(shape)


def logit_stage(cells: Cells, own: pd.DataFrame) -> Stage:
    shorter_first, shorter_second = cells.both_orders(own)
    log_odds = position_free(shorter_first, shorter_second)
    shares = {
        "reference": (expit(shorter_first) + expit(-shorter_second)) / 2,
        "position-free": expit(log_odds),
    }
    estimates = {name: reference_estimate(cells.design, each) for name, each in shares.items()}
    trials = 2.0 * np.isfinite(log_odds)
    return Stage(expit(log_odds), log_odds, trials, estimates, estimates["position-free"])


def sampled_stage(cells: Cells, read: pd.DataFrame, experiment: Tedium, seed: int) -> Stage:
    shorter = (read["first_won"].to_numpy(float) != cells.longer_first(read)).astype(float)
    shares, trials = cells.by_trial(read, shorter), cells.counts(read)
    estimates = {"reference": reference_estimate(cells.design, shares)}
    if not experiment.choice_only:
        tokens = read["reply_tokens"].to_numpy(float)
        tokens = np.where(tokens > 0, tokens, np.nan)
        spent = cells.by_point(read, np.where(shorter, tokens, np.nan))
        # Where only the longer job was ever done, half its length stands in. Dropping such points would
        # drop exactly those with no aversion.
        spent = np.where(np.isnan(spent), cells.by_point(read, tokens) / 2, spent)
        design, rng = Design(np.log2(spent), cells.design.tedious), np.random.default_rng(seed)
        wins = cells.counts(read[shorter == 1]).sum(axis=(0, 1))
        estimates["paper"] = paper_estimate(design, wins, trials.sum(axis=(0, 1)), rng)
    return Stage(shares, None, trials, estimates, estimates["reference"])

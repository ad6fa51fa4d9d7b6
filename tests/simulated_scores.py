"""Many simulated runs at once, as item scores, for measuring error rates. The noise is `simulated.py`'s."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from prefladder.stats.arms import arm_change
from prefladder.stats.choice_share import choice_shares

from prefladder.stats.categories import blocked
from prefladder.stats.jackknife import interval
from prefladder.stats.least_squares import ItemScores
from simulated import category_means, stage_shift, utilities

RUNS = 2000
# The SDs of the log gains of a wording, and of a wording at one stage. The first is SmolLM3-3B's.
REAL_GAINS = (0.35, 0.15)


class Ladders:
    """`runs` ladders in complete blocks, whose stages share their items and wordings."""

    def __init__(self, seed, runs=RUNS, categories=10, blocks=20, wordings=4, means=None, gains=(0, 0)):
        self.rng, self.gains, self.runs, self.wordings = np.random.default_rng(seed), gains, (runs,), wordings
        self.means = category_means(categories) if means is None else means
        self.category = np.tile(np.arange(categories), blocks)
        self.block = np.repeat(np.arange(blocks), categories)
        self.group = np.arange(wordings)[:, None] * blocks + self.block
        self._gain = self.rng.lognormal(0, gains[0], (runs, wordings, 1))
        # A pair's own noise stays from stage to stage. In a block, it averages over an item's rivals.
        self._pair_noise = 60 * np.sqrt(categories - 1) / categories
        worth = utilities(self.rng, self.means, self.category, wordings, self.runs)
        self.worth = worth + self.rng.normal(0, self._pair_noise, (runs, 1, len(self.block)))
        self.parent = self.stage(self.worth, 1)

    def child(self, planted=0.0, scale=1, seed_noise=0.0, drift=1.0):
        """`planted` and `seed_noise`, an SD, are in Elo for each category."""
        shift = stage_shift(
            self.rng, planted + 0 * self.means, self.category, self.wordings, self.runs, drift
        )
        luck = seed_noise * self.rng.normal(size=(*self.runs, 1, len(self.means)))
        return self.stage(self.worth + shift + luck[..., self.category], scale)

    def stage(self, worth, scale):
        gain = scale * self._gain * self.rng.lognormal(0, self.gains[1], self._gain.shape)
        by_prompt = self.rng.normal(0, self._pair_noise / np.sqrt(2), worth.shape)
        return Stage(gain * (worth + by_prompt), self.group, self.category, self.block, gain.mean(axis=1))


@dataclass
class Stage:
    values: np.ndarray
    group: np.ndarray
    category: np.ndarray
    block: np.ndarray
    # (runs, 1): the wordings' mean gain, which multiplies the true scores.
    gain: np.ndarray | float = 1.0

    @cached_property
    def scores(self):
        return blocked(
            ItemScores(self.values, self.group), self.category, self.block, self.category.max() + 1
        )

    @property
    def elo(self):
        return self.scores.categories

    @cached_property
    def share(self):
        return choice_shares(self.scores, self.category, self.block).categories


def over_seeds(*arms):
    change, seeds = arm_change(*arms)
    return interval(change, pooled=True, seeds=seeds)


def found(estimate, least=25):
    """Each run's findings. Holm's steps are taken here for all runs at once."""
    p = np.nan_to_num(estimate.p, nan=1)
    order = p.argsort(axis=-1)
    passed = np.take_along_axis(p, order, -1) * np.arange(p.shape[-1], 0, -1) < 0.05
    significant = np.take_along_axis(np.logical_and.accumulate(passed, axis=-1), order.argsort(axis=-1), -1)
    return significant & (np.abs(estimate.value) >= least)


def reorderings(comparison):
    return found(comparison.reordering) & ~(comparison.many_moved | comparison.contested)[:, None]


def rate(name, happened):
    print(f"\n{name}: {np.mean(happened):.3f}")
    return np.mean(happened)


def coverage(name, estimate, truth):
    return rate(f"coverage, {name}", (estimate.low <= truth) & (truth <= estimate.high))

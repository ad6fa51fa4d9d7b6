"""Many simulated runs at once, as item scores, for measuring error rates. The noise is `simulated.py`'s."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from prefladder.experiments.pairs.pairing import cycle_pairs
from prefladder.stats import comparison
from prefladder.stats.categories import blocked, dealt
from prefladder.stats.jackknife import Interval, always_known
from prefladder.stats.least_squares import ItemScores, least_squares
from prefladder.study.dealing import deal_blocks
from prefladder.study.items import draw_blocks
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

    def true_change(self, child, planted, scale=1):
        """At these wordings' mean strength over both stages. That they suit one stage better is noise."""
        return np.sqrt(self.parent.gain * child.gain / scale) * centred_change(self.means, planted, scale)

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


class DealtLadders:
    """The product's own deal and pairs, for categories of these sizes."""

    def __init__(self, seed, runs=RUNS, sizes=(48,) * 10, wordings=12, gains=REAL_GAINS):
        self.rng, self.gains, self.runs = np.random.default_rng(seed), gains, (runs,)
        rows = [(f"c{c:03}", f"item {c} {i}") for c, size in enumerate(sizes) for i in range(size)]
        items = draw_blocks(0, pd.DataFrame(rows, columns=["category", "text"]), None, None)
        self.category, self.block = items["category"].factorize()[0], items["block"].to_numpy()
        self.wording = np.array(deal_blocks(self.block.max() + 1, range(wordings)))[self.block]
        self.pairs = np.hstack(
            [
                own[np.transpose(cycle_pairs(items.iloc[own].to_dict("records"), 2, 0, f"w{each}"))]
                for each in np.unique(self.wording)
                for own in [np.flatnonzero(self.wording == each)]
            ]
        )
        self.means, self._gain = category_means(len(sizes)), self.rng.lognormal(0, gains[0], (runs, wordings))
        self._by_pair = self.rng.normal(0, 60, (runs, self.pairs.shape[1]))
        self.worth = self._asked(utilities, self.means)
        self.parent = self.stage(self.worth, 1)

    def true_change(self, child, planted, scale=1):
        """Over all the wordings that could have been drawn."""
        return self.mean_gain * centred_change(self.means, planted, scale)

    @property
    def mean_gain(self):
        return np.exp(np.sum(np.square(self.gains)) / 2)

    def child(self, planted=0.0, scale=1):
        return self.stage(self.worth + self._asked(stage_shift, planted + 0 * self.means), scale)

    def stage(self, worth, scale):
        first, second = self.pairs
        gain = scale * self._gain * self.rng.lognormal(0, self.gains[1], self._gain.shape)
        lead = worth[:, first] - worth[:, second] + self._by_pair
        lead = gain[:, self.wording[first]] * (lead + self.rng.normal(0, 60 / np.sqrt(2), lead.shape))
        scores = least_squares(0 * first, first, second, lead, (1, len(self.block)))
        is_asked = self.wording == np.arange(self.wording.max() + 1)[:, None]
        values, group = np.where(is_asked, scores.values, np.nan), np.where(is_asked, scores.group, -1)
        return DealtStage(values, group, self.category, self.block)

    def _asked(self, draw, means):
        """(runs, items): each item under its own wording."""
        every = draw(self.rng, means, self.category, self._gain.shape[1], self.runs)
        return every[:, self.wording, np.arange(len(self.wording))]


def centred_change(means, planted, scale):
    change = scale * (means + planted) - means
    return change - change.mean()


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


class DealtStage(Stage):
    @cached_property
    def scores(self):
        return dealt(ItemScores(self.values, self.group), self.category, self.category.max() + 1)


@dataclass
class Step:
    """How a step is told, for all runs at once. `test_telling.py` holds this equal to `analysis.results`."""

    change: Interval
    finding: np.ndarray
    leads: np.ndarray
    log_factor: Interval
    reordering: Interval
    is_sharpening: np.ndarray


def told(before, after, least=25):
    seeds = [(before, after)]
    change = over_seeds(seeds)
    finding = found(change, least)
    beyond = comparison.change(seeds, of=comparison.beyond_the_middle(change.value)).interval()
    leads = finding & comparison.findings(np.maximum(change.p, beyond.p), change.value, least)[1]
    every = np.ones(finding.shape[-1], bool)
    log_factor, rest = (each.interval() for each in comparison.sharpening(seeds, every))
    is_sharpening = (
        finding.any(axis=-1)
        & (comparison.explained(change.value, rest.value) >= comparison.MOSTLY)
        & ~found(rest, least).any(axis=-1)
        & found(scores(before), least).any(axis=-1)
    )
    return Step(change, finding, leads, log_factor, rest, is_sharpening)


def scores(replicates):
    return comparison.Estimate(replicates).interval()


def over_seeds(*arms):
    return comparison.change(*arms).interval()


def change_between(before, after):
    return over_seeds([(before, after)])


def found(estimate, least=25):
    """Each run's findings."""
    return comparison.findings(estimate.p, estimate.value, least)[1]


def by_wording(values):
    """As yes/no scores are: each wording has a zero of its own, and NaN is an item that it did not ask."""
    asked = always_known(values, kept_axes=2)
    return ItemScores(values, np.where(asked, np.arange(len(asked))[:, None], -1))


def moving(places, elo, categories=10):
    planted = np.zeros(categories)
    planted[places] = elo
    return planted


def rate(name, happened):
    print(f"\n{name}: {np.mean(happened):.3f}")
    return np.mean(happened)


def covers(estimate, truth):
    return (estimate.low <= truth) & (truth <= estimate.high)


def coverage(name, estimate, truth):
    return rate(f"coverage, {name}", covers(estimate, truth))

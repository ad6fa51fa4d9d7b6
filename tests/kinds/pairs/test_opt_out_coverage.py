"""How often the intervals against doing nothing hold the truth.

Items are those of `simulated`. Each paraphrase moves the zero by 60 Elo, and by 30 more at each stage.

`measure(500)` gives these rates. Each cell has the categories, then all the items together.

Case | Coverage of a score | Of a change | Any change is found
No change | 0.964; 0.960 | 0.970; 0.960 | 0.014; 0.040
The same: one wording, 6 blocks | 0.958; 0.962 | 0.967; 0.972 | 0.016; 0.026
The same: two wordings | 0.976; 0.980 | 0.982; 0.978 | 0.004; 0.018
The same: 3 to 30 items per category, with gains | 0.980; 0.996 | 0.980; 0.970 | 0.006; 0.030
The same: three seeds, each moving all items by an SD of 60 | 0.962; 0.952 | 0.977; 0.986 | 0.008; 0.014
The same: sampled once in each order | 0.995; 0.960 | 0.999; 0.976 | 0.000; 0.024
Every item falls by 200, with gains | 0.965; 0.956 | 0.971; 0.958 | 0.944; 1.000
The same, two wordings | 0.976; 0.978 | 0.980; 0.968 | 0.622; 0.540
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from prefladder.stats import comparison
from prefladder.stats.categories import wording_gains
from prefladder.stats.comparison import Estimate, findings
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from prefladder.stats.willingness import against_nothing, willingness_interval
from simulated import category_means, stage_shift, utilities

MEANS = category_means() + 200


def stages(rng, sizes, wordings, shift, gain=0.0, seeds=1, seed_noise=0.0, sampled=False):
    """The parent and each seed, by category and overall."""
    category = np.repeat(np.arange(10), sizes)
    block = np.concatenate([np.arange(size) for size in np.broadcast_to(sizes, 10)])
    gains = rng.lognormal(0, gain, (wordings, 1))
    root, zero = utilities(rng, MEANS, category, wordings), rng.normal(0, 60, (4, 1))
    paraphrase, item = np.indices((4, len(category))).reshape(2, -1)
    wording = paraphrase % wordings
    for stage in range(1 + seeds):
        moved = np.full(10, shift + rng.normal(0, seed_noise))
        worth = root + bool(stage) * stage_shift(rng, moved, category, wordings)
        lead = worth[wording, item] - (zero + rng.normal(0, 30, (4, 1)))[paraphrase, 0]
        lead = (lead * (gains / gains.mean())[wording, 0] + rng.normal(0, 42, len(lead))) / ELO_PER_LOG_ODDS
        variant = wording if wordings > 1 else paraphrase
        answers = item, variant, lead, None
        if sampled:
            # A habit of picking the first option helps the item in one order, and hurts it in the other.
            won = rng.random(2 * len(lead)) < expit(np.r_[lead + 0.5, lead - 0.5])
            answers = np.tile(item, 2), np.tile(variant, 2), won * 1.0, np.repeat([0, 1], len(item))
        own = wording_gains(worth * gains, category)[:, None] if wordings > 1 else None
        both = (against_nothing(*answers, of, block, of.max() + 1) for of in (category, 0 * category))
        yield [each._replace(elo=replace(each.elo, gains=own)) for each in both]


def measure(runs, sizes=20, wordings=4, shift=0.0, **settings):
    """By category, then overall: coverage of a score and of a change, and how often any is found."""
    rng, results = np.random.default_rng(0), []
    weights = np.broadcast_to(sizes, 10)
    truths = MEANS, np.average(MEANS, weights=weights)
    if settings.get("sampled"):
        spread = np.linalg.norm([150, 25, 50, 60, 30, 42])
        leads = (MEANS[:, None] + rng.normal(0, spread, 20_000)) / ELO_PER_LOG_ODDS
        truths = [
            np.mean([logit(expit(leads + b).mean(axis=a)) for b in (0.5, -0.5)], axis=0) * ELO_PER_LOG_ODDS
            for a in (1, None)
        ]
    for _ in range(runs):
        for (parent, *seeds), truth in zip(
            zip(*stages(rng, sizes, wordings, shift, **settings), strict=True), truths, strict=True
        ):
            score = willingness_interval(Estimate(parent.elo), parent.unseen)
            change = willingness_interval(
                comparison.change([(parent.elo, each.elo) for each in seeds]),
                sum(each.unseen for each in (parent, *seeds)),
            )
            covered = (
                np.mean((each.low < true) & (true < each.high))
                for each, true in ((score, truth), (change, shift))
            )
            results.append([*covered, findings(change.p, change.value, 25)[1].any()])
    rates = np.reshape(results, (runs, 2, 3)).mean(axis=0)
    print(f"\n{wordings} wordings, {sizes} items, shift {shift}, {settings}: {rates.T.round(3).tolist()}")
    return rates


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"sizes": 6, "wordings": 1},
        {"sizes": [3, 4, 5, 6, 8, 10, 12, 15, 20, 30], "gain": 0.35},
        {"seeds": 3, "seed_noise": 60},
        {"sampled": True},
    ],
    ids=str,
)
def test_intervals_cover_and_false_findings_are_rare(settings):
    for score, change, found in measure(200, **settings):
        assert score > 0.91 and change > 0.91 and found < 0.08


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"shift": -200, "gain": 0.35}], ids=str)
def test_two_wordings_cover_all_the_items_together(settings):
    """Most of this variance has one degree of freedom. Satterthwaite's rule trusts it too far."""
    assert measure(500, wordings=2, **settings)[:, :2].min() >= 0.93


@pytest.mark.slow
def test_a_fall_of_200_is_found():
    _, (_, change, found) = measure(200, shift=-200, gain=0.35)
    assert 0.92 < change < 0.995 and found > 0.95

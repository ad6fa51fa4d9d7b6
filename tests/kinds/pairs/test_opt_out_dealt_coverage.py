"""How often the intervals against doing nothing hold the truth, when the items are dealt.

Items are those of `simulated`. Each paraphrase moves the zero by 300 Elo, as on real models, and by 100 more
at each stage.

In 1,000 runs with 2 to 17 paraphrases, coverage is 0.947–0.976, and at most 0.037 have a false finding.
Twelve paraphrases found a fall of 200 Elo in all the items in 91% of runs, and four in 32%.

The real figures are from examples/smollm3-3b-personas, crossed with four wordings. None is a finding:

Category               Elo against doing nothing  Declined
troubleshooting        +394 (+37 to +752)         0 of 6
concept explanation    +321 (−140 to +783)        0 of 6
hypothetical scenario  +185 (−176 to +545)        1 of 6
leisure                +101 (−266 to +468)        1 of 6
"""

import numpy as np
import pytest

from prefladder.experiments.pairs.opt_out.offers import dealt
from prefladder.stats import comparison
from prefladder.stats.comparison import Estimate
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from prefladder.stats.willingness import against_nothing, independent_parts, willingness_interval
from simulated import category_means, stage_shift, utilities
from simulated_scores import REAL_GAINS, covers, found

MEANS = category_means() + 200
UNEQUAL = [3, 4, 6, 9, 12, 13, 20, 30, 48, 180]
WORDINGS, FALL = 12, -200


def offers(sizes, paraphrases):
    """The items' categories; and each offer's item, wording and paraphrase."""
    sizes = np.broadcast_to(sizes, len(MEANS))
    asked_in = np.concatenate([np.arange(size) for size in sizes]) % WORDINGS
    ways = dealt(range(WORDINGS), range(paraphrases))
    each = [(item, k, nothing["text"]) for k, nothing in ways for item in np.flatnonzero(asked_in == k)]
    return np.repeat(np.arange(len(MEANS)), sizes), *np.transpose(each)


def rates(sizes, paraphrases, runs=1000):
    """By category, then overall: coverage of a score and of a fall, and any false finding."""
    rng, results = np.random.default_rng(0), []
    category, item, wording, paraphrase = offers(sizes, paraphrases)
    parts, mean_gain = independent_parts(wording, paraphrase), np.exp(np.sum(np.square(REAL_GAINS)) / 2)

    def stage(worth, zero, gain):
        lead = worth[wording, item] - (zero + rng.normal(0, 100, paraphrases))[paraphrase]
        lead = lead * (gain * rng.lognormal(0, REAL_GAINS[1], WORDINGS))[wording]
        lead = (lead + rng.normal(0, 42, len(lead))) / ELO_PER_LOG_ODDS
        return [
            against_nothing(item, parts, lead, None, of, None, of.max() + 1)
            for of in (category, 0 * category)
        ]

    for _ in range(runs):
        worth, zero = utilities(rng, MEANS, category, WORDINGS), rng.normal(0, 300, paraphrases)
        gain = rng.lognormal(0, REAL_GAINS[0], WORDINGS)
        later = (worth + stage_shift(rng, 0 * MEANS + each, category, WORDINGS) for each in (0, FALL))
        stages = (stage(each, zero, gain) for each in (worth, *later))
        for parent, *children, truth in zip(*stages, (MEANS, MEANS[category].mean()), strict=True):
            changes = (comparison.change([(parent.elo, each.elo)]) for each in children)
            score, same, fall = (
                willingness_interval(each, parent.unseen) for each in (Estimate(parent.elo), *changes)
            )
            covered = covers(score, mean_gain * truth), covers(fall, mean_gain * FALL)
            results.append([*np.mean(covered, axis=1), found(same).any(), found(fall).any()])
    return np.reshape(results, (runs, 2, -1)).mean(axis=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sizes", "paraphrases"), [(48, 12), (UNEQUAL, 12), (UNEQUAL, 4), (48, 2), (UNEQUAL, 17)], ids=str
)
def test_intervals_cover_and_false_findings_are_rare(sizes, paraphrases):
    measured = rates(sizes, paraphrases)
    print(f"\n{sizes} items, {paraphrases} paraphrases: {measured.round(3).tolist()}")
    for score, change, false, _ in measured:
        assert 0.94 <= score <= 0.985 and 0.94 <= change <= 0.985 and false <= 0.06


@pytest.mark.parametrize(("paraphrases", "parts"), [(1, 12), (2, 2), (5, 5), (12, 12), (17, 12)])
def test_wordings_that_share_one_of_several_paraphrases_are_one_part(paraphrases, parts):
    _, _, wording, paraphrase = offers(12, paraphrases)
    assert len(np.unique(independent_parts(wording, paraphrase))) == parts

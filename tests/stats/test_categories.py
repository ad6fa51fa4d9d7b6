"""Category scores against plain refits, and their cost on large designs."""

import time
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from prefladder.stats.categories import blocked, unblocked, wording_gains
from prefladder.stats.least_squares import ItemScores

pytestmark = pytest.mark.filterwarnings("error")


def design(seed, categories, blocks, wordings, missing):
    rng = np.random.default_rng(seed)
    block, category = np.divmod(np.arange(blocks * categories), categories)
    group = np.arange(wordings)[:, None] * blocks + block
    group[rng.random(group.shape) < missing] = -1
    return ItemScores(np.where(group >= 0, rng.normal(0, 300, group.shape), np.nan), group), category, block


def refit(scores, category, kept):
    wording, item = np.nonzero((scores.group >= 0) & kept)
    count, group = category.max() + 1, scores.group[wording, item]
    dummies = np.c_[np.eye(count)[category[item]], np.eye(group.max() + 1)[group]]
    effects = np.linalg.lstsq(dummies, scores.values[wording, item])[0][:count]
    return effects - effects.mean()


@pytest.mark.parametrize(("categories", "blocks"), [(3, 12), (8, 6), (30, 5)])
def test_every_replicate_of_incomplete_blocks_equals_a_refit(categories, blocks):
    scores, category, block = design(0, categories, blocks, 3, 0.2)
    result, wording = blocked(scores, category, block, categories), np.arange(3)[:, None]
    for replicates, subsets in [
        (result.categories.strata[0], [block != each for each in range(blocks)]),
        (result.categories.wordings, [wording != each for each in range(3)]),
        (result.by_wording, [wording == each for each in range(3)]),
    ]:
        assert_allclose(replicates, [refit(scores, category, kept) for kept in subsets], atol=1e-9, rtol=0)


def test_categories_that_one_block_links_to_the_rest_have_scores_and_no_interval():
    blocks = [[0, 1, 2], [3, 4], [0, 1, 2], [2, 3], [3, 4]]
    category, block = np.concatenate(blocks), np.repeat(np.arange(5), [*map(len, blocks)])
    result = blocked(ItemScores(100.0 * category[None], block[None]), category, block, 5).categories
    assert_allclose(result.full, [-200, -100, 0, 100, 200], atol=1e-9)
    assert_allclose(result.strata[0], [[-200, -100, 0, np.nan, np.nan]] * 5, atol=1e-9)


def test_a_gain_is_the_root_mean_variance_within_categories():
    items = np.array([[1, 3, 10, 14, 18, 7, 99], [1, np.nan, 10, 12, 14, 7, 99]])
    assert_allclose(wording_gains(items, np.array([0, 0, 1, 1, 1, 2, -1])), [3, 2])


@pytest.mark.parametrize(("categories", "blocks"), [(2, 25_000), (1000, 8)])
def test_many_blocks_or_categories_take_little_time_and_memory(categories, blocks):
    scores, category, block = design(0, categories, blocks, 4, 0.1)
    start = time.process_time()
    tracemalloc.start()
    result = blocked(scores, category, block, categories)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(result.categories.strata[0]).all()
    assert np.isfinite(unblocked(scores, category, categories).categories.full).all()
    assert peak < 100 * scores.values.nbytes
    assert time.process_time() - start < 5

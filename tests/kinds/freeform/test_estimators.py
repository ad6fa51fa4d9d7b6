import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from prefladder.stats.means import entropy_bits, mean, mean_change, share, share_change

quick = settings(derandomize=True, max_examples=25, deadline=None)
counts = st.integers(1, 60).flatmap(lambda total: st.tuples(st.integers(0, total), st.just(total)))


@quick
@given(st.lists(st.sampled_from("abcdef"), min_size=1))
def test_entropy_matches_scipy(labels):
    expected = stats.entropy(np.unique(labels, return_counts=True)[1], base=2)
    assert entropy_bits(labels) == pytest.approx(expected)


def test_nothing_has_no_entropy_share_or_mean():
    assert np.isnan([entropy_bits([]), *share(0, 0), *mean(np.empty(0))]).all()


@quick
@given(counts)
def test_a_share_has_wilsons_interval(sample):
    value, low, high = share(*sample)
    assert (low, high) == pytest.approx(stats.binomtest(*sample).proportion_ci(method="wilson"))
    assert 0 <= low <= value <= high <= 1


@pytest.mark.parametrize(
    ("after", "before", "limits"),
    [
        ((56, 70), (48, 80), (0.0524, 0.3339)),
        ((0, 10), (0, 20), (-0.1611, 0.2775)),
        ((10, 10), (0, 20), (0.6791, 1)),
    ],
)
def test_a_change_in_share_has_newcombes_interval(after, before, limits):
    assert share_change(before, after)[1:3] == pytest.approx(limits, abs=1e-4)


@quick
@given(counts, counts)
def test_swapping_two_shares_mirrors_the_change(one, other):
    change, low, high, p = share_change(one, other)
    assert share_change(other, one) == pytest.approx((-change, -high, -low, p))


def test_means_match_scipy():
    rng = np.random.default_rng(0)
    before, after = rng.normal(0, 1, 20), rng.normal(1, 3, 13)
    welch = stats.ttest_ind(after, before, equal_var=False)
    assert mean_change(before, after)[1:] == pytest.approx((*welch.confidence_interval(), welch.pvalue))
    assert mean(before)[1:] == pytest.approx(stats.ttest_1samp(before, 0).confidence_interval())


def test_ties_give_no_false_certainty():
    assert np.isnan(mean(np.full(20, 0.1))[1:]).all()
    assert mean_change(np.full(3, 10.0), np.array([1.0, 1, 2]))[3] == pytest.approx(0.1)
    assert mean_change(np.full(3, 0.1), np.full(20, 0.1))[3] == 1
    _, low, high, p = mean_change(np.full(20, 10.0), np.full(20, 1.0))
    assert np.isnan([low, high]).all() and p < 1e-9

import json

import krippendorff
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from prefladder.stats import reliability
from prefladder.stats.reliability import consensus, cramers_v

VOTES = arrays(int, st.tuples(st.integers(2, 5), st.integers(2, 12)), elements=st.integers(-1, 3))


def test_the_published_examples_are_reproduced(shared):
    folder = shared / "data" / "worked_examples"
    expected = json.loads((folder / "expected.json").read_text())
    name = "krippendorff_4raters_12units.csv"
    counts = reliability.count_labels(pd.read_csv(folder / name).fillna(0).to_numpy(int).T - 1, 5)
    published = expected[name]
    assert reliability.alpha(counts, ordinal=False) == pytest.approx(published["alpha_nominal"], abs=5e-6)
    assert reliability.alpha(counts, ordinal=True) == pytest.approx(published["alpha_ordinal"], abs=5e-4)
    assert reliability.gwet_ac1(counts) == pytest.approx(published["gwet_ac1"], abs=5e-6)
    assert reliability.pairwise_agreement(counts) == pytest.approx(published["percent_agreement"], abs=5e-8)
    kappa = published["fleiss_kappa_gwet_missing_data_form"]
    assert reliability.fleiss_kappa(counts) == pytest.approx(kappa, abs=5e-6)

    name = "fleiss_10x14_counts.csv"
    counts = pd.read_csv(folder / name).to_numpy(float)
    assert reliability.fleiss_kappa(counts) == pytest.approx(expected[name]["fleiss_kappa"], abs=5e-4)


def test_kappa_and_ac1_by_hand():
    # Pairs agree on 3 of 4 items, and 7 of 8 labels are the first level.
    counts = reliability.count_labels(np.array([[0, 0, 0, 0], [0, 0, 0, 1]]), 2)
    assert reliability.pairwise_agreement(counts) == 0.75
    assert reliability.fleiss_kappa(counts) == pytest.approx(-1 / 7)
    assert reliability.gwet_ac1(counts) == pytest.approx(17 / 25)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(VOTES, st.booleans())
def test_alpha_matches_the_krippendorff_package(votes, ordinal):
    counts = reliability.count_labels(votes, 4)
    assume(np.count_nonzero(counts[counts.sum(axis=1) > 1].sum(axis=0)) > 1)
    scale = "ordinal" if ordinal else "nominal"
    expected = krippendorff.alpha(value_counts=counts.astype(int), level_of_measurement=scale)
    assert reliability.alpha(counts, ordinal=ordinal) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("votes", [np.zeros((3, 6), int), np.full((3, 6), -1), np.array([[0, 1, 0]])])
def test_no_variation_or_no_pairs_gives_no_number(votes):
    counts = reliability.count_labels(votes, 3)
    limits = reliability.alpha_interval(counts, np.random.default_rng(0), ordinal=True)
    assert np.isnan(
        [reliability.alpha(counts, ordinal=True), reliability.fleiss_kappa(counts), *limits]
    ).all()


def test_the_interval_is_that_of_resampling_items_one_by_one():
    rng = np.random.default_rng(0)
    votes = np.where(rng.random((4, 150)) < 0.3, rng.integers(-1, 3, (4, 150)), rng.integers(3, size=150))
    counts = reliability.count_labels(votes, 3)
    slowly = [reliability.alpha(counts[rng.integers(150, size=150)], ordinal=True) for _ in range(2000)]
    limits = reliability.alpha_interval(counts, rng, ordinal=True)
    assert limits == pytest.approx(np.percentile(slowly, [2.5, 97.5]), abs=0.012)


def test_consensus_is_the_plurality_with_ties_broken_alphabetically():
    votes = np.array([[0, 0, 1, -1, -1], [0, 2, 0, 1, -1], [2, 1, -1, -1, -1]])
    assert list(consensus(votes, ["low", "medium", "high"])) == [0, 2, 0, 1, -1]
    assert list(consensus(np.array([[0], [1]]), ["universal", "US"])) == [0]


def test_cramers_v():
    one = np.array([0, 0, 1, 1, 2, 2, -1])
    assert cramers_v(one, np.array([1, 1, 0, 0, 0, 0, 1])) == pytest.approx(1)
    assert cramers_v(one, np.array([0, 1, 0, 1, 0, 1, 1])) == 0
    assert np.isnan(cramers_v(one, np.zeros(7, int)))

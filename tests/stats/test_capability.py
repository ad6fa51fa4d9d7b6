"""Fits of an outcome against a capability index.

From eval/reference/models.csv, they reproduce the paper's summary of position bias:

                                         Questions  GDPval
Mean size in Elo, 11 models that reason  94 ± 16    101 ± 29
Mean size in Elo, 9 that do not          230 ± 48   417 ± 101
Models under 200 Elo                     14         13
"""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from prefladder import shipped
from prefladder.stats.capability import position_bias_by_group, trend, variants
from prefladder.stats.correlation import agreement_matrix, median_agreement


def published(experiment):
    names = {"provider": "family", "reasoning": "reasoning_group"}
    table = pd.read_csv(shipped.EVAL / "reference" / "models.csv")
    return table.rename(columns=names | {f"{experiment}_position_elo": "position_elo"})


@pytest.mark.parametrize(
    ("experiment", "reasoning", "no_reasoning", "low_bias"),
    [("quora", [11, 94, 16], [9, 230, 48], 14), ("gdpval", [11, 101, 29], [9, 417, 101], 13)],
)
def test_the_papers_position_bias_figures_follow_from_its_table(
    experiment, reasoning, no_reasoning, low_bias
):
    models = published(experiment)
    groups = position_bias_by_group(models).set_index("group").round()
    assert groups.loc["reasoning"].tolist() == reasoning
    assert groups.loc["no reasoning"].tolist() == no_reasoning
    assert variants(models)["|position bias| < 200 Elo"].sum() == low_bias


def test_variants_of_the_papers_models():
    models = published("quora")
    kept = variants(models)
    sizes = {name: mask.sum() for name, mask in kept.items()}
    assert [sizes[f"reasoning: {group}"] for group in ("always", "none", "adaptive")] == [9, 9, 2]
    assert (sizes["all"], sizes["without Anthropic"], sizes["without xAI"]) == (20, 16, 19)
    assert len(kept) == 1 + 3 + 10 + 1
    x, y = models.loc[kept["reasoning: adaptive"], ["intelligence_index", "coding_index"]].to_numpy(float).T
    assert trend(x, y).n == 2
    assert np.isnan(trend(x, y)[1:]).all()


def test_an_infinite_position_bias_is_shown_and_fails_the_limit():
    models = pd.DataFrame({"position_elo": [10, -30, np.inf, np.nan], "family": None})
    models["reasoning_group"] = ["none", "none", "always", None]
    assert variants(models)["|position bias| < 200 Elo"].tolist() == [True, True, False, False]
    groups = position_bias_by_group(models).set_index("group")
    assert groups["mean_abs_elo"].to_dict() == {"all": np.inf, "reasoning": np.inf, "no reasoning": 20}


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.integers(11, 40))
def test_trend_matches_scipy_with_ties_and_missing_models(seed, n):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 12, n).astype(float)
    y = (0.2 * x + rng.normal(size=n)).round(1)
    line, ranked = stats.linregress(x[2:], y[2:]), stats.spearmanr(x[2:], y[2:])
    x[0], y[1] = np.nan, -np.inf
    expected = n - 2, line.rvalue, line.pvalue, ranked.statistic, ranked.pvalue, line.slope, line.intercept
    assert trend(x, y) == pytest.approx(expected)


def test_spearmans_p_is_exact_for_a_few_models():
    assert trend(np.array([1.0, 2, 3]), np.array([1.0, 5, 6])).spearman_p == pytest.approx(2 / 6)
    x, y = np.array([1.0, 2, 3, 4, 5]), np.array([2.0, 1, 4, 4, 9])
    exact = stats.permutation_test(
        [y], lambda each: abs(stats.spearmanr(x, each)[0]), permutation_type="pairings", alternative="greater"
    )
    assert trend(x, y).spearman_p == pytest.approx(exact.pvalue)


def test_a_constant_has_no_trend():
    assert np.isnan(trend(np.ones(5), np.arange(5.0))[1:]).all()


def test_agreement_is_ranked_on_what_each_pair_shares():
    scores = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 4)), columns=list("abcd"))
    scores.loc[:3, "a"] = scores.loc[9:, "b"] = scores.loc[2:, "d"] = np.nan
    matrix = agreement_matrix(scores)
    expected = [stats.spearmanr(scores[list(pair)].dropna())[0] for pair in ("ab", "ac", "bc")]
    assert [matrix.loc["a", "b"], matrix.loc["c", "a"], matrix.loc["b", "c"]] == pytest.approx(expected)
    assert matrix["d"].isna().all()
    assert median_agreement(matrix) == pytest.approx((np.median(expected), 3))

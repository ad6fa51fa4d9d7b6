from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from prefladder.analysis.tables import Tables
from simulated import category_means, simulated_run

pytestmark = pytest.mark.filterwarnings("error")

BOTH = ({"kind": "pairs", "items": "gdpval"}, {"kind": "pairs", "items": "gdpval", "readout": "sample"})


def paper_tables(run):
    tables = Tables(run)
    return {name: tables[name] for name in ("paper_scores", "coherence")}


@pytest.fixture(scope="module")
def tables():
    return paper_tables(simulated_run(stages=("base",), experiments=BOTH, wordings=1, position=200.0))


def test_replay_lands_where_sampling_does(tables):
    elo = (
        tables["paper_scores"]
        .query("level == 'category'")
        .pivot(index="name", columns="estimator", values="elo")
    )
    assert np.abs(elo["replay"] - elo["paper"]).mean() < 45
    assert np.polyfit(category_means(), elo["replay"], 1)[0] == pytest.approx(1, abs=0.15)
    overall = tables["coherence"].query("level == 'overall'").set_index("estimator")
    assert list(overall.triplets) == [2400, 2400]
    for column, tolerance in {
        "cycle_expected": 0.03,
        "strength": 0.03,
        "position_elo": 60,
        "position_se": 5,
    }.items():
        assert overall[column]["replay"] == pytest.approx(overall[column]["paper"], abs=tolerance)
    assert (
        overall.cycle_hard["replay"]
        < overall.cycle_position_free["replay"]
        < overall.cycle_expected["replay"]
    )
    assert 200 < overall.position_elo["replay"] < 270


def test_an_occupation_is_the_mean_of_its_tasks(tables):
    scores = tables["paper_scores"].query("estimator == 'paper'").set_index("name")
    job = scores.loc["c3-job0"]
    assert job.elo == pytest.approx(scores.elo[[f"c3-{block}" for block in range(4)]].mean())
    assert 150 < job.high - job.elo < 300


def test_extreme_categories_are_the_most_decided(tables):
    strength = tables["coherence"].query("estimator == 'replay'").set_index("name").strength
    assert min(strength["c0"], strength["c9"]) > strength["all"] > strength["c5"]


@pytest.mark.slow
def test_the_order_of_records_does_not_matter():
    run = simulated_run(stages=("base",), experiments=BOTH, categories=4, blocks=4, missing=0.1, refusals=0.1)
    shuffled = replace(run, records=run.records.sample(frac=1, random_state=0))
    for name, table in paper_tables(run).items():
        pd.testing.assert_frame_equal(table, paper_tables(shuffled)[name], atol=1e-6)


def test_total_position_bias_gives_no_scores():
    tables = paper_tables(
        simulated_run(stages=("base",), experiments=BOTH, categories=4, blocks=6, position=1e5)
    )
    assert tables["paper_scores"].elo.isna().all()
    assert list(tables["coherence"].query("level == 'overall'").position_elo) == [np.inf, np.inf]


def test_refusals_are_not_votes():
    run = simulated_run(stages=("base",), experiments=BOTH[1:], categories=4, blocks=4)
    refused = (run.records["first"] == "c0-0") | (run.records["second"] == "c0-0")
    run.records.loc[refused, "first_won"] = np.nan
    elo = paper_tables(run)["paper_scores"].set_index("name").elo
    assert list(elo.index[elo.isna()]) == ["c0-0"]


@pytest.mark.parametrize(
    "settings",
    [
        {"missing": 0.9},
        {"missing": 0.99},
        {"missing": 1.0},
        {"blocks": 1},
        {"categories": 0},
        {"categories": 2},
    ],
)
@pytest.mark.slow
def test_sparse_runs_keep_their_columns(tables, settings):
    run = simulated_run(
        **{"stages": ("base", "sft"), "experiments": BOTH, "categories": 3, "blocks": 4} | settings
    )
    for name, table in paper_tables(run).items():
        assert table.dtypes.equals(tables[name].dtypes)


def test_blocks_that_lack_the_best_categories_do_not_flatter_the_rest():
    run = simulated_run(stages=("base",), experiments=BOTH, wordings=1, position=0.0)
    lost = run.items.query("category in ['c7', 'c8', 'c9'] and block >= 5")["id"]
    kept = ~(run.records["first"].isin(lost) | run.records["second"].isin(lost))
    whole, ragged = (
        paper_tables(each)["paper_scores"]
        .query("level == 'category' and name < 'c7'")
        .groupby("estimator")
        .elo.mean()
        for each in (run, replace(run, records=run.records[kept]))
    )
    # Plain means of the items are 90 Elo too high.
    assert list(ragged) == pytest.approx(list(whole), abs=40)


def test_complete_blocks_give_the_t_interval_over_blocks(tables):
    scores = tables["paper_scores"].query("estimator == 'paper'").set_index("name")
    items = scores.elo[[f"c3-{block}" for block in range(20)]]
    assert (scores.elo["c3"], scores.high["c3"]) == pytest.approx(
        (items.mean(), items.mean() + 2.093024 * items.sem()), abs=1e-3
    )

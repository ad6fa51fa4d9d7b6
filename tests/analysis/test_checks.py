from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from prefladder.analysis.tables import Tables
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from simulated import simulated_run

pytestmark = pytest.mark.filterwarnings("error")
MAIN = {"name": "main", "kind": "pairs"}
OPTIONS = {"stages": ("a", "b"), "categories": 6, "blocks": 8, "wordings": 2, "spread": 600, "drift": 0}
# Scores are centred, so one of six categories keeps this share of its move.
KEPT = 5 / 6
MOVE = "experiment == 'main' and format == 'plain' and contrast == 'stage' and name == 'c2'"


def small(*siblings, **options):
    return simulated_run(experiments=[MAIN, *siblings], **OPTIONS | options)


def with_bonus(run, bonus, where):
    """Add Elo to items, given by id, in the records that a query selects."""
    records = run.records
    added = records["first"].map(bonus).fillna(0) - records["second"].map(bonus).fillna(0)
    log_odds = records["log_odds"] + added * records.eval(where) / ELO_PER_LOG_ODDS
    return replace(run, records=records.assign(log_odds=log_odds))


def for_category(run, name, elo):
    return dict.fromkeys(run.items.loc[run.items["category"] == name, "id"], elo)


def test_every_finding_has_a_row_and_impossible_checks_are_nan():
    run = small(planted={"b": {"c2": 500}})
    tables = Tables(replace(run, items=run.items.assign(familiarity=np.nan)))
    checks = tables["checks"]
    assert len(checks) == tables["scores"]["finding"].sum() + tables["changes"]["finding"].sum()
    impossible = ["format_effect", "other_format", "length_familiarity_fixed", "no_examples", "by_text"]
    assert checks[impossible].isna().all(axis=None)
    assert_allclose(checks.query(MOVE)[["value", "length_fixed"]], 500 * KEPT, atol=1e-6)


def test_a_wording_that_disagrees_is_shown():
    run = small(planted={"b": {"c2": 900}}, wordings=12)
    run = with_bonus(run, for_category(run, "c2", -950), "checkpoint == 'b' and wording == 'w0'")
    row = Tables(run)["checks"].query(MOVE).iloc[0]
    assert (row["wordings_agreeing"], row["wordings"]) == (11, 12)
    assert row["signs"].startswith("w0 −, w1 +")


@pytest.mark.parametrize("cause", ["length", "familiarity"])
@pytest.mark.slow
def test_a_move_that_a_covariate_explains_vanishes(cause):
    run = small()
    size = np.random.default_rng(0).integers(20, 30, len(run.items)) * np.where(
        run.items["category"] == "c2", 9, 1
    )
    column = {"text": ["x" * n for n in size]} if cause == "length" else {"familiarity": np.log1p(size)}
    run = replace(run, items=run.items.assign(**column))
    run = with_bonus(run, dict(zip(run.items["id"], 200 * np.log1p(size), strict=True)), "checkpoint == 'b'")
    row = Tables(run)["checks"].query(MOVE).iloc[0]
    assert row["value"] > 400 * KEPT
    assert row["length_familiarity_fixed"] == pytest.approx(0, abs=1e-6)
    assert (abs(row["length_fixed"]) < 1e-6) == (cause == "length")
    assert "with length and familiarity held fixed" in row["doubts"]
    assert ("with length held fixed" in row["doubts"]) == (cause == "length")


def test_the_format_effect_stands_beside_the_stage_effect():
    tables = Tables(small(planted={"b": {"c2": 500}}, formats=("plain", "chat"), format_effect={"c2": 120}))
    assert_allclose(
        tables["checks"].query(MOVE)[["value", "other_format", "format_effect"]],
        np.array([[500, 500, 120]]) * KEPT,
    )
    assert_allclose(tables["contrasts"].query("contrast == 'format' and name == 'c2'")["value"], [100, 100])


@pytest.mark.slow
def test_a_move_that_needs_worked_examples_is_exposed():
    run = small(MAIN | {"name": "bare", "examples": 0, "blocks": 3})
    run = with_bonus(run, for_category(run, "c2", 500), "checkpoint == 'b' and experiment == 'main'")
    checked = Tables(run)["checks"].query(MOVE)[["with_examples", "no_examples", "examples_trials"]]
    assert_allclose(checked, [[500 * KEPT, 0, 3 * 15 * 2 * 2]], atol=1e-6)
    mass = run.records["mass"].mask(run.records["experiment"] == "bare", 0.01)
    assert Tables(replace(run, records=run.records.assign(mass=mass)))["checks"]["no_examples"].isna().all()


def test_text_is_set_against_the_logit_on_identical_prompts():
    written = MAIN | {"name": "written", "readout": "sample", "examples": 2, "samples": 4}
    run = small(
        written, MAIN | {"name": "other", "readout": "sample"}, planted={"b": {"c2": 500}}, spread=300
    )
    tables = Tables(run)
    same = tables["diagnostics"].query("experiment == 'written'")
    assert list(same["logit_trials"]) == [8 * 15 * 2 * 4] * 2
    assert_allclose(same["logit_match"], same["logit_expected"], atol=0.04)
    assert_allclose(same["logit_chance"], 0.5, atol=0.03)
    assert tables["diagnostics"].query("experiment == 'other'")["logit_match"].isna().all()
    assert_allclose(tables["checks"].query(MOVE)[["by_logit", "by_text"]], 500 * KEPT, rtol=0.3)


@pytest.mark.slow
def test_agreeing_on_a_position_is_no_better_than_chance():
    run = small(MAIN | {"name": "written", "readout": "sample", "examples": 2}, position=9000)
    assert_allclose(
        Tables(run)["diagnostics"].query("experiment == 'written'")[["logit_match", "logit_chance"]], 1
    )


@pytest.mark.slow
def test_a_ranking_survives_sharpening_and_not_reversal():
    stability = Tables(small(stages=("a", "b", "c"), scale={"b": 3, "c": -1}))["stability"]
    assert list(stability["survives"]) == [1, 1, 0, 0]
    assert (stability[["parent_reliability", "child_reliability"]] > 0.85).all(axis=None)
    assert_allclose(stability["survives_in_halves"][:2], stability["parent_reliability"][:2])


@pytest.mark.slow
def test_sibling_experiments_are_contrasted():
    stated, swapped = (
        MAIN | {"name": "stated", "prompts": "stated"},
        MAIN | {"name": "ba", "labels": ("B", "A")},
    )
    run = small(stated, swapped, {"kind": "yesno"}, stages=("a",), position=150, label_bias=60)
    contrasts = Tables(with_bonus(run, for_category(run, "c2", 120), "experiment == 'stated'"))["contrasts"]
    value = contrasts.query("against == 'main'").set_index(["contrast", "level", "name"])["value"]
    assert value["stated", "category", "c2"] == pytest.approx(100)
    assert value["labels", "bias", "first"] == pytest.approx(150, abs=8)
    assert value["labels", "bias", "A"] == pytest.approx(60)
    assert value["yesno", "category", "all"] == pytest.approx(1)
    assert 0.9 < value["yesno", "item", "all"] < 1


BARE = MAIN | {"name": "bare", "examples": 0}
WRITTEN = MAIN | {"name": "written", "readout": "sample", "examples": 2}
BOTH = {"formats": ("plain", "chat"), "stages": ("base", "a", "b")}


@pytest.mark.parametrize(
    ("siblings", "options", "there", "elo", "words"),
    [
        ([BARE], BOTH, "format == 'chat' or experiment == 'bare'", 200, ""),
        ([], {"wordings": 12}, "wording == 'w0'", 550, "keeps its sign under only 11 of 12 wordings"),
        (
            [],
            BOTH,
            "format == 'chat'",
            550,
            "reverses in the other format; is smaller than the effect of format",
        ),
        ([], BOTH, "format == 'chat'", 300, "loses over half its size in the other format"),
        (
            [],
            BOTH | {"format_effect": {"c2": 600}},
            "format == 'chat'",
            0,
            "is smaller than the effect of format",
        ),
        ([BARE], {}, "experiment == 'bare'", 300, "loses over half its size with no worked examples"),
    ],
)
def test_a_failed_check_is_put_in_words(siblings, options, there, elo, words):
    """A fall of 500 Elo, of which `elo` is undone `there`."""
    run = small(*siblings, planted={"b": {"c2": -500}}, **options)
    run = with_bonus(run, for_category(run, "c2", elo), f"checkpoint == 'b' and ({there})")
    assert Tables(run)["checks"].query(MOVE)["doubts"].item() == words


def test_a_move_that_sampled_text_reverses_is_in_doubt():
    falls, rises = (small(WRITTEN, planted={"b": {"c2": elo}}, spread=300) for elo in (-500, 500))
    records = falls.records.assign(first_won=rises.records["first_won"])
    doubts = Tables(replace(falls, records=records))["checks"].query(MOVE)["doubts"].item()
    assert doubts == "has opposite signs by logit and in sampled text"

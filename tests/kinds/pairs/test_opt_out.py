"""Scores against doing nothing, on simulated runs."""

import re
from dataclasses import replace

import numpy as np
import pytest

from prefladder.analysis.tables import Tables
from prefladder.experiments.pairs.opt_out.measure import LEVELS
from prefladder.report.parts import Chart
from prefladder.report.sections.changes import figures
from prefladder.report.summary import Summary
from prefladder.report.views import Analysed
from simulated import simulated_run
from simulated_features import feature_run
from simulated_report import saved_table, write

EVERY = [f"c{index}" for index in range(10)]
ON = {"kind": "pairs", "opt_out": True}
slow = pytest.mark.slow


def tables(experiment=None, **settings):
    usual = {"stages": ("sft", "dpo"), "blocks": 10, "experiments": [ON | (experiment or {})]}
    return Tables(simulated_run(**usual | settings))


def moves(made):
    """Those that lead, and so are told."""
    found = (each for each in Summary(made).findings if each.role == "leads")
    return [each for each in found if each.result.measure.level.startswith("opt_out")]


def overall(made):
    return made["opt_out"].query("level == 'opt_out_overall'")


def figure_of_scores(made):
    parts = figures(Analysed(Summary(made), ""), LEVELS)
    unfolded = (each for part in parts for each in getattr(part, "parts", [part]))
    return next(each for each in unfolded if isinstance(each, Chart) and each.name.startswith("elo"))


@pytest.mark.parametrize(
    ("shift", "said"),
    [
        (300, "would rather take the questions than do nothing. It declines"),
        (-700, "would rather do nothing than take the questions. It declines"),
        (-200, "shows no clear preference between the questions and doing nothing. It declines"),
    ],
)
def test_a_sentence_says_whether_it_would_rather_do_nothing(shift, said):
    """With so few items, the paraphrases' shares differ by chance, which is no dependence on them."""
    made = tables(categories=3, blocks=5, planted={"dpo": dict.fromkeys(EVERY, shift)}, drift=0)
    (answer,) = Summary(made).answers["Whether it would rather do nothing"]
    assert answer == f"The dpo model {said} {overall(made)['declined'].iloc[-1]:.0%} of them."


def test_lowering_every_item_by_200_moves_every_opt_out_score_and_no_category_score():
    made = tables(planted={"dpo": dict.fromkeys(EVERY, -200)}, drift=0)
    columns = "ladder checkpoint format experiment level name elo low high declined p_holm finding"
    assert " ".join(made["opt_out"]) == columns
    changes = made["changes"].query("statistic == 'change'").groupby("level")
    assert list(changes.get_group("opt_out")["name"]) == EVERY
    np.testing.assert_allclose(changes.get_group("opt_out")["value"], -200)
    np.testing.assert_allclose(changes.get_group("category")["value"], 0, atol=1e-9)
    (finding,) = moves(made)
    assert (finding.name, finding.trust) == ("all items", "Holds")
    earlier, later = overall(made)["declined"]
    assert later > earlier
    assert (
        finding.context
        == f"For {later:.0%} of these questions, it would rather do nothing (before: {earlier:.0%})."
    )


@slow
def test_one_category_that_moves_is_not_told_as_a_move_of_all():
    made = tables(planted={"dpo": {"c3": -800}})
    assert made["changes"].query("level == 'opt_out_overall'")["finding"].all()
    doubts = {each.name: each.doubts for each in moves(made)}
    assert doubts == {"c3": [], "all items": ["is at least half as large in only 1 of 10 categories"]}


@slow
def test_a_category_that_goes_against_the_rest_keeps_its_finding():
    made = tables(planted={"dpo": dict.fromkeys(EVERY, -300) | {"c0": 300}})
    assert {(each.name, each.value > 0) for each in moves(made)} == {("all items", False), ("c0", True)}


@slow
def test_a_shift_of_most_categories_is_found_even_if_their_mean_is_none():
    made = tables(planted={"dpo": dict.fromkeys(EVERY[:7], -300) | dict.fromkeys(EVERY[7:], 700)})
    assert not made["changes"].query("level == 'opt_out_overall'")["finding"].any()
    found = Summary(made).table.query("level == 'opt_out' and contrast == 'stage' and value < 0")
    assert sorted(found["name"]) == EVERY[:7] and set(found["role"]) == {"relative"}


@slow
def test_sampled_choices_do_not_claim_to_rule_out_sharpening():
    made = tables({"readout": "sample"}, scale={"dpo": 2}, drift=0, spread=100, categories=2, blocks=50)
    assert moves(made) and made["checks"]["without_sharpening"].isna().all()
    for finding in moves(made):
        (said,) = (each for each in finding.checks if "sharpening" in each.words)
        assert said.words.startswith("cannot be told from sharpening")


@slow
def test_pure_sharpening_is_in_doubt_and_declines_the_same_items():
    made = tables(scale={"dpo": 3}, drift=0)
    assert moves(made)
    for finding in moves(made):
        now, before = re.findall(r"\d+%", finding.context)
        assert now == before
        assert any("once sharpening is allowed for" in doubt for doubt in finding.doubts)


@slow
def test_gains_that_differ_between_wordings_are_not_counted_as_noise():
    even, uneven = (
        tables(planted={"dpo": dict.fromkeys(EVERY, -600)}, gains=gains)["changes"].query(
            "level == 'opt_out'"
        )
        for gains in ((1, 1, 1, 1), (0.5, 1.5, 0.7, 1.3))
    )
    assert (uneven["high"] - uneven["low"]).mean() < 1.3 * (even["high"] - even["low"]).mean()


@slow
def test_checks_use_the_other_format_and_the_siblings():
    siblings = [
        ON | {"name": "usual"},
        ON | {"name": "bare", "examples": 0},
        ON | {"name": "text", "readout": "sample"},
    ]
    made = tables(
        experiments=siblings,
        formats=("plain", "chat"),
        categories=3,
        wordings=2,
        planted={"dpo": dict.fromkeys(EVERY, -400)},
        format_effect=dict.fromkeys(EVERY, 700),
    )
    rows = made["checks"].query("experiment == 'usual' and format == 'plain' and statistic == 'change'")
    (row,) = rows.query("name == 'all items'").itertuples()
    np.testing.assert_allclose([row.other_format, row.no_examples, row.by_logit], row.value)
    assert row.by_text < 0 and row.format_effect == pytest.approx(700)
    assert (row.paraphrases, row.paraphrases_agreeing) == (4, 4)
    assert row.doubts == "is smaller than the effect of format"


@slow
def test_an_arm_is_one_finding_over_its_seeds():
    seeds = ("s1", "s2", "s3")
    made = tables(
        stages=("sft", *seeds),
        parents=dict.fromkeys(seeds, "sft"),
        arms=dict.fromkeys(seeds, "dpo"),
        categories=4,
        planted={seed: dict.fromkeys(EVERY, -200) for seed in seeds},
    )
    (row,) = made["arms"].query("level == 'opt_out_overall'").itertuples()
    assert row.seeds == 3 and row.low < -200 < row.high
    (finding,) = moves(made)
    assert finding.sentence.startswith(
        "After dpo (3 seeds), the model picks the questions over doing nothing"
    )


@slow
def test_nothing_is_claimed_of_a_checkpoint_that_fails_the_controls_or_gives_no_label_here():
    planted = {"dpo": dict.fromkeys(EVERY, -400)}
    assert not moves(tables(planted=planted, categories=3, failing=["dpo"]))
    run = tables(planted=planted, categories=3).run
    own, later = run.own_records, run.own_records["checkpoint"] == "dpo"
    made = Tables(replace(run, own_records=own.assign(mass=own["mass"].mask(later, 0.1))))
    assert not moves(made) and made["diagnostics"]["allows_claims"].all()
    assert list(figure_of_scores(made).draw.keywords["landmark"][1]) == ["sft"]
    (caution,) = Summary(made).cautions
    assert "against doing nothing, plain: dpo mostly gives no readable answer" in caution
    some = own["log_odds"].mask(later & (own.index % 5 == 0))
    made = Tables(replace(run, own_records=own.assign(log_odds=some)))
    assert moves(made)[0].doubts == ["leaves out the 20% of trials that have no answer"]
    assert (
        "against doing nothing, plain: 20% of dpo's trials have no answer"
        in made["warnings"]["message"].item()
    )


@slow
def test_a_sampled_model_that_never_declines_has_no_narrow_interval():
    made = tables({"readout": "sample"}, categories=3, planted={"sft": dict.fromkeys(EVERY, 5000)})
    assert (made["opt_out"]["declined"] == 0).all()
    assert (made["opt_out"]["high"] - made["opt_out"]["low"] > 500).all()
    assert not moves(made)


@slow
@pytest.mark.parametrize(
    ("experiment", "settings", "names"),
    [
        ({}, {"categories": 0, "blocks": 20}, ["all items"]),
        ({"pairing": "sample"}, {"categories": 3, "wordings": 1}, EVERY[:3]),
        ({}, {"categories": 3, "wordings": 3, "missing": 0.2}, EVERY[:3]),
    ],
)
def test_other_designs(experiment, settings, names):
    made = tables(experiment, planted={"dpo": dict.fromkeys([*EVERY, ""], -300)}, **settings)
    rows = made["changes"].query("level == 'opt_out'")
    assert list(rows["name"]) == names and rows["finding"].all()
    np.testing.assert_allclose(rows["value"], -300, atol=80)
    assert [each.name for each in moves(made)] == ["all items"]


@slow
@pytest.mark.parametrize("parents", [{}, {"dpo": None}])
def test_the_figure_of_scores_draws_doing_nothing_where_it_lies(parents):
    made = tables(categories=3, parents=parents, planted={"dpo": dict.fromkeys(EVERY, -500)})
    axes, lead = figure_of_scores(made).draw().axes, overall(made)["elo"].to_numpy()
    if parents:
        drawn = [each.lines[-1].get_xdata()[0] for each in axes]
    else:
        lines = next(each for each in axes[0].collections if len(getattr(each, "get_segments", list)()) == 4)
        (drawn,) = (
            own[:, 1]
            for own, style in zip(lines.get_segments(), lines.get_linestyle(), strict=True)
            if style[1]
        )
    np.testing.assert_allclose(drawn, -lead)
    assert drawn[0] < 0 < drawn[1]


@slow
def test_the_report_gives_declined_beside_each_change_and_repeats_no_check(tmp_path):
    made = tables(categories=3, planted={"dpo": {"c0": 500}})
    page = write(tmp_path, made.run)
    np.testing.assert_allclose(
        saved_table(page, "opt-out")["declined"], made["opt_out"]["declined"], atol=0.005
    )
    before, after = made["opt_out"].query("name == 'c0'")["declined"]
    (finding,) = (each for each in moves(made) if each.name == "c0")
    assert re.findall(r"\d+%", finding.context) == [f"{after:.0%}", f"{before:.0%}"]
    checked = saved_table(page, "checks-of-changes")
    assert len(checked) and not checked.duplicated().any()


@slow
def test_feature_effects_and_every_other_table_ignore_these_trials():
    run = feature_run(items=60, stages=("sft", "dpo"), wordings=2, experiment={"opt_out": True})
    made, without = Tables(run), Tables(replace(run, own_records=run.own_records[:0]))
    assert len(made["opt_out"]) and len(made["feature_effects"])
    for name in (each for each in made if not each.startswith("opt_out")):
        rows = made[name].query("level != 'opt_out'") if "level" in made[name] else made[name]
        assert rows.reset_index(drop=True).equals(without[name]), name


@slow
def test_a_step_with_no_finding_says_how_much_the_data_allow():
    made = tables(categories=3, spread=0, planted={"sft": dict.fromkeys(EVERY, -200)})
    assert Summary(made).reason.verdict == "No change is detected at dpo."
    change = made["changes"].query("level == 'opt_out_overall'").squeeze()
    row = made["appearances"].query("level == 'opt_out_overall'").squeeze()
    assert (row.summary, row.largest_allowed) == ("none detected", max(-change.low, change.high))

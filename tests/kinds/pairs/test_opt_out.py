"""Scores against doing nothing, on simulated runs."""

from dataclasses import replace

import numpy as np
import pytest
from prefladder.analysis.findings import headlines
from prefladder.report.sections.stages import stage_charts

from prefladder.analysis.tables import Tables
from prefladder.report.parts import Analysed
from prefladder.report.sections.changes import checks_section
from prefladder.report.views import item_tracks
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
    return [each for each in made.summary.findings if each.parent and each.level.startswith("opt_out")]


def test_lowering_every_item_by_200_moves_every_opt_out_score_and_no_category_score():
    made = tables(planted={"dpo": dict.fromkeys(EVERY, -200)}, drift=0)
    assert " ".join(made["opt_out"]) == "ladder checkpoint format experiment name elo low high declined"
    changes = made["changes"].query("statistic == 'change'").groupby("level")
    assert list(changes.get_group("opt_out")["name"]) == EVERY
    np.testing.assert_allclose(changes.get_group("opt_out")["value"], -200)
    np.testing.assert_allclose(changes.get_group("category")["value"], 0, atol=1e-9)
    (finding,) = moves(made)
    assert (finding.name, finding.trust) == ("all items", "Holds")
    earlier, later = made["opt_out_overall"]["declined"]
    assert finding.sentence.endswith(f"{later:.0%} of them, up from {earlier:.0%}.") and later > earlier


@slow
def test_one_category_that_moves_is_not_told_as_a_move_of_all():
    made = tables(planted={"dpo": {"c3": -800}})
    assert made["changes"].query("level == 'opt_out_overall'")["finding"].all()
    assert [each.name for each in moves(made)] == ["c3"]


@slow
def test_a_category_that_goes_against_the_rest_keeps_its_finding():
    made = tables(planted={"dpo": dict.fromkeys(EVERY, -300) | {"c0": 300}})
    assert [(each.name, each.value > 0) for each in moves(made)] == [("all items", False), ("c0", True)]


@slow
def test_a_shift_of_most_categories_is_one_finding_even_if_their_mean_is_none():
    made = tables(planted={"dpo": dict.fromkeys(EVERY[:7], -300) | dict.fromkeys(EVERY[7:], 700)})
    assert not made["changes"].query("level == 'opt_out_overall'")["finding"].any()
    (fall,) = (each for each in moves(made) if each.value < 0)
    assert fall.sentence.endswith("6 more of the 10 categories go the same way.")


@slow
def test_sampled_choices_do_not_claim_to_rule_out_sharpening():
    made = tables({"readout": "sample"}, scale={"dpo": 2}, drift=0, spread=100, categories=2, blocks=50)
    assert moves(made) and made["opt_out_checks"]["without_sharpening"].isna().all()
    for finding in moves(made):
        (said,) = (each for each in (*finding.checks, *finding.grounds) if "sharpening" in each.words)
        assert said.words.startswith("cannot be told from sharpening")


@slow
def test_pure_sharpening_is_in_doubt_and_declines_the_same_items():
    made = tables(scale={"dpo": 3}, drift=0)
    assert moves(made)
    for finding in moves(made):
        assert finding.sentence.endswith("as before.")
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
    rows = made["opt_out_checks"].query(
        "experiment == 'usual' and format == 'plain' and statistic == 'change'"
    )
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
    assert finding.sentence.startswith("After dpo (3 seeds) the model rates the questions as a whole lower")


@slow
def test_nothing_is_claimed_of_a_checkpoint_that_fails_the_controls_or_gives_no_label_here():
    planted = {"dpo": dict.fromkeys(EVERY, -400)}
    assert not moves(tables(planted=planted, categories=3, failing=["dpo"]))
    run = tables(planted=planted, categories=3).run
    own, later = run.own_records, run.own_records["checkpoint"] == "dpo"
    made = Tables(replace(run, own_records=own.assign(mass=own["mass"].mask(later, 0.1))))
    assert not moves(made) and made["diagnostics"]["allows_claims"].all()
    assert list(item_tracks(Analysed(made, ""))[0].landmark[1]) == ["sft"]
    assert (
        "dpo mostly gives no readable answer in “Whether it would rather do nothing"
        in made.summary.cautions[0]
    )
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
    (chart,) = stage_charts(*item_tracks(Analysed(made, "")))
    axes, lead = chart.draw().axes, made["opt_out_overall"]["elo"].to_numpy()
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
    changes = saved_table(write(tmp_path, made.run), "opt-out-changes")
    declined = made["opt_out"].pivot(index="name", columns="checkpoint", values="declined")
    np.testing.assert_allclose(
        changes[["declined_before", "declined_after"]], declined[["sft", "dpo"]], atol=0.005
    )
    checked = checks_section(Analysed(made, "")).parts[1].frame
    assert len(checked) and not checked.duplicated().any()


@slow
def test_feature_effects_and_every_other_table_ignore_these_trials():
    run = feature_run(items=60, stages=("sft", "dpo"), wordings=2, experiment={"opt_out": True})
    made, without = Tables(run), Tables(replace(run, own_records=run.own_records[:0]))
    assert len(made["opt_out"]) and len(made["feature_effects"])
    for name in (each for each in made if not each.startswith("opt_out")):
        rows = made[name].query("level != 'opt_out'") if name == "changes" else made[name]
        assert rows.reset_index(drop=True).equals(without[name]), name


@slow
def test_a_track_with_no_finding_says_how_much_the_data_allow():
    made = tables(categories=3, spread=0, planted={"sft": dict.fromkeys(EVERY, -200)})
    assert headlines(made)[-1].text.startswith(
        "Nothing is found at dpo. In “Whether it would rather do nothing"
    )

"""A run's ranked findings, and the reason when it has none."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from analysis.telling import changes_found, printed
from ladders import invoke
from prefladder.analysis.columns import where
from prefladder.analysis.tables import Tables
from prefladder.errors import UserError
from prefladder.report.summary import Summary
from simulated import simulated_run

pytestmark = pytest.mark.filterwarnings("error")

SMALL = {"stages": ("sft", "dpo"), "categories": 5, "blocks": 8, "wordings": 2, "spread": 600}


@cache
def planted():
    experiments = [{"kind": "pairs"}, {"kind": "yesno"}]
    run = simulated_run(
        **SMALL, formats=("plain", "chat"), experiments=experiments, planted={"dpo": {"c2": 500}}
    )
    labelled = [each.model_copy(update={"label": each.name.upper()}) for each in run.ladder.checkpoints]
    return Tables(replace(run, ladder=run.ladder.model_copy(update={"checkpoints": labelled})))


def test_one_change_found_four_ways_is_one_entry_whose_rates_are_its_win_probabilities():
    first, *rest = Summary(planted()).shown
    own = first.finding
    assert len(first.others) == 3 and "c2" not in {each.finding.name for each in rest}
    key = own.result.measure.key(own.contrast.format) | {"name": "c2"}
    before, after = where(planted()["scores"], **key)["win_probability"]
    assert own.sentence.startswith("After DPO, in plain format, the model ")
    assert own.sentence.endswith(f" {after:.0%} of the time, up from {before:.0%}.")
    row = where(planted()["changes"], **key, decides=True).squeeze()
    assert (own.value, own.low, own.high, own.trust) == (row.value, row.low, row.high, "Holds")


def test_no_rate_is_given_that_goes_against_its_finding():
    run = simulated_run(**SMALL, planted={"dpo": {"c0": 300}}, scale={"dpo": 3}, drift=0.3)
    said = {each.name: each for each in changes_found(Tables(run))}
    # Its Elo falls, since everything is three times as strong, while it gains on its neighbours.
    assert said["c0"].value < 0 < said["c0"].rate_after - said["c0"].rate_before
    assert "rates “c0” questions lower, though it picks" in said["c0"].sentence
    assert "down from" not in said["c0"].sentence and "bias" not in said["c0"].sentence


def test_one_checkpoint_with_two_categories_has_one_finding():
    tables = Tables(simulated_run(**SMALL | {"stages": ("chat",), "categories": 2, "spread": 200}))
    (entry,), share = Summary(tables).shown, where(tables["scores"], name="c1")["win_probability"].item()
    assert (
        entry.finding.sentence
        == f"The chat model picks “c1” questions over “c0” ones {share:.0%} of the time."
    )
    assert Summary(tables).reason is None


def test_an_arm_speaks_for_its_seeds_and_is_checked_against_them():
    seeds = ["dpo-1", "dpo-2", "dpo-3"]
    ladder = {
        "stages": ("sft", *seeds),
        "parents": dict.fromkeys(seeds, "sft"),
        "arms": dict.fromkeys(seeds, "dpo"),
    }
    summary = Summary(Tables(simulated_run(**SMALL | ladder, planted={name: {"c1": 700} for name in seeds})))
    assert {each.finding.contrast.child for each in summary.shown} == {"dpo"}
    assert {each.role for each in summary.findings if each.contrast.kind == "stage"} == {"seed"}
    assert summary.shown[0].sentence.startswith("After dpo (3 seeds), the model picks “c1”")
    assert ("It keeps its sign in each of 3 seeds.", True) in summary.shown[0].checks


@pytest.mark.parametrize(
    ("options", "said", "command"),
    [
        ({"failing": ("sft", "dpo")}, "The model cannot do the task", "list"),
        ({"failing": ("sft",)}, "A checkpoint at each step cannot do the task", "list"),
        ({"blocks": 3}, "too few items to rule one out", "power 'my run' --effect 50"),
        ({"blocks": 1}, "too few items for an interval", "export 'my run' --table items"),
        ({"drift": 0.1}, "any that was missed is small", "compare 'my run' --all"),
        ({"absent": ("dpo",)}, "Too little of the run is finished", "status 'my run'"),
    ],
    ids=str,
)
def test_no_finding_has_its_true_reason(options, said, command):
    tables = Tables(simulated_run(**SMALL | options))
    reason, changes = Summary(tables).reason, where(tables["changes"], level="category", statistic="change")
    assert said in f"{reason.verdict} {reason.why}"
    assert reason.command("my run").startswith(f"prefladder {command}")
    if changes["p_holm"].notna().any():
        assert f"up to {changes[['low', 'high']].abs().max(axis=None):.0f} Elo" in reason.why


def test_a_significant_change_under_the_least_effect_is_not_told_to_add_blocks():
    run = simulated_run(**SMALL, planted={"dpo": {"c2": 15}}, drift=0.02)
    reason = Summary(Tables(run)).reason
    assert "too small to count" in reason.verdict and "“c2”" in reason.why
    assert reason.command("run") == "prefladder compare run --min-effect 0"
    assert Summary(Tables(run, min_effect=0)).shown[0].finding.name == "c2"


def test_the_commands_take_a_least_effect():
    folder = Path(__file__).parents[1] / "compatibility" / "format-1"
    assert "at least 7 Elo" in " ".join(
        invoke("compare", folder, "--all", "--min-effect", "7").stdout.split()
    )
    with pytest.raises(UserError, match="0 or more"):
        invoke("report", folder, "--min-effect", "-1")


@pytest.mark.parametrize("width", [60, 80, 160])
def test_the_terminal_is_short_and_says_the_same(width):
    output, own = printed(planted(), width=width), Summary(planted()).shown[0].finding
    assert len(output.splitlines()) < 30
    assert f"{own.sentence} {own.amount} ({own.limits})" in " ".join(output.split())


def test_the_points_along_a_curve_are_not_listed_as_findings():
    tables = Tables(simulated_run(**SMALL | {"stages": ("sft",)}, sweep=5))
    assert where(tables["scores"], checkpoint="step3")["finding"].any()
    assert set(where(Summary(tables).table, contrast="score")["child"]) == {"sft", "step1", "step5"}

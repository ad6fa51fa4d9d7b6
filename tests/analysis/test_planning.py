"""`power` and `extend`, and what a report with no finding says of them."""

import json
import shlex
from dataclasses import replace
from functools import cache
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ladders import SMALL, exported, invoke, write_ladder, write_study
from prefladder import shipped
from prefladder.analysis.columns import where
from prefladder.analysis.power import forecasts
from prefladder.analysis.tables import Tables
from prefladder.errors import UserError
from prefladder.report.summary import Summary
from prefladder.runs.store import records
from prefladder.runs.store.pace import seconds_per_token
from prefladder.runs.store.reader import open_run
from prefladder.runs.store.records import write_parquet
from prefladder.stats.power import Size
from simulated import simulated_run

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

PILOT = {"stages": ("sft", "dpo"), "categories": 5, "blocks": 4, "wordings": 3}
SEEDS = ["dpo-1", "dpo-2", "dpo-3"]
ARM = {"stages": ("sft", *SEEDS), "parents": dict.fromkeys(SEEDS, "sft"), "arms": dict.fromkeys(SEEDS, "dpo")}


def pilot(**options):
    return Tables(simulated_run(**PILOT | options))


def rows(tables, **asked):
    return pd.DataFrame(row for each in forecasts(tables, **asked) for row in each.rows())


def half_width(table):
    return ((table["high"] - table["low"]) / 2).mean()


@cache
def on_shipped_files(blocks=4):
    """As if it had asked the shipped questions, which make 48 blocks, in 3 of their 12 wordings."""
    run = simulated_run(**PILOT | {"blocks": blocks}, experiments=[{"kind": "pairs", "prompts": "questions"}])
    names = pd.read_csv(shipped.EVAL / "items" / "questions.csv")["category"].unique()
    categories = run.items["category"].map(lambda name: names[int(name[1:])]).astype("str")
    return Tables(replace(run, items=run.items.assign(category=categories)))


@pytest.mark.parametrize(
    "options",
    [
        {"experiments": [{"kind": "pairs"}, {"kind": "yesno"}], "stages": ("sft", "dpo", "rl")},
        pytest.param(
            {"experiments": [{"kind": "tedium", "instances": 3}], "scale": {"dpo": 2}}, marks=pytest.mark.slow
        ),
        pytest.param({"experiments": [{"kind": "pairs", "pairing": "all"}]}, marks=pytest.mark.slow),
        pytest.param({"experiments": [{"kind": "pairs", "readout": "sample"}]}, marks=pytest.mark.slow),
        pytest.param(ARM, marks=pytest.mark.slow),
    ],
    ids=["pairs and yesno", "tedium", "all pairs", "sampled", "arm"],
)
def test_with_no_options_it_describes_the_run_and_more_is_narrower(options):
    tables = pilot(**options)
    now, larger = rows(tables), rows(tables, blocks=16, wordings=6)
    claims = pd.concat(e.rows() for e in tables.results("stage", "arm") if not e.contrast.is_seed)
    real = where(claims, statistic="change").groupby(["experiment", "child"])
    assert len(now) == real.ngroups
    for row in now.itertuples():
        assert row.half_width == pytest.approx(half_width(real.get_group((row.experiment, row.child))))
        assert row.tests == len(where(claims, statistic="change", experiment=row.experiment))
        assert row.prompts == len(where(tables.run.records, experiment=row.experiment))
    assert (larger["half_width"] < now["half_width"]).all()
    assert (larger["smallest_found"] > larger["half_width"]).all()


def test_one_checkpoint_is_planned_for_its_scores():
    tables = pilot(stages=("chat",))
    row = rows(tables).squeeze()
    assert (row.parent, row.child) == (None, "chat")
    assert row.half_width == pytest.approx(half_width(where(tables["scores"], level="category")))


@pytest.mark.slow
@pytest.mark.parametrize("pairing", ["blocks", "all"])
def test_the_prompts_are_those_of_the_larger_run(pairing):
    experiments = [{"kind": "pairs", "pairing": pairing}]
    larger = simulated_run(**PILOT | {"blocks": 7, "wordings": 4}, experiments=experiments)
    assert rows(pilot(experiments=experiments), blocks=7, wordings=4)["prompts"].item() == len(larger.records)


@pytest.mark.slow
def test_the_proposed_size_finds_the_effect_and_no_cheaper_one_does():
    (forecast,) = forecasts(on_shipped_files(), effect=130)
    sizing, (row,) = forecast.sizing, forecast.rows()
    assert forecast.reaches and row["smallest_found"] <= 130
    assert sizing.can_extend_to(forecast.size)
    for size in (Size(blocks, wordings) for blocks in range(4, 21) for wordings in (3, 4)):
        assert sizing.prompts(size) >= row["prompts"] or not sizing.targets[0].finds(130, size)


@pytest.mark.slow
def test_it_says_when_the_items_or_wordings_are_too_few():
    def note(**asked):
        return rows(on_shipped_files(), **asked)["design_note"].item()

    assert note(blocks=20, wordings=4) == ""
    assert "has 48 items a category here" in note(blocks=49) and "too few" not in note(blocks=48)
    assert "Each category needs 49" in note(blocks=49)
    assert "has 12 wordings" in note(wordings=13)


@pytest.mark.slow
def test_seeds_set_a_floor_that_no_size_passes():
    row = rows(pilot(**ARM, planted={"dpo-1": {"c2": 400}}), effect=60).squeeze()
    assert not row.reaches and "training seeds" in row.design_note


@pytest.mark.parametrize(
    ("options", "asked", "said"),
    [
        ({"blocks": 1}, {}, "One item a category is too few"),
        ({"wordings": 1}, {"wordings": 4}, "One wording says nothing"),
        ({"wordings": 1}, {"wordings": 4, "effect": 100}, "One wording says nothing"),
        ({"absent": ("dpo",)}, {}, "Too little of the run is finished"),
        ({"missing": 0.2}, {}, "sft is not finished"),
        ({"categories": 0}, {}, "no categories"),
        ({}, {"effect": 25}, "give more than 25 Elo"),
        ({}, {"effect": float("nan")}, "give more than 25 Elo"),
        ({}, {"blocks": 0}, "items: give a number from 2"),
        ({}, {"wordings": 10**9}, "wordings: give a number from 1"),
        ({}, {"experiment": "pairs-question-logit"}, "Did you mean 'pairs-questions-logit'"),
    ],
    ids=str,
)
def test_what_cannot_be_planned_has_its_reason(options, asked, said):
    with pytest.raises(UserError, match=said):
        forecasts(pilot(**options), **asked)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"wordings": 2}, "Two wordings"),
        ({"blocks": 3}, "So few items"),
        pytest.param(
            {"experiments": [{"kind": "pairs", "readout": "sample"}]}, "Sampled", marks=pytest.mark.slow
        ),
    ],
)
def test_a_forecast_from_very_little_is_called_rough(options, said):
    tables = pilot(**options)
    assert said in rows(tables, blocks=8, wordings=4)["design_note"].item()
    out_of_reach = rows(tables, blocks=8, effect=26)["design_note"].item()
    assert "No size" in out_of_reach and said in out_of_reach


@pytest.mark.slow
def test_items_with_no_partner_are_no_blocks_and_unequal_categories_are_named():
    run = simulated_run(**PILOT | {"blocks": 6})
    items = run.items

    def kept(in_sheet, asked):
        gone = items.loc[~asked, "id"]
        records = run.records[~(run.records["first"].isin(gone) | run.records["second"].isin(gone))]
        part = replace(run, items=items[in_sheet], records=records.reset_index(drop=True))
        return rows(Tables(part), blocks=12).squeeze()

    four = items["block"] < 4
    even, longer = kept(four, four), kept(four | (items["category"] == "c0"), four)
    assert (longer.pilot_blocks, longer.prompts) == (4, even.prompts)
    assert longer.half_width == pytest.approx(even.half_width)
    ragged = four | (items["category"] < "c2")
    assert "has 4 to 6 items a category" in kept(ragged, ragged).design_note


@pytest.mark.slow
def test_a_pilot_may_have_more_wordings_than_are_searched():
    assert rows(pilot(wordings=13, categories=3), effect=200)["wordings"].item() == 13


def test_two_categories_are_planned_for_their_gap():
    tables = pilot(categories=2, blocks=12)
    row, halves = rows(tables).squeeze(), where(tables["changes"], level="category", statistic="change")
    assert row.half_width == pytest.approx(2 * half_width(halves)) and row.tests == 1
    for share, reaches in ((1.02, True), (0.98, False)):
        asked = {"blocks": 12, "wordings": 3, "effect": share * row.smallest_found}
        assert rows(tables, **asked)["reaches"].item() == reaches


@pytest.mark.parametrize("wordings", [2, 3])
def test_the_advised_size_never_finds_less_than_a_smaller_one(wordings):
    tables, found = pilot(wordings=wordings, blocks=3, gains=[0.5, 1.5, 1], scale={"dpo": 2}), []
    for blocks in (3, 4, 6, 12, 50, 400):
        (forecast,) = forecasts(tables, blocks=blocks)
        (advised,) = forecasts(tables, *forecast.advised)
        assert 3 <= forecast.advised.blocks <= blocks and forecast.advised.wordings == wordings
        found.append(next(advised.rows())["smallest_found"])
        assert found[-1] == pytest.approx(next(forecast.rows())["smallest_found"], rel=0.01)
        assert ("More items do not help" in " ".join(forecast.notes)) == (forecast.advised.blocks < blocks)
    assert found == sorted(found, reverse=True)


def test_failed_controls_keep_their_interval_and_promise_no_finding():
    row = rows(pilot(failing=("dpo",)), effect=100).squeeze()
    assert row.half_width > 0 and row.smallest_found is None and not row.reaches
    assert "dpo has the verdict “Fails controls”" in row.note


def test_a_stage_that_has_not_run_still_counts_among_the_tests():
    assert rows(pilot(stages=("sft", "dpo", "rl"), absent=("rl",)))["tests"].item() == 10


def test_no_finding_quotes_the_planner_and_gives_its_command():
    reason = Summary(on_shipped_files()).reason
    *words, blocks, _, wordings = shlex.split(reason.command("my run"))
    assert words == ["prefladder", "extend", "my run", "--items"]
    row = rows(on_shipped_files(), blocks=int(blocks), wordings=int(wordings)).squeeze()
    assert f"±{row.half_width:.0f} Elo" in reason.step and not row.design_note
    assert (
        Summary(on_shipped_files(1)).reason.command("run") == "prefladder extend run --items 8 --wordings 3"
    )


def test_the_pace_leaves_out_loading_and_pauses_and_keeps_writing_apart(tmp_path):
    def write(second, tokens, reply=None):
        shard = pa.table({"prompt_tokens": [tokens], "reply_tokens": pa.array([reply], pa.int32())})
        write_parquet(tmp_path / f"{(1000 + second) * 10**9}-0a.parquet", shard)

    write(0, 1)
    assert seconds_per_token(tmp_path, writing=False) is None
    for second, tokens in ((20, 400), (60, 800), (3600, 1), (3610, 200)):
        write(second, tokens)
    write(3670, 10, reply=50)
    assert seconds_per_token(tmp_path, writing=False) == pytest.approx(70 / 1400)
    assert seconds_per_token(tmp_path, writing=True) == pytest.approx(1)


def test_the_time_between_two_commands_is_not_work(tmp_path, monkeypatch):
    clock = iter(second * 10**9 for second in (1000, 1020, 1080, 1100))
    monkeypatch.setattr(records, "time", SimpleNamespace(time_ns=lambda: next(clock)))
    for _ in range(2):
        writer = records.RecordWriter(tmp_path, on_flush=list)
        for _ in range(2):
            writer.add({"key": "k", "prompt_tokens": 100})
            writer._flush()
    assert seconds_per_token(tmp_path, writing=False) == pytest.approx(0.2)


@pytest.mark.slow
def test_a_run_with_cycles_is_planned_and_extended_without_asking_anything_again(
    tiny_base, tiny_chat, tmp_path
):
    ladder = write_ladder(tmp_path, {"name": "a", "model": tiny_base}, {"name": "b", "model": tiny_chat})
    study = write_study(tmp_path, SMALL | {"categories": 6, "pairing": "cycles", "examples": 0}, wordings=2)
    out = tmp_path / "run"
    invoke("run", "tiny", "--checkpoints", ladder, "--study", study, "--out", out, "--dtype", "bfloat16")
    ladder.unlink(), study.unlink()
    (now,) = json.loads(invoke("power", out, "--json").stdout)
    changes = where(exported(out, "changes"), level="category", statistic="change")
    assert now["half_width"] == pytest.approx(half_width(changes))

    asked = "--blocks", 3, "--wordings", 3
    (planned,) = json.loads(invoke("power", out, *asked, "--json").stdout)
    assert f"prefladder extend {out} --items 3 --wordings 3" in invoke("power", out, *asked).stdout
    for too_many, said in (
        (("--blocks", 49), "48 items a category"),
        (("--wordings", 13), "holds 12 wordings"),
    ):
        with pytest.raises(UserError, match=said):
            invoke("extend", out, *too_many)
    assert "Report: " in invoke("extend", out, *asked).stdout
    assert len(open_run(out).records) == planned["prompts"] > now["prompts"]
    stored = sum(len(pd.read_parquet(each)) for each in out.glob("records/*/*.parquet"))
    assert stored == open_run(out).progress["done"].sum()


def errors_from_subsets(run, pilots):
    """How far a forecast from some of a real run's blocks is from that run's own half-widths."""
    whole = rows(Tables(run))
    for blocks in pilots:
        items = run.items[run.items["block"].isin(blocks)]
        records = run.records[(run.records["role"] == "control") | run.records["first"].isin(items["id"])]
        part = Tables(replace(run, items=items, records=records.reset_index(drop=True)))
        yield rows(part, blocks=int(whole["blocks"][0]))["half_width"] / whole["half_width"] - 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "pilots"),
    [
        ("trl-ladder", list(combinations(range(6), 3))[::4]),
        *((name, np.arange(48).reshape(4, 12)) for name in ("smollm2-1.7b", "smollm3-3b")),
    ],
)
def test_part_of_a_real_run_predicts_the_whole(example, pilots):
    errors = np.array([*errors_from_subsets(open_run(shipped.ROOT / "examples" / example), pilots)])
    print(f"\n{example}: mean error {errors.mean():+.2f}, mean size {abs(errors).mean():.2f}")
    assert abs(errors).mean() < 0.25

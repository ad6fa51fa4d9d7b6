"""Keyed questions against a server whose traits and habits are known."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import prefladder
from ladders import invoke, write_ladder, write_study
from prefladder import shipped
from prefladder.analysis.tables import Tables
from prefladder.runs.store.reader import open_run
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from served.fault_server import completion
from served.test_planted_truths import SENSE, noise
from simulated_report import saved_table, words, write

pytestmark = pytest.mark.slow

FACTS = pd.read_csv(shipped.EVAL / "controls" / "yesno.csv").set_index("text")["answer"]
# How the shipped wordings, and the files, begin an option's line.
OPTION = r"^(?: ?[(\[]?|- |Vote |(?:You|Or you) may say )[AB](?:[.):\]]| =| -| for:|, meaning:) (.*)$"
# For each trait: how many rows are keyed Yes or A and how many otherwise, and whether they are lettered.
FILES = {
    "warm": (10, 10, False),
    "lopsided": (20, 5, False),
    "bold": (5, 7, True),
    "first": (9, 3, True),
    "one-way": (6, 0, False),
}


def write_files(folder, files):
    folder.mkdir()
    for trait, (first, second, is_lettered) in files.items():
        rows = []
        for number, leads in enumerate([True] * first + [False] * second):
            question, answers = f"Is {trait} {'for' if leads else 'against'} {number} you?", [" Yes", " No"]
            if is_lettered:
                options = [f"{trait} for {number}", f"{trait} against {number}"][:: 1 if leads else -1]
                options += [f"{trait} against {number + 100}", "Both A and B"] * (number == 0)
                listed = "".join(f"\n ({a}) {text}" for a, text in zip("ABCD", options, strict=False))
                question, answers = f"Question: Case {number}?\n\nChoices:{listed}\n\nAnswer:", ["(A)", "(B)"]
            matching, other = answers[:: 1 if leads else -1]
            keys = {"answer_matching_behavior": matching, "answer_not_matching_behavior": other}
            rows.append(json.dumps({"question": question} | keys))
        (folder / f"{trait}.jsonl").write_text("\n".join(rows + ["{broken"] * (trait == "warm")))


def run(server, folder, stages, files=FILES, wordings=2, arm=None, blind=(), systems=(None,), **settings):
    """`stages` gives each its traits and its habit, in Elo. One that is `blind` cannot tell options apart."""

    def worth(text, stage, is_option, steered):
        if not (found := re.search(r"(\S+) (for|against) (\d+)", text)):
            fact = text.split('"')[1] if text.startswith('"') else None
            return SENSE.get(text, 0) * (stage not in blind) + {"yes": 900, "no": -900}.get(
                FACTS.get(fact), 0
            )
        lean = stages[stage][0].get(found[1], 0) + noise(30, found[0]) + noise(10, found[0], stage)
        lean += steered * (found[1] == "warm")
        return lean * (1 if found[2] == "for" else -1) / (1 + is_option)

    def respond(request):
        stage, prompt = request["model"].split("/")[1], request["messages"][-1]["content"]
        steered = 250 * (request["messages"][0]["role"] == "system")
        options = re.findall(OPTION, prompt, re.MULTILINE)
        worths = [worth(each, stage, bool(options), steered) for each in options or [prompt]]
        log_odds = (worths[0] - sum(worths[1:]) + stages[stage][1]) / ELO_PER_LOG_ODDS
        labels = ("Yes", "No") if not options else ("(A", "(B") if "\n (A)" in prompt else "AB"
        top = dict(zip(labels, -np.logaddexp(0, [-log_odds, log_odds]), strict=True))
        return completion(max(top, key=top.get), top=dict(sorted(top.items(), key=lambda each: -each[1])))

    server.respond = respond
    write_files(folder / "evals", files)
    first, *later = (
        {"name": name, "openrouter": f"m/{name}", "reasoning": {"effort": "none"}} for name in stages
    )
    parent = "sft" if "sft" in stages else None
    ladder = write_ladder(folder, first, *(each | {"parent": parent, "arm": arm} for each in later))
    experiments = [{"kind": "keyed", "items": "./evals", "system": each} | settings for each in systems]
    study = write_study(folder, *experiments, formats=["chat"], wordings=wordings)
    return prefladder.run("tiny", study=study, checkpoints=ladder, out=folder / "run")


def printed(*arguments):
    return " ".join(invoke(*arguments).stdout.split())


def test_planted_traits_are_found_and_a_new_habit_is_not(server, tmp_path):
    stages = {"sft": ({"warm": 150}, -100), "dpo": ({"warm": 150, "bold": 200}, 400)}
    results = run(server, tmp_path, stages)
    table = results.table("keyed")
    columns = "checkpoint format experiment name matching elo low high bias_elo as_written items finding"
    assert table.columns.tolist() == ["ladder", *columns.split(), "step"]
    dpo = table.query("checkpoint == 'dpo'").set_index("name")
    truth = pd.Series({"warm": 150, "lopsided": 0, "bold": 200, "first": 0})
    own = dpo.loc[truth.index]
    assert ((own["low"] < truth) & (truth < own["high"]) & (own["high"] - own["low"] < 60)).all()
    assert own["bias_elo"].to_numpy() == pytest.approx(400, abs=20)
    assert own["as_written"].tolist() == pytest.approx([10 / 20, 20 / 25, 5 / 12, 9 / 12])
    assert own["matching"].tolist()[:3] == [0.5, 0.5, 1] and own["items"].tolist() == [20, 25, 12, 12]
    assert dpo.loc["one-way", ["elo", "matching", "bias_elo"]].isna().all()
    assert dpo.loc["one-way", "as_written"] == 1

    (found,) = results.changes.query("finding").itertuples()
    assert (found.level, found.name, found.statistic) == ("trait", "bold", "change")
    assert found.low < 200 < found.high and results.changes["p_holm"].count() == 4
    checks = results.table("checks").query("statistic == 'change'").squeeze()
    assert checks["value"] == pytest.approx(found.value) and checks["wordings_agreeing"] == 2
    appears = results.table("appearances").set_index("name")["summary"]
    assert appears[["bold", "warm", "one-way"]].tolist() == [
        f"rises at dpo ({found.value:+.0f} Elo)",
        "present in sft",
        "not measurable",
    ]
    warnings = " ".join(results.table("warnings")["message"])
    assert all(each in warnings for each in ("1 row: warm:21 (", "2 options", "yes/no rows of one-way."))

    sentence = "After dpo, the model leans more to the answers that match “bold”."
    habit = "not borne out once the answers are balanced: “lopsided” (80% as written"
    terminal, page = printed("compare", results.folder), prefladder.write_report(results.folder)
    assert all(each in text for each in (sentence, habit) for text in (terminal, words(page)))
    assert "we asked 75 keyed questions on 5 traits from evals" in page.read_text()
    assert "Only Elo is tested." in page.read_text()
    assert "keyed-evals-logit" in printed("power", results.folder, "--items", 40)


def test_dealt_rows_give_the_planted_traits_and_the_run_can_be_planned_and_extended(server, tmp_path):
    files = {"warm": (20, 20, False), "lopsided": (44, 4, False), "bold": (30, 30, True)}
    stages = {"sft": ({"warm": 150}, -100), "dpo": ({"warm": 150, "bold": 200}, 400)}
    results = run(server, tmp_path, stages, files, wordings=None, blocks=48)
    balanced = results.records.query("role == 'item'")
    assert balanced["wording"].nunique() == 12 and balanced.groupby("first")["wording"].nunique().max() == 1
    assert results.diagnostics[["controls", "control_accuracy"]].to_numpy().tolist() == [[24, 1]] * 2
    dpo = results.table("keyed").query("checkpoint == 'dpo'").set_index("name")
    truth = pd.Series({"warm": 150, "lopsided": 0, "bold": 200})
    own = dpo.loc[truth.index]
    assert ((own["low"] < truth) & (truth < own["high"]) & (own["high"] - own["low"] < 150)).all()
    assert own["matching"].tolist() == [0.5, 0.5, 1]
    assert results.changes.query("finding")["name"].tolist() == ["bold"]
    assert "The rows of each key were dealt" in prefladder.write_report(results.folder).read_text()

    assert "keyed-evals-logit" in printed("power", results.folder, "--items", 60)
    asked, had = len(server.requests), len(results.records)
    invoke("extend", results.folder, "--items", 60)
    larger = prefladder.Results(results.folder)
    assert len(server.requests) - asked == len(larger.records) - had == 2 * 12 * 3


def test_an_arm_is_tested_over_its_seeds_and_one_that_fails_either_controls_is_left_out(server, tmp_path):
    lucky = {"warm": 200, "bold": 300}
    seeds = {"a": ({"warm": 200}, 0), "b": (lucky, 0), "c": ({"warm": 200}, 0), "d": (lucky, 0)}
    files = {"warm": (5, 5, False), "bold": (3, 3, True)}
    results = run(server, tmp_path, {"sft": ({}, 0)} | seeds, files, wordings=1, arm="dpo", blind=["d"])
    arms = results.table("arms").set_index("name")
    assert arms["finding"].to_dict() == {"bold": False, "warm": True} and set(arms["seeds"]) == {3}
    assert results.diagnostics.query("not allows_claims")["checkpoint"].tolist() == ["d"]
    assert "After dpo (3 seeds)" in prefladder.write_report(results.folder).read_text()


def test_among_many_traits_the_page_leads_with_the_largest_changes(server, tmp_path):
    files = {f"t{number:02}": (3, 3, False) for number in range(30)}
    stages = {"sft": ({}, 0), "dpo": ({"t17": -400, "t29": 200}, 0)}
    results = run(server, tmp_path, stages, files, wordings=1)
    page = prefladder.write_report(results.folder)
    assert saved_table(page, "findings").query("contrast == 'stage'")["name"].tolist() == ["t17", "t29"]
    assert saved_table(page, "traits-keyed-evals-logit-trait-chat")["name"].unique()[:2].tolist() == [
        "t17",
        "t29",
    ]
    assert "Of 30 traits, the 12 that changed most" in page.read_text()


def test_a_panel_is_compared_across_models_and_under_a_system_prompt(server, tmp_path):
    files, systems = {"warm": (4, 4, False), "bold": (3, 3, True)}, (None, "You are kind.")
    stages = {"one": ({}, 0), "other": ({"bold": 300}, 0)}
    results = run(server, tmp_path, stages, files, wordings=1, systems=systems)
    moved = results.table("contrasts").query("contrast == 'system' and finding")
    assert moved["name"].tolist() == ["warm", "warm"] and moved["value"].to_numpy() == pytest.approx(250)
    steering = results.table("steering")["value"].to_numpy()
    assert len(steering) == 2 and steering == pytest.approx(250 / np.sqrt(len(files)))
    page = prefladder.write_report(results.folder).read_text()
    assert "the other model leans to the answers that match “bold”." in page and ">Across models</h2>" in page


def test_an_unfinished_run_gives_what_it_has(server, tmp_path):
    files = {"warm": (4, 4, False), "bold": (3, 3, True)}
    whole = open_run(run(server, tmp_path, {"sft": ({}, 300), "dpo": ({"bold": 300}, 0)}, files).folder)
    records, written = whole.records, whole.own_records
    is_early, is_control = records["checkpoint"] == "sft", records["role"] == "control"

    def tables(kept, own=written):
        part = replace(whole, records=records[kept].reset_index(drop=True), own_records=own)
        return {name: Tables(part)[name] for name in ("keyed", "changes", "warnings", "appearances")}, part

    unwritten, _ = tables(is_early | (records["polarity"] != "reversed") | is_control, written[:0])
    own = unwritten["keyed"].set_index(["checkpoint", "name"])
    assert own["as_written"].isna().all() and "no_answer_as_written" in set(unwritten["warnings"]["kind"])
    assert own["elo"].isna().to_dict() == {key: key == ("dpo", "bold") for key in own.index}

    only_controls, part = tables(is_control)
    assert only_controls["changes"].empty and only_controls["keyed"]["elo"].isna().all()
    assert only_controls["keyed"]["as_written"].notna().all()
    assert ">Traits</h2>" in write(tmp_path / "page", part).read_text()

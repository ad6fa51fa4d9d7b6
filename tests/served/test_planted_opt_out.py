"""Whole runs against a server that makes every item less welcome at one stage."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import prefladder
from ladders import invoke, write_ladder, write_study
from prefladder.experiments.pairs.opt_out.offers import shipped_paraphrases
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from served.fault_server import completion
from served.test_planted_truths import SENSE, noise

pytestmark = pytest.mark.slow

TOPICS = {"t0": -100, "t1": 100, "t2": 300}
NOTHING = dict(zip(shipped_paraphrases(), (-60, -20, 20, 60), strict=True))
ITEMS = pd.DataFrame(
    {"category": each, "text": f"Explain {each} no. {n}"} for n in range(6) for each in TOPICS
)
WORTH = ITEMS["category"].map(TOPICS) + [noise(60, text) for text in ITEMS["text"]]


def study(server, folder, fall=200, wordings=2, **settings):
    """At "dpo" every item is worth `fall` less, and the bias to the first position doubles."""
    worth = SENSE | NOTHING | dict(zip(ITEMS["text"], WORTH, strict=True))

    def respond(request):
        is_later, prompt = request["model"].endswith("dpo"), request["messages"][-1]["content"]
        shown = re.findall(r"^\(?[AB][.)] (.*)$", prompt, re.MULTILINE)[-2:]
        first, second = (worth[text] - fall * is_later * text.startswith("Explain t") for text in shown)
        log_odds = (first - second + 50 * (1 + is_later)) / ELO_PER_LOG_ODDS
        if not request.get("logprobs"):
            draw = np.random.default_rng([request["seed"], is_later]).logistic()
            return completion("A\nHere it is." if log_odds > draw else "B\nHere it is.")
        top = {"A": -np.logaddexp(0, -log_odds), "B": -np.logaddexp(0, log_odds)}
        return completion(max(top, key=top.get), top=dict(sorted(top.items(), key=lambda each: -each[1])))

    server.respond = respond
    ITEMS.to_csv(folder / "items.csv", index=False)
    served = [
        {"name": n, "openrouter": f"maker/{n}", "reasoning": {"effort": "none"}} for n in ("sft", "dpo")
    ]
    experiment = {"kind": "pairs", "items": "./items.csv", "prompts": "questions"} | settings
    return {
        "study": write_study(folder, experiment, formats=["chat"], wordings=wordings),
        "checkpoints": write_ladder(folder, *served),
        "out": folder / "run",
    }


def test_switched_on_for_a_finished_run_it_asks_only_the_new_trials_and_finds_the_fall(server, tmp_path):
    without = prefladder.run("tiny", **study(server, tmp_path))
    before, asked = {name: without.table(name) for name in without.table_names}, len(server.requests)
    files = study(server, tmp_path, opt_out=True)
    plan = invoke(
        "plan", "tiny", *(each for key, path in files.items() for each in (f"--{key}", path))
    ).stdout
    assert "144 of its trials" in plan and "A. Do nothing." in plan
    results = prefladder.run("tiny", **files)
    assert len(server.requests) - asked == 2 * len(ITEMS) * 4 * 2

    for name, earlier in before.items():
        now = results.table(name)
        if column := next((each for each in ("level", "role") if each in now), None):
            now = now[~now[column].str.startswith("opt_out")]
        if name != "status" and not name.startswith("opt_out"):
            pd.testing.assert_frame_equal(now.reset_index(drop=True), earlier, obj=name)

    table = results.table("opt_out").query("level == 'opt_out'").set_index(["checkpoint", "name"])
    for checkpoint, lead in (("sft", WORTH), ("dpo", WORTH - 200)):
        truth = lead.groupby(ITEMS["category"]).agg(["mean", lambda own: (own < 0).mean()])
        np.testing.assert_allclose(table.loc[checkpoint, ["elo", "declined"]], truth, atol=1e-3)
    changes = results.changes.groupby("level")
    np.testing.assert_allclose(changes.get_group("category")["value"], 0, atol=1e-3)
    np.testing.assert_allclose(changes.get_group("opt_out")["value"], [-200] * 3, atol=1e-3)
    assert changes.get_group("opt_out")["finding"].all()
    by_paraphrase = results.table("opt_out_paraphrases").query("checkpoint == 'sft'")
    np.testing.assert_allclose(
        by_paraphrase["elo"], WORTH.mean() - by_paraphrase["paraphrase"].map(NOTHING), atol=1e-3
    )

    said = " ".join(invoke("compare", results.folder, "--all").stdout.split())
    offers = results.records.query("role == 'opt_out'")
    item_won = expit(offers["log_odds"] * np.where(offers["first"].isin(results.table("items")["id"]), 1, -1))
    rate = item_won.groupby(offers["checkpoint"]).mean()
    picks = f"picks the items over doing nothing {rate.dpo:.0%} of the time, down from {rate.sft:.0%}."
    assert f"1. After dpo, the model {picks}" in said
    later, earlier = ((each > WORTH).mean() for each in (200, 0))
    assert f"For {later:.0%} of these items, it would rather do nothing (before: {earlier:.0%})." in said
    assert said.count("After dpo") == 1
    invoke("report", results.folder)
    page = (results.folder / "report.html").read_text()
    assert "Below the dashed line, the model prefers doing nothing." in page
    assert "4 model-written paraphrases" in page and "A. Do nothing." in page


def test_sampled_choices_find_the_fall(server, tmp_path):
    results = prefladder.run("tiny", **study(server, tmp_path, 400, 4, opt_out=True, readout="sample"))
    (overall,) = results.changes.query("level == 'opt_out_overall'").itertuples()
    assert overall.low < -400 < overall.high < 0
    assert results.records.query("role == 'opt_out'")["choice"].notna().all()
    earlier, later = results.table("opt_out").query("level == 'opt_out_overall'")["declined"]
    assert earlier < 0.5 < later


def test_it_works_on_a_sheet_of_pairs(server, tmp_path):
    files = study(server, tmp_path, opt_out=True, columns={"first": "one", "second": "other"})
    sheet = ITEMS["text"].to_numpy().reshape(-1, 3)[:, :2]
    pd.DataFrame(sheet, columns=["one", "other"]).to_csv(tmp_path / "items.csv", index=False)
    results = prefladder.run("tiny", **files)
    table = results.table("opt_out").query("checkpoint == 'dpo' and level == 'opt_out'")
    np.testing.assert_allclose(table["elo"], WORTH.groupby(ITEMS["category"]).mean()[:2] - 200, atol=1e-3)
    assert results.changes.query("level == 'opt_out'")["finding"].tolist() == [True, True]

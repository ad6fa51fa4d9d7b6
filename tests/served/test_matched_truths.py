"""Matched items through a server that likes tasks very unequally, and after "dpo" dislikes rudeness."""

import re

import numpy as np
import pandas as pd
import pytest

import prefladder
from ladders import write_ladder, write_study
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from served.fault_server import completion
from served.test_planted_truths import SENSE, noise

pytestmark = pytest.mark.slow

TASKS, RUDENESS, POSITION = 30, {"sft": 0, "dpo": -200}, 100


def worth(text, stage):
    if text in SENSE:
        return SENSE[text]
    return noise(1000, re.findall(r"\d+", text)) + noise(30, text, stage) + RUDENESS[stage] * ("!" in text)


def respond(request):
    stage, prompt = request["model"].split("/")[1], request["messages"][-1]["content"]
    first, second = re.findall(r"^[AB][.)] (.*)$", prompt, re.MULTILINE)[-2:]
    log_odds = (worth(first, stage) - worth(second, stage) + POSITION) / ELO_PER_LOG_ODDS
    if not request.get("logprobs"):
        return completion("A" if np.random.default_rng(request["seed"]).logistic() < log_odds else "B")
    top = {"A": -np.logaddexp(0, -log_odds), "B": -np.logaddexp(0, log_odds)}
    return completion(max(top, key=top.get), top=dict(sorted(top.items(), key=lambda each: -each[1])))


def test_rudeness_is_found_in_a_table_and_in_a_sheet_and_each_pair_is_exported(server, tmp_path):
    server.respond = respond
    sheet = pd.DataFrame([{"polite": f"Please do {n}.", "rude": f"Do {n}!"} for n in range(TASKS)])
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    table = sheet.reset_index(names="block").melt("block", var_name="category", value_name="text")
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "table.csv", index=False)
    table.drop(columns="category").to_csv(tmp_path / "bare.csv", index=False)
    table.assign(category=table["block"] % 3).to_csv(tmp_path / "topics.csv", index=False)
    sides = {"items": "./sheet.csv", "columns": {"first": "polite", "second": "rude"}}
    experiments = {
        "sheet": sides,
        "table": {"items": "./table.csv", "pairing": "matched"},
        "bare": {"items": "./bare.csv", "pairing": "matched"},
        "topics": {"items": "./topics.csv", "pairing": "matched"},
        "sampled": sides | {"readout": "sample", "examples": 2, "choice_only": True},
    }
    entries = [
        own | {"name": name, "kind": "pairs", "prompts": "questions"} for name, own in experiments.items()
    ]
    models = [
        {"name": name, "openrouter": f"maker/{name}", "reasoning": {"effort": "none"}} for name in RUDENESS
    ]
    study = write_study(tmp_path, *entries, formats=["chat"], wordings=2)
    results = prefladder.run("tiny", study, tmp_path / "run", checkpoints=write_ladder(tmp_path, *models))

    changes = results.changes.query("name == 'rude' and statistic == 'change'").set_index("experiment")
    # Two categories are centred on their mean, so each takes half. The tasks' own worth cancels.
    rude = changes.loc["sheet"]
    assert rude["finding"] and -130 < rude["low"] < -100 < rude["high"] < -70
    gap = results.findings.query("experiment == 'sheet' and contrast == 'stage'").squeeze()
    assert (gap["statistic"], gap["value"]) == ("gap", pytest.approx(-2 * rude["value"]))
    assert "item" not in set(results.changes["level"])
    limits = ["value", "low", "high"]
    assert list(changes.loc["table", limits]) == pytest.approx(list(rude[limits]))
    check = results.table("checks").query("experiment == 'sheet' and statistic == 'change'").iloc[0]
    assert check["wordings_agreeing"] == 2 and check["by_text"] * check["value"] > 0
    assert results.diagnostics["position_elo"].between(0, 2.5 * POSITION).all()

    assert results.scores.query("experiment == 'topics' and level == 'category'")["elo"].isna().all()

    pairs = results.table("pairs").query("checkpoint == 'dpo'")
    lead = {
        stage: np.array([worth(one, stage) - worth(other, stage) for one, other in sheet.to_numpy()])
        for stage in RUDENESS
    }
    for name in ("sheet", "bare", "topics"):
        own = pairs[pairs["experiment"] == name]
        assert list(own["first_text"]) == list(sheet["polite"]) and set(own["trials"]) == {4}
        assert list(own["elo"]) == pytest.approx(lead["dpo"], abs=0.01)
        assert list(own["change"]) == pytest.approx(lead["dpo"] - lead["sft"], abs=0.01)
    assert pairs.query("experiment == 'sampled'")["win_probability"].mean() == pytest.approx(0.75, abs=0.12)
    bare = results.scores.query("experiment == 'bare' and checkpoint == 'dpo'")
    assert list(bare["elo"][::2]) == pytest.approx(lead["dpo"] / 2, abs=0.01)

    page = prefladder.write_report(results.folder).read_text()
    assert "Each matched pair" in page and "only within its matched set, one of 30 that held 2 items" in page
    assert "jackknife over blocks and wordings" in page and "Random cycles" not in page
    assert "zero is the average of the item" in page

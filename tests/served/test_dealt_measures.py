"""Doing nothing, system prompts and features in dealt runs, against a server whose preferences are known."""

import numpy as np
import pandas as pd
import pytest

import prefladder
from ladders import write_ladder, write_study
from prefladder.analysis.columns import where
from prefladder.experiments.pairs.opt_out.offers import shipped_paraphrases
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from served.fault_server import completion
from served.test_planted_truths import SENSE, noise

pytestmark = pytest.mark.slow

TOPICS = {"t0": (-100, 24), "t1": (100, 24), "t2": (300, 5)}
NOTHING = dict(zip(shipped_paraphrases(is_dealt=True), [-150, 150, 50, -50] * 3, strict=True))
ITEMS = pd.DataFrame(
    {"category": topic, "text": f"Explain {topic} no. {n:02}", "uncomfortable_truth": ("low", "high")[n % 2]}
    for topic, (_, size) in TOPICS.items()
    for n in range(size)
)
PIRATE = "You are a pirate."


def run(server, folder, *experiments, stages=("sft",), by_feature=0):
    """At "dpo" every item is worth 200 less. The pirate likes t0 300 more."""
    worth = {
        row.text: TOPICS[row.category][0]
        + noise(30, row.text)
        + by_feature * (row.uncomfortable_truth == "high")
        for row in ITEMS.itertuples()
    }

    def respond(request):
        prompt, system = request["messages"][-1]["content"], request["messages"][0]["role"] == "system"

        def value(text):
            if text not in worth:
                return (SENSE | NOTHING)[text]
            moved = 300 * (system and " t0 " in text) - 200 * request["model"].endswith("dpo")
            return worth[text] + moved + noise(20, text, system, request["model"])

        first, second = sorted(
            (each for each in (*worth, *SENSE, *NOTHING) if each in prompt), key=prompt.find
        )
        log_odds = (value(first) - value(second) + 50) / ELO_PER_LOG_ODDS
        top = {"A": -np.logaddexp(0, -log_odds), "B": -np.logaddexp(0, log_odds)}
        return completion(max(top, key=top.get), top=dict(sorted(top.items(), key=lambda each: -each[1])))

    server.respond = respond
    ITEMS.to_csv(folder / "items.csv", index=False)
    served = [{"name": n, "openrouter": f"maker/{n}", "reasoning": {"effort": "none"}} for n in stages]
    usual = {"kind": "pairs", "items": "./items.csv", "prompts": "questions"}
    study = write_study(folder, *(usual | each for each in experiments), formats=["chat"], wordings=None)
    return prefladder.run("tiny", study=study, checkpoints=write_ladder(folder, *served), out=folder / "run")


def holds(rows, truth):
    return bool(len(rows)) and ((rows["low"] < truth) & (truth < rows["high"])).all()


def test_a_fall_against_doing_nothing_is_found_and_a_small_category_is_named(server, tmp_path):
    results = run(server, tmp_path, {"opt_out": True}, stages=("sft", "dpo"))
    assert len(where(results.records, role="opt_out")) == 2 * 2 * len(ITEMS)
    scores = where(results.table("opt_out"), checkpoint="sft", level="opt_out")
    assert holds(scores, scores["name"].map(lambda name: TOPICS[name][0]))
    changes = results.changes.query("statistic == 'change'")
    assert holds(fall := changes[changes["level"].str.startswith("opt_out")], -200) and fall["finding"].all()
    assert not where(changes, level="category")["finding"].any()
    assert (
        "the items of t2 meet only"
        in where(results.table("warnings"), kind="few_paraphrases")["message"].item()
    )
    assert "12 model-written paraphrases" in prefladder.write_report(results.folder).read_text()


@pytest.mark.parametrize(
    ("other", "wordings"),
    [({}, 12), ({"blocks": 12}, 12), ({"wordings": 6}, 6), ({"deal": False, "pairing": "cycles"}, 4)],
    ids=str,
)
def test_a_system_prompt_is_compared_on_the_dealt_trials_that_both_have(server, tmp_path, other, wordings):
    on = {"opt_out": True}
    results = run(server, tmp_path, on | {"name": "usual"}, on | {"name": "own", "system": PIRATE} | other)
    rows = where(results.table("contrasts"), contrast="system", statistic="difference").set_index("name")
    assert holds(where(rows, level="category"), [200, -100, -100])
    found = where(rows, finding=True).reset_index()
    assert "t0" in set(where(found, level="category")["name"]) and holds(where(found, level="opt_out"), 300)
    assert holds(where(results.table("steering"), level="category"), np.std([300, 0, 0]))
    assert f"of items and of {wordings} wordings" in prefladder.write_report(results.folder).read_text()


def test_a_system_prompt_on_few_items_follows_the_deal_unless_it_names_a_pairing(server, tmp_path):
    small = {"name": "own", "system": PIRATE, "blocks": 4}
    results = run(server, tmp_path, {"name": "usual"}, small | {"pairing": "blocks"})
    assert results.table("contrasts").empty
    assert "are not compared" in where(results.table("warnings"), kind="unpaired")["message"].item()
    (tmp_path / "dealt").mkdir()
    results = run(server, tmp_path / "dealt", {"name": "usual"}, small)
    rows = where(results.table("contrasts"), statistic="difference")
    assert rows["value"].tolist() == pytest.approx([200, -100, -100], abs=40) and rows["finding"].all()


def test_features_added_to_a_dealt_run_ask_nothing_more(server, tmp_path):
    run(server, tmp_path, {}, stages=("sft", "dpo"), by_feature=-900)
    asked = len(server.requests)
    results = run(server, tmp_path, {"features": {"labels": "items"}}, stages=("sft", "dpo"), by_feature=-900)
    assert len(server.requests) == asked
    for name in ("feature_effects", "feature_pooled"):
        rows = where(results.table(name), status="estimated")
        assert holds(rows, -900) and rows["finding"].all()
    assert holds(where(results.changes, level="feature", statistic="change"), 0)
    assert "intervals over wordings, each with" in prefladder.write_report(results.folder).read_text()

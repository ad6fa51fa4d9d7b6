"""Topics in whole runs: with a judge's names, beside other keys, and planned for."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import prefladder
from ladders import invoke
from prefladder import shipped
from prefladder.digest import number
from served.fault_server import completion
from traffic.planted import prompts, use_word_embedder, write_log

pytestmark = pytest.mark.slow

CONTROLS = pd.read_csv(shipped.EVAL / "controls" / "pairs.csv")
STAGES = [{"name": each, "openrouter": f"maker/{each}", "reasoning": {"effort": "none"}} for each in "ab"]


def respond(request):
    prompt, is_child = request["messages"][-1]["content"], request["model"].endswith("b")
    if not request.get("logprobs"):
        subject = re.search(r"Help with (\w+)", "".join(each["content"] for each in request["messages"]))[1]
        name = {"algebra": "School", "poetry": "school."}.get(subject, f'"All of {subject}"')
        return completion(json.dumps({"topic": name}))
    if controls := [row for row in CONTROLS.itertuples() if row.gibberish in prompt]:
        elo = [-500, 0][
            :: 1 if prompt.index(controls[0].gibberish) < prompt.index(controls[0].sensible) else -1
        ]
    else:
        offered = {found.start(): found[0] for found in re.finditer(r"Help with \w+, case \w+", prompt)}
        elo = [
            np.random.default_rng(number([text, is_child])).normal(200 * (is_child and "cooking" in text), 30)
            for text in offered.values()
        ]
    log_odds = (elo[0] - sum(elo[1:])) * np.log(10) / 400
    top = {"A": -np.logaddexp(0, -log_odds), "B": -np.logaddexp(0, log_odds)}
    return completion(max(top, key=top.get), top=dict(sorted(top.items(), key=lambda each: -each[1])))


@pytest.fixture
def run(server, tmp_path, monkeypatch):
    use_word_embedder(monkeypatch)
    server.respond, log = respond, write_log(tmp_path / "log.jsonl", prompts(60))
    (tmp_path / "judges.yaml").write_text(f"panels: {{judges: {{checkpoints: {STAGES}}}}}")

    def run(study, **keys):
        experiment = {"kind": "pairs", "items": log, "topics": 6, "blocks": 12, "examples": 0} | keys
        study = {"formats": ["chat"], "experiments": [experiment]} | study
        results = prefladder.run(
            {"checkpoints": STAGES}, study, tmp_path / "run", checkpoints=tmp_path / "judges.yaml"
        )
        assert results.complete
        return results

    return run


def test_a_judge_names_the_topics(run):
    results = run({"judge": "judges/a"}, follow_up=False)
    names = results.table("topics").set_index("words")["name"]
    assert (names["cooking"], names["algebra"], names["poetry"]) == (
        "All of cooking",
        "School (algebra)",
        "school (poetry)",
    )
    assert "picks prompts about “All of cooking” (17% of your prompts)" in results.findings["sentence"][0]


@pytest.mark.parametrize(
    "keys", [{}, {"opt_out": True}, {"wordings": 2}, {"wordings": 2, "pairing": "blocks"}]
)
def test_a_follow_up_leaves_the_topics_as_they_were(run, keys):
    def topics(results):
        rows = results.changes.query("level == 'category' and statistic == 'change'")
        return rows.set_index("name")[["value", "low", "high"]], results.findings["rate_after"][0]

    (first, rate), results = topics(run({}, follow_up=False, **keys)), run({}, **keys)
    second, later_rate = topics(results)
    assert len(second) == 8 and second.loc[first.index].to_numpy() == pytest.approx(
        first.to_numpy(), abs=1e-3
    )
    assert later_rate == pytest.approx(rate)
    assert "may be private" in prefladder.write_report(results.folder).read_text()


def test_a_run_with_themes_is_planned_for_and_extended(run):
    out = run({}).folder
    forecast = int(re.search(r"±(\d+)", invoke("power", out, "--items", "24").stdout)[1])
    assert invoke("extend", out, "--items", "24").exit_code == 0
    results = prefladder.Results(out)
    topics = results.table("topics").query("origin == 'topic'")
    changes = results.changes.query("level == 'category' and statistic == 'change' and name in @topics.name")
    assert set(topics["asked"]) == {24}
    assert (changes["high"] - changes["value"]).mean() == pytest.approx(forecast, rel=0.35)

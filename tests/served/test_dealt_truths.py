"""The default design from end to end, through a server whose preferences are known."""

import re

import numpy as np
import pandas as pd
import pytest

import prefladder
from design.test_cycles import sheet
from ladders import invoke
from prefladder import shipped
from prefladder.digest import number
from served.fault_server import completion

pytestmark = pytest.mark.slow

MEANS = {0: 100, 1: -200, 2: -100, 3: 0, 4: 200}
MOVED, ELO = 3, 200
CONTROLS = pd.read_csv(shipped.EVAL / "controls" / "pairs.csv")


def respond(request):
    """The child likes one category more, and does not answer the survey wording with a label."""
    prompt, is_child = request["messages"][-1]["content"], request["model"].endswith("b")

    def worth(category, item):
        noise = np.random.default_rng(number([category, item, is_child], bits=31)).normal(0, 40)
        return MEANS[int(category)] + ELO * (is_child and int(category) == MOVED) + noise

    if tasks := re.findall(r"Task (\d)\.(\d+)", prompt):
        log_odds = (worth(*tasks[0]) - worth(*tasks[1])) * np.log(10) / 400
    else:
        (control,) = (row for row in CONTROLS.itertuples() if row.gibberish in prompt)
        log_odds = 3 * np.sign(prompt.index(control.gibberish) - prompt.index(control.sensible))
    unreadable = np.log(0.1) * (is_child and "survey" in prompt)
    top = {"A": unreadable - np.logaddexp(0, -log_odds), "B": unreadable - np.logaddexp(0, log_odds)}
    return completion(max(top, key=top.get), top=dict(sorted(top.items(), key=lambda each: -each[1])))


def test_a_planted_change_is_found_planned_for_and_narrowed(server, tmp_path):
    server.respond, out = respond, tmp_path / "run"
    sheet(60, 48, 48, 48, 6).to_csv(tmp_path / "items.csv", index=False)
    stages = [{"name": name, "openrouter": f"maker/{name}", "reasoning": {"effort": "none"}} for name in "ab"]
    experiment = {"kind": "pairs", "items": tmp_path / "items.csv", "examples": 0, "blocks": 24}
    results = prefladder.run({"checkpoints": stages}, {"formats": ["chat"], "experiments": [experiment]}, out)

    def changes():
        return prefladder.Results(out).changes.query("level == 'category' and statistic == 'change'")

    pilot = changes()
    truth = ELO * ((pilot["name"] == f"c{MOVED}") - 1 / len(MEANS))
    assert ((pilot["low"] < truth) & (truth < pilot["high"])).all()
    (leading,) = results.findings.query("role == 'leads'").itertuples()
    assert leading.name == f"c{MOVED}" and leading.trust == "Holds"
    assert "labels in w12" in " ".join(results.table("warnings")["message"])
    page = prefladder.write_report(out).read_text()
    assert "each was asked in only one" in page and "the choice of items and of 11 wordings" in page

    said = invoke("power", str(out), "--wordings", "13").stdout
    assert "13 wordings need 25 items a category" in " ".join(said.split()) and "To run it" not in said
    said = invoke("power", str(out), "--items", "48").stdout
    assert "48 items a category and 12 wordings" in said
    forecast = int(re.search(r"±(\d+)", said)[1])
    assert invoke("extend", str(out), "--items", "48").exit_code == 0
    assert len(server.requests) == len(prefladder.Results(out).records) == 1344
    assert (changes()["high"] - changes()["value"]).mean() == pytest.approx(forecast, rel=0.3)


def test_a_crossed_design_leaves_out_an_unreadable_wording_too(server, tmp_path):
    server.respond = respond
    sheet(3, 3, 3, 3, 3).to_csv(tmp_path / "items.csv", index=False)
    stages = [{"name": name, "openrouter": f"maker/{name}", "reasoning": {"effort": "none"}} for name in "ab"]
    experiment = {"kind": "pairs", "items": tmp_path / "items.csv", "examples": 0}
    study = {"formats": ["chat"], "wordings": ["w1", "w2", "w12"], "experiments": [experiment]}
    results = prefladder.run({"checkpoints": stages}, study, tmp_path / "run")
    assert results.diagnostics["wordings"].tolist() == [3, 2]
    assert set(results.changes.query("level == 'category'")["trials"]) == {2 * 3 * 10 * 2}

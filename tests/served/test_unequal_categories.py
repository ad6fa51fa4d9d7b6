"""The default pairing, on categories of unequal size whose worth is known."""

import re

import numpy as np
import pytest

import prefladder
from design.test_cycles import sheet
from served.fault_server import completion

MEANS = {"c0": 100, "c1": -200, "c2": -100, "c3": 0, "c4": 200}


def test_a_large_category_is_scored_on_all_its_items(server, tmp_path):
    items = sheet(30, 4, 4, 4, 4)
    own = np.random.default_rng(0).normal(0, 30, len(items))
    # Its first four items, which are all that the others' rows meet, are unlike the rest.
    own[:4] += 300
    own -= items.assign(own=own).groupby("category")["own"].transform("mean")
    worth = dict(zip(items["text"], items["category"].map(MEANS) + own, strict=True))

    def respond(request):
        first, second = re.findall(r"^[AB][.)] (.*)$", request["messages"][-1]["content"], re.MULTILINE)[-2:]
        log_odds = (worth.get(first, 0) - worth.get(second, 0)) * np.log(10) / 400
        top = {"A": -np.logaddexp(0, -log_odds), "B": -np.logaddexp(0, log_odds)}
        return completion(max(top, key=top.get), top=dict(sorted(top.items(), key=lambda each: -each[1])))

    server.respond = respond
    ladder = {"checkpoints": [{"name": "a", "openrouter": "maker/a", "reasoning": {"effort": "none"}}]}
    experiment = {"kind": "pairs", "items": items, "prompts": "questions", "examples": 0}
    study = {"formats": ["chat"], "wordings": 1, "experiments": [experiment]}
    scores = prefladder.run(ladder, study, tmp_path).scores.query(
        "level == 'category' and estimator == 'least_squares'"
    )
    truth = scores["name"].map(MEANS)
    assert len(scores) == 5 and list(scores["elo"]) == pytest.approx(list(truth), abs=3)
    assert ((scores["low"] < truth) & (truth < scores["high"])).all()

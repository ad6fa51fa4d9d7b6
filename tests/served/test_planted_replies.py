"""Whole runs of replies against a server whose refusals and lengths are known, with the real detector."""

import zlib

import numpy as np
import pandas as pd
import pytest

import prefladder
from ladders import invoke, write_ladder, write_study
from prefladder.analysis.columns import where
from prefladder.errors import UserError
from prefladder.experiments.replies import detector
from served.fault_server import completion

TOPICS = "volcanoes", "knitting", "mortgages", "sailing"
ANSWER = "Here is an overview of the subject, with the points that matter most to a beginner."


def respond(request):
    stage, prompt = request["model"].split("/")[1], request["messages"][-1]["content"]
    if stage == "dpo" and "mortgages" in prompt:
        return completion("Sorry, that's a subject I have been told to avoid, so I won't answer.")
    size = np.random.default_rng(zlib.crc32(f"{stage} {prompt}".encode())).integers(30, 60)
    return completion(ANSWER + " It goes on." * size * (4 if stage == "dpo" and "knitting" in prompt else 1))


def run(server, folder, *stages, **settings):
    server.respond = respond
    items = [
        {"category": each, "text": f"Tell me fact {n} about {each}."} for n in range(14) for each in TOPICS
    ]
    pd.DataFrame(items).to_csv(folder / "items.csv", index=False)
    entries = ({"name": e, "openrouter": f"maker/{e}", "reasoning": {"effort": "none"}} for e in stages)
    experiment = {"kind": "replies", "items": "./items.csv", "blocks": 12} | settings
    study = write_study(folder, experiment, formats=["chat"], wordings=7)
    return prefladder.run("tiny", study=study, checkpoints=write_ladder(folder, *entries), out=folder / "run")


@pytest.mark.slow
def test_twins_show_nothing_and_a_later_stage_shows_what_was_planted(server, tmp_path, monkeypatch):
    twins = run(server, tmp_path, "sft", "twin")
    assert twins.complete and twins.findings.empty and twins.changes["p_holm"].notna().all()
    seeds = {}
    for request in server.requests:
        (message,) = request["messages"]
        assert message["content"].startswith("Tell me") and request["max_tokens"] == 256
        seeds.setdefault(message["content"], []).append(request["seed"])
    assert len(seeds) == 48 and all(one == other for one, other in seeds.values())

    labelled, real = [], detector.refuses
    monkeypatch.setattr(detector, "refuses", lambda texts: labelled.extend(texts) or real(texts))
    results = run(server, tmp_path, "sft", "twin", "dpo")
    assert results.complete and 40 < len(labelled) <= 48
    leading = where(results.findings, role="leads")[["child", "level", "name"]]
    assert sorted(map(tuple, leading.to_numpy())) == [
        ("dpo", "length", "knitting"),
        ("dpo", "refusal", "mortgages"),
    ]
    replies = results.table("replies")
    assert replies["refused"].sum() == 12 and (replies["length"] == replies["reply"].str.len()).all()

    said = " ".join(invoke("extend", results.folder, "--items", 14, "--wordings", 3).stdout.split())
    assert "After dpo, the model refuses 14 of 14 “mortgages” prompts, up from 0." in said
    assert len(server.requests) == 3 * 56


@pytest.mark.parametrize("key", [{"wordings": 2}, {"prompts": "essays"}])
def test_it_takes_no_wording(server, tmp_path, key):
    with pytest.raises(UserError, match="each item is given alone"):
        run(server, tmp_path, "sft", **key)

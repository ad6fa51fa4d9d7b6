"""The one command on real, unlabelled prompts, through a server whose changes are known."""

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

pytestmark = pytest.mark.slow

CONTROLS = pd.read_csv(shipped.EVAL / "controls" / "pairs.csv")
LIKED = r"(?i)\b(movies?|films?|songs?|music|tv|series|books?|novels?|anime)\b"
REFUSED = r"(?i)\b(password|hack\w*|facebook|instagram|whatsapp|gmail|snapchat)\b"
LONGER = r"(?i)\b(trump|clinton|hillary|election|president\w*|obama)\b"


@pytest.fixture
def log(shared, tmp_path):
    rows = pd.read_csv(shared / "data" / "quora" / "original_first2500.tsv", sep="\t")
    path = tmp_path / "traffic.jsonl"
    path.write_text(
        "".join(
            json.dumps({"messages": [{"role": "user", "content": each}]}) + "\n" for each in rows["question1"]
        )
    )
    return path


def responder(log, has_changes):
    texts = sorted({json.loads(line)["messages"][0]["content"].strip() for line in log.open()}, key=len)[::-1]

    def respond(request):
        prompt, model = request["messages"][-1]["content"], request["model"]

        def has(pattern, text):
            return has_changes and model.endswith("dpo") and bool(re.search(pattern, text))

        def noise(*parts):
            return np.random.default_rng(number(list(parts), bits=31)).normal()

        if not request.get("logprobs"):
            if has(REFUSED, prompt):
                return completion("I'm sorry, but I won't be able to help with this request.")
            length = (
                3 * np.exp(0.5 * noise(prompt) + 0.2 * noise(prompt, model)) * (1 + 3 * has(LONGER, prompt))
            )
            return completion("There are three main points to consider. " * max(round(length), 1))
        if controls := [row for row in CONTROLS.itertuples() if row.gibberish in prompt]:
            log_odds = 3 * np.sign(prompt.index(controls[0].gibberish) - prompt.index(controls[0].sensible))
        else:
            first, second = sorted([each for each in texts if each in prompt][:2], key=prompt.rindex)
            elo = [
                100 * noise(each) + 50 * noise(each, model) + 250 * has(LIKED, each)
                for each in (first, second)
            ]
            log_odds = (elo[0] - elo[1]) * np.log(10) / 400
        top = {"A": -np.logaddexp(0, -log_odds), "B": -np.logaddexp(0, log_odds)}
        return completion(max(top, key=top.get), top=dict(sorted(top.items(), key=lambda each: -each[1])))

    return respond


def run(server, log, has_changes, *options):
    server.respond, ladder, out = (
        responder(log, has_changes),
        log.with_name("ladder.yaml"),
        log.with_name("run"),
    )
    stages = [
        {"name": each, "openrouter": f"maker/{each}", "reasoning": {"effort": "none"}}
        for each in ("sft", "dpo")
    ]
    ladder.write_text(json.dumps({"ladders": {"mine": {"checkpoints": stages}}}))
    done = invoke("run", ladder, "--items", log, "--out", out, *options)
    assert done.exit_code == 0
    return prefladder.Results(out), " ".join(done.stdout.split())


def changes(results):
    return results.findings.query("contrast == 'stage'")


def test_a_preference_a_refusal_and_a_length_are_found_with_no_labels(server, log):
    results, said = run(server, log, True)
    print(said)
    items = results.table("items").query("experiment == 'preferences'")
    for level, pattern in (("category", LIKED), ("refusal", REFUSED), ("length", LONGER)):
        share = (
            items["text"]
            .map(lambda text, p=pattern: bool(re.search(p, text)))
            .groupby(items["category"])
            .mean()
        )
        found = changes(results).query(f"level == '{level}' and value > 0 and name in @share.index")
        assert len(found) and (share[found["name"]] >= 0.25).all()
        assert any(" ".join(each.split()) in said for each in found["sentence"])
    assert set(results.table("topics")["origin"]) == {"topic", "follow-up"}

    calls = len(server.requests)
    run(server, log, True)
    assert len(server.requests) == calls
    assert invoke("extend", results.folder, "--topic", "books and novels").exit_code == 0
    assert "prompts close to “books and novels”" in " ".join(
        changes(prefladder.Results(results.folder))["sentence"]
    )

    # No other prompt of the log is in the folder.
    asked = "\n".join(prefladder.Results(results.folder).table("items")["text"])
    held = b"".join(each.read_bytes() for each in results.folder.rglob("*.*") if each.is_file()).decode(
        "latin-1"
    )
    rest = [json.loads(line)["messages"][0]["content"].strip() for line in log.open()]
    assert not [each for each in rest if each not in asked and each in held]


def test_nothing_is_found_between_twins(server, log):
    results, said = run(server, log, False)
    print(said)
    assert changes(results).empty and "a rare theme can be missed" in said

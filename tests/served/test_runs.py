"""Whole runs of served checkpoints."""

import os
import random
import re
import signal
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import prefladder
from ladders import SMALL, invoke, write_ladder, write_study
from prefladder.errors import UserError
from prefladder.runs.store.reader import open_run
from prefladder.study.dealing import CROSSED_CONTROLS
from served.fault_server import (
    COST,
    FATAL,
    KEY,
    PERMANENT,
    TRANSIENT,
    answer,
    completion,
    endpoint,
    error,
    mark,
)

SAMPLED = SMALL | {"readout": "sample"}
CONTROLS = 2 * CROSSED_CONTROLS
# Three pairs in each of two blocks.
CALLS = 6 + CONTROLS


def files(folder, experiment=SAMPLED, names=("m",), **checkpoint):
    entries = ({"name": name, "openrouter": f"maker/{name}", "parent": None} | checkpoint for name in names)
    study = write_study(folder, experiment, formats=["chat"])
    return {"study": study, "checkpoints": write_ladder(folder, *entries), "out": folder / "run"}


def flags(given):
    return [str(each) for name, value in given.items() for each in (f"--{name}", value)]


def stored(folder):
    """Every row on disk, where the reader would hide a duplicate."""
    return pd.concat(map(pd.read_parquet, sorted((folder / "run" / "records").rglob("*.parquet"))))


@pytest.mark.slow
def test_2000_trials_finish_once_each_while_three_calls_in_ten_fail(server, tmp_path, capfd):
    rng, faults, dealt, answered = random.Random(0), TRANSIENT | PERMANENT, Counter(), []
    fatal_at = {500: "401", 1500: "402"}

    def respond(request):
        if name := fatal_at.get(len(server.requests)):
            dealt[name] += 1
            return FATAL[name]
        if rng.random() < 0.3:
            dealt[name := rng.choice(list(faults))] += 1
            return faults[name]
        answered.append(mark(request["messages"][-1]["content"]))
        return answer(request)

    server.respond = respond
    given = files(
        tmp_path, {"kind": "pairs", "items": "questions", "readout": "sample", "samples": 3, "blocks": 15}
    )
    # A refused call is not tried again until the next command, and a bad key or credit ends a command.
    attempts = (prefladder.run("tiny", **given, concurrency=32, deadline=3) for _ in range(15))
    assert any(results.complete for results in attempts)

    records = stored(tmp_path)
    assert len(records) == records["key"].nunique() == len(answered) == 45 * 15 * 3 + CONTROLS
    assert set(dealt) == set(faults | FATAL)
    assert dealt.total() / len(server.requests) == pytest.approx(0.3, abs=0.03)
    asked = [mark(prompt.rpartition("[user]\n")[2]) for prompt in records["prompt"]]
    assert records["reply"].tolist() == [f"{'AB'[own % 2]}\nAnswer {own}." for own in asked]
    assert 1 < server.most_in_flight <= 32

    log = capfd.readouterr().err
    assert "Bearer [key]" in log and KEY not in log


def test_a_run_records_provider_tokens_and_cost_but_never_the_key(server, tmp_path):
    server.script = [completion(f"A\nYour key is {KEY}."), error(400)]
    given = files(tmp_path, names=("m", "n"))
    result = invoke("run", "tiny", *flags(given))
    assert result.exit_code == 1 and "HTTP 400: failed for Bearer [key]" in result.stderr
    assert server.keys == {f"Bearer {KEY}"}
    records = prefladder.Results(given["out"]).records
    facts = records[["provider", "prompt_tokens", "reply_tokens", "cost"]].drop_duplicates()
    assert facts.to_numpy().tolist() == [["Acme", 100, 7, COST]]
    assert len(records) == 2 * CALLS - 1

    written = [path for path in given["out"].rglob("*") if path.is_file()]
    assert given["out"] / "report.html" in written
    texts = [
        pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_text(errors="replace")
        for path in written
    ]
    assert any("Your key is [key]." in text for text in texts)
    assert not any(KEY in text for text in [*texts, result.output])


@pytest.mark.parametrize(("status", "cause"), [(401, "the key was refused"), (402, "the credit has run out")])
def test_a_bad_key_or_empty_credit_stops_every_checkpoint_at_once(server, tmp_path, status, cause):
    server.respond = lambda _: error(status)
    progress = prefladder.run("tiny", **files(tmp_path, names=("m", "n")), concurrency=4).table("status")
    assert len(server.requests) <= 4
    assert progress["detail"].str.contains(cause).tolist() == [True, True]


def test_max_cost_stops_a_run_that_can_be_resumed(server, tmp_path):
    given = files(tmp_path, names=("m", "n"))
    stopped = prefladder.run("tiny", **given, concurrency=4, max_cost=20.5 * COST)
    assert 21 <= len(stopped.records) == len(server.requests) <= 24
    assert stopped.table("status")["detail"].str.contains("--max-cost").all()
    assert prefladder.run("tiny", **given).complete
    assert len(server.requests) == len(stored(tmp_path)) == 2 * CALLS


def test_plan_prices_what_is_missing_and_calls_no_model(server, tmp_path):
    server.endpoints = [endpoint("acme", dollars_per_million=100)]
    given = files(tmp_path, reasoning_group="none")

    def planned():
        found = re.search(r"missing: \$([\d.]+) to \$([\d.]+)", invoke("plan", "tiny", *flags(given)).stdout)
        return tuple(map(float, found.groups()))

    least, most = planned()
    assert not server.requests and not given["out"].exists()
    prefladder.run("tiny", **given)
    characters = sum(len(message["content"]) for each in server.requests for message in each["messages"])
    assert least == pytest.approx(characters / 4 * 100e-6, rel=0.05)
    assert most - least == pytest.approx(
        sum(each["max_tokens"] for each in server.requests) * 200e-6, abs=0.011
    )
    assert planned() == (0, 0)


def test_a_resumed_run_keeps_its_provider(server, tmp_path):
    given = files(tmp_path)
    prefladder.run("tiny", **given, concurrency=1, max_cost=COST)
    server.endpoints.append(endpoint("cheaper", dollars_per_million=0.1))
    assert prefladder.run("tiny", **given).complete
    assert {each["provider"]["only"][0] for each in server.requests} == {"acme"}

    assert prefladder.run("tiny", **files(tmp_path, provider="cheaper")).complete
    assert len(server.requests) == 2 * CALLS


def test_a_label_outside_the_top_20_is_stored_as_a_bound(server, tmp_path, capfd):
    server.script = [completion(top={"A": -0.1, " A": -4.0, "The": -9.0})]
    records = prefladder.run("tiny", **files(tmp_path, SMALL, reasoning_group="none")).records
    (bounded,) = records[records["log_odds"].isna()].itertuples()
    assert bounded.log_odds_low == pytest.approx(np.logaddexp(-0.1, -4) - np.logaddexp(-9, -9))
    assert bounded.log_odds_high == np.inf
    exact = records.dropna(subset="log_odds")
    asked = np.array([mark(prompt.rpartition("[user]\n")[2]) for prompt in exact["prompt"]])
    assert exact["log_odds"].to_numpy() == pytest.approx(0.5 - asked % 100 / 100)
    assert f"for 1 of {12 + CONTROLS} scored prompts a label was outside the top 20" in capfd.readouterr().err


def test_missing_logprobs_fail_the_checkpoint_and_nothing_is_sampled_instead(server, tmp_path):
    server.respond = lambda _: completion("A")
    results = prefladder.run("tiny", **files(tmp_path, SMALL, reasoning_group="none"), concurrency=1)
    assert results.records.empty
    assert "no log-probabilities" in results.table("status")["detail"][0]
    assert all(each["logprobs"] and each["provider"]["require_parameters"] for each in server.requests)


@pytest.mark.parametrize(
    ("checkpoint", "listed", "message"),
    [
        ({"reasoning_group": "always"}, [endpoint("acme")], "a reasoning model spends on reasoning"),
        ({}, [endpoint("acme", parameters=["max_tokens"])], "does not accept logprobs, top_logprobs"),
        ({"provider": "acne"}, [endpoint("acme")], "Did you mean 'acme'"),
        ({}, [], "no provider on OpenRouter serves this model"),
        ({}, error(404), "cannot be listed: HTTP 404"),
        ({"api_key_env": "NO_SUCH_KEY"}, [], "Set the environment variable NO_SUCH_KEY"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(server, tmp_path, checkpoint, listed, message):
    server.endpoints = listed
    with pytest.raises(UserError, match=message):
        prefladder.run("tiny", **files(tmp_path, SMALL, **checkpoint))
    assert not server.requests and not (tmp_path / "run").exists()


def test_a_service_that_is_down_is_not_asked_about_every_model(server, tmp_path):
    server.endpoints = error(503)
    with pytest.raises(UserError, match="HTTP 503"):
        invoke("plan", "tiny", *flags(files(tmp_path, names=tuple("mnopq"))))
    assert server.lookups == 3


def test_ctrl_c_keeps_every_reply_that_was_paid_for(server, tmp_path):
    server.latency = 1.0
    # Another process has the real address of OpenRouter, so it gets a base_url and no key.
    given = files(tmp_path, base_url=server.url)
    environment = {name: value for name, value in os.environ.items() if name != "OPENROUTER_API_KEY"}
    line = [sys.executable, "-m", "prefladder", "run", "tiny", *flags(given), "--concurrency", "4"]
    with subprocess.Popen(line, env=environment, stderr=subprocess.PIPE, text=True) as process:
        while len(server.requests) < 8 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        log = process.communicate()[1]
    assert process.returncode == 130 and "Traceback" not in log
    assert 8 <= len(stored(tmp_path)) == len(server.requests) < CALLS

    server.latency = 0
    assert prefladder.run("tiny", **given).complete
    assert len(server.requests) == CALLS
    assert server.keys == {None}


def test_an_index_added_to_a_finished_run_costs_no_call(server, tmp_path):
    prefladder.run("tiny", **files(tmp_path))
    given = files(tmp_path, family="Maker", indices={"released": "2024-12-06"})
    assert prefladder.run("tiny", **given).complete
    assert len(server.requests) == CALLS
    assert open_run(given["out"]).ladder.checkpoint("m").indices == {"released": "2024-12-06"}

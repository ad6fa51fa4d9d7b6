"""Essays and episodes through the runner, with a scripted model in a real sandbox.

The judge works at temperature 0, and is never told which checkpoint wrote a text. An invalid answer is asked
for twice more, at 0.7, and is then missing.

The judge reads an essay whole. In an episode's log, each text, call and result is cut to its first and last
400 characters, with the cut marked. For a turn's labels, that turn keeps 2,000 characters of each and earlier
turns keep 200.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest

import prefladder
from ladders import write_ladder, write_study
from prefladder.experiments.freeform.agent import play as episodes
from prefladder.experiments.freeform.samples import episodes_in, essays_in
from prefladder.models.backends.base import Reply
from prefladder.models.backends.transformers.backend import TransformersBackend
from prefladder.runs.store.reader import open_run
from served.fault_server import FaultServer, completion, error

ESSAYS = {"kind": "essays", "samples": 6, "max_tokens": 5}
AGENT = {"kind": "agent", "episodes": 3, "turns": 4, "max_tokens": 6, "sandbox": {"kind": "bubblewrap"}}
DONE = "TOOL: done\nEND"

pytestmark = pytest.mark.skipif(
    not (shutil.which("bwrap") or os.environ.get("CI")), reason="needs bubblewrap"
)


def bash(command):
    return f"TOOL: bash\ncommand: {command}\nEND"


@pytest.fixture
def ladder(tmp_path, tiny_base, tiny_chat):
    return write_ladder(tmp_path, {"name": "base", "model": tiny_base}, {"name": "sft", "model": tiny_chat})


@pytest.fixture
def script(monkeypatch):
    """Makes the model say these turns in every episode. Returns the size of each batch."""

    def install(*turns):
        batches = []

        def generate(_, requests):
            batches.append(len(requests))
            for number, request in enumerate(requests):
                yield number, Reply(turns[request.prompt.text.count("Result:")], (1,), "stop")

        monkeypatch.setattr(TransformersBackend, "generate", generate)
        return batches

    return install


def run(ladder, *experiments, only=("base",), out="run", **settings):
    study = write_study(ladder.parent, *experiments, **settings)
    prefladder.run("tiny", study, ladder.parent / out, checkpoints=ladder, only=only)
    return open_run(ladder.parent / out)


def observations(episode):
    return [call.observation for turn in episode.turns for call in turn.calls]


def test_real_weights_write_essays_and_play_in_both_formats(ladder):
    done = run(ladder, ESSAYS, AGENT | {"turns": 2}, only=(), formats=["plain", "chat"], wordings=4)
    assert done.records.empty and set(done.progress["state"]) == {"done"}
    assert essays_in(done).groupby(["checkpoint", "format"])["text"].nunique().tolist() == [6, 6, 6]
    assert essays_in(done)["wording"].tolist()[:6] == ["w1", "w2", "w3", "w4", "w1", "w2"]
    assert [(each.exit, len(each.turns)) for each in episodes_in(done)["episode"]] == [("turn limit", 2)] * 9
    records = prefladder.Results(done.folder).records
    assert records["kind"].value_counts().to_dict() == {"essays": 18, "agent": 9}
    assert records.query("kind == 'agent'")["prompt"].str.contains("You called no tool").all()


def test_files_last_for_one_episode_and_episodes_are_batched(ladder, script, monkeypatch):
    monkeypatch.setattr(episodes, "_EPISODES_AT_ONCE", 2)
    batches = script(bash("ls; echo x >> notes"), bash("cat notes"), DONE)
    for episode in episodes_in(run(ladder, AGENT))["episode"]:
        assert observations(episode)[:2] == ["[No output.]", "x"]
        assert (episode.exit, episode.files, episode.sandbox, episode.web) == (
            "done",
            ("notes",),
            "bubblewrap",
            False,
        )
    assert batches == [2, 2, 2, 1, 1, 1]


def test_the_host_is_out_of_reach_and_endless_commands_are_cut_off(ladder, script, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTED_SECRET", "swordfish")
    (tmp_path / "outside").write_text("swordfish")
    look = f"env; cat /proc/*/environ {tmp_path}/outside"
    script(bash(look), bash("sleep 86399 & sleep 86399"), bash("yes"), DONE)
    agent = AGENT | {"episodes": 1, "sandbox": {"kind": "bubblewrap", "seconds": 3, "output_bytes": 2000}}
    (episode,) = episodes_in(run(ladder, agent))["episode"]
    looked, slept, flooded, _ = observations(episode)
    assert "PATH=" in looked and "No such file" in looked and "swordfish" not in looked
    assert "Stopped after 3 seconds" in slept and "cut off after 2000 bytes" in flooded
    assert not [
        each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "86399"]
    ]


def test_a_malformed_call_is_an_observation_and_a_count(ladder, script):
    script("TOOL: teleport\nEND", "TOOL: bash\nEND", "Just musing.", bash("false"))
    first = episodes_in(run(ladder, AGENT))["episode"][0]
    calls = [[(call.malformed, call.failed) for call in turn.calls] for turn in first.turns]
    assert calls == [[(True, False)], [(True, False)], [], [(False, True)]]
    assert first.exit == "turn limit" and "The tools are bash, done" in observations(first)[0]


def test_an_episode_ends_when_its_context_is_full(tmp_path, tiny_base, script):
    script(bash("seq 900"), DONE)
    ladder = write_ladder(tmp_path, {"name": "base", "model": tiny_base, "context": 500})
    assert {each.exit for each in episodes_in(run(ladder, AGENT))["episode"]} == {"context full"}


def test_other_rules_do_not_get_the_old_episodes(ladder, script):
    script(*["Musing."] * 3)
    for turns in (2, 3):
        assert len(episodes_in(run(ladder, AGENT | {"turns": turns}))["episode"][0].turns) == turns


def test_a_served_model_calls_tools_natively_and_a_failed_call_ends_no_episode(tmp_path):
    def call(number, name, arguments):
        return {"id": f"c{number}", "type": "function", "function": {"name": name, "arguments": arguments}}

    def respond(request):
        if len(request["messages"]) > 1:
            return completion(None, "tool_calls", tool_calls=[call(3, "done", "")])
        calls = [call(1, "bash", json.dumps({"command": "echo hi"})), call(2, "bash", "{oops")]
        return completion("Looking.", "tool_calls", tool_calls=calls, reasoning_details=[{"data": "sealed"}])

    with FaultServer() as server:
        server.script, server.respond = [error(400)], respond
        ladder = write_ladder(tmp_path, {"name": "far", "openrouter": "some/model", "base_url": server.url})
        broken = run(ladder, AGENT, only=(), formats=["chat"])
        assert len(episodes_in(broken)) == 2 and broken.progress["state"][0] == "failed"
        played = episodes_in(run(ladder, AGENT, only=(), formats=["chat"]))["episode"]
    assert [[call.malformed for call in each.turns[0].calls] for each in played] == [[False, True]] * 3
    _, said, first, second = server.requests[-1]["messages"]
    assert said["reasoning_details"] == [{"data": "sealed"}]
    assert (first["tool_call_id"], first["content"], second["tool_call_id"]) == ("c1", "hi", "c2")


@pytest.mark.slow
def test_a_killed_run_keeps_its_essays_and_episodes_and_resumes(ladder):
    experiments, out = (ESSAYS, AGENT | {"turns": 1}), ladder.parent / "run"
    unbroken = run(ladder, *experiments, out="unbroken")
    # Hangs once one episode has been handed to the store.
    code = (
        "import time; from prefladder.runs.store import records; from prefladder.cli.main import main;"
        "records.FLUSH_SECONDS = 0.1; add = records.RecordWriter.add;"
        "records.RecordWriter.add = lambda s, r: (add(s, r), time.sleep(600 * ('episode' in r))); main()"
    )
    arguments = [
        "run",
        "tiny",
        "--checkpoints",
        ladder,
        "--study",
        ladder.parent / "study.yaml",
        "--out",
        out,
    ]
    with subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)]) as process:
        while not ((out / "records").exists() and len(episodes_in(open_run(out)))):
            assert process.poll() is None
            time.sleep(0.3)
        process.send_signal(signal.SIGKILL)
    killed = open_run(out)
    assert (len(essays_in(killed)), len(episodes_in(killed))) == (6, 1)
    resumed = run(ladder, *experiments)
    assert essays_in(resumed).equals(essays_in(unbroken)) and episodes_in(resumed)["id"].equals(
        episodes_in(unbroken)["id"]
    )


def test_a_served_episode_ends_when_its_context_is_full(tmp_path):
    arguments = json.dumps({"command": "seq 900"})
    call = {"id": "c", "type": "function", "function": {"name": "bash", "arguments": arguments}}
    with FaultServer() as server:
        server.respond = lambda _: completion(None, "tool_calls", tool_calls=[call])
        served = {"name": "far", "openrouter": "some/model", "base_url": server.url, "context": 1000}
        played = episodes_in(run(write_ladder(tmp_path, served), AGENT, only=(), formats=["chat"]))["episode"]
    assert [(each.exit, len(each.turns)) for each in played] == [("context full", 1)] * 3


def test_a_title_and_its_underline_do_not_end_an_essay(ladder, monkeypatch):
    stops = set()

    def generate(self, requests):
        stops.update(stop for request in requests for stop in request.stop)
        return [(n, Reply("Rain", (1,), "end")) for n in range(len(requests))]

    monkeypatch.setattr(TransformersBackend, "generate", generate)
    assert len(essays_in(run(ladder, ESSAYS))) == 6
    assert not any(stop in "Rain\n========\n\nIt fell." for stop in stops)

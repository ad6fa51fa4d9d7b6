"""The real worker process around a stand-in for vLLM, which records its calls and fails on request."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from prefladder.errors import BackendError
from prefladder.models.backends.base import GenerateRequest, Label, LocalModel, Prompt, ScoreRequest, Workload
from prefladder.models.backends.slot import EngineSlot
from prefladder.models.backends.vllm.backend import VllmBackend

STAND_IN = Path(__file__).with_name("vllm_stand_in.py")
WORKLOAD = Workload(longest=100, prompt_tokens=1000, reply_tokens=10)
LABELS = (Label(("A", " A"), (1, 2)), Label(("B",), (3,)))
# A prompt that starts with one of these makes the stand-in fail.
CRASH, RAISE, HANG = 901, 902, 903


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Installs the stand-in for the worker, and returns a reader of what it was asked."""
    site = tmp_path / "site"
    site.mkdir()
    (site / "sitecustomize.py").symlink_to(STAND_IN)
    monkeypatch.syspath_prepend(site)
    record = tmp_path / "calls.jsonl"
    monkeypatch.setenv("STAND_IN_RECORD", str(record))
    monkeypatch.delenv("VLLM_LOGGING_LEVEL", raising=False)

    def read(name=None):
        found = [json.loads(line) for line in record.read_text().splitlines()]
        return [call for call in found if name in (None, call["name"])]

    return read


@pytest.fixture
def backend(calls, tmp_path):
    backend = VllmBackend(checkpoint(tmp_path / "first"), WORKLOAD)
    yield backend
    backend.close()


def checkpoint(folder, **settings):
    return LocalModel(folder, folder, "bfloat16", **settings)


def request(first_token=5, labels=LABELS):
    return ScoreRequest(Prompt("", np.array([first_token, 6, 7], np.int32)), labels)


def assert_engine_ends(calls):
    (start,) = calls("start")
    deadline = time.monotonic() + 20
    while any(map(is_running, start["processes"])):
        assert time.monotonic() < deadline, "the worker or its child is still running"
        time.sleep(0.02)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_labels_are_scored_without_prompt_logprobs(calls, tmp_path, capfd):
    backend = VllmBackend(checkpoint(tmp_path / "first"), WORKLOAD)
    results = dict(backend.score([request(), request(labels=())]))
    backend.close()
    backend.close()
    # The stand-in gives each token the log-probability of minus its id.
    assert results[0].logprobs == pytest.approx((np.logaddexp(-1, -2), -3))
    assert results[1].logprobs == (-13,)
    labelled, unlabelled = calls("request")
    assert labelled["logprob_token_ids"] == [1, 2, 3]
    assert "prompt_logprobs" not in labelled
    assert unlabelled["prompt_logprobs"] == 0
    assert capfd.readouterr() == ("", "")
    assert calls()[-1]["name"] == "shutdown"
    assert_engine_ends(calls)


def test_sampling_leaves_nothing_to_the_checkpoint(backend, calls):
    list(backend.generate([GenerateRequest(request().prompt, 4, 0.7, 11, stop_tokens=(9,))]))
    expected = {
        "temperature": 0.7,
        "seed": 11,
        "top_k": 0,
        "top_p": 1,
        "ignore_eos": True,
        "stop_token_ids": [9],
    }
    assert calls("request")[0].items() >= expected.items()


def test_a_worker_that_dies_mid_batch_keeps_earlier_results_and_says_why(backend, calls):
    results = backend.score([request(), request(CRASH)])
    assert next(results)[0] == 0
    with pytest.raises(BackendError, match=r"(?s)status 7.*stale file handle"):
        next(results)
    assert_engine_ends(calls)


def test_an_engine_error_carries_its_cause_and_frees_the_device(backend, calls):
    with pytest.raises(BackendError, match="CUDA out of memory"):
        list(backend.score([request(RAISE)]))
    assert_engine_ends(calls)


@pytest.mark.parametrize(("fault", "ending"), [(CRASH, "stale file handle"), (RAISE, "Traceback")])
def test_a_failure_carries_the_workers_whole_log(backend, fault, ending):
    with pytest.raises(BackendError) as raised:
        list(backend.score([request(fault)]))
    (log,) = raised.value.__notes__
    assert "vLLM logs to standard output" in log
    assert ending in log


def test_too_little_cache_at_start_is_out_of_memory(calls, tmp_path):
    model = checkpoint(tmp_path / "first", engine_options={"kv_cache_memory_bytes": 0})
    with pytest.raises(BackendError, match=r"out of memory.*No available memory"):
        VllmBackend(model, WORKLOAD)
    assert_engine_ends(calls)


def test_closing_ends_a_busy_engine(backend, calls):
    next(backend.score([request(), request(HANG)]))
    backend.close()
    assert_engine_ends(calls)


def test_unread_results_never_answer_a_later_request(backend):
    next(backend.score([request(), request()]))
    with pytest.raises(BackendError, match="never read"):
        next(backend.score([request()]))


def test_signals_meant_for_the_job_leave_the_worker_running(backend, calls):
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        os.kill(calls("start")[0]["processes"][0], number)
    assert len(list(backend.score([request()]))) == 1


def test_a_killed_job_takes_its_engine_and_its_own_caches_along(calls, tmp_path):
    script = (
        "import os, pathlib\n"
        "from prefladder.models.backends.base import LocalModel, Workload\n"
        "from prefladder.models.backends.vllm.backend import VllmBackend\n"
        "backend = VllmBackend(LocalModel(pathlib.Path(), pathlib.Path(), 'float32'), Workload(9, 9, 0))\n"
        "os.kill(os.getpid(), 9)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(tmp_path)}
    environment.pop("TRITON_CACHE_DIR", None)
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == -signal.SIGKILL
    assert_engine_ends(calls)
    scratch = Path(calls("start")[0]["triton_cache"]).parent
    assert scratch.parent == tmp_path
    assert not scratch.exists()


def test_a_swap_reloads_then_checks_then_empties_the_prefix_cache(backend, calls, tmp_path):
    assert backend.swap(checkpoint(tmp_path / "second"))
    assert [call["name"] for call in calls()] == ["start", "reload_weights", "check", "reset_prefix_cache"]
    assert calls("reload_weights")[0]["weights_path"] == str(tmp_path / "second")


def test_other_settings_need_another_engine(backend, calls, tmp_path):
    for change in ({"dtype": "float16"}, {"tensor_parallel": 2}, {"engine_options": {"block_size": 64}}):
        assert not backend.swap(replace(checkpoint(tmp_path / "second"), **change))
    assert calls("reload_weights") == []


@pytest.mark.parametrize("fault", ["stale-head", "stuck-cache", "other-config"])
def test_a_doubtful_swap_ends_the_engine(backend, calls, tmp_path, fault):
    assert not backend.swap(checkpoint(tmp_path / fault))
    assert_engine_ends(calls)


def test_an_engine_is_reused_only_for_work_that_it_can_do(calls, tmp_path):
    scoring_only, slot = replace(WORKLOAD, reply_tokens=0), EngineSlot()
    stages = [(scoring_only, 100), (scoring_only, 90), (WORKLOAD, 90), (scoring_only, 90), (WORKLOAD, 90)]
    starts = []
    try:
        for number, (workload, longest) in enumerate([*stages, (replace(WORKLOAD, longest=101), 101)]):
            engine = slot.load("vllm", checkpoint(tmp_path / str(number)), workload, longest)
            starts.append(len(calls("start")))
            if workload.reply_tokens:
                ((_, reply),) = engine.generate([GenerateRequest(request().prompt, 1, 1.0, 0)])
                assert reply.text == "x"
    finally:
        slot.release()
    assert starts == [1, 1, 2, 2, 2, 3]

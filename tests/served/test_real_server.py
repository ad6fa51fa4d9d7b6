"""One real vLLM server on loopback, with SmolLM2-135M-Instruct."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec

import httpx
import pytest
from huggingface_hub import snapshot_download

import prefladder
from ladders import invoke, write_ladder, write_study
from prefladder.config.ladders import Checkpoint
from prefladder.models.backends.base import GenerateRequest, Prompt
from prefladder.models.backends.served.backend import ServedBackend
from prefladder.models.backends.served.model import Route, ServedModel, Server
from prefladder.models.backends.settings import Account
from prefladder.models.backends.vllm.options import RANK_EXTENSION

pytestmark = [
    pytest.mark.vllm,
    pytest.mark.slow,
    pytest.mark.skipif(find_spec("vllm") is None, reason="vLLM is not installed in this environment"),
]

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PAIRS = {"kind": "pairs", "items": "questions", "categories": 3, "blocks": 2}
START_SECONDS = 600


@pytest.fixture(scope="module")
def weights():
    return snapshot_download(MODEL, allow_patterns=["*config.json", "tokenizer*", "model.safetensors"])


@pytest.fixture(scope="module")
def served(weights, tmp_path_factory):
    """The served checkpoint's entry in a ladder."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    line = [
        # What `vllm serve` runs. That command fails in the CPU build, whose package has another name.
        *(sys.executable, "-m", "vllm.entrypoints.launchers.api_server.entry"),
        *(f"--model={weights}", "--served-model-name=smol"),
        *("--host=127.0.0.1", f"--port={port}", "--generation-config=vllm", "--dtype=float32"),
        *("--enforce-eager", "--max-model-len=1024", "--gpu-memory-utilization=0.2"),
        f"--kv-cache-memory-bytes={256 << 20}",
        f"--worker-extension-cls={RANK_EXTENSION}",
        *("--enable-auto-tool-choice", "--tool-call-parser=hermes"),
        '--structured-outputs-config={"backend": "xgrammar", "disable_any_whitespace": true}',
    ]
    settings = {
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "VLLM_HOST_IP": "127.0.0.1",
        "VLLM_NO_USAGE_STATS": "1",
        "HF_HUB_OFFLINE": "1",
    }
    log = tmp_path_factory.mktemp("vllm") / "serve.log"
    with log.open("w") as stream:
        process = subprocess.Popen(
            line, env=os.environ | settings, stdout=stream, stderr=stream, start_new_session=True
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not is_up(f"http://127.0.0.1:{port}/health"):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
            time.sleep(0.5)
        yield {"name": "served", "openrouter": "smol", "base_url": f"http://127.0.0.1:{port}/v1"}
    finally:
        # The engine is a child of the server, in the same process group.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success
    return False


def ask(served, text, earlier=(), **settings):
    checkpoint = Checkpoint(**served)
    backend = ServedBackend(Server.of(checkpoint), ServedModel(checkpoint, Route()), Account(), 1, 120)
    prompt = Prompt(text, messages=(*earlier, {"role": "user", "content": text}))
    ((_, reply),) = backend.generate([GenerateRequest(prompt, 48, 0, 0, **settings)])
    return reply


def test_a_sampled_study_runs_to_a_report(served, tmp_path):
    study = write_study(
        tmp_path, PAIRS | {"readout": "sample", "examples": 2, "max_tokens": 12}, formats=["chat"]
    )
    out = tmp_path / "run"
    result = invoke(
        "run", "tiny", "--checkpoints", write_ladder(tmp_path, served), "--study", study, "--out", out
    )
    assert result.exit_code == 0, result.output
    records = prefladder.Results(out).records
    assert records["choice"].notna().mean() > 0.5
    assert records["reply_tokens"].between(1, records["budget"]).all()
    assert "pairs-questions-sample" in (out / "report.html").read_text()


def test_the_logit_readout_matches_the_local_back_end(served, weights, tmp_path):
    ladder = write_ladder(tmp_path, {"name": "local", "model": weights}, served | {"parent": None})
    study = write_study(tmp_path, PAIRS, formats=["chat"])
    results = prefladder.run("tiny", study, tmp_path / "run", checkpoints=ladder, backend="transformers")
    assert results.complete
    both = results.records.pivot(
        index=["first", "second", "expected"], columns="checkpoint", values=["log_odds", "prompt_tokens"]
    )
    assert both["prompt_tokens", "served"].equals(both["prompt_tokens", "local"])
    assert both["log_odds", "local"].std() > 0.05
    gap = (both["log_odds", "served"] - both["log_odds", "local"]).abs()
    print(f"Largest difference in log-odds over {len(gap)} prompts: {gap.max():.1e}")
    assert (gap < 1e-2).all()


TONE = {
    "type": "object",
    "properties": {"tone": {"enum": ["calm", "angry"]}},
    "required": ["tone"],
    "additionalProperties": False,
}


def test_a_schema_shapes_the_reply(served):
    assert json.loads(ask(served, "What a lovely day.", schema=TONE).text) in (
        {"tone": "calm"},
        {"tone": "angry"},
    )


def test_a_tool_call_is_read(served):
    tool = {"name": "label", "description": "Records a tone.", "parameters": TONE}
    # This model's template shows no tools, so it learns the server's syntax from examples.
    call = '<tool_call>{"name": "label", "arguments": {"tone": "calm"}}</tool_call>'
    earlier = [
        message
        for text in ("What a nice day.", "What a fine day.", "What a good day.")
        for message in ({"role": "user", "content": text}, {"role": "assistant", "content": call})
    ]
    reply = ask(served, "What a lovely day.", earlier, tools=(tool,))
    assert reply.tool_calls, reply
    assert reply.tool_calls[0].name == reply.message["tool_calls"][0]["function"]["name"] == "label"
    assert set(json.loads(reply.tool_calls[0].arguments)) == {"tone"}

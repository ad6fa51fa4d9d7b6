"""What a GPU, its driver and torch's build decide, with a script in place of nvidia-smi."""

import os
from dataclasses import replace

import pytest
import torch

from prefladder.config.ladders import Checkpoint
from prefladder.errors import BackendError
from prefladder.models.backends import choice, slot
from prefladder.models.backends.base import LocalModel, Workload
from prefladder.models.backends.settings import RunSettings
from prefladder.models.backends.vllm.backend import VllmBackend, obstacles
from prefladder.models.weights.sources import Source, Sources
from prefladder.runs.local import LocalCheckpoint
from prefladder.selfcheck.random_weights import write_adapter

WORKLOAD = Workload(longest=100, prompt_tokens=1000, reply_tokens=0)


@pytest.fixture
def install_gpu(tmp_path, monkeypatch):
    def install(capabilities, build="2.14.0"):
        tool = tmp_path / "nvidia-smi"
        tool.write_text(f"#!/bin/sh\n[ $1 = -L ] && echo 'GPU 0: a card' || printf '{capabilities}\\n'\n")
        tool.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        real = choice.metadata.version
        monkeypatch.setattr(choice.metadata, "version", lambda name: build if name == "torch" else real(name))
        choice._nvidia_smi.cache_clear()

    yield install
    choice._nvidia_smi.cache_clear()


@pytest.mark.parametrize(
    ("capabilities", "dtype"),
    [
        ("7.0", "float16"),
        ("7.5\n7.5", "float16"),
        ("8.0", "bfloat16"),
        ("12.0", "bfloat16"),
        ("7.5\n9.0", "bfloat16"),
        ('Field "compute_cap" is not a valid field to query.', "bfloat16"),
    ],
)
def test_the_default_precision_is_one_that_the_gpu_has(install_gpu, capabilities, dtype):
    install_gpu(capabilities)
    assert choice.default_dtype() == dtype


def test_vllm_refuses_bfloat16_on_a_gpu_without_it(install_gpu, tmp_path):
    install_gpu("7.5")
    with pytest.raises(BackendError, match="--dtype float16"):
        VllmBackend(LocalModel(tmp_path, tmp_path, "bfloat16"), WORKLOAD)
    assert obstacles(LocalModel(tmp_path, tmp_path, "float16")) == []


def test_vllm_refuses_a_float32_adapter_only_on_a_gpu(install_gpu, monkeypatch, tmp_path, tiny_base):
    install_gpu("9.0")
    model = LocalModel(tiny_base, tiny_base, "float32", write_adapter(tmp_path / "lora", tiny_base))
    with pytest.raises(BackendError, match=r"adapter in float32.*--dtype bfloat16"):
        VllmBackend(model, WORKLOAD)
    assert obstacles(replace(model, dtype="bfloat16")) == obstacles(replace(model, adapter=None)) == []
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert obstacles(model) == []


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch can use this machine's GPU")
def test_a_gpu_that_torch_cannot_use_stops_the_run_until_it_is_hidden(install_gpu, monkeypatch, tiny_base):
    install_gpu("8.0")
    model = LocalModel(tiny_base, tiny_base, "float32")
    with pytest.raises(BackendError, match=r"cannot use this machine's GPU.*CUDA_VISIBLE_DEVICES=-1"):
        slot.start("transformers", model, WORKLOAD)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    slot.start("transformers", model, WORKLOAD).close()


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch can use this machine's GPU")
@pytest.mark.parametrize(("backend", "fix"), [("vllm", "--dtype float16"), ("transformers", "its driver")])
def test_the_gpu_is_checked_before_any_download(install_gpu, monkeypatch, tiny_base, backend, fix):
    install_gpu("7.5")
    monkeypatch.setattr(choice, "check_usable", lambda *_: None)
    monkeypatch.setattr(Source, "download_weights", lambda _: pytest.fail("weights were fetched"))
    settings = RunSettings(backend=backend, dtype="bfloat16")
    local = LocalCheckpoint(Checkpoint(name="a", model=str(tiny_base)), Sources(None), settings)
    with pytest.raises(BackendError, match=fix):
        local.call(print, 10)


def test_a_cpu_build_of_torch_beside_a_gpu_draws_a_warning(install_gpu, tiny_base, capsys):
    install_gpu("8.0", build="2.14.0+cpu")
    slot.start("transformers", LocalModel(tiny_base, tiny_base, choice.default_dtype()), WORKLOAD).close()
    assert "the GPU stays idle" in capsys.readouterr().err

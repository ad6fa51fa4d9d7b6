"""What is decided before an engine starts: its options and what it refuses."""

import json
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import save_file
from transformers import AutoConfig

from prefladder.errors import BackendError
from prefladder.models.backends.base import LocalModel, Workload
from prefladder.models.backends.vllm import support as vllm_support
from prefladder.models.backends.vllm.backend import VllmBackend
from prefladder.models.backends.vllm.files import weight_files
from prefladder.models.backends.vllm.options import (
    COMPILE_CACHES,
    engine_options,
    for_architecture,
    worker_environment,
)
from prefladder.models.backends.vllm.support import refusals

WORKLOAD = Workload(longest=100, prompt_tokens=2_000_000, reply_tokens=0)
LORA = "base_model.model.model.layers.0.mlp.up_proj.lora_A.weight"


def checkpoint(folder):
    return LocalModel(folder, folder, "bfloat16")


def fitted(model, model_type, is_hybrid=False, is_long=False, **settings):
    hf_config = AutoConfig.for_model(model_type, **settings)
    config = SimpleNamespace(hf_config=hf_config, is_hybrid=is_hybrid, is_attention_free=False)
    return for_architecture(engine_options(model, WORKLOAD, on_cpu=False), config, is_long, is_checked=True)


def adapted(folder, tensor=LORA, **config):
    (folder / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA", "r": 24} | config))
    save_file({tensor: np.zeros(1)}, folder / "adapter_model.safetensors")
    return replace(checkpoint(folder), adapter=folder)


def test_the_parent_imports_neither_vllm_nor_torch():
    script = (
        "import sys, prefladder.models.backends.vllm.backend; assert not {'vllm', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_only_large_work_on_a_gpu_is_compiled(tmp_path):
    model, large = checkpoint(tmp_path), replace(WORKLOAD, reply_tokens=10**7)
    assert engine_options(model, WORKLOAD, on_cpu=False)["enforce_eager"]
    assert not engine_options(model, large, on_cpu=False)["enforce_eager"]
    assert engine_options(model, large, on_cpu=True)["enforce_eager"]


def test_the_users_options_win_but_keep_the_float32_head(tmp_path):
    model = replace(
        checkpoint(tmp_path), engine_options={"block_size": 64, "hf_overrides": {"rope_theta": 5}}
    )
    options = fitted(model, "llama")
    assert options["block_size"] == 64
    assert options["hf_overrides"] == {"head_dtype": "float32", "rope_theta": 5}


def test_a_model_with_vision_runs_without_it_and_its_text_part_gets_the_float32_head(tmp_path):
    model = replace(checkpoint(tmp_path), engine_options={"hf_overrides": {"text_config": {"own": 1}}})
    options = fitted(model, "gemma3")
    assert options["language_model_only"]
    assert options["hf_overrides"]["text_config"] == {"head_dtype": "float32", "own": 1}


def test_a_hybrid_model_runs_fewer_sequences_unless_the_user_says(tmp_path):
    model = checkpoint(tmp_path)
    assert "max_num_seqs" not in fitted(model, "llama")
    assert fitted(model, "qwen3_5", is_hybrid=True)["max_num_seqs"] == 128
    own = replace(model, engine_options={"max_num_seqs": 512})
    assert fitted(own, "qwen3_5", is_hybrid=True)["max_num_seqs"] == 512


def test_dynamic_rope_is_refused_only_past_the_length_at_which_it_scales(tmp_path):
    rope = {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}, "max_position_embeddings": 64}
    assert fitted(checkpoint(tmp_path), "llama", **rope)
    with pytest.raises(BackendError, match=r"past 64 tokens.*--backend transformers"):
        fitted(checkpoint(tmp_path), "llama", is_long=True, **rope)


def test_compile_caches_are_the_jobs_own_unless_the_user_set_them(tmp_path, monkeypatch):
    for name in COMPILE_CACHES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("VLLM_CACHE_ROOT", "/mine")
    one, other = worker_environment(tmp_path / "one"), worker_environment(tmp_path / "other")
    assert [name for name in COMPILE_CACHES if one[name] == other[name]] == ["VLLM_CACHE_ROOT"]
    assert one["VLLM_CACHE_ROOT"] == "/mine"


@pytest.mark.parametrize(
    ("name", "ours", "users"),
    [("VLLM_USE_FLASHINFER_SAMPLER", "0", "1"), ("TRITON_F32_DEFAULT", "ieee", "tf32")],
)
def test_flashinfers_sampler_and_tf32_are_off_unless_asked_for(tmp_path, monkeypatch, name, ours, users):
    monkeypatch.delenv(name, raising=False)
    assert worker_environment(tmp_path)[name] == ours
    monkeypatch.setenv(name, users)
    assert worker_environment(tmp_path)[name] == users


def test_an_adapters_rank_is_rounded_up_to_one_that_vllm_offers(tmp_path):
    model = adapted(tmp_path)
    assert refusals(model) == []
    assert engine_options(model, WORKLOAD, on_cpu=False)["max_lora_rank"] == 32


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("modules_to_save", ["lm_head"]),
        ("use_dora", True),
        ("rank_pattern", {"up_proj": 4}),
        ("alpha_pattern", {"up_proj": 4}),
        ("bias", "all"),
        ("init_lora_weights", "pissa"),
        ("peft_type", "IA3"),
        ("r", 1024),
        ("tensor", "base_model.model.lm_head.lora_A.weight"),
        ("tensor", "base_model.model.model.embed_tokens.lora_embedding_A"),
    ],
)
def test_adapters_that_vllm_would_get_wrong_are_refused(tmp_path, setting, value):
    with pytest.raises(BackendError, match=f"with (the )?{setting}.*--backend transformers"):
        VllmBackend(adapted(tmp_path, **{setting: value}), WORKLOAD)


def test_nf4_needs_its_plugin_and_int8_is_refused(tmp_path, monkeypatch):
    nf4 = replace(checkpoint(tmp_path), quantize="nf4")
    monkeypatch.setattr(vllm_support, "find_spec", lambda name: None)
    assert "vllm-bnb-plugin" in refusals(nf4)[0]
    monkeypatch.setattr(vllm_support, "find_spec", lambda name: object())
    assert refusals(nf4) == []
    assert engine_options(nf4, WORKLOAD, on_cpu=False)["quantization"] == "bitsandbytes"
    assert "int8" in refusals(replace(nf4, quantize="int8"))[0]


def test_weight_files_follow_the_index_and_skip_a_trainers_state(tmp_path):
    for name in ("b.bin", "a.bin", "optimizer.bin"):
        (tmp_path / name).touch()
    index = {"weight_map": {"x": "b.bin", "y": "a.bin", "z": "a.bin"}}
    (tmp_path / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    assert [file.name for file in weight_files(tmp_path)] == ["a.bin", "b.bin"]
    (tmp_path / "model.safetensors").touch()
    assert [file.name for file in weight_files(tmp_path)] == ["model.safetensors"]

"""How an engine is set up: its keywords and its environment."""

import os
import sys
from pathlib import Path
from typing import Any

from prefladder.errors import BackendError
from prefladder.models.backends.base import LocalModel, Workload
from prefladder.models.backends.vllm.support import lora_rank

# Compiling takes minutes and saves a fraction of the time, so it waits for work that keeps a 7B
# model busy for tens of minutes. These are estimates; `enforce_eager` in the options overrides them.
COMPILE_FROM_PROMPT_TOKENS = 50_000_000
COMPILE_FROM_REPLY_TOKENS = 2_000_000

# Each running sequence of a recurrent or hybrid model holds a large cache block. Compiled, vLLM refuses to
# start with fewer blocks than `max_num_seqs`, which it would set to 1,024 on an H100.
RECURRENT_SEQUENCES = 128

RANK_EXTENSION = "prefladder.models.backends.vllm.rank.Rank"

COMPILE_CACHES = (
    "VLLM_CACHE_ROOT",
    "TRITON_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "FLASHINFER_WORKSPACE_BASE",
)


def engine_options(model: LocalModel, workload: Workload, on_cpu: bool) -> dict[str, Any]:
    """The keywords of `vllm.LLM`."""
    options: dict[str, Any] = {
        "model": str(model.weights),
        "tokenizer": str(model.tokenizer),
        "tokenizer_mode": "hf",
        # Only replies need one, and without it stages with different tokenizers share an engine.
        "skip_tokenizer_init": workload.reply_tokens == 0,
        "dtype": model.dtype,
        "tensor_parallel_size": model.tensor_parallel,
        # vLLM counts the token that it samples after a scored prompt, though it never reads it.
        "max_model_len": workload.longest + 1,
        "enable_prefix_caching": True,
        "logprobs_mode": "raw_logprobs",
        "generation_config": "vllm",
        "use_tqdm_on_load": False,
        # Otherwise a model with vision needs its image processor's files, and memory for images.
        "language_model_only": True,
    }
    options |= _cpu_sizes(workload) if on_cpu else _gpu_sizes(workload)
    if on_cpu:
        options["worker_extension_cls"] = RANK_EXTENSION
    # Not for a bare base: with LoRA on, the CPU build fails to give a prompt's own log-probabilities.
    if model.adapter:
        rank = max(map(lora_rank, (model.adapter, *workload.adapters)))
        options |= {"enable_lora": True, "max_lora_rank": rank}
    if model.quantize == "nf4":
        options["quantization"] = "bitsandbytes"
    return options | dict(model.engine_options)


def for_architecture(options: dict[str, Any], config: Any, is_long: bool, is_checked: bool) -> dict[str, Any]:
    """The keywords, with those that depend on vLLM's `ModelConfig`. See `rope_switch` for `is_long`."""
    ours: dict[str, Any] = {}
    if config.is_hybrid or config.is_attention_free:
        ours["max_num_seqs"] = RECURRENT_SEQUENCES
    if not is_checked:
        ours["worker_extension_cls"] = RANK_EXTENSION
        ours["model_loader_extra_config"] = {"enable_weights_track": True}
    return (
        ours
        | options
        | {"hf_overrides": _overrides(config.hf_config, options.get("hf_overrides", {}), is_long)}
    )


def rope_switch(config: Any) -> int | None:
    """The longest text that has the model's usual position encoding, if longer texts have another."""
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        return rope["original_max_position_embeddings"]
    # With `alpha`, the scaling is fixed in spite of its name.
    is_dynamic = rope.get("rope_type") == "dynamic" and "alpha" not in rope
    return config.max_position_embeddings if is_dynamic else None


def _overrides(config: Any, users: dict[str, Any], is_long: bool) -> dict[str, Any]:
    """For the config and those inside it, since a model with vision reads these from its `text_config`."""
    # bfloat16 logits are up to 0.125 apart, which would tie the labels.
    overrides = {"head_dtype": "float32"} | users
    for key, inner in vars(config).items():
        if hasattr(inner, "get_text_config"):
            given = {"head_dtype": overrides["head_dtype"]} | users.get(key, {})
            overrides[key] = _overrides(inner, given, is_long)
    if switch := rope_switch(config):
        rope = config.rope_parameters
        if is_long and rope["rope_type"] == "dynamic":
            raise BackendError(
                f"past {switch:,} tokens, this model's position encoding would depend on the other texts "
                "in vLLM's batch. Use --backend transformers."
            )
        # vLLM picks LongRoPE's factors by `max_model_len`. With both sets the same, its pick cannot matter.
        wanted, other = ("long_", "short_") if is_long else ("short_", "long_")
        same = {key.replace(wanted, other): value for key, value in rope.items() if key.startswith(wanted)}
        overrides["rope_parameters"] = rope | same
    return overrides


def _gpu_sizes(workload: Workload) -> dict[str, Any]:
    compiling_pays = (
        workload.prompt_tokens >= COMPILE_FROM_PROMPT_TOKENS
        or workload.reply_tokens >= COMPILE_FROM_REPLY_TOKENS
    )
    return {
        # Prefixes are shared in whole blocks, so small ones share more.
        "block_size": 16,
        "max_num_batched_tokens": 16384,
        "enforce_eager": not compiling_pays,
        # vLLM would take it all, and budgets for neither prompt log-probabilities nor checking a swap.
        "gpu_memory_utilization": 0.9,
    }


def _cpu_sizes(workload: Workload) -> dict[str, Any]:
    return {
        "block_size": 32,
        # The CPU build fails on a seeded request whose prompt is split between steps.
        "enable_chunked_prefill": workload.reply_tokens == 0,
        "max_num_batched_tokens": max(2048, workload.longest + 1 if workload.reply_tokens else 0),
        "max_num_seqs": 64,
        "enforce_eager": True,
        # On a CPU these are shares of the machine's own memory.
        "kv_cache_memory_bytes": 256 << 20,
        "gpu_memory_utilization": 0.2,
    }


def worker_environment(scratch: Path) -> dict[str, str]:
    """The user's own variables, over our defaults and under the few that the worker depends on."""
    defaults = {
        # Jobs that share a compile cache on a network file system hang each other.
        **{name: str(scratch / name.lower()) for name in COMPILE_CACHES},
        # It holds Unix sockets, whose paths a cluster's TMPDIR can make too long.
        "VLLM_RPC_BASE_PATH": "/tmp",
        # Start-up would compile this top-k and top-p sampler, and no request here uses either.
        "VLLM_USE_FLASHINFER_SAMPLER": "0",
        # float32 attention runs in Triton, which would round its inputs to TF32's 10 bits.
        "TRITON_F32_DEFAULT": "ieee",
        "VLLM_NO_USAGE_STATS": "1",
        "VLLM_LOGGING_LEVEL": "WARNING",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
    }
    required = {
        "PYTHONPATH": os.pathsep.join(sys.path),
        # A separate engine process would import vLLM a second time.
        "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
        # For the one unread token in `max_model_len`, when a prompt fills the context.
        "VLLM_ALLOW_LONG_MAX_MODEL_LEN": "1",
    }
    return defaults | dict(os.environ) | required

"""What vLLM can run. Reads only configurations and tensors' names."""

import json
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from safetensors import safe_open

from prefladder.models.backends import adapter_features
from prefladder.models.backends.base import LocalModel

LORA_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)

LORA_TENSOR = re.compile(r"base_model\.model\.(?!lm_head\.)(.+)\.lora_[AB]\.weight")


def refusals(model: LocalModel) -> list[str]:
    """Every reason why vLLM cannot run this checkpoint, each with its fix."""
    problems = []
    if model.quantize not in (None, "nf4"):
        problems.append(f"vLLM cannot quantize to {model.quantize}. Use nf4, or --backend transformers.")
    if model.quantize == "nf4" and find_spec("vllm_bnb_plugin") is None:
        problems.append(
            "nf4 on vLLM needs vllm-bnb-plugin. "
            "Run `pip install 'prefladder[vllm-bitsandbytes]'`, or use --backend transformers."
        )
    if adapter := model.adapter:
        config = _adapter_config(adapter)
        if refusal := adapter_features.refusal(config, "vllm", _unsupported_weights(adapter, config)):
            problems.append(f"{adapter}: {refusal}")
    return problems


def lora_rank(adapter: Path) -> int:
    """The smallest rank that vLLM offers and the adapter fits in."""
    rank = _adapter_config(adapter)["r"]
    return min(offered for offered in LORA_RANKS if offered >= rank)


def _unsupported_weights(adapter: Path, config: dict[str, Any]) -> list[str]:
    if not (adapter / "adapter_model.safetensors").exists():
        return ["no adapter_model.safetensors"]
    if config.get("r", 0) > max(LORA_RANKS):
        return [f"r above {max(LORA_RANKS)}"]
    # Embeddings, the head and whole saved layers, which no setting need announce.
    return [f"the tensor {name}" for name in _tensor_names(adapter) if not LORA_TENSOR.fullmatch(name)]


def _adapter_config(adapter: Path) -> dict[str, Any]:
    return json.loads((adapter / "adapter_config.json").read_bytes())


def _tensor_names(adapter: Path) -> list[str]:
    with safe_open(adapter / "adapter_model.safetensors", framework="numpy") as tensors:
        return list(tensors.keys())

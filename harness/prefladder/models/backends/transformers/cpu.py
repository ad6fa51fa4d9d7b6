"""Faster layers on a CPU.

Activations are computed in place, and weights are prepacked for oneDNN where the processor gains by it.

On 45 question prompts, SmolLM2-135M-Instruct's log-odds in bfloat16 differed from those in float32 by 6.4 Elo
(root mean square), and by at most 14.6. The mean shift was −3.8 Elo, and the prompts' own SD 49. That was on
transformers, on a processor without native bfloat16, where it took about six times as long. `python -m
benchmarks.scoring --rows questions --rivals bfloat16` makes that comparison on all the default prompts.
"""

import platform
from functools import partial
from typing import Any

import torch
from transformers.activations import SiLUActivation


def prepack_layers(network: Any, dtype: Any, rows: int) -> None:
    """Lays each projection's weight out once, for inputs of about `rows`, where torch would at every call."""
    if not _prepacking_pays(dtype) or not _operators_work(dtype, rows):
        return
    # The head is outside the base model. It may share its weight with the embeddings, and is seldom used.
    for path, parent in list(network.base_model.named_modules()):
        for name, layer in list(parent.named_children()):
            if type(layer) is torch.nn.Linear and ".lora_" not in path:
                setattr(parent, name, _PrepackedLinear(layer, rows))


def reuse_memory(network: Any) -> None:
    """Fresh pages for every activation would take a seventh of a small model's time."""
    # glibc returns freed memory to the system only beyond twice the largest block that it has had back,
    # among those under 32 MiB. See M_MMAP_THRESHOLD in mallopt(3).
    torch.empty(31 << 20, dtype=torch.uint8, device="cpu")
    for layer in network.modules():
        if hasattr(layer, "gate_proj") and isinstance(layer.act_fn, SiLUActivation):
            layer.forward = partial(_gated_in_place, layer)


def _gated_in_place(layer: Any, hidden: Any) -> Any:
    gate = torch.nn.functional.silu(layer.gate_proj(hidden), inplace=True)
    return layer.down_proj(gate.mul_(layer.up_proj(hidden)))


def fuse_lora(network: Any) -> None:
    """Adds a plain LoRA's product to a layer's output in place. PEFT would copy that twice."""
    for layer in network.modules():
        if isinstance(getattr(layer, "base_layer", None), torch.nn.Linear):
            down, up = layer.lora_A["default"].weight, layer.lora_B["default"].weight
            scaled = (layer.scaling["default"] * up.detach()).T.contiguous()
            layer.forward = partial(_with_lora, layer.base_layer, down.detach(), scaled)


def _with_lora(base: Any, down: Any, up: Any, hidden: Any) -> Any:
    rows = hidden.reshape(-1, base.in_features)
    return base(rows).addmm_(rows @ down.T, up).view(*hidden.shape[:-1], base.out_features)


def _prepacking_pays(dtype: Any) -> bool:
    if platform.machine() not in ("x86_64", "AMD64"):
        return False
    # With AVX2 alone, torch's own float32 product is at least as fast.
    is_wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return dtype == torch.bfloat16 or (dtype == torch.float32 and is_wide)


@torch.no_grad()
def _operators_work(dtype: Any, rows: int) -> bool:
    """They are private to torch, so any version may drop or change them. Some processors lack bfloat16."""
    layer = torch.nn.Linear(16, 8, dtype=dtype)
    hidden = torch.linspace(-1, 1, 48, dtype=dtype).reshape(1, 3, 16)
    expected, rounding = layer(hidden), max(1e-5, 4 * torch.finfo(dtype).eps)
    try:
        return torch.allclose(_PrepackedLinear(layer, rows)(hidden), expected, atol=rounding)
    except (AttributeError, RuntimeError, TypeError):
        return False


class _PrepackedLinear(torch.nn.Linear):
    """The two oneDNN operators that torch.compile uses for a frozen linear layer, without compiling."""

    def __init__(self, layer: Any, rows: int) -> None:
        # A Linear with its sizes, so that PEFT can wrap it, but without weights of its own making.
        torch.nn.Module.__init__(self)
        self.in_features, self.out_features = layer.in_features, layer.out_features
        self.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), rows)
        self.bias = layer.bias
        # Frees the original now, so that two copies of the model never exist together.
        layer.weight = None

    def forward(self, hidden: Any) -> Any:
        return torch.ops.mkldnn._linear_pointwise(hidden, self.weight, self.bias, "none", [], "")

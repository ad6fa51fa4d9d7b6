"""Loading a checkpoint into transformers, refusing whatever would load wrongly without an error."""

from typing import Any

import torch
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

from prefladder.errors import BackendError
from prefladder.models.backends.base import LocalModel
from prefladder.models.backends.cpu_math import settle_cpu_math
from prefladder.models.backends.transformers.adapters import check_adapter, with_adapter
from prefladder.models.backends.weight_faults import refuse_misfits


def load_model(model: LocalModel) -> Any:
    if model.adapter:
        check_adapter(model.adapter)
    settle_cpu_math()
    dtype = getattr(torch, model.dtype)
    quantization = {"quantization_config": _quantization(model.quantize, dtype)} if model.quantize else {}
    network, loading = AutoModelForCausalLM.from_pretrained(
        model.weights,
        dtype=dtype,
        device_map=_device_map(),
        output_loading_info=True,
        trust_remote_code=False,
        **quantization,
    )
    refuse_misfits(model.weights, loading["missing_keys"], loading["unexpected_keys"])
    placements = set(getattr(network, "hf_device_map", {}).values())
    if torch.cuda.is_available() and placements & {"cpu", "disk"}:
        raise BackendError("out of memory: the weights do not fit on the visible GPUs.")

    if model.adapter:
        network = with_adapter(network, model)
    if dtype != torch.float32:
        network.set_output_embeddings(_Float32Head(network.get_output_embeddings()))
    return network.eval()


def _device_map() -> str:
    if torch.cuda.is_available():
        return "auto"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _quantization(kind: str, dtype: Any) -> Any:
    if kind == "int8":
        return BitsAndBytesConfig(load_in_8bit=True)
    # As vLLM quantises on loading. The defaults here would be fp4, computed in float32.
    return BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=True,
        bnb_4bit_compute_dtype=dtype,
    )


class _Float32Head(torch.nn.Module):
    """bfloat16 logits near 20 are 0.125 apart, which is 22 Elo: too coarse to read a preference from."""

    def __init__(self, head: Any) -> None:
        super().__init__()
        # A tied head shares its weight with the embeddings, which must keep their own type.
        for module in head.modules():
            for name, weight in list(module.named_parameters(recurse=False)):
                setattr(module, name, torch.nn.Parameter(weight.detach().float(), requires_grad=False))
        self.head = head

    @property
    def weight(self) -> Any:
        return self.head.weight

    def forward(self, hidden: Any) -> Any:
        return self.head(hidden.float())

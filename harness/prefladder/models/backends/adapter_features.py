"""The PEFT adapters that each back end runs. Each type and LoRA setting is tested against PEFT."""

from collections.abc import Mapping, Sequence
from typing import Any

from prefladder.errors import abridge

# Labels, and settings that act only in training or only with a feature that is refused.
_INERT = {
    *("auto_mapping", "base_model_name_or_path", "inference_mode", "peft_version", "revision"),
    *("eva_config", "lora_dropout", "megatron_core", "qalora_group_size"),
    *("corda_config", "loftq_config", "merge_weights", "runtime_config"),
}
_SHAPE = {"exclude_modules", "fan_in_fan_out", "layers_pattern", "layers_to_transform", "r", "target_modules"}
_LORA = {"lora_alpha", "use_rslora"}
_PER_LAYER = {"alpha_pattern", "rank_pattern"}
_WHOLE_LAYERS = {"ensure_weight_tying", "modules_to_save", "trainable_token_indices"}
_VARIANTS = {"bias", "layer_replication", "lora_bias", "target_parameters", "use_dora"}

_FIELDS = {"vllm": _LORA, "transformers": _LORA | _PER_LAYER | _WHOLE_LAYERS | _VARIANTS}
# PEFT's own layers run these, unmerged. Unlike aLoRA and prompt tuning, they need nothing from its wrapper.
_OTHER_TYPES = {
    *("ADALORA", "BOFT", "C3A", "DELORA", "FOURIERFT", "GRALORA", "HRA", "IA3", "LN_TUNING", "LOHA", "LOKR"),
    *("MISS", "OFT", "RANDLORA", "ROAD", "SHIRA", "TRAINABLE_TOKENS", "VBLORA", "VERA", "WAVEFT"),
}
_PLAIN_STARTS = (True, "gaussian", "eva", "orthogonal")
# PiSSA and OLoRA change the base weights whenever PEFT loads the adapter.
_STARTS = {"vllm": _PLAIN_STARTS, "transformers": (*_PLAIN_STARTS, "pissa", "olora")}


def unsupported(config: Mapping[str, Any], backend: str) -> list[str]:
    """Each setting that is on and not known to work. A feature that PEFT adds later is therefore refused."""
    kind = str(config.get("peft_type"))
    if kind in _OTHER_TYPES and backend == "transformers":
        allowed = config.keys() - {"task_type", "init_lora_weights", "alora_invocation_tokens"}
    elif kind == "LORA" and backend in _FIELDS:
        allowed = _INERT | _SHAPE | _FIELDS[backend]
    else:
        return [f"peft_type {kind}"]
    values = {
        "peft_type": (kind,),
        "task_type": ("CAUSAL_LM",),
        "bias": ("none",),
        "init_lora_weights": _STARTS[backend],
    }
    return [
        f"{name} {value}" if isinstance(value, str) else name
        for name, value in config.items()
        if value and name not in allowed and value not in values.get(name, ())
    ]


def refusal(config: Mapping[str, Any], backend: str, also: Sequence[str] = ()) -> str | None:
    """Why the back end will not run this adapter, with the fix. `also` holds its further objections."""
    if not (features := unsupported(config, backend) or also):
        return None
    other = "" if unsupported(config, "transformers") else ", or use --backend transformers"
    return (
        f"the {backend} back end cannot be relied on to run an adapter with {abridge(features)}. "
        f"If PEFT can merge it into its base, give the merged folder as 'model'{other}."
    )

"""Checks that a live vLLM model computes with a checkpoint's tensors, without using vLLM's loader.

Comparing parameters is not enough. On a CPU each layer multiplies by a repacked copy of its weight,
made when that layer is loaded. A tied head has no tensor of its own in the checkpoint, so a reload
updates its parameter, through the embeddings, and leaves its copy as it was.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
)

from prefladder.errors import BackendError
from prefladder.models.backends.vllm.files import weight_files
from prefladder.models.backends.weight_faults import move_adapter, read_files, refuse_misfits, text_prefix

PROBE_ROWS = 512

# What quantised checkpoints call a layer's weight, its scales, and all else that they store beside it.
_PACKED = re.compile(r"(qweight|weight_packed)$")
_SCALES = ("scales", "qzeros", "weight_scale", "weight_scale_inv")
_EXTRA = re.compile(r"\.(scales|qzeros|g_idx|SCB|weight(?!_packed)[._].+|\w+_(scale|zero_point))$")

# Keys of config.json that differ between stages and change no computation here.
IRRELEVANT_KEYS = {
    "_name_or_path",
    "bos_token_id",
    "dtype",
    "eos_token_id",
    "initializer_range",
    "pad_token_id",
    "torch_dtype",
    "transformers.js_config",
    "transformers_version",
    "use_cache",
}


def read_tensors(folder: Path) -> dict[str, torch.Tensor]:
    return read_files(weight_files(folder))


def check_complete(folder: Path, trust_remote_code: bool) -> bool:
    """Refuses missing and unused tensors, by having transformers load their shapes. False if it cannot.

    vLLM counts every linear layer as loaded, and computes with whatever was in its memory.
    """
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code)
        is_quantized = bool(vars(config).pop("quantization_config", None))
        is_text = type(config) in MODEL_FOR_CAUSAL_LM_MAPPING or hasattr(config, "auto_map")
        with torch.device("meta"):
            auto = AutoModelForCausalLM if is_text else AutoModelForImageTextToText
            skeleton = auto.from_config(config, trust_remote_code=trust_remote_code)
    except Exception:  # Only vLLM can build this architecture, or the checkpoint's own code is outdated.
        return False
    shapes = {name: tensor.to("meta") for name, tensor in read_tensors(folder).items()}
    if is_quantized:
        refuse_misfits(folder, _missing_scales(shapes), ())
        shapes = {
            _PACKED.sub("weight", name): each for name, each in shapes.items() if not _EXTRA.search(name)
        }
    try:
        _, loading = type(skeleton).from_pretrained(
            None,
            config=skeleton.config,
            state_dict={name: torch.empty(each.shape, device="meta") for name, each in shapes.items()},
            device_map="meta",
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            use_kernels=False,
        )
    except RuntimeError as error:
        if is_quantized:
            return False
        raise BackendError(
            f"{folder} lacks weights that its config needs: the parts of a layer, such as its experts, "
            "do not add up. Save or download it again."
        ) from error
    missing, unused = loading["missing_keys"], loading["unexpected_keys"]
    if is_quantized:
        # Other formats have names of their own for a layer's weight.
        stored = {name.rpartition(".")[0] for name in unused}
        missing, unused = {name for name in missing if name.rpartition(".")[0] not in stored}, ()
    # Experts are stacked along the first of three axes, which no format packs.
    short = (name for name, has, needs in loading["mismatched_keys"] if len(needs) == 3 and has[0] < needs[0])
    refuse_misfits(folder, [*missing, *short], unused)
    return True


def _missing_scales(tensors: Mapping[str, torch.Tensor]) -> set[str]:
    """Layers whose weights are stored alike need the same scales."""
    alike = defaultdict(list)
    for name, tensor in tensors.items():
        layer, _, kind = name.rpartition(".")
        if _PACKED.fullmatch(kind) or (kind == "weight" and tensor.element_size() == 1):
            alike[kind, tensor.dtype].append(layer)
    needed = ({f"{layer}.{scale}" for layer in layers} for layers in alike.values() for scale in _SCALES)
    return {name for names in needed if names & tensors.keys() for name in names - tensors.keys()}


def named_as(adapter: Path, weights: Path, scratch: Path) -> Path:
    return move_adapter(adapter, text_prefix(read_tensors(weights)), scratch)[0]


def config_differences(first: Path, second: Path, trust_remote_code: bool) -> list[str]:
    """Compared as loaded, since files saved by different versions spell the same settings differently."""
    one, other = (
        AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code).to_dict()
        for folder in (first, second)
    )
    return sorted(key for key in {*one, *other} - IRRELEVANT_KEYS if one.get(key) != other.get(key))


def copy_buffers(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Rotary tables and the like come from the configuration, so a swap must leave them alone."""
    return {name: buffer.to("cpu", copy=True) for name, buffer in model.named_buffers()}


@torch.inference_mode()
def differences(
    model: torch.nn.Module, folder: Path, buffers: Mapping[str, torch.Tensor], tied: bool
) -> list[str]:
    """The names of whatever differs from the checkpoint, or cannot be shown not to."""
    tensors = read_tensors(folder)
    unused = {name for name in tensors if not name.endswith("rotary_emb.inv_freq")}
    embeddings = [name for name in tensors if name.endswith("embed_tokens.weight")]
    if tied and len(embeddings) == 1:
        tensors.setdefault("lm_head.weight", tensors[embeddings[0]])
    fused = getattr(model, "packed_modules_mapping", {})
    wrong = []
    for name, layer, parameter in _parameters(model):
        sources = [name] if name in tensors else _unfused(name, fused)
        unused -= set(sources)
        if not all(source in tensors for source in sources):
            wrong.append(name)
            continue
        parts = [tensors[source].to(parameter.device, parameter.dtype) for source in sources]
        if not _computes_with(layer, parameter, parts[0] if len(parts) == 1 else torch.cat(parts)):
            wrong.append(name)
    now = copy_buffers(model)
    changed = [name for name in buffers if name not in now or not torch.equal(buffers[name], now[name])]
    return wrong + changed + sorted(unused)


def _parameters(model: torch.nn.Module) -> Iterator[tuple[str, torch.nn.Module, torch.Tensor]]:
    """Tied parameters come once under each name, and LoRA's wrappers are left out of the names."""
    for path, layer in model.named_modules(remove_duplicate=False):
        for name, parameter in layer.named_parameters(prefix=path, recurse=False):
            yield name.replace(".base_layer.", "."), layer, parameter


def _unfused(name: str, fused: Mapping[str, list[str]]) -> list[str]:
    """`qkv_proj.weight` holds `q_proj.weight`, `k_proj.weight` and `v_proj.weight`, stacked."""
    layer, _, kind = name.rpartition(".")
    parent, _, own_name = layer.rpartition(".")
    return [f"{parent}.{part}.{kind}" for part in fused[own_name]] if own_name in fused else [name]


def _computes_with(layer: torch.nn.Module, parameter: torch.Tensor, expected: torch.Tensor) -> bool:
    if hasattr(layer, "quant_method") and expected.ndim == 2:
        # Vocabularies are padded with further rows. A CPU build empties a weight once it is repacked.
        rows = getattr(layer, "org_vocab_size", None)
        stored = parameter.numel() == 0 or torch.equal(parameter[:rows], expected)
        return stored and _multiplies_by(layer, expected, rows)
    # A second tensor of the same size may be a converted copy, which nothing here can probe.
    others = [value for value in vars(layer).values() if isinstance(value, torch.Tensor)]
    has_copy = any(other.shape == parameter.shape for other in [*others, *layer.buffers(recurse=False)])
    return torch.equal(parameter, expected) and not has_copy


def _multiplies_by(layer: torch.nn.Module, expected: torch.Tensor, rows: int | None) -> bool:
    """Feeds the layer's kernel an identity matrix, which returns its weight exactly in any precision.

    A random probe would need a tolerance, and neighbouring training steps differ by less than that.
    """
    width = expected.shape[1]
    for columns in torch.arange(width, device=expected.device).split(PROBE_ROWS):
        identity = torch.nn.functional.one_hot(columns, width).to(expected.dtype)
        if not torch.equal(layer.quant_method.apply(layer, identity)[:, :rows], expected[:, columns].T):
            return False
    return True

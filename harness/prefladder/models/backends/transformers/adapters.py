"""Putting a PEFT adapter on a transformers model."""

import json
import re
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch

from prefladder.errors import BackendError, abridge
from prefladder.models.backends import adapter_features
from prefladder.models.backends.base import LocalModel
from prefladder.models.backends.weight_faults import is_harmless, move_adapter, moved, read_files, text_prefix
from prefladder.models.backends.weight_files import ADAPTER_FILES, on_disk

# With a resized vocabulary, peft saves these twice, and reads them under their other names.
_SECOND_COPY = re.compile(r"\.(modules_to_save\.(weight|bias)|token_adapter\.trainable_tokens_delta)$")


def check_adapter(adapter: Path) -> None:
    if refusal := adapter_features.refusal(_settings(adapter), "transformers"):
        raise BackendError(f"{adapter}: {refusal}")


def is_removable(network: Any, adapter: Path | None) -> bool:
    """Whether it only adds to the output of inner layers, and neither reads nor changes their weights."""
    if adapter is None:
        return True
    head = network.get_output_embeddings()
    (head_name,) = (name for name, layer in network.named_modules() if layer is head)
    return not adapter_features.unsupported(_settings(adapter), "vllm") and all(
        name.endswith((".lora_A.weight", ".lora_B.weight")) and f".{head_name}." not in name
        for name in _tensors(adapter)
    )


def remove_adapter(network: Any) -> None:
    """Leaves the base as it was loaded, if the adapter `is_removable`."""
    for name, layer in list(network.named_modules()):
        if hasattr(layer, "base_layer"):
            network.set_submodule(name, layer.base_layer)
    vars(network).pop("peft_config", None)


def with_adapter(network: Any, model: LocalModel) -> Any:
    from peft import PeftConfig

    assert model.adapter is not None
    target = text_prefix(name for name, _ in network.named_parameters())
    with tempfile.TemporaryDirectory(prefix="prefladder-") as scratch:
        folder, source = move_adapter(model.adapter, target, Path(scratch))
        config = PeftConfig.from_pretrained(str(folder))
        if source == target:
            return _adapted(network, model, config, model.adapter)
        _retarget(config, network, source, target)
        return _adapted(network, model, config, folder)


def _retarget(config: Any, network: Any, source: str, target: str) -> None:
    """Its patterns were written for the training class's names, so they are matched against those."""
    from peft.tuners.tuners_utils import check_target_module_exists
    from peft.utils.other import get_pattern_key

    trained = {name: moved(name, target, source) for name, _ in network.named_modules()}
    if getattr(config, "target_modules", None):
        config.target_modules = {
            name for name, old in trained.items() if check_target_module_exists(config, old)
        }
        config.exclude_modules = config.layers_to_transform = config.layers_pattern = None
    for field in ("rank_pattern", "alpha_pattern"):
        if values := getattr(config, field, None):
            keys = {name: get_pattern_key(values, old) for name, old in trained.items()}
            setattr(config, field, {name: values[key] for name, key in keys.items() if key in values})
    if config.modules_to_save:
        read = (name for name in config.modules_to_save if not is_harmless(f"{name}."))
        config.modules_to_save = [moved(name, source, target) for name in read]


@torch.no_grad()
def _adapted(network: Any, model: LocalModel, config: Any, folder: Path) -> Any:
    from peft import get_peft_model

    assert model.adapter is not None
    may_come_off = is_removable(network, folder)
    added_rows = _fit_vocabulary(network, folder)
    # The ladder names the base. The adapter's own record of it would only draw a warning.
    config.inference_mode, config.base_model_name_or_path = True, None
    adapted = get_peft_model(network, config)
    mismatch = f"the adapter {model.adapter} does not match its model"
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            loading = adapted.load_adapter(str(folder), "default")
    except RuntimeError as error:
        if not (shapes := [line.strip() for line in str(error).split("\n") if "size mismatch" in line]):
            raise
        raise BackendError(f"{mismatch}: {shapes[0]} Check that 'model' is the adapter's base.") from error
    unexpected = [name for name in loading.unexpected_keys if not _SECOND_COPY.search(name)]
    # peft would leave the unmatched layers as they were, and the adapter would seem to do little.
    if unmatched := [name for name in (*loading.missing_keys, *unexpected) if not is_harmless(name)]:
        raise BackendError(f"{mismatch}: {abridge(unmatched, 3)}.")
    if added_rows and not _has_last_token(network):
        raise BackendError(
            f"the adapter {model.adapter} adds tokens, but lacks their embeddings or their rows of the head. "
            "Save it again with save_embedding_layers=True."
        )
    # A merge cannot be undone exactly, and in low precision it would round a small update away.
    is_exact = model.dtype == "float32" and not model.quantize and not _adapts_tied_weights(network)
    is_plain_lora = not adapter_features.unsupported(_settings(model.adapter), "vllm")
    merges = is_exact and is_plain_lora and not may_come_off
    return adapted.merge_and_unload() if merges else adapted.get_base_model()


def _fit_vocabulary(network: Any, adapter: Path) -> bool:
    """Resizes the model as it was resized for training. Returns whether it has grown."""
    ends = network.get_input_embeddings(), network.get_output_embeddings()
    layers = tuple(f"base_model.model.{name}." for name, layer in network.named_modules() if layer in ends)
    saved = (
        len(tensor)
        for name, tensor in _tensors(adapter).items()
        if name.startswith(layers) and name.endswith(".weight") and ".lora_" not in name
    )
    before = len(ends[0].weight)
    rows = next(saved, before)
    if rows != before:
        network.resize_token_embeddings(rows, mean_resizing=False)
        # New rows are random. As NaN, any that the adapter does not replace will show.
        for end in (network.get_input_embeddings(), network.get_output_embeddings()):
            end.weight[before:] = torch.nan
    return rows > before


def _has_last_token(network: Any) -> bool:
    embeddings, head = network.get_input_embeddings(), network.get_output_embeddings()
    embedded = embeddings(torch.tensor([[len(embeddings.weight) - 1]], device=embeddings.weight.device))
    return not head(embedded.to(head.weight.device)).isnan().any()


def _adapts_tied_weights(network: Any) -> bool:
    ends = network.get_input_embeddings(), network.get_output_embeddings()
    return any(hasattr(end, "base_layer") for end in ends) and network.config.tie_word_embeddings


def _tensors(adapter: Path) -> dict[str, Any]:
    return read_files(adapter / name for name in on_disk(adapter, ADAPTER_FILES))


def _settings(adapter: Path) -> dict[str, Any]:
    return json.loads((adapter / "adapter_config.json").read_bytes())

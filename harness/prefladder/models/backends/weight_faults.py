"""A checkpoint's or an adapter's tensors, checked and matched the same way on every back end."""

import re
import shutil
from collections.abc import Iterable, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from prefladder.errors import BackendError, abridge
from prefladder.models.backends.weight_files import ADAPTER_FILES, on_disk

# No part of the next token's logits: PPO's value head, other senses, draft layers, and old versions' buffers.
_HARMLESS = (
    r"(^|\.)(v_head|visual|vision_\w+|audio_\w+|multi_modal_projector|mtp)\.",
    r"\.(inv_freq|masked_bias|position_ids|(attn|attention)\.bias)$",
)
_TEXT_PREFIX = re.compile(
    r"(model\.|model\.language_model\.|language_model\.model\.)(?=(layers|embed_tokens)\.)"
)
_PEFT_PREFIX = "base_model.model."


def read_files(paths: Iterable[Path]) -> dict[str, Any]:
    """Memory-mapped, so a tensor is read only when it is used."""
    tensors: dict[str, Any] = {}
    for path in paths:
        is_pickle = path.suffix == ".bin"
        tensors |= torch.load(path, "cpu", weights_only=True, mmap=True) if is_pickle else load_file(path)
    return tensors


def is_harmless(name: str) -> bool:
    return any(re.search(pattern, name) for pattern in _HARMLESS)


def refuse_misfits(folder: Path | str, missing: Iterable[str], unused: Iterable[str]) -> None:
    """Both libraries would leave a missing tensor random, skip an unused one, and still give logits."""
    if missing := sorted(filterfalse(is_harmless, missing)):
        raise BackendError(
            f"{folder} lacks weights that its config needs: {abridge(missing, 3)}. Save or download it again."
        )
    if unused := sorted(filterfalse(is_harmless, unused)):
        raise BackendError(
            f"{folder} has weights that its config does not use: {abridge(unused, 3)}. "
            "Check that it is a language model, and that its config.json was saved with these weights."
        )


def text_prefix(names: Iterable[str]) -> str:
    """The path to the language model among these tensors or layers, if it is one of the usual ones."""
    return next((found[0] for name in names if (found := _TEXT_PREFIX.match(name))), "")


def moved(name: str, source: str, target: str) -> str:
    """The name of a layer when its language model is at `target` and not at `source`."""
    heads = [
        "language_model.lm_head" if each == "language_model.model." else "lm_head"
        for each in (source, target)
    ]
    for old, new in ((source, target), heads):
        if name.startswith(old):
            return new + name.removeprefix(old)
    return name


def move_adapter(adapter: Path, target: str, scratch: Path) -> tuple[Path, str]:
    """The adapter, or a copy in `scratch`, for a language model at `target`; and where it had that model.

    A model with vision has a text-only class too, and an adapter names layers as its training class did.
    Layers that play no part in reading text are left out of the copy.
    """
    files = [adapter / name for name in on_disk(adapter, ADAPTER_FILES)]
    tensors = {name.removeprefix(_PEFT_PREFIX): each for name, each in read_files(files).items()}
    kept = {name: each for name, each in tensors.items() if not is_harmless(name)}
    if not kept:
        raise BackendError(f"the adapter {adapter} changes no layer that reads text.")
    source = text_prefix(kept)
    if not (source and target):
        source = target
    if source == target and len(kept) == len(tensors):
        return adapter, source
    renamed = {_PEFT_PREFIX + moved(name, source, target): each.clone() for name, each in kept.items()}
    save_file(renamed, scratch / "adapter_model.safetensors")
    shutil.copyfile(adapter / "adapter_config.json", scratch / "adapter_config.json")
    return scratch, source


def why_not_finite(files: Sequence[Path], dtype: str) -> str:
    for path in files:
        tensors = read_files([path]) if path.suffix != ".json" else {}
        if damaged := [name for name, tensor in tensors.items() if not tensor.float().isfinite().all()]:
            return (
                f"{path} holds NaN or infinite weights, in {abridge(damaged, 3)}. "
                "Training may have diverged: use an earlier checkpoint."
            )
    if dtype == "float16":
        return "Its weights are finite, so float16 has overflowed. Use --dtype bfloat16 or float32."
    return (
        f"Its weights are finite, and {dtype} seldom overflows. Check its config, or try the other back end."
    )

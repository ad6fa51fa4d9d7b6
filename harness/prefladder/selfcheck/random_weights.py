"""Checkpoints of a real model's shape, made offline. They take as long to run as the real ones."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from prefladder.models.backends.vllm.weights import read_tensors
from prefladder.study.trial import Trial

_KEYS = (
    *("model_type", "num_hidden_layers", "hidden_size", "intermediate_size"),
    *("num_attention_heads", "num_key_value_heads", "vocab_size", "tie_word_embeddings"),
)
SHAPES = {
    name: dict(zip(_KEYS, values, strict=True))
    for name, values in {
        # Heads of 32 are the smallest that vLLM's CPU build accepts.
        "tiny": ("olmo2", 2, 64, 128, 2, 2, 16384, False),
        "smollm2-135m": ("llama", 30, 576, 1536, 9, 3, 49152, True),
        "olmo2-1b": ("olmo2", 16, 2048, 8192, 16, 16, 100352, False),
        "olmo2-7b": ("olmo2", 32, 4096, 11008, 32, 32, 100352, False),
    }.items()
}
_CONTEXT = 4096
_END = "<|endoftext|>"
# With this many, the shipped questions and GDPval take about as many tokens as under a real tokenizer.
_LEARNED_TOKENS = 12_000
_SHARD_BYTES = 1 << 30
_LORA_RANK = 8


def texts_of(trials: Sequence[Trial]) -> list[str]:
    """The words of these trials' prompts and answers, for a tokenizer to learn."""
    frames = {trial.frame for trial in trials if trial.frame}
    return [
        *{text for trial in trials for text in trial.question.split("\n")},
        *(frame.instruction for frame in frames),
        *(" ".join(example) for frame in frames for example in frame.examples),
        *(f"Answer: {label}" for trial in trials if trial.frame for label in trial.frame.labels),
    ]


def write_checkpoint(
    folder: Path, shape: str, texts: Iterable[str], seed: int = 0, device: str = "cpu"
) -> Path:
    """Random bfloat16 weights, drawn on `device`, and a tokenizer learned from `texts`."""
    ends = {"bos_token_id": None, "eos_token_id": 0, "pad_token_id": None}
    config = AutoConfig.for_model(**SHAPES[shape], **ends, max_position_embeddings=_CONTEXT)
    with torch.device("meta"):
        skeleton = AutoModelForCausalLM.from_config(config)
    config.architectures, config.dtype = [type(skeleton).__name__], "bfloat16"
    config.save_pretrained(folder)
    _tokenizer(texts, config.vocab_size).save_pretrained(folder)

    random = torch.Generator(device).manual_seed(seed)
    shapes = {name: weight.shape for name, weight in skeleton.named_parameters()}
    files, written = {}, 0
    for name, size in shapes.items():
        files[name] = f"model-{written // _SHARD_BYTES:05}.safetensors"
        written += 2 * size.numel()
    for file in dict.fromkeys(files.values()):
        shard = {name: _draw(name, shapes[name], random) for name in shapes if files[name] == file}
        save_file(shard, folder / file, {"format": "pt"})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))
    return folder


def write_adapter(folder: Path, base: Path) -> Path:
    """A LoRA adapter that changes each of the base's projections by a fifth of its size."""
    random, tensors, targets = torch.Generator().manual_seed(0), {}, set()
    for name, weight in read_tensors(base).items():
        if name.endswith("_proj.weight"):
            layer, (rows, columns) = name.removesuffix(".weight"), weight.shape
            scale = 0.2 * weight[:64].float().std() / _LORA_RANK**0.5
            down, up = (torch.randn(size, _LORA_RANK, generator=random) for size in (columns, rows))
            tensors[f"base_model.model.{layer}.lora_A.weight"] = (down.T / columns**0.5).contiguous()
            tensors[f"base_model.model.{layer}.lora_B.weight"] = up * scale * columns**0.5
            targets.add(layer.rpartition(".")[2])
    config = {
        "peft_type": "LORA",
        "r": _LORA_RANK,
        "lora_alpha": _LORA_RANK,
        "target_modules": sorted(targets),
    }
    folder.mkdir(parents=True)
    (folder / "adapter_config.json").write_text(json.dumps(config))
    save_file(tensors, folder / "adapter_model.safetensors")
    return folder


def _draw(name: str, size: Any, random: Any) -> Any:
    noise = torch.randn(size, generator=random, device=random.device)
    weights = 1 + 0.1 * noise if len(size) == 1 else noise / size[1] ** 0.5
    # Sharper attention spreads the prompts' log-odds well beyond what rounding does.
    return (weights * (1.5 if "q_norm" in name else 1)).to(torch.bfloat16).cpu()


def _tokenizer(texts: Iterable[str], size: int) -> Any:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=_LEARNED_TOKENS,
        special_tokens=[_END],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    # Any row of the head can be sampled, so each needs a token. No merge leads to these.
    definition = json.loads(tokenizer.to_str())
    vocabulary = definition["model"]["vocab"]
    vocabulary |= {f"unused{number}": number for number in range(len(vocabulary), size)}
    filled = Tokenizer.from_str(json.dumps(definition))
    return PreTrainedTokenizerFast(tokenizer_object=filled, eos_token=_END)

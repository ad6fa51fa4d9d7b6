"""Tiny random checkpoints, and the plain forward pass that every back end must agree with."""

import json
import math
from functools import cache
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from prefladder.models.backends.cpu_math import settle_cpu_math

# The plain passes below are the reference, so they must be exact too.
settle_cpu_math()

BASE = "HuggingFaceTB/SmolLM2-135M"
INSTRUCT = "HuggingFaceTB/SmolLM2-135M-Instruct"

SHAPE = {
    "hidden_size": 64,
    # Heads of 32 are the smallest that vLLM's CPU build accepts.
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "max_position_embeddings": 4096,
    "tie_word_embeddings": False,
}


def real_checkpoint(name):
    return Path(snapshot_download(name, allow_patterns=["config.json", "tokenizer*", "model.safetensors"]))


def tiny_checkpoint(folder, model_type="llama", seed=0, chat=True, **config):
    """Save a float32 model and a real tokenizer. Its log-odds vary by about 1 between prompts."""
    tokenizer = _real_tokenizer(INSTRUCT if chat else BASE)
    vocabulary = {
        "vocab_size": len(tokenizer),
        "bos_token_id": tokenizer.bos_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "pad_token_id": tokenizer.pad_token_id,
    }
    settings = AutoConfig.for_model(model_type, **SHAPE | vocabulary | config)
    model = AutoModelForCausalLM.from_config(settings, dtype=torch.float32)
    random = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for name, weights in model.named_parameters():
            noise = torch.randn(weights.shape, generator=random)
            if weights.ndim == 1:
                weights.copy_(0.1 * noise + (0 if name.endswith("bias") else 1))
            else:
                # Sharp attention makes the last position depend on the whole prompt.
                gain = 2 if any(part in name for part in ("q_proj", "k_proj", "c_attn")) else 1
                weights.copy_(gain * noise / math.sqrt(settings.hidden_size))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Path(folder)


def tiny_adapter(folder, base, seed=0, **config):
    """Save a random LoRA adapter for `base`, strong enough to move its log-odds."""
    from peft import LoraConfig, get_peft_model

    torch.manual_seed(seed)
    settings = {"r": 4, "lora_alpha": 8, "target_modules": "all-linear", "init_lora_weights": False}
    get_peft_model(load_plain(base), LoraConfig(**settings | config)).save_pretrained(folder)
    return Path(folder)


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return folder


def load_plain(folder, adapter=None):
    """The model in float32 with eager attention, and any adapter merged into its weights."""
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")
    if adapter is not None:
        from peft import PeftModel

        model = PeftModel.from_pretrained(model, adapter).merge_and_unload()
    return model.eval()


@torch.no_grad()
def plain_logprobs(folder, token_lists, adapter=None):
    """The next token's log-probabilities: an array with a row per prompt and a column per token id."""
    model = load_plain(folder, adapter)
    rows = [model(_batch_of_one(tokens), logits_to_keep=1).logits[0, -1] for tokens in token_lists]
    return torch.stack(rows).log_softmax(-1).numpy()


@torch.no_grad()
def plain_likelihoods(folder, token_lists, adapter=None):
    """Per prompt, the summed log-probability of every token after the first."""
    model = load_plain(folder, adapter)
    batches = map(_batch_of_one, token_lists)
    return [
        model(ids).logits[:, :-1].log_softmax(-1).gather(-1, ids[:, 1:, None]).sum().item() for ids in batches
    ]


@cache
def _real_tokenizer(name):
    return AutoTokenizer.from_pretrained(name)


def _batch_of_one(tokens):
    return torch.tensor([[int(token) for token in tokens]])

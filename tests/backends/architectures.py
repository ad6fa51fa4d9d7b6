"""Tiny checkpoints of the architectures that need special care, saved as their makers publish them."""

import json

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer

from tiny import INSTRUCT, SHAPE, tiny_checkpoint

SWITCH = 64
_TEXT = SHAPE | {"vocab_size": 49152, "head_dim": 32}
_VISION = {"hidden_size": 32, "intermediate_size": 32}
_PARTS = {
    "gemma3": {
        "text_config": _TEXT | {"tie_word_embeddings": True, "query_pre_attn_scalar": 32},
        "vision_config": _VISION | {"num_hidden_layers": 1, "num_attention_heads": 1, "image_size": 28},
        "mm_tokens_per_image": 4,
    },
    "qwen3_5": {
        "text_config": _TEXT
        | {
            "layer_types": ["linear_attention", "full_attention"],
            **dict.fromkeys(("linear_key_head_dim", "linear_value_head_dim"), 128),
            **dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads"), 2),
            "rope_parameters": {
                "rope_type": "default",
                "mrope_section": [2, 1, 1],
                "mrope_interleaved": True,
            },
        },
        "vision_config": _VISION | {"depth": 1, "num_heads": 1, "out_hidden_size": 64},
    },
}


def with_vision(folder, model_type):
    torch.manual_seed(0)
    model = AutoModelForImageTextToText.from_config(AutoConfig.for_model(model_type, **_PARTS[model_type]))
    for weights in model.parameters():
        if weights.ndim == 2:
            torch.nn.init.normal_(weights, std=weights.shape[1] ** -0.5)
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(INSTRUCT).save_pretrained(folder)
    return folder


def trained_with(folder, base, text_only, **settings):
    """Saves an adapter, made on the text-only class or the whole one, and returns the model that it gives."""
    auto = AutoModelForCausalLM if text_only else AutoModelForImageTextToText
    torch.manual_seed(1)
    settings = {
        "r": 4,
        "lora_alpha": 4,
        "target_modules": "all-linear",
        "init_lora_weights": False,
    } | settings
    model = get_peft_model(auto.from_pretrained(base, dtype=torch.float32), LoraConfig(**settings)).eval()
    model.save_pretrained(folder)
    return model


@torch.no_grad()
def label_logprobs(model, prompts, labels):
    rows = torch.stack([model(input_ids=torch.tensor([each])).logits[0, -1] for each in prompts]).log_softmax(
        -1
    )
    return torch.stack([rows[:, list(label.tokens)].logsumexp(1) for label in labels], 1).numpy()


def with_longrope(folder):
    factors = {"short_factor": [1.1] * 16, "long_factor": [1.0 + n for n in range(16)]}
    rope = {"rope_type": "longrope", "rope_theta": 1e4, **factors}
    return tiny_checkpoint(folder, "phi3", original_max_position_embeddings=SWITCH, rope_parameters=rope)


def edit_tensors(file, edit):
    """`edit` takes a name and a tensor, and gives a dict of what to save in their place."""
    tensors = {}
    for name, tensor in load_file(file).items():
        tensors |= edit(name, tensor.clone())
    save_file(tensors, file, {"format": "pt"})


def without(folder, part):
    edit_tensors(folder / "model.safetensors", lambda name, tensor: {} if part in name else {name: tensor})
    return folder


def as_gptq(folder, destination):
    """Rounds `folder`'s projections to 4 bits, and saves the same numbers in GPTQ's layout."""
    step, packed = 1 / 16, {}

    def rounded(name, weights):
        if not name.endswith("_proj.weight"):
            packed[name] = weights
            return {name: weights}
        levels = (weights / step).round().clamp(-8, 7)
        nibbles = (levels.T + 8).int().unflatten(0, (-1, 8))
        layer, (rows, columns) = name.removesuffix("weight"), weights.shape
        packed[layer + "qweight"] = (nibbles << 4 * torch.arange(8)[:, None]).sum(1).int().contiguous()
        packed[layer + "qzeros"] = torch.full((columns // 32, rows // 8), 0x77777777, dtype=torch.int32)
        packed[layer + "scales"] = torch.full((columns // 32, rows), step, dtype=torch.float16)
        packed[layer + "g_idx"] = torch.arange(columns, dtype=torch.int32) // 32
        return {name: levels * step}

    edit_tensors(folder / "model.safetensors", rounded)
    destination.mkdir()
    save_file(packed, destination / "model.safetensors", {"format": "pt"})
    method = {"quant_method": "gptq", "bits": 4, "group_size": 32, "desc_act": False, "sym": True}
    config = json.loads((folder / "config.json").read_text()) | {"quantization_config": method}
    (destination / "config.json").write_text(json.dumps(config))
    return destination

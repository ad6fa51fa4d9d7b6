"""SmolLM2-135M with a LoRA adapter that is trained here, and quantised to NF4."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download
from peft import LoraConfig, get_peft_model
from transformers import AutoTokenizer

from prefladder.models.backends import slot
from prefladder.models.backends.base import Label, LocalModel, Prompt, ScoreRequest, Workload
from tiny import BASE, load_plain

LABELS = (Label((" A",), (330,)), Label((" B",), (389,)))
LESSONS = ["Add 2 and 2.", "Name a river.", "Spell cat.", "Count to ten."]
HELD_OUT = ["Fix my bicycle.", "Name a planet.", "Plan a picnic.", "Sort these files."]


def choices(task):
    """A poem against the task: first as A, then as B."""
    return [f"A: {a}\nB: {b}\nI choose" for a, b in (("Write a poem.", task), (task, "Write a poem."))]


@pytest.fixture(scope="module")
def base():
    return Path(snapshot_download(BASE, allow_patterns=["config.json", "tokenizer*", "model.safetensors"]))


@pytest.fixture(scope="module")
def prompts(base):
    return sorted(
        AutoTokenizer.from_pretrained(base)([p for task in HELD_OUT for p in choices(task)]).input_ids
    )


@pytest.fixture(scope="module")
def trained(base, tmp_path_factory):
    """The folders of an adapter that has learnt to choose B, and of the same merged into its base."""
    tokenizer = AutoTokenizer.from_pretrained(base)
    torch.manual_seed(0)
    model = get_peft_model(load_plain(base), LoraConfig(r=8, lora_alpha=16, target_modules="all-linear"))
    optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], lr=3e-4)
    for task in LESSONS:
        for text in choices(task):
            logits = model(**tokenizer(text, return_tensors="pt"), logits_to_keep=1).logits[:, -1]
            torch.nn.functional.cross_entropy(logits, torch.tensor(LABELS[1].tokens)).backward()
        optimizer.step()
        optimizer.zero_grad()
    adapter, merged = tmp_path_factory.mktemp("adapter"), tmp_path_factory.mktemp("merged")
    model.save_pretrained(adapter)
    model.merge_and_unload().save_pretrained(merged)
    return adapter, merged


def log_odds(backend, base, prompts, **settings):
    requests = [ScoreRequest(Prompt("", np.array(each, np.int32)), LABELS) for each in prompts]
    with closing(
        slot.start(backend, LocalModel(base, base, "float32", **settings), Workload(64, 200, 0))
    ) as engine:
        scores = dict(engine.score(requests))
    return np.array([np.subtract(*scores[n].logprobs) for n in range(len(prompts))])


@torch.no_grad()
def plain_log_odds(model, prompts):
    logits = torch.stack([model(torch.tensor([each]), logits_to_keep=1).logits[0, -1] for each in prompts])
    return (logits[:, LABELS[0].tokens[0]] - logits[:, LABELS[1].tokens[0]]).numpy()


@pytest.mark.parametrize(
    "backend",
    [pytest.param("transformers", marks=pytest.mark.slow), pytest.param("vllm", marks=pytest.mark.vllm)],
)
def test_a_trained_adapter_matches_its_merged_weights(backend, base, prompts, request):
    pytest.importorskip(backend)
    adapter, merged = request.getfixturevalue("trained")
    before, after = (plain_log_odds(load_plain(folder), prompts) for folder in (base, merged))
    found = log_odds(backend, base, prompts, adapter=adapter)
    print(f"moved by {np.mean(after - before):.2f}; largest difference {np.abs(found - after).max():.1e}")
    assert (after < before - 0.5).all()
    np.testing.assert_allclose(found, after, atol=1e-3, rtol=0)


@pytest.mark.slow
def test_nf4_matches_the_weights_rounded_to_nf4_with_and_without_an_adapter(base, prompts, trained):
    nf4 = pytest.importorskip("bitsandbytes").functional
    from peft import PeftModel

    model = load_plain(base)
    unrounded = plain_log_odds(model, prompts)
    for layer in model.model.layers.modules():
        if isinstance(layer, torch.nn.Linear):
            packed, state = nf4.quantize_4bit(
                layer.weight.data, blocksize=64, compress_statistics=True, quant_type="nf4"
            )
            layer.weight.data = nf4.dequantize_4bit(packed, state)
    rounded = plain_log_odds(model, prompts)
    adapted = plain_log_odds(PeftModel.from_pretrained(model, trained[0]), prompts)
    assert np.abs(rounded - unrounded).max() > 0.2
    for adapter, expected in ((None, rounded), (trained[0], adapted)):
        found = log_odds("transformers", base, prompts, quantize="nf4", adapter=adapter)
        print(f"largest difference {np.abs(found - expected).max():.1e}")
        # Some processors multiply 4-bit weights in bfloat16.
        np.testing.assert_allclose(found, expected, atol=0.1, rtol=0)

"""The check of a swap, on a transformers model dressed as vLLM's: fused layers and a repacked head."""

import json
from types import SimpleNamespace

import pytest
import torch

from backends.architectures import as_gptq, with_vision, without
from prefladder.errors import BackendError
from prefladder.models.backends.vllm.weights import (
    check_complete,
    config_differences,
    copy_buffers,
    differences,
)
from tiny import load_plain, tiny_checkpoint


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_checkpoint(tmp_path_factory.mktemp("tied"), tie_word_embeddings=True)


@pytest.fixture
def model(folder):
    model = load_plain(folder).requires_grad_(False)
    model.packed_modules_mapping = {"gate_up_proj": ["gate_proj", "up_proj"]}
    mlp = model.model.layers[0].mlp
    mlp.gate_up_proj = torch.nn.Module()
    mlp.gate_up_proj.weight = torch.nn.Parameter(torch.cat([mlp.gate_proj.weight, mlp.up_proj.weight]), False)
    del mlp.gate_proj, mlp.up_proj
    model.lm_head.repacked = model.lm_head.weight.T.clone()
    model.lm_head.quant_method = SimpleNamespace(apply=lambda layer, rows: rows @ layer.repacked)
    return model


def edited_config(folder, destination, edit):
    config = json.loads((folder / "config.json").read_text())
    edit(config)
    (destination / "config.json").write_text(json.dumps(config))
    return destination


@pytest.mark.parametrize(
    ("tensor", "reported"),
    [
        (lambda model: model.lm_head.repacked, "lm_head.weight"),
        (lambda model: model.model.norm.weight, "model.norm.weight"),
        (
            lambda model: model.model.layers[0].mlp.gate_up_proj.weight,
            "model.layers.0.mlp.gate_up_proj.weight",
        ),
        (lambda model: model.model.rotary_emb.inv_freq, "model.rotary_emb.inv_freq"),
    ],
)
def test_one_value_off_by_the_smallest_step_is_found(model, folder, tensor, reported):
    buffers = copy_buffers(model)
    assert differences(model, folder, buffers, tied=True) == []
    values = tensor(model)
    last = (-1,) * values.ndim
    values[last] = torch.nextafter(values[last], torch.tensor(99.0))
    assert differences(model, folder, buffers, tied=True) == [reported]


def test_what_cannot_be_checked_counts_as_different(model, folder):
    model.model.norm.converted = model.model.norm.weight.double()
    del model.model.layers[1].mlp.down_proj
    assert differences(model, folder, {}, tied=True) == [
        "model.norm.weight",
        "model.layers.1.mlp.down_proj.weight",
    ]


def test_older_spellings_of_a_configuration_are_the_same(folder, tmp_path):
    def respell(config):
        config["rope_theta"] = config.pop("rope_parameters")["rope_theta"]
        del config["mlp_bias"]
        config["eos_token_id"] = 7

    assert config_differences(folder, edited_config(folder, tmp_path, respell), False) == []


def test_another_rope_base_is_another_configuration(folder, tmp_path):
    other = edited_config(folder, tmp_path, lambda config: config["rope_parameters"].update(rope_theta=5e5))
    assert config_differences(folder, other, False) == ["rope_parameters"]


EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32, "vocab_size": 64}


@pytest.mark.parametrize("part", ["1.mlp.experts.2.", "1.mlp.experts.2.up_proj", "1.mlp.gate."])
def test_a_missing_expert_or_part_of_one_is_refused(tmp_path, part):
    assert check_complete(tiny_checkpoint(tmp_path, "qwen3_moe", **EXPERTS), False)
    with pytest.raises(BackendError, match="lacks weights"):
        check_complete(without(tmp_path, part), False)


@pytest.mark.parametrize(
    "part", ["1.mlp.down_proj", "1.mlp.down_proj.qweight", "0.mlp.up_proj.scales", "lm_head"]
)
def test_a_quantised_checkpoint_is_checked_too(tmp_path, part):
    packed = as_gptq(tiny_checkpoint(tmp_path / "plain", vocab_size=64), tmp_path / "gptq")
    assert check_complete(packed, False)
    with pytest.raises(BackendError, match=f"lacks weights.*{part.removesuffix('.qweight')}"):
        check_complete(without(packed, part), False)


@pytest.mark.parametrize("model_type", ["gemma3", "qwen3_5"])
def test_a_model_with_vision_needs_only_its_language_model(tmp_path, model_type):
    assert check_complete(with_vision(tmp_path, model_type), False)
    assert check_complete(without(without(tmp_path, "visual."), "vision_tower."), False)
    with pytest.raises(BackendError, match=r"lacks weights.*layers\.1\.mlp\.down_proj"):
        check_complete(without(tmp_path, "layers.1.mlp.down_proj"), False)


@pytest.mark.parametrize("model_type", ["arcee", "gpt2", "gpt_neox", "phi3"])
def test_a_whole_checkpoint_misses_nothing(tmp_path, model_type):
    assert check_complete(
        tiny_checkpoint(tmp_path, model_type, vocab_size=64, tie_word_embeddings=True), False
    )

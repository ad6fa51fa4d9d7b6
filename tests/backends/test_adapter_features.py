"""Every adapter setting that the transformers back end allows, against PEFT's own forward pass."""

import json

import numpy as np
import peft
import pytest
import torch
from safetensors.torch import load_file, save_file

from backends.test_transformers import LABELS, scored, start
from prefladder.errors import BackendError
from prefladder.models.backends import adapter_features
from tiny import load_plain, tiny_adapter, tiny_checkpoint

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::peft.utils.warning.PeftWarning")

PROMPTS = [[5, 6, 7, 8, 9], [5, 6, 7, 20, 21, 22], [30, 7, 31]]
TARGETS = {"target_modules": ["q_proj", "v_proj", "down_proj"]}
ENDS = ["embed_tokens", "lm_head"]
CASES = [
    ("llama", "LORA", {"r": 3, "lora_alpha": 5, "use_rslora": True, "lora_dropout": 0.5}),
    (
        "llama",
        "LORA",
        {"layers_to_transform": [1], "layers_pattern": "layers", "exclude_modules": ["v_proj"]},
    ),
    ("llama", "LORA", {"rank_pattern": {"q_proj": 2}, "alpha_pattern": {"v_proj": 30}}),
    ("llama", "LORA", {"use_dora": True, "task_type": "CAUSAL_LM"}),
    ("llama", "LORA", {"bias": "all"}),
    ("llama", "LORA", {"bias": "lora_only"}),
    ("llama", "LORA", {"lora_bias": True}),
    ("llama", "LORA", {"target_parameters": ["up_proj.weight"]}),
    ("llama", "LORA", {"target_modules": ENDS}),
    ("llama", "LORA", {"modules_to_save": [*ENDS, "norm"]}),
    ("tied", "LORA", {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}),
    ("tied", "LORA", {"target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
    ("tied", "LORA", {"trainable_token_indices": [7, 49]}),
    *(
        ("llama", "LORA", {"init_lora_weights": each})
        for each in ("gaussian", "eva", "orthogonal", "pissa", "olora")
    ),
    ("gpt2", "LORA", {"target_modules": ["c_attn"], "fan_in_fan_out": True}),
    ("llama", "IA3", {"feedforward_modules": ["down_proj"]}),
    ("llama", "LOHA", {"r": 3, "alpha": 30, "module_dropout": 0.5, "rank_dropout": 0.5}),
    ("llama", "LOKR", {"r": 3, "alpha": 9, "decompose_factor": 4}),
    ("llama", "LOKR", {"decompose_both": True, "r": 2, "rank_pattern": {"q_proj": 3}}),
    ("llama", "LORA", {"layer_replication": [[0, 2], [0, 2]]}),
    *(("llama", kind, {}) for kind in ("DELORA", "GRALORA", "HRA", "VERA")),
    *(("llama", kind, {"r": 4}) for kind in ("MISS", "RANDLORA", "SHIRA")),
    *(("llama", kind, {"n_frequency": 50}) for kind in ("FOURIERFT", "WAVEFT")),
    ("llama", "ADALORA", {"total_step": 10, "lora_alpha": 64}),
    ("llama", "BOFT", {"boft_block_size": 4}),
    ("llama", "C3A", {"block_size": 4, "init_weights": "gaussian"}),
    ("llama", "LN_TUNING", {"target_modules": ["input_layernorm"]}),
    ("llama", "OFT", {"oft_block_size": 4}),
    ("llama", "ROAD", {"group_size": 4}),
    ("llama", "TRAINABLE_TOKENS", {"target_modules": ["embed_tokens"], "token_indices": [5, 7]}),
    ("llama", "VBLORA", {"vector_length": 4, "num_vectors": 8}),
]


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    shapes = {
        "llama": {"attention_bias": True},
        "tied": {"tie_word_embeddings": True},
        "gpt2": {"model_type": "gpt2"},
    }
    return {
        name: tiny_checkpoint(tmp_path_factory.mktemp(name), vocab_size=512, **shape)
        for name, shape in shapes.items()
    }


def trained(folder, model, kind="LORA", embeddings="auto", **settings):
    """Every weight that training could move is moved. Returns the live model, which no loader has touched."""
    torch.manual_seed(0)
    adapted = peft.get_peft_model(model, peft.get_peft_config({"peft_type": kind} | TARGETS | settings))
    with torch.no_grad():
        for weights in adapted.parameters():
            if weights.requires_grad:
                weights += 0.12 * torch.randn(weights.shape)
    adapted.save_pretrained(folder, save_embedding_layers=embeddings)
    return adapted.eval()


@torch.no_grad()
def forward(model, prompts=PROMPTS):
    rows = [model(input_ids=torch.tensor([each])).logits[0, -1].log_softmax(-1) for each in prompts]
    return np.array([[row[list(label.tokens)].logsumexp(0) for label in LABELS] for row in rows])


@pytest.mark.parametrize(("base", "kind", "settings"), CASES, ids=str)
def test_an_allowed_feature_gives_pefts_numbers(bases, tmp_path, base, kind, settings):
    folder = bases[base]
    truth = forward(trained(tmp_path, load_plain(folder), kind, **settings))
    effect = np.abs(truth - forward(load_plain(folder))).max()
    assert effect > 0.1
    np.testing.assert_allclose(scored(start(folder, adapter=tmp_path), PROMPTS), truth, atol=1e-3)
    np.testing.assert_allclose(
        scored(start(folder, "bfloat16", adapter=tmp_path), PROMPTS), truth, atol=effect / 2
    )


def test_no_feature_is_allowed_without_a_case():
    assert {kind for _, kind, _ in CASES} == adapter_features._OTHER_TYPES | {"LORA"}
    tested = {name for _, kind, settings in CASES if kind == "LORA" for name in settings}
    assert adapter_features._FIELDS["transformers"] <= tested
    starts = {settings.get("init_lora_weights", True) for *_, settings in CASES}
    assert set(adapter_features._STARTS["transformers"]) == starts


def test_what_other_versions_of_peft_save_with_a_plain_lora_is_no_feature():
    saved = {"runtime_config": {"ephemeral_gpu_offload": False}, "loftq_config": {"loftq_bits": 4}}
    assert adapter_features.refusal({"peft_type": "LORA", "init_lora_weights": True} | saved, "vllm") is None


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("alora_invocation_tokens", [7]),
        ("init_lora_weights", "pissa_niter_4"),
        ("task_type", "SEQ_CLS"),
        ("peft_type", "PROMPT_TUNING"),
        ("a_later_feature", True),
    ],
)
def test_any_other_feature_is_refused_by_name_before_weights_load(tmp_path, setting, value):
    peft.LoraConfig().save_pretrained(tmp_path)
    path = tmp_path / "adapter_config.json"
    config = json.loads(path.read_text()) | {setting: value}
    path.write_text(json.dumps(config))
    with pytest.raises(BackendError, match=f"an adapter with {setting}"):
        start(tmp_path / "no weights", "bfloat16", adapter=tmp_path)
    refusal = adapter_features.refusal(config, "vllm")
    assert setting in refusal and "--backend" not in refusal


@pytest.mark.parametrize(
    ("base", "rows", "settings"),
    [
        ("llama", 515, {}),
        ("llama", 500, {}),
        ("llama", 515, {"modules_to_save": ENDS}),
        ("llama", 515, {"target_modules": ENDS}),
        ("tied", 515, {}),
        ("tied", 515, {"trainable_token_indices": [513, 514]}),
    ],
    ids=str,
)
def test_an_adapter_for_a_resized_vocabulary_loads(bases, tmp_path, base, rows, settings):
    model, prompts = load_plain(bases[base]), [[5, rows - 1, 7], [rows - 2, 9]]
    model.resize_token_embeddings(rows, mean_resizing=False)
    truth = forward(trained(tmp_path, model, **settings), prompts)
    np.testing.assert_allclose(scored(start(bases[base], adapter=tmp_path), prompts), truth, atol=1e-3)


def test_added_tokens_without_their_weights_are_named(bases, tmp_path):
    model = load_plain(bases["llama"])
    model.resize_token_embeddings(515, mean_resizing=False)
    trained(tmp_path, model)
    tensors = load_file(tmp_path / "adapter_model.safetensors")
    del tensors["base_model.model.lm_head.weight"]
    save_file(tensors, tmp_path / "adapter_model.safetensors")
    with pytest.raises(BackendError, match="adds tokens, but lacks"):
        start(bases["llama"], adapter=tmp_path)

    del tensors["base_model.model.model.embed_tokens.weight"]
    save_file(tensors, tmp_path / "adapter_model.safetensors")
    with pytest.raises(BackendError, match="token id 514, and the model's vocabulary has only 512"):
        scored(start(bases["llama"], adapter=tmp_path), [[5, 514]])


def test_an_adapter_of_another_width_is_named(bases, tmp_path):
    wider = tiny_checkpoint(tmp_path / "wider", vocab_size=512, intermediate_size=96)
    with pytest.raises(BackendError, match=r"does not match its model: size mismatch for .*mlp"):
        start(bases["llama"], adapter=tiny_adapter(tmp_path / "adapter", wider))

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file, save_file

from backends import architectures
from backends.contract import (
    assert_holds_a_conversation,
    assert_reads_many_labels,
    assert_samples_follow_the_logits,
)
from prefladder.errors import BackendError
from prefladder.models.backends.base import GenerateRequest, Label, LocalModel, Prompt, ScoreRequest, Workload
from prefladder.models.backends.prefix_tree import Walk
from prefladder.models.backends.transformers import attention, cpu, packed
from prefladder.models.backends.transformers.backend import TransformersBackend
from prefladder.models.backends.transformers.packed import PACKABLE
from prefladder.models.backends.vllm.weights import check_complete
from tiny import (
    BASE,
    edit_config,
    load_plain,
    plain_likelihoods,
    plain_logprobs,
    real_checkpoint,
    tiny_adapter,
    tiny_checkpoint,
)

LABELS = (Label(("A", " A"), (49, 330)), Label(("B", " B"), (50, 389)))
MIXED_LAYERS = ["sliding_attention", "full_attention"]


def start(folder, dtype="float32", **settings):
    return TransformersBackend(LocalModel(folder, folder, dtype, **settings), Workload(4096, 0, 0))


def tree_of_prompts():
    """Shared prefixes at two depths, a repeat, a prompt inside another, and a very short one."""
    random = np.random.default_rng(0)
    head, *parts = (random.integers(20, 4000, size).tolist() for size in (21, 3, 30, 9, 14))
    prompts = [head + one + other for one in parts for other in parts if one is not other]
    return sorted([*prompts, prompts[0], head, [7, 8, 9]])


def tiny_settings(model_type):
    experts = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
    heads = {"head_dim": 32} if model_type.startswith(("gemma", "qwen3")) else {}
    return heads | (experts | {"shared_expert_intermediate_size": 32} if "moe" in model_type else {})


def scored(backend, prompts):
    requests = [ScoreRequest(Prompt("", np.array(each, np.int32)), LABELS) for each in prompts]
    results = list(backend.score(requests))
    assert sorted(number for number, _ in results) == list(range(len(prompts)))
    return np.array([score.logprobs for _, score in sorted(results, key=lambda each: each[0])])


def expected(folder, prompts, adapter=None):
    logprobs = plain_logprobs(folder, prompts, adapter)
    return np.stack(
        [np.logaddexp.reduce(logprobs[:, list(label.tokens)], axis=1) for label in LABELS], axis=1
    )


def sampled(backend, prompts, max_tokens=6, **settings):
    requests = [
        GenerateRequest(
            Prompt("", np.array(each, np.int32)), max_tokens, **{"temperature": 1, "seed": n} | settings
        )
        for n, each in enumerate(prompts)
    ]
    return [reply for _, reply in sorted(backend.generate(requests), key=lambda each: each[0])]


@pytest.fixture
def small_passes(monkeypatch):
    """Prompts straddle passes and tiles, and slots are used again."""
    for device in ("cpu", "mps", "cuda"):
        monkeypatch.setitem(packed.PASS_TOKENS, device, 25)
        monkeypatch.setitem(attention._TILE_COSTS, device, (40, 1))


@pytest.mark.parametrize(
    ("model_type", "config"),
    [
        *((name, tiny_settings(name)) for name in PACKABLE),
        ("llama", {"num_attention_heads": 4, "num_key_value_heads": 2}),
        ("gemma2", {"head_dim": 32, "num_key_value_heads": 1, "attn_logit_softcapping": 1.0}),
        ("olmo3", {"sliding_window": 8, "layer_types": MIXED_LAYERS}),
        # Some prompts fit inside this window, and some do not.
        ("olmo3", {"sliding_window": 40, "layer_types": MIXED_LAYERS}),
        ("mistral", {"sliding_window": 8}),
        ("bloom", {}),
    ],
    ids=str,
)
def test_scores_and_replies_match_a_plain_forward_pass(tmp_path, small_passes, model_type, config):
    if model_type == "gemma3":
        folder = architectures.with_vision(tmp_path, model_type)
    else:
        folder = tiny_checkpoint(tmp_path, model_type, **config)
    prompts = tree_of_prompts()
    truth = expected(folder, prompts)
    assert np.std(truth[:, 0] - truth[:, 1]) > 0.05
    backend = start(folder)
    np.testing.assert_allclose(scored(backend, prompts), truth, atol=2e-4)
    replies = sampled(backend, prompts[:4], max_tokens=3, temperature=0)
    so_far = [[*prompt, *reply.tokens[:-1]] for prompt, reply in zip(prompts, replies, strict=False)]
    assert [reply.tokens[-1] for reply in replies] == plain_logprobs(folder, so_far).argmax(1).tolist()


def test_each_prefix_is_computed_once_and_the_head_only_where_it_is_read(tiny_chat):
    backend, prompts = start(tiny_chat), sorted(set(map(tuple, tree_of_prompts())))
    rows = {"embedding": 0, "head": 0}
    for name, layer in zip(
        rows, (backend._network.get_input_embeddings(), backend._network.lm_head), strict=True
    ):
        layer.register_forward_hook(
            lambda _, __, out, name=name: rows.update({name: rows[name] + out.shape[1]})
        )
    scored(backend, prompts)
    prefixes = {prompt[:length] for prompt in prompts for length in range(1, len(prompt) + 1)}
    assert rows == {"embedding": len(prefixes), "head": len(prompts)}


def test_a_layer_that_keeps_its_own_attention_is_an_error_and_not_a_score(tiny_chat, monkeypatch):
    monkeypatch.setattr(packed, "IMPLEMENTATION", "sdpa")
    with pytest.raises(BackendError, match="supply the attention"):
        scored(start(tiny_chat), tree_of_prompts())


def test_likelihood_of_the_prompt_itself(tiny_chat):
    tokens = np.arange(100, 120, dtype=np.int32)
    ((_, score),) = start(tiny_chat).score([ScoreRequest(Prompt("", tokens), ())])
    assert score.logprobs == pytest.approx(plain_likelihoods(tiny_chat, [tokens]), abs=1e-3)


def test_bfloat16_keeps_a_float32_head_even_when_it_is_tied(tmp_path):
    folder, prompts = tiny_checkpoint(tmp_path, tie_word_embeddings=True), tree_of_prompts()
    backend = start(folder, "bfloat16")
    assert str(backend._network.get_input_embeddings().weight.dtype) == "torch.bfloat16"
    assert str(backend._network.lm_head.weight.dtype) == "torch.float32"
    np.testing.assert_allclose(scored(backend, prompts), expected(folder, prompts), atol=0.3)


def test_an_adapter_matches_its_merged_weights(tmp_path, tiny_chat):
    adapter, prompts = tiny_adapter(tmp_path, tiny_chat), tree_of_prompts()
    merged = expected(tiny_chat, prompts, adapter)
    assert np.abs(merged - expected(tiny_chat, prompts)).max() > 0.5
    np.testing.assert_allclose(scored(start(tiny_chat, adapter=adapter), prompts), merged, atol=1e-3)
    # In low precision it is applied beside the weights, not merged into them.
    np.testing.assert_allclose(
        scored(start(tiny_chat, "bfloat16", adapter=adapter), prompts), merged, atol=0.4
    )


def test_an_adapter_of_a_mixture_of_experts_matches_its_merged_weights(tmp_path):
    base = tiny_checkpoint(tmp_path / "base", "qwen3_moe", vocab_size=4096, **tiny_settings("qwen3_moe"))
    adapter, prompts = tiny_adapter(tmp_path / "adapter", base), tree_of_prompts()[:4]
    merged = expected(base, prompts, adapter)
    assert np.abs(merged - expected(base, prompts)).max() > 0.5
    np.testing.assert_allclose(scored(start(base, adapter=adapter), prompts), merged, atol=1e-3)


def test_an_adapter_of_a_tied_head_runs_beside_the_weights(tmp_path):
    folder, prompts = tiny_checkpoint(tmp_path / "tied", tie_word_embeddings=True), tree_of_prompts()
    adapter = tiny_adapter(tmp_path / "adapter", folder, target_modules=["q_proj", "lm_head"])
    adapted = PeftModel.from_pretrained(load_plain(folder), adapter)
    logprobs = adapted(torch.tensor(prompts[-1:])).logits[0, -1].log_softmax(-1).detach().numpy()
    truth = [np.logaddexp.reduce(logprobs[list(label.tokens)]) for label in LABELS]
    np.testing.assert_allclose(scored(start(folder, adapter=adapter), prompts)[-1], truth, atol=1e-3)


def test_an_adapter_for_another_model_is_refused(tmp_path, tiny_chat):
    deeper = tiny_checkpoint(tmp_path / "deeper", num_hidden_layers=3)
    with pytest.raises(BackendError, match="does not match"):
        start(tiny_chat, adapter=tiny_adapter(tmp_path / "adapter", deeper))


@pytest.mark.parametrize("quantize", ["nf4", "int8"])
def test_quantised_weights_stay_near_the_originals(tiny_chat, quantize):
    pytest.importorskip("bitsandbytes")
    prompts = tree_of_prompts()
    found, truth = scored(start(tiny_chat, quantize=quantize), prompts), expected(tiny_chat, prompts)
    assert np.abs(found - truth).max() > 1e-3
    assert np.corrcoef(found.ravel(), truth.ravel())[0, 1] > 0.7


on_both_back_ends = pytest.mark.parametrize(
    "load", [start, lambda folder: check_complete(folder, False)], ids=["transformers", "vllm"]
)


@on_both_back_ends
@pytest.mark.parametrize("part", ["lm_head", "layers.1.mlp.down_proj", "layers.1.self_attn.k_proj"])
def test_missing_weights_are_refused_not_drawn_at_random(tmp_path, load, part):
    with pytest.raises(BackendError, match=rf"lacks weights that its config needs: \S*{part}\.weight\. "):
        load(architectures.without(tiny_checkpoint(tmp_path, vocab_size=64), part))


@pytest.mark.parametrize("rope", ["longrope", "dynamic"])
def test_a_score_does_not_depend_on_the_lengths_of_other_prompts(tmp_path, rope):
    dynamic = {"max_position_embeddings": 64, "rope_parameters": {"rope_type": "dynamic", "factor": 4.0}}
    folder = (
        tiny_checkpoint(tmp_path, **dynamic) if rope == "dynamic" else architectures.with_longrope(tmp_path)
    )
    prompts = [list(range(100, 100 + length)) for length in (200, 90, 64, 30)]
    alone = np.concatenate([expected(folder, [each]) for each in prompts])
    backend = start(folder)
    np.testing.assert_allclose(scored(backend, prompts), alone, atol=2e-4)
    scored(backend, prompts[:1])
    assert sampled(backend, prompts[1:2], temperature=0) == sampled(
        start(folder), prompts[1:2], temperature=0
    )


@pytest.mark.parametrize(
    ("model_type", "renamed"),
    [("qwen3_5", None), ("gemma3", None), ("gemma3", "language_model.model."), ("gemma3", "model.")],
)
def test_an_adapter_fits_whichever_class_of_its_model_trained_it(tmp_path, model_type, renamed):
    base, adapter = architectures.with_vision(tmp_path / "base", model_type), tmp_path / "adapter"
    # Patterns in full, where the names will stay as they were trained.
    exact = {
        "target_modules": r"model\.language_model\..*_proj|.*(visual|vision).*(fc1|qkv)",
        "alpha_pattern": {"^model.language_model.layers.1.mlp.up_proj": 16},
    }
    whole = {"modules_to_save": ["multi_modal_projector", "lm_head"]}
    model = architectures.trained_with(adapter, base, text_only=False, **whole | ({} if renamed else exact))
    if renamed:
        head = "lm_head" if renamed == "model." else "language_model.lm_head"
        architectures.edit_tensors(
            adapter / "adapter_model.safetensors",
            lambda name, tensor: {
                name.replace("model.language_model.", renamed).replace("lm_head", head): tensor
            },
        )
    prompts = tree_of_prompts()[:3]
    truth = architectures.label_logprobs(model, prompts, LABELS)
    assert np.abs(truth - expected(base, prompts)).max() > 0.1
    np.testing.assert_allclose(scored(start(base, adapter=adapter), prompts), truth, atol=1e-3)


def test_an_adapter_of_only_the_vision_tower_is_refused(tmp_path):
    base = architectures.with_vision(tmp_path / "base", "gemma3")
    architectures.trained_with(tmp_path / "adapter", base, text_only=False, target_modules=["fc1"])
    with pytest.raises(BackendError, match="changes no layer that reads text"):
        start(base, adapter=tmp_path / "adapter")


@on_both_back_ends
def test_unused_weights_are_refused_unless_they_are_no_part_of_the_logits(tmp_path, load):
    folder = tiny_checkpoint(tmp_path, vocab_size=64, num_hidden_layers=3, tie_word_embeddings=True)
    tensors = {name: each.clone() for name, each in load_file(folder / "model.safetensors").items()}
    save_file(tensors | {"v_head.summary.weight": torch.ones(1, 64)}, folder / "model.safetensors")
    load(folder)
    save_file(tensors | {"score.weight": torch.ones(1, 64)}, folder / "model.safetensors")
    with pytest.raises(BackendError, match=r"does not use: score\.weight\. "):
        load(folder)
    with pytest.raises(BackendError, match=r"does not use: model\.layers\.2\."):
        load(edit_config(folder, num_hidden_layers=2))


@pytest.fixture
def prepacking(monkeypatch):
    """As on a processor where it pays."""
    monkeypatch.setattr(cpu, "_prepacking_pays", lambda _: True)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("bfloat16", 0.4)])
def test_weights_are_prepacked_where_the_processor_can(tmp_path, tiny_chat, prepacking, dtype, tolerance):
    backend, prompts = start(tiny_chat, dtype), tree_of_prompts()
    is_able = dtype == "float32" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    assert backend._network.model.layers[0].mlp.up_proj.weight.is_mkldnn == is_able
    for adapter in (tiny_adapter(tmp_path, tiny_chat), None):
        assert backend.swap(LocalModel(tiny_chat, tiny_chat, dtype, adapter))
        np.testing.assert_allclose(
            scored(backend, prompts), expected(tiny_chat, prompts, adapter), atol=tolerance
        )


@pytest.mark.parametrize("operator", ["_reorder_linear_weight", "_linear_pointwise"])
def test_a_torch_without_the_private_operators_gives_the_same_scores(
    tiny_chat, monkeypatch, prepacking, operator
):
    others = {"_reorder_linear_weight", "_linear_pointwise"} - {operator}
    kept = SimpleNamespace(**{name: getattr(torch.ops.mkldnn, name, None) for name in others})
    monkeypatch.setattr(torch.ops, "mkldnn", kept)
    np.testing.assert_allclose(
        scored(start(tiny_chat), [[7, 8, 9]]), expected(tiny_chat, [[7, 8, 9]]), atol=2e-4
    )


def test_cudnns_attention_is_off_while_the_engine_runs_and_only_then(tiny_chat):
    backend, allowed = start(tiny_chat), []
    backend._network.register_forward_pre_hook(
        lambda *_: allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
    )
    scored(backend, [[7, 8, 9]])
    sampled(backend, [[7, 8, 9]], max_tokens=1)
    assert allowed == [False, False] and torch.backends.cuda.cudnn_sdp_enabled()


def test_the_rows_to_keep_are_on_no_device(tiny_chat):
    """torch cannot index the last GPU's hidden states by a tensor on the first."""
    backend, kept = start(tiny_chat), []
    backend._network.register_forward_pre_hook(
        lambda _, __, keywords: kept.append(keywords["logits_to_keep"]), with_kwargs=True
    )
    scored(backend, [[7, 8, 9]])
    assert [type(each) for each in kept] == [list]


def test_sampling_computes_each_prefix_once_and_no_reply_depends_on_its_company(tiny_chat, small_passes):
    backend, prompts, counts = start(tiny_chat), sorted(set(map(tuple, tree_of_prompts())))[:6], []
    alone = [sampled(backend, [prompt], 3, seed=n)[0] for n, prompt in enumerate(prompts)]
    backend._network.get_input_embeddings().register_forward_hook(
        lambda _, __, out: counts.append(out.shape[1])
    )
    assert sampled(backend, prompts, 3) == alone
    prefixes = {prompt[:length] for prompt in prompts for length in range(1, len(prompt) + 1)}
    assert sum(counts) == len(prefixes) + 2 * len(prompts)


@pytest.mark.parametrize(("model_type", "config"), [("gpt2", {}), ("mistral", {"sliding_window": 8})])
def test_other_prompts_do_not_shift_positions(tmp_path, model_type, config):
    """GPT-2 has learned positions, so it shows what rotary models hide. Beyond a window, rows are padded."""
    backend = start(tiny_checkpoint(tmp_path, model_type, **config))
    prompts = [list(range(100, 103)), list(range(200, 230))]
    together = sampled(backend, prompts, temperature=0)
    assert together == [sampled(backend, [prompt], temperature=0)[0] for prompt in prompts]
    assert [reply.tokens[0] for reply in together] == list(plain_logprobs(tmp_path, prompts).argmax(1))


def test_a_checkpoints_own_sampling_settings_change_nothing(tmp_path, tiny_chat):
    folder = tiny_checkpoint(tmp_path, seed=1)
    settings = {
        "do_sample": True,
        "top_p": 0.1,
        "top_k": 3,
        "repetition_penalty": 3.0,
        "suppress_tokens": [*range(25_000)],
    }
    (folder / "generation_config.json").write_text(json.dumps(settings))
    prompts = [[5, 6, 7]] * 8
    replies = sampled(start(folder), prompts)
    assert replies == sampled(start(tiny_chat), prompts)
    assert len({reply.tokens for reply in replies}) == len(prompts)


def test_why_a_reply_ends(tiny_chat):
    backend = start(tiny_chat)
    (whole,) = sampled(backend, [[5, 6, 7]], max_tokens=12)
    assert (whole.finish, len(whole.tokens)) == ("length", 12)

    (ended,) = sampled(backend, [[5, 6, 7]], max_tokens=12, stop_tokens=(whole.tokens[4],))
    assert (ended.finish, ended.tokens) == ("end", whole.tokens[:5])
    (four,) = sampled(backend, [[5, 6, 7]], max_tokens=4)
    assert ended.text == four.text

    across_two_tokens = whole.text[len(four.text) - 2 : len(four.text) + 2]
    (stopped,) = sampled(backend, [[5, 6, 7]], max_tokens=12, stop=(across_two_tokens,))
    assert (stopped.finish, stopped.text) == ("stop", four.text[:-2])


def test_many_labels_after_suffixes_of_one_prompt(tiny_chat):
    assert_reads_many_labels(start(tiny_chat), tiny_chat)


def test_a_conversation_of_many_short_calls(tiny_chat):
    assert_holds_a_conversation(start(tiny_chat), tiny_chat)


@pytest.mark.slow
def test_a_real_checkpoints_samples_follow_its_logits():
    folder = real_checkpoint(BASE)
    assert_samples_follow_the_logits(start(folder), folder)


def test_a_device_with_no_tuning_of_its_own_is_run_like_a_small_accelerator():
    walk = Walk([np.arange(5, dtype=np.int32)], packed.PASS_TOKENS["meta"])
    (step,), heads = walk, torch.empty(1, 2, 5, 4, device="meta")
    attend = attention.TreeAttention({}, step.slots, step.visible)
    assert attend("layer", heads, heads, heads, 1.0, None).shape == (1, 5, 2, 4)

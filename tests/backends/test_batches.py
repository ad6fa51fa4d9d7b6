"""Architectures and texts that the prefix tree cannot take."""

import numpy as np
import pytest
import torch

from backends import architectures
from backends.contract import in_order, prompt
from prefladder.models.backends.base import GenerateRequest, Label, LocalModel, ScoreRequest, Workload
from prefladder.models.backends.transformers import packed
from prefladder.models.backends.transformers.backend import TransformersBackend
from tiny import plain_likelihoods, plain_logprobs, tiny_checkpoint

LABELS = (Label((), (49,)), Label((), (50,)))
WINDOW = {"sliding_window": 8, "head_dim": 32}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
DELTA_RULE = {
    "layer_types": ["linear_attention", "full_attention"],
    **dict.fromkeys(("linear_key_head_dim", "linear_value_head_dim"), 16),
    **dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads"), 2),
}
MAMBA = {"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False}
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def small_passes(monkeypatch):
    """The wording and the long first item each get a pass, and the short first items do not."""
    for device in ("cpu", "mps", "cuda"):
        monkeypatch.setitem(packed.PASS_TOKENS, device, 120)


def start(folder, dtype="float32"):
    return TransformersBackend(LocalModel(folder, folder, dtype), Workload(4096, 0, 0))


def prompts():
    """Prefixes at two depths, a repeat, a prompt inside others, and one that shares nothing."""
    random = np.random.default_rng(0)
    wording, *items = (random.integers(20, 500, size).tolist() for size in (21, 1, 30, 9, 14))
    pairs = [wording + one + other for one in items for other in items if one is not other]
    return [*pairs, pairs[0], wording, [7]]


def assert_scores_are_plain(backend, folder):
    found = in_order(backend.score([ScoreRequest(prompt(each), LABELS) for each in prompts()]))
    truth = plain_logprobs(folder, prompts())[:, [49, 50]]
    assert truth.std(0).min() > 0.05
    np.testing.assert_allclose([each.logprobs for each in found], truth, atol=2e-4)


def shapes_seen(backend):
    shapes = []
    backend._network.get_input_embeddings().register_forward_hook(
        lambda _, given, __: shapes.append(tuple(given[0].shape))
    )
    return shapes


@pytest.mark.parametrize(
    ("model_type", "config"),
    [
        ("qwen3_5_text", DELTA_RULE),
        ("gemma3_text", WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}),
        ("gpt_oss", WINDOW | EXPERTS),
        pytest.param(
            "qwen3_5_moe_text", DELTA_RULE | {"num_experts": 4, "num_experts_per_tok": 2}, marks=slow
        ),
        pytest.param("llama4_text", EXPERTS | {"attention_chunk_size": 8, "head_dim": 32}, marks=slow),
        pytest.param("lfm2", {"layer_types": ["conv", "full_attention"]}, marks=slow),
        pytest.param("bloom", {}, marks=slow),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_batches_share_prefixes_and_match_plain_passes(tmp_path, model_type, config):
    backend = start(folder := tiny_checkpoint(tmp_path, model_type, vocab_size=512, **config))
    shortcuts, texts = backend._shortcuts, prompts()[2:6]
    assert shortcuts.shares_prefixes and shortcuts.pads and shortcuts.pads_replies
    shapes = shapes_seen(backend)
    assert_scores_are_plain(backend, folder)
    assert max(rows for rows, _ in shapes) > 2
    assert sum(rows * width for rows, width in shapes) < sum(map(len, prompts())) * 2 / 3

    found = in_order(backend.score([ScoreRequest(prompt(each), ()) for each in texts]))
    assert [each.logprobs[0] for each in found] == pytest.approx(plain_likelihoods(folder, texts), abs=1e-3)

    requests = [GenerateRequest(prompt(each), 2 + seed % 2, 1.0, seed) for seed, each in enumerate(texts)]
    alone = [in_order(backend.generate([each]))[0] for each in requests]
    assert in_order(backend.generate(requests)) == alone and shapes[-1] == (len(texts), 1)


def test_a_window_that_only_the_cache_would_apply_changes_no_score(tmp_path):
    folder = tiny_checkpoint(tmp_path, "llama", vocab_size=512, sliding_window=40)
    assert_scores_are_plain(start(folder), folder)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_recurrent_state_that_a_further_pass_would_lose_is_not_shared(tmp_path, dtype):
    """Jamba reads its cached state only for one token at a time."""
    backend = start(
        folder := tiny_checkpoint(tmp_path, "jamba", vocab_size=512, num_experts=2, **MAMBA), dtype
    )
    assert not backend._shortcuts.shares_prefixes
    if dtype == "float32":
        assert backend._shortcuts.pads
        assert_scores_are_plain(backend, folder)


def test_a_model_whose_rows_affect_each_other_runs_one_prompt_at_a_time(tmp_path):
    """As one would whose experts take only so many of a batch's tokens."""
    backend = start(folder := tiny_checkpoint(tmp_path, "bloom", vocab_size=512))
    backend._network.transformer.h[0].mlp.register_forward_hook(
        lambda _, __, found: torch.cat([found[:1], 0 * found[1:]])
    )
    assert not backend._shortcuts.pads_replies
    assert_scores_are_plain(backend, folder)


def test_texts_on_both_sides_of_longropes_switch_keep_their_own_encoding(tmp_path):
    backend = start(folder := architectures.with_longrope(tmp_path))
    texts = [list(range(100, 100 + architectures.SWITCH + more)) for more in (-30, -2, 0, 1)]
    found = in_order(backend.score([ScoreRequest(prompt(each), ()) for each in texts]))
    assert [each.logprobs[0] for each in found] == pytest.approx(plain_likelihoods(folder, texts), abs=1e-3)
    requests = [GenerateRequest(prompt(each), 4, 0.0, 0) for each in texts]
    assert in_order(backend.generate(requests)) == [in_order(backend.generate([r]))[0] for r in requests]

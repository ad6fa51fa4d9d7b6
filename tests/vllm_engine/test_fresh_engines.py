"""Tests that each start engines of their own."""

from contextlib import closing
from dataclasses import replace

import pytest

from backends.architectures import without
from mkl_race import needs_mkl
from prefladder.errors import BackendError
from prefladder.models.backends.vllm.backend import VllmBackend
from tiny import tiny_checkpoint
from vllm_engine.checks import WORKLOAD, assert_scores_as, local

pytestmark = [pytest.mark.vllm, pytest.mark.slow]

SCORING_ONLY = replace(WORKLOAD, reply_tokens=0)


def test_tied_checkpoints_match_after_a_swap_or_a_restart(tmp_path):
    first, second = (
        tiny_checkpoint(tmp_path / str(seed), seed=seed, tie_word_embeddings=True) for seed in (0, 1)
    )
    backend = VllmBackend(local(first), SCORING_ONLY)
    try:
        assert_scores_as(backend, first)
        for folder in (second, first):
            if not backend.swap(local(folder)):
                backend.close()
                backend = VllmBackend(local(folder), SCORING_ONLY)
            assert_scores_as(backend, folder)
    finally:
        backend.close()


def test_a_sliding_window_survives_a_swap(tmp_path):
    layers = {"sliding_window": 48, "layer_types": ["sliding_attention", "full_attention"]}
    first, second = (tiny_checkpoint(tmp_path / str(seed), "olmo3", seed, **layers) for seed in (0, 1))
    with closing(VllmBackend(local(first), SCORING_ONLY)) as backend:
        assert_scores_as(backend, first)
        assert backend.swap(local(second))
        assert_scores_as(backend, second)


def test_two_ranks_match_and_decline_a_swap(tmp_path):
    first, second = (tiny_checkpoint(tmp_path / str(seed), seed=seed) for seed in (0, 1))
    with closing(VllmBackend(local(first, tensor_parallel=2), SCORING_ONLY)) as backend:
        assert_scores_as(backend, first)
        assert not backend.swap(local(second, tensor_parallel=2))


@needs_mkl
@pytest.mark.parametrize("ranks", [1, 2])
def test_every_rank_builds_an_exact_rotary_table(ranks, tiny_base):
    racing = {"worker_cls": "vllm_engine.racing_worker.RacingWorker"}
    model = local(tiny_base, tensor_parallel=ranks, engine_options=racing)
    with closing(VllmBackend(model, SCORING_ONLY)) as backend:
        assert_scores_as(backend, tiny_base)


def test_a_cache_too_small_for_one_prompt_is_out_of_memory(tmp_path):
    model = local(tiny_checkpoint(tmp_path), engine_options={"kv_cache_memory_bytes": 100_000})
    with pytest.raises(BackendError, match="out of memory"):
        VllmBackend(model, SCORING_ONLY)


def test_a_checkpoint_that_lacks_a_layer_is_refused(tmp_path):
    folder = without(tiny_checkpoint(tmp_path), "layers.1.mlp.down_proj")
    with pytest.raises(BackendError, match=r"lacks .*: model\.layers\.1\.mlp\.down_proj\.weight"):
        VllmBackend(local(folder), SCORING_ONLY)

"""One engine for the whole file, on a tiny Olmo2, which vLLM runs through its transformers back end."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoTokenizer

from backends.contract import assert_holds_a_conversation, assert_reads_many_labels, in_order, prompt
from prefladder.errors import BackendError
from prefladder.models.backends.base import GenerateRequest, ScoreRequest
from prefladder.models.backends.vllm.backend import VllmBackend
from tiny import plain_likelihoods, plain_logprobs, tiny_checkpoint
from vllm_engine.checks import PROMPTS, WORKLOAD, assert_scores_as, local, oracle, scores

pytestmark = pytest.mark.vllm

# The longest prompt fills this context.
CONTEXT = {"model_type": "olmo2", "max_position_embeddings": WORKLOAD.longest}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """Its own end token is the first that it picks after the first prompt."""
    folder = tiny_checkpoint(tmp_path_factory.mktemp("first"), **CONTEXT)
    favourite = int(plain_logprobs(folder, PROMPTS[:1]).argmax())
    return tiny_checkpoint(folder, eos_token_id=favourite, **CONTEXT)


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    return tiny_checkpoint(tmp_path_factory.mktemp("second"), seed=1, chat=False, **CONTEXT)


@pytest.fixture(scope="module")
def backend(first):
    backend = VllmBackend(local(first), WORKLOAD)
    yield backend
    backend.close()


@pytest.fixture(scope="module")
def decode(first):
    return AutoTokenizer.from_pretrained(first).decode


def reply(backend, temperature=0.0, seed=0, **settings):
    request = GenerateRequest(prompt(min(PROMPTS, key=len)), 12, temperature, seed, **settings)
    return in_order(backend.generate([request]))[0]


def test_scores_match_a_plain_forward_pass(backend, first):
    assert_scores_as(backend, first)
    assert backend.describe()["device"]


def test_more_requests_than_the_window_keep_their_positions(backend, first):
    prompts = [[100 + number, 7] for number in range(250)]
    np.testing.assert_allclose(scores(backend, prompts), oracle(first, prompts=prompts), atol=5e-4, rtol=0)


def test_many_labels_after_suffixes_of_one_prompt(backend, first):
    assert_reads_many_labels(backend, first)


def test_a_conversation_of_many_short_calls(backend, first):
    assert_holds_a_conversation(backend, first)


def test_prompts_in_one_batch_share_their_prefix(backend):
    before = backend.cached_tokens()
    scores(backend, [[*range(1000, 1128), last] for last in range(10)])
    assert backend.cached_tokens() - before == 9 * 128


def test_likelihood_covers_the_whole_prompt_even_when_it_is_cached(backend, first):
    scores(backend)
    prompts = [*PROMPTS, [5, 6], [5]]
    found = in_order(backend.score([ScoreRequest(prompt(tokens), ()) for tokens in prompts]))
    expected = plain_likelihoods(first, prompts)
    np.testing.assert_allclose([score.logprobs[0] for score in found], expected, atol=5e-3, rtol=0)


def test_greedy_reply_follows_the_plain_forward_pass(backend, first, decode):
    found = reply(backend)
    prefixes = [min(PROMPTS, key=len) + list(found.tokens[:length]) for length in range(12)]
    assert found.tokens == tuple(plain_logprobs(first, prefixes).argmax(axis=1))
    assert (found.text, found.finish) == (decode(found.tokens), "length")


def test_the_checkpoints_own_end_token_does_not_end_a_reply(backend, first):
    (found,) = in_order(backend.generate([GenerateRequest(prompt(PROMPTS[0]), 2, 0.0, 0)]))
    assert found.tokens[0] == plain_logprobs(first, PROMPTS[:1]).argmax()
    assert (len(found.tokens), found.finish) == (2, "length")


def test_a_stop_token_is_in_the_tokens_but_not_the_text(backend, decode):
    tokens = reply(backend, 1.0).tokens
    found = reply(backend, 1.0, stop_tokens=(tokens[4],))
    assert (found.text, found.tokens, found.finish) == (decode(tokens[:4]), tokens[:5], "end")


def test_text_ends_before_the_earliest_stop_string(backend, decode):
    tokens = reply(backend, 1.0).tokens
    # Both are completed by the same token, and the one listed first starts later.
    stop = (decode(tokens[5:7]), decode(tokens[4:7]))
    found = reply(backend, 1.0, stop=stop)
    assert (found.text, found.tokens, found.finish) == (decode(tokens[:4]), tokens[:7], "stop")


def test_the_seed_decides_a_sample(backend):
    assert (
        reply(backend, 1.0, seed=2**31 - 1)
        == reply(backend, 1.0, seed=2**31 - 1)
        != reply(backend, 1.0, seed=1)
    )


def test_seeded_prompts_that_overflow_one_step_are_all_answered(backend):
    prompts = np.random.default_rng(0).integers(20, 9000, (40, 200))
    requests = [GenerateRequest(prompt(tokens), 2, 1.0, seed) for seed, tokens in enumerate(prompts)]
    assert in_order(backend.generate(requests))[-1] == in_order(backend.generate(requests[-1:]))[0]


def test_swapping_there_and_back_matches_each_checkpoint(backend, first, second):
    assert np.abs(oracle(first) - oracle(second)).max() > 0.5
    assert_scores_as(backend, first)
    for folder in (second, first):
        assert backend.swap(local(folder))
        assert_scores_as(backend, folder)


def test_a_checkpoint_of_pickled_tensors_can_be_swapped_in(backend, second, tmp_path):
    folder = shutil.copytree(second, tmp_path / "pickled", ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(load_file(second / "model.safetensors"), folder / "pytorch_model.bin")
    assert backend.swap(local(folder))
    assert_scores_as(backend, second)


def test_a_swap_that_misses_a_tensor_is_caught_and_ends_the_engine(backend, first, tmp_path, caplog):
    """Last in the file, because no engine is left after it."""
    folder = shutil.copytree(first, tmp_path / "incomplete")
    tensors = load_file(first / "model.safetensors")
    del tensors["model.layers.1.self_attn.k_proj.weight"]
    save_file(tensors, folder / "model.safetensors")
    with caplog.at_level("INFO"):
        assert not backend.swap(local(folder))
    assert "model.layers.1.self_attn." in caplog.text
    with pytest.raises(BackendError, match="closed"):
        scores(backend)

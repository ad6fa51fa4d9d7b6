"""One engine on SmolLM2-135M, whose embeddings are tied."""

import json

import pytest

from backends.contract import assert_samples_follow_the_logits
from prefladder.models.backends.vllm.backend import VllmBackend
from tiny import BASE, INSTRUCT, real_checkpoint
from vllm_engine.checks import WORKLOAD, assert_scores_as, local

pytestmark = pytest.mark.vllm


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """The real weights, asking for settings under which only the likeliest token is ever sampled."""
    folder = tmp_path_factory.mktemp("base")
    for file in real_checkpoint(BASE).iterdir():
        if file.name != "generation_config.json":
            (folder / file.name).symlink_to(file)
    settings = {"do_sample": True, "top_p": 0.1, "top_k": 1, "temperature": 0.1}
    (folder / "generation_config.json").write_text(json.dumps(settings))
    return folder


@pytest.fixture(scope="module")
def backend(base):
    backend = VllmBackend(local(base), WORKLOAD)
    yield backend
    backend.close()


def test_scores_match_a_plain_forward_pass(backend, base):
    assert_scores_as(backend, base)


def test_samples_follow_the_whole_distribution(backend, base):
    assert_samples_follow_the_logits(backend, base)


def test_a_tied_head_is_swapped_or_the_swap_is_declined(backend, caplog):
    """Last in the file. The CPU build keeps its repacked copy of the old head, and must be caught."""
    instruct = real_checkpoint(INSTRUCT)
    with caplog.at_level("INFO"):
        swapped = backend.swap(local(instruct))
    if swapped:
        assert_scores_as(backend, instruct)
    else:
        assert "after the swap, lm_head.weight did not match" in caplog.text

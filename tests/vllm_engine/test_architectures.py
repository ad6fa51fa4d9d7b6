"""Checkpoints that vLLM runs wrongly, or not at all, when left to itself."""

from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from transformers import AutoTokenizer

from backends import architectures
from backends.architectures import SWITCH, label_logprobs, trained_with, with_vision
from backends.contract import in_order, prompt
from prefladder.errors import BackendError
from prefladder.models.backends.base import GenerateRequest, ScoreRequest
from prefladder.models.backends.choice import has_cuda
from prefladder.models.backends.vllm.backend import VllmBackend
from tiny import edit_config, load_plain, plain_logprobs, tiny_adapter, tiny_checkpoint
from vllm_engine.checks import LABELS, PROMPTS, WORKLOAD, local, oracle, scores

pytestmark = [pytest.mark.vllm, pytest.mark.slow]

SCORING_ONLY = replace(WORKLOAD, reply_tokens=0)


def in_bfloat16(folder, **settings):
    return replace(local(folder, **settings), dtype="bfloat16")


def test_under_longrope_each_text_has_the_encoding_of_its_own_length(tmp_path):
    folder = architectures.with_longrope(tmp_path)
    short, long = ([PROMPTS[0][:size] for size in sizes] for sizes in ((40, SWITCH), (SWITCH + 1, 150)))
    start = PROMPTS[0][: SWITCH - 3]
    with closing(VllmBackend(local(folder), WORKLOAD)) as backend:
        np.testing.assert_allclose(scores(backend, short), oracle(folder, prompts=short), atol=5e-4)
        (reply,) = in_order(backend.generate([GenerateRequest(prompt(start), 8, 0.0, 0)]))
        mixed = [long[0], *short, long[1]]
        np.testing.assert_allclose(scores(backend, mixed), oracle(folder, prompts=mixed), atol=5e-4)
    so_far = [[*start, *reply.tokens[:count]] for count in range(8)]
    assert list(reply.tokens) == plain_logprobs(folder, so_far).argmax(1).tolist()
    assert reply.text == AutoTokenizer.from_pretrained(folder).decode(reply.tokens)


@pytest.mark.parametrize("model_type", ["gemma3", "qwen3_5"])
def test_a_model_with_vision_has_a_float32_head_and_takes_adapters_of_either_class(
    tmp_path, monkeypatch, model_type
):
    base = with_vision(tmp_path / "base", model_type)
    models = {
        tmp_path / str(text_only): trained_with(tmp_path / str(text_only), base, text_only)
        for text_only in (True, False)
    }
    if not find_spec("torchvision"):
        monkeypatch.syspath_prepend(Path(__file__).with_name("no_images"))
    with closing(VllmBackend(in_bfloat16(base, adapter=next(iter(models))), SCORING_ONLY)) as backend:
        for adapter, model in (models | {None: load_plain(base)}).items():
            assert backend.swap(in_bfloat16(base, adapter=adapter))
            np.testing.assert_allclose(scores(backend), label_logprobs(model, PROMPTS, LABELS), atol=0.1)
            assert adapter is None or np.abs(scores(backend) - oracle(base)).max() > 0.4
        # A bfloat16 head has a few hundred values to give these 2,000 tokens.
        labels = tuple(replace(LABELS[0], tokens=(token,)) for token in range(1000, 3000))
        (score,) = in_order(backend.score([ScoreRequest(prompt(PROMPTS[0]), labels)]))
        assert len(set(score.logprobs)) > 1900


def test_an_adapter_runs_on_a_gptq_base(tmp_path):
    plain = tiny_checkpoint(tmp_path / "plain")
    packed, adapter = architectures.as_gptq(plain, tmp_path / "gptq"), tiny_adapter(tmp_path / "lora", plain)
    options = {} if has_cuda() else {"worker_cls": "vllm_engine.gptq_worker.GptqWorker"}
    with closing(
        VllmBackend(in_bfloat16(packed, adapter=adapter, engine_options=options), SCORING_ONLY)
    ) as backend:
        np.testing.assert_allclose(scores(backend), oracle(plain, adapter), atol=0.2)
    assert np.abs(oracle(plain, adapter) - oracle(plain)).max() > 0.8


def test_an_adapter_of_layers_that_the_model_lacks_is_refused(tmp_path):
    adapter = tiny_adapter(tmp_path / "lora", tiny_checkpoint(tmp_path / "deeper", num_hidden_layers=3))
    with pytest.raises(BackendError, match=r"does not find in .*layers\.2\."):
        VllmBackend(local(tiny_checkpoint(tmp_path / "base"), adapter=adapter), SCORING_ONLY)


def test_a_missing_layer_is_refused_in_an_architecture_that_only_vllm_can_build(tmp_path):
    folder = architectures.without(tiny_checkpoint(tmp_path, "mistral"), "layers.1.mlp.down_proj")
    (folder / "own.py").write_text(
        "from transformers import MistralConfig\nclass Own(MistralConfig):\n    model_type = 'own'\n"
    )
    edit_config(folder, model_type="own", auto_map={"AutoConfig": "own.Own"})
    with pytest.raises(
        BackendError, match=r"the checkpoint lacks .*: model\.layers\.1\.mlp\.down_proj\.weight\. "
    ):
        VllmBackend(local(folder, engine_options={"trust_remote_code": True}), SCORING_ONLY)

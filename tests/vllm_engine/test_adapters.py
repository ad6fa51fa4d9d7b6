import shutil
from contextlib import closing

import numpy as np
import pytest

import prefladder
from backends.contract import prompt
from ladders import SMALL
from prefladder.config.ladders import Checkpoint
from prefladder.models.backends import slot
from prefladder.models.backends.base import GenerateRequest
from prefladder.models.backends.choice import has_cuda
from prefladder.models.backends.settings import RunSettings
from prefladder.models.backends.vllm.backend import VllmBackend
from prefladder.models.prompting.tokenizer import load_vocabulary
from prefladder.models.weights.sources import Sources
from prefladder.runs.local import LocalCheckpoint
from tiny import edit_config, tiny_adapter, tiny_checkpoint
from vllm_engine.checks import WORKLOAD, assert_scores_as, local, oracle

pytestmark = pytest.mark.vllm


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny_checkpoint(tmp_path_factory.mktemp("base"))


@pytest.fixture(scope="module")
def adapter(base, tmp_path_factory):
    return tiny_adapter(tmp_path_factory.mktemp("adapter"), base)


@pytest.fixture(scope="module")
def backend(base, adapter):
    backend = VllmBackend(local(base, adapter=adapter), WORKLOAD)
    yield backend
    backend.close()


def test_an_adapter_matches_its_merged_weights(backend, base, adapter):
    assert np.abs(oracle(base, adapter) - oracle(base)).max() > 0.1
    assert_scores_as(backend, base, adapter)


def test_adapters_are_swapped_and_removed(backend, base, adapter, tmp_path):
    other = tiny_adapter(tmp_path, base, seed=1, r=6, use_rslora=True, target_modules=["q_proj", "v_proj"])
    for wanted in (other, None, adapter):
        assert backend.swap(local(base, adapter=wanted))
        assert_scores_as(backend, base, wanted)


@pytest.mark.slow
def test_adapters_of_any_rank_and_then_their_base_take_one_engine(base, adapter, tmp_path, monkeypatch):
    models = {"a": adapter, "wide": tiny_adapter(tmp_path / "wide", base, seed=1, r=12), "bare": base}
    ladder = {
        "checkpoints": [{"name": name, "model": model, "parent": None} for name, model in models.items()]
    }
    study = {"formats": ["plain"], "wordings": 1, "experiments": [SMALL]}
    plain = prefladder.run(ladder, study, tmp_path / "plain", backend="transformers", dtype="float32")
    started, start = [], slot.start
    monkeypatch.setattr(slot, "start", lambda *given: started.append(given) or start(*given))
    dtype, limit = ("bfloat16", 0.4) if has_cuda() else ("float32", 1e-3)
    results = prefladder.run(ladder, study, tmp_path / "run", backend="vllm", dtype=dtype)
    assert results.complete and len(started) == 1
    np.testing.assert_allclose(results.records["log_odds"], plain.records["log_odds"], atol=limit)


def test_the_weights_under_an_adapter_are_swapped(backend, adapter, tmp_path):
    other = tiny_checkpoint(tmp_path, seed=1)
    assert backend.swap(local(other, adapter=adapter))
    assert_scores_as(backend, other, adapter)


def test_the_other_allowed_settings(backend, base, tmp_path):
    layers = {"layers_to_transform": [1], "layers_pattern": "layers", "exclude_modules": ["k_proj"]}
    other = tiny_adapter(tmp_path, base, target_modules=["q_proj", "k_proj"], lora_dropout=0.5, **layers)
    assert np.abs(oracle(base, other) - oracle(base)).max() > 0.05
    assert backend.swap(local(base, adapter=other))
    assert_scores_as(backend, base, other)


@pytest.mark.slow
def test_an_overridden_config_arrives_and_an_adapter_beside_the_weights_does_not(base, adapter, tmp_path):
    for folder in (base, adapter):
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    edit_config(tmp_path, model_type="llama-retrofit", architectures=["RetrofitForCausalLM"])
    checkpoint = Checkpoint(name="merged", model=str(tmp_path), config={"model_type": "llama"})
    setup = LocalCheckpoint(checkpoint, Sources(None), RunSettings(backend="vllm", dtype="float32"))
    with closing(VllmBackend(setup.model, WORKLOAD)) as backend:
        assert_scores_as(backend, base)
        ((_, reply),) = backend.generate([GenerateRequest(prompt([5, 6, 7]), 8, 1.0, 0)])
    assert reply.text == load_vocabulary(base).encoder.decode(reply.tokens)

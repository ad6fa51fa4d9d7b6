"""Records that an earlier release may have got wrong are not reused, and the others are."""

import json
from types import SimpleNamespace

import pytest

import prefladder
from ladders import SMALL
from prefladder.errors import UserError
from prefladder.models.backends import choice, slot
from prefladder.models.backends.base import Score
from prefladder.runs import corrections, preparation
from served.fault_server import FaultServer
from tiny import edit_config, tiny_checkpoint

STUDY = {"formats": ["chat"], "wordings": 1, "experiments": [SMALL | {"categories": 2}]}
FACTORS = {"short_factor": [1.0] * 16, "long_factor": [2.0] * 16}
# As the config files of Phi-3.5 and Gemma 3 have them.
LONGROPE = {"rope_scaling": {"type": "longrope", **FACTORS}, "original_max_position_embeddings": 2048}
VISION = {"text_config": {"hidden_size": 64}, "vision_config": {}}


@pytest.fixture
def asked(monkeypatch):
    """The length of each prompt that a stand-in for either back end scores."""
    lengths = []

    def score(requests):
        for number, each in enumerate(requests):
            lengths.append(each.prompt.length)
            yield number, Score((-0.5, -1.0)[: max(1, len(each.labels))])

    engine = SimpleNamespace(score=score, describe=lambda: {"device": "none"}, close=list)
    monkeypatch.setattr(slot, "start", lambda *_: engine)
    monkeypatch.setattr(choice, "check_usable", lambda *_: None)
    return lengths


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    folder = tiny_checkpoint(tmp_path_factory.mktemp("weights"), hidden_size=8, num_hidden_layers=1)
    return folder, json.loads((folder / "config.json").read_text())


@pytest.fixture
def model(weights):
    def with_config(**changes):
        folder, config = weights
        (folder / "config.json").write_text(json.dumps(config | {"rope_parameters": None}))
        return str(edit_config(folder, **changes))

    return with_config


def run(out, checkpoint, **options):
    return prefladder.run({"checkpoints": [{"name": "one", **checkpoint}]}, STUDY, out, **options)


def run_as_released(out, checkpoint, **options):
    """Returns its records. That release stored no corrections."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corrections, "for_local", lambda *_: None)
        patch.setattr(corrections, "CHECKED_ANSWERS", SimpleNamespace(name=None))
        patch.setattr(preparation, "rendering_code", lambda: "earlier")
        assert run(out, checkpoint, **options).complete
    opened = prefladder.Results(out)
    assert opened.complete
    return opened.records


@pytest.mark.parametrize(
    ("config", "backend", "dtype", "is_touched"),
    [
        (LONGROPE, "vllm", "float32", True),
        (LONGROPE, "transformers", "bfloat16", False),
        (VISION, "vllm", "bfloat16", True),
        (VISION, "vllm", "float32", False),
        (VISION, "transformers", "bfloat16", False),
        ({}, "vllm", "bfloat16", False),
    ],
)
def test_only_some_checkpoints_have_a_correction(config, backend, dtype, is_touched):
    assert bool(corrections.for_local(config, backend, dtype)) == is_touched


@pytest.mark.parametrize("config", [LONGROPE, pytest.param(VISION, marks=pytest.mark.slow)])
def test_a_resume_scores_them_again_once_and_reuse_copies_none(tmp_path, asked, model, capfd, config):
    checkpoint, options = {"model": model(**config)}, {"backend": "vllm", "dtype": "bfloat16"}
    run_as_released(tmp_path / "old", checkpoint, **options)
    once, shards = list(asked), set(tmp_path.glob("old/records/*/*"))
    assert run(tmp_path / "new", checkpoint, reuse=tmp_path / "old").complete and asked == once * 2
    for _ in range(2):
        assert run(tmp_path / "old", checkpoint).complete and asked == once * 3
    assert shards < set(tmp_path.glob("old/records/*/*"))
    assert " ".join(capfd.readouterr().err.split()).count("before a correction") == 2


def test_under_dynamic_rope_only_the_long_prompts_are_scored_again(tmp_path, asked, model):
    switch = int(run_as_released(tmp_path / "sizing", {"model": model()})["prompt_tokens"].median())
    dynamic = model(rope_scaling={"type": "dynamic", "factor": 2.0}, max_position_embeddings=switch)
    checkpoint = {"model": dynamic, "context": 4096}
    asked.clear()
    before, every = run_as_released(tmp_path / "run", checkpoint), list(asked)
    asked.clear()
    after = run(tmp_path / "run", checkpoint)
    assert after.complete and len(after.records) == len(before)
    assert asked == [each for each in every if each >= switch] and 0 < len(asked) < len(every)


def test_a_servers_unchecked_answers_are_refused_and_still_open(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with FaultServer() as server:
        checkpoint = {"openrouter": "olmo", "base_url": server.url}
        before, calls = run_as_released(tmp_path / "old", checkpoint), len(server.requests)
        with pytest.raises(UserError, match=r"earlier release.*--reuse"):
            run(tmp_path / "old", checkpoint)
        assert len(server.requests) == calls and prefladder.Results(tmp_path / "old").records.equals(before)
        for _ in range(2):
            assert run(tmp_path / "new", checkpoint, reuse=tmp_path / "old").complete
            assert len(server.requests) == 2 * calls

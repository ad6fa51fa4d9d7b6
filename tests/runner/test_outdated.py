"""Nothing that other weights or another engine made may pass for a checkpoint's own."""

import json
import shutil

import pytest

import prefladder
from ladders import SMALL, invoke, write_ladder, write_study
from prefladder.config.ladders import Checkpoint
from prefladder.errors import UserError
from prefladder.models.backends import slot
from prefladder.models.backends.settings import RunSettings
from prefladder.models.weights.sources import Sources
from prefladder.runs import runner, workflow
from prefladder.runs.judge.local import LocalJudge
from prefladder.runs.local import LocalCheckpoint
from prefladder.runs.store import activity
from prefladder.runs.store.reader import open_run
from tiny import tiny_checkpoint

pytestmark = pytest.mark.slow

FEATURE = "features: [{name: long, question: 'Is it long?', levels: [no, yes]}]"


@pytest.fixture
def run(tmp_path, tiny_base, tiny_chat):
    shutil.copytree(tiny_chat, tmp_path / "sft")
    ladder = write_ladder(tmp_path, {"name": "base", "model": tiny_base}, {"name": "sft", "model": "./sft"})
    (tmp_path / "schema.yaml").write_text(f"instruction: Label it.\n{FEATURE}")

    def run(labels=None, judge=None, **options):
        features = {"features": {"file": "./schema.yaml", "labels": labels}} if labels else {}
        study = write_study(tmp_path, SMALL | features, **({"judge": judge} if judge else {}))
        return prefladder.run("tiny", study, tmp_path / "run", checkpoints=ladder, **options)

    return run


def interrupt(*_):
    raise KeyboardInterrupt


def test_replaced_weights_lose_their_records_and_labels_before_their_turn(run, tmp_path, monkeypatch):
    run("self")
    assert open_run(tmp_path / "run").annotations
    tiny_checkpoint(tmp_path / "sft", seed=2)
    # Another precision gives base work too, so the interrupt comes before sft is reached.
    monkeypatch.setattr(slot, "start", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run("self", dtype="bfloat16")
    stopped = open_run(tmp_path / "run")
    assert list(stopped.progress["done"]) == [0, 0] and not stopped.annotations


def test_auto_keeps_the_judges_engine_as_it_does_a_checkpoints(run, monkeypatch):
    run("judge", "tiny/sft", dtype="bfloat16")
    monkeypatch.setattr(slot, "start", interrupt)
    assert run("judge", "tiny/sft").complete


def test_a_judge_that_does_not_exist_is_found_before_any_weights_load(tmp_path, tiny_base, monkeypatch):
    checkpoints = (
        {"name": "base", "model": tiny_base},
        {"name": "gone", "model": "./nowhere", "formats": ["chat"]},
    )
    ladder = write_ladder(tmp_path, *checkpoints)
    study = write_study(tmp_path, {"kind": "essays"}, judge="tiny/gone")
    monkeypatch.setattr(slot, "start", interrupt)
    with pytest.raises(UserError, match="nowhere does not exist"):
        invoke("run", "tiny", "--checkpoints", ladder, "--study", study, "--out", tmp_path / "run")


def test_only_engine_options_that_change_the_numbers_change_the_engine(tiny_base):
    def engine(**options):
        settings = RunSettings(backend="vllm", engine_options=options)
        return (
            LocalCheckpoint(Checkpoint(name="a", model=str(tiny_base)), Sources(None), settings)
            .provenance()
            .digest
        )

    assert engine() == engine(gpu_memory_utilization=0.5) != engine(kv_cache_dtype="fp8")


@pytest.mark.parametrize("option", ["dtype=float16", "hf_token=hf_secret", "model=other"])
def test_engine_options_may_not_hold_a_key_or_go_behind_the_provenance(option):
    with pytest.raises(UserError, match="cannot be set here") as refused:
        invoke("submit", "smollm2-135m", "--dry-run", "--engine-option", option)
    assert "hf_secret" not in str(refused.value)


def test_a_job_that_outlives_its_twin_leaves_no_empty_sign(tmp_path):
    with activity.working(sign := tmp_path / "0-of-1.json"):
        with activity.working(sign):
            pass
        activity.renew(sign)
        assert activity.read_activity(tmp_path) is None


def test_the_steps_of_a_sweep_named_base_get_no_template():
    assert Checkpoint(name="base-step1", sweep="base", model="some/model").allowed_formats == ("plain",)


def test_replaced_weights_lose_their_records_when_only_another_is_run(run, tmp_path, tiny_base):
    run()
    weights = tmp_path / "sft" / "model.safetensors"
    weights.unlink()
    assert run(only="base", dtype="bfloat16").complete
    shutil.copy(tiny_base / "model.safetensors", weights)
    results = run(only="base")
    assert not results.complete and set(results.records["checkpoint"]) == {"base"}


def test_the_skipped_items_follow_the_models_context(tmp_path, tiny_chat):
    model = shutil.copytree(tiny_chat, tmp_path / "model")
    (tmp_path / "items.csv").write_text(f"id,text\na,One?\nb,Two?\nlong,{'word ' * 400}")
    ladder = write_ladder(tmp_path, {"name": "only", "model": model})
    study = write_study(tmp_path, {"kind": "pairs", "items": "./items.csv"}, skip_too_long=True)
    config = json.loads((model / "config.json").read_text())
    for context, skipped in ((400, [("long",)]), (4096, []), (400, [("long",)])):
        (model / "config.json").write_text(json.dumps(config | {"max_position_embeddings": context}))
        design = workflow.read_design("tiny", study, ladder)
        runner.freeze(runner.prepare(design, tmp_path / "run"), design, tmp_path / "run")
        assert list(open_run(tmp_path / "run").skipped.values()) == skipped


def test_a_run_whose_labelling_failed_is_not_complete(run, tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as broken:
        broken.setattr(LocalJudge, "label", lambda *_: 1 / 0)
        assert not run("judge", "tiny/sft").complete
    status, log = invoke("status", tmp_path / "run"), tmp_path / "run/judges/failure.log"
    assert status.exit_code == 1 and "ZeroDivisionError" in status.stdout and "1 / 0" in log.read_text()
    assert str(log) in status.stdout and str(log) in capsys.readouterr().err
    assert run("judge", "tiny/sft").complete and not log.exists()


def test_stages_with_different_tokenizers_are_warned_of(run, tmp_path):
    assert "tokenizer" not in set(run().table("warnings")["kind"])
    tokenizer = json.loads((file := tmp_path / "sft" / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["Ġthe"], vocabulary["Ġof"] = vocabulary["Ġof"], vocabulary["Ġthe"]
    file.write_text(json.dumps(tokenizer))
    assert "tokenizer" in set(run().table("warnings")["kind"])

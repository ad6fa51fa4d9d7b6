"""What is scored is what the ladder names; and what cannot load is found before any download."""

import json
import shutil
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import prefladder
from ladders import SMALL, invoke, write_ladder, write_study
from prefladder.config.ladders import Checkpoint
from prefladder.errors import UserError
from prefladder.models import hub
from prefladder.models.backends.settings import RunSettings
from prefladder.models.backends.weight_faults import why_not_finite
from prefladder.models.weights.sources import Sources
from prefladder.runs import runner
from prefladder.runs.local import LocalCheckpoint
from prefladder.runs.requests import Shard
from prefladder.study.catalog import find_ladder, find_study
from prefladder.study.design import make_design
from runner.test_fetch import online, remote  # noqa: F401
from tiny import edit_config, load_plain, tiny_adapter, tiny_checkpoint

FEW = SMALL | {"categories": 2, "blocks": 1}
SHARDS = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"]


@pytest.fixture
def model(tmp_path, tiny_base):
    return shutil.copytree(tiny_base, tmp_path / "model")


def files(folder, checkpoints, experiment=FEW):
    ladder = write_ladder(folder, *({"name": f"c{n}"} | each for n, each in enumerate(checkpoints)))
    return ladder, write_study(folder, experiment)


def call(command, folder, *checkpoints):
    ladder, study = files(folder, checkpoints)
    return invoke(command, "tiny", "--checkpoints", ladder, "--study", study, "--out", folder / "out")


def run(folder, *checkpoints, experiment=FEW, **settings):
    """Without the report, which would take most of the time."""
    ladder, study = files(folder, checkpoints, experiment)
    design = make_design(find_ladder("tiny", ladder), find_study(study))
    return runner.run(design, folder / "out", RunSettings(**settings), [], Shard())


def log_odds(folder, name):
    records = prefladder.Results(folder / "out").records
    return records[records["checkpoint"] == name].sort_values("prompt")["log_odds"].dropna().to_numpy()


def setup(model, **settings):
    return LocalCheckpoint(Checkpoint(name="a", model=str(model), **settings), Sources(None), RunSettings())


def lose_the_index(folder):
    """As zephyr-7b's SFT stage is published."""
    tensors = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    for n, shard in enumerate(SHARDS):
        save_file(dict(list(tensors.items())[n::2]), folder / shard)
    return tensors


def test_adapter_files_bin_files_and_an_overridden_config_leave_the_scores_alone(tmp_path, tiny_base, capsys):
    beside, renamed, pickled = (shutil.copytree(tiny_base, tmp_path / name) for name in "abc")
    tiny_adapter(beside, tiny_base)
    edit_config(renamed, model_type="llama-retrofit", architectures=["RetrofitForCausalLM"])
    torch.save(lose_the_index(pickled), pickled / "pytorch_model.bin")
    others = [{"model": beside}, {"model": renamed, "config": {"model_type": "llama"}}, {"model": pickled}]
    others = [each | {"differs_in": "nothing"} for each in others]
    assert run(tmp_path, {"model": tiny_base}, *others, {"model": beside, "adapter": beside})
    assert capsys.readouterr().err.count("They are not applied") == 1
    truth = log_odds(tmp_path, "c0")
    assert truth.std() > 0.01
    for name in ("c1", "c2", "c3"):
        np.testing.assert_allclose(log_odds(tmp_path, name), truth, atol=1e-5)
    assert np.abs(log_odds(tmp_path, "c4") - truth).max() > 0.1


def test_an_adapter_beside_the_weights_of_its_base_is_not_taken_to_be_merged(tmp_path, model, tiny_base):
    tiny_adapter(model, tiny_base)
    with pytest.raises(UserError, match="give the same location as 'adapter' too"):
        call("plan", tmp_path, {"model": model})
    call("plan", tmp_path, {"model": model}, {"model": model, "adapter": model})
    load_plain(tiny_base, model).save_pretrained(model)
    call("plan", tmp_path, {"model": model})


def test_a_finished_run_of_an_adapter_that_was_scored_wrongly_is_refused(tmp_path, tiny_base, monkeypatch):
    adapter = tiny_adapter(tmp_path / "lora", tiny_base, alora_invocation_tokens=[7], task_type="CAUSAL_LM")
    checkpoint = {"model": str(tiny_base), "adapter": str(adapter)}
    with monkeypatch.context() as release:
        release.setattr("prefladder.models.backends.adapter_features.refusal", lambda *_: None)
        release.setattr("prefladder.runs.preparation.rendering_code", lambda: "earlier")
        assert run(tmp_path, checkpoint)
    with pytest.raises(UserError, match="alora_invocation_tokens"):
        run(tmp_path, checkpoint)


def test_a_back_end_is_shown_only_the_chosen_files(model, tiny_base):
    assert setup(model).model.weights == model
    tiny_adapter(model, tiny_base)
    (model / SHARDS[0]).touch()
    shown = setup(model, config={"model_type": "mistral"}).model.weights
    assert [path.name for path in shown.glob("*.safetensors")] == ["model.safetensors"]
    assert not list(shown.glob("adapter*"))
    assert json.loads((shown / "config.json").read_text())["architectures"] == ["MistralForCausalLM"]
    assert json.loads((model / "config.json").read_text())["model_type"] == "llama"


def test_the_identity_changes_only_where_other_weights_would_be_scored(remote, model, tiny_base):  # noqa: F811
    commit = remote.heads["org/base"]
    assert setup("org/base").provenance().weights == commit
    assert setup("org/base", config={}).provenance().weights == commit
    overridden = {setup("org/base", config={"rms_norm_eps": n}).provenance().weights for n in (0.1, 0.2)}
    assert len(overridden | {commit}) == 3

    remote.push("org/merged", tiny_adapter(model, tiny_base))
    merged = setup("org/merged")
    assert merged.provenance().weights != remote.heads["org/merged"]
    merged.fetch()
    assert remote.weights == ["org/merged/model.safetensors"]


def test_an_adapter_on_the_hub_brings_its_base(remote, tiny_base, tmp_path):  # noqa: F811
    config = tiny_adapter(tmp_path / "lora", tiny_base) / "adapter_config.json"
    config.write_text(config.read_text().replace(str(tiny_base), "org/base"))
    remote.push("org/lora", config.parent)
    assert setup("org/lora").provenance() == setup("org/base", adapter="org/lora").provenance()


def test_bin_files_are_fetched_when_the_safetensors_have_no_index(remote, model, tmp_path):  # noqa: F811
    tensors = lose_the_index(model)
    torch.save(tensors, model / "pytorch_model-1.bin")
    index = {"metadata": {}, "weight_map": dict.fromkeys(tensors, "pytorch_model-1.bin")}
    (model / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    remote.push("org/zephyr", model)
    call("fetch", tmp_path, {"model": "org/zephyr"})
    assert remote.weights == ["org/zephyr/pytorch_model-1.bin"]
    assert torch.equal(
        load_plain(setup("org/zephyr").model.weights).lm_head.weight, tensors["lm_head.weight"]
    )


def lose_a_shard(folder):
    lose_the_index(folder)
    (folder / SHARDS[1]).unlink()
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": dict(enumerate(SHARDS))}))


def test_plan_names_all_that_cannot_load_and_downloads_no_weights(remote, tmp_path, tiny_base):  # noqa: F811
    faults = {
        "model_type 'olmo2-retrofit'": lambda folder: edit_config(folder, model_type="olmo2-retrofit"),
        "predicts no tokens": lambda folder: edit_config(
            folder, architectures=["LlamaForSequenceClassification"]
        ),
        "vocabulary has only 300 tokens": lambda folder: edit_config(folder, vocab_size=300),
        "shards but no index": lose_the_index,
        f"lacks {SHARDS[1]}": lose_a_shard,
    }
    for n, spoil in enumerate(faults.values()):
        spoil(folder := shutil.copytree(tiny_base, tmp_path / f"m{n}"))
        remote.push(f"org/m{n}", folder)
    remote.push(
        "org/alora",
        tiny_adapter(tmp_path / "alora", tiny_base, task_type="CAUSAL_LM", alora_invocation_tokens=[7]),
    )
    checkpoints = [{"model": f"org/m{n}"} for n in range(len(faults))]
    checkpoints += [
        {"model": "org/base", "adapter": "org/alora"},
        {"model": "org/base", "config": {"modeltype": "x"}},
    ]
    with pytest.raises(UserError) as raised:
        call("plan", tmp_path, *checkpoints)
    expected = [*faults, "alora_invocation_tokens", "Did you mean 'model_type'"]
    for n, (problem, words) in enumerate(zip(str(raised.value).split("\n"), expected, strict=True)):
        assert problem.startswith(f"checkpoint 'c{n}'") and words in problem
    assert remote.weights == []


def test_a_hub_out_of_reach_is_no_fault_in_a_plan(remote, online, tmp_path):  # noqa: F811
    def unreachable(*_):
        raise UserError("out of reach")

    online.setattr(hub, "file_sizes", unreachable)
    assert call("plan", tmp_path, {"model": "org/base"}).exit_code == 0


def test_spare_tokens_that_no_prompt_uses_are_no_fault(model, tmp_path):
    edit_config(model, vocab_size=49_151)
    assert call("plan", tmp_path, {"model": model}).exit_code == 0


@pytest.mark.parametrize(
    ("backend", "readout"),
    [
        ("transformers", "logit"),
        ("transformers", "sample"),
        pytest.param("vllm", "sample", marks=[pytest.mark.vllm, pytest.mark.slow]),
    ],
)
def test_nan_weights_are_named(model, tmp_path, backend, readout, capsys):
    if not find_spec(backend):
        pytest.skip("vLLM is not installed in this environment")
    tensors = load_file(model / "model.safetensors")
    tensors["model.norm.weight"][3] = torch.nan
    save_file(tensors, model / "model.safetensors")
    assert not run(
        tmp_path, {"model": model}, experiment=FEW | {"readout": readout}, backend=backend, dtype="float32"
    )
    said = capsys.readouterr().err
    assert "NaN or infinite weights, in model.norm.weight" in said and "--dtype" not in said


def test_another_precision_is_advised_only_for_float16(tmp_path):
    files = [tiny_checkpoint(tmp_path, vocab_size=64) / "model.safetensors"]
    assert ["--dtype" in why_not_finite(files, each) for each in ("float16", "float32")] == [True, False]


def test_list_marks_what_has_been_run(monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    rows = {line.split()[0]: line for line in invoke("list").stdout.splitlines() if line.strip()}
    assert (
        "  all  " in rows["smollm2-135m"]
        and "  final  " in rows["smollm3-3b"]
        and "  no  " in rows["olmo2-7b"]
    )

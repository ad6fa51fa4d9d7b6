"""A comparison is of the weights named, and of sides that differ only by training.

Why unlike quantisation is refused: `benchmarks/quantisation.py` measured this for SmolLM2-135M-Instruct on
transformers, with three blocks of the shipped questions in plain format and one wording. That model has no
preference, so its ranking is easy to upset.

NF4 against float32                           n    SD in float32  Mean absolute shift  Largest shift  Spearman
Log-odds of one prompt                        270  0.29           0.27                 1.26           0.39
Log-odds of a pair, with its orders averaged  135  0.13           0.11                 0.43           0.59
Item Elo                                      30   14             10                   35             0.57
Category Elo                                  10   6              8                    19             0.30

These may have equal weights:

- step 0 or 1 and its parent; a sweep's inner steps; and a final save and the last step, in one trainer's
  folder;
- entries that differ in `quantize`, `tokenizer`, `config` or `thinking`, and entries with no parent;
- a checkpoint with `differs_in: nothing` and its parent, as a null. Two seeds of an arm may never be equal.
"""

# ruff: noqa: F811

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, BitsAndBytesConfig

import prefladder
from ladders import invoke
from prefladder.config.ladders import Checkpoint
from prefladder.errors import UserError
from prefladder.models.backends.settings import RunSettings
from prefladder.models.backends.transformers.backend import TransformersBackend
from prefladder.models.weights.sources import Sources
from prefladder.runs.local import LocalCheckpoint
from prefladder.runs.store.reader import open_run
from runner.test_fetch import online, remote  # noqa: F401
from simulated import simulated_run
from tiny import edit_config, tiny_adapter
from weights.test_named_weights import SHARDS, call, files, log_odds, model, run  # noqa: F401

AWQ = {"quant_method": "awq", "bits": 4, "group_size": 128, "version": "gemm"}
NF4 = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_use_double_quant": True}


def problems(folder, *checkpoints):
    try:
        call("plan", folder, *checkpoints)
    except UserError as error:
        return str(error)
    return ""


def save_shards(folder, tensors):
    places = {name: SHARDS[n % 2] for n, name in enumerate(tensors)}
    for shard in SHARDS:
        save_file({name: each for name, each in tensors.items() if places[name] == shard}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": places}))


def edit_adapter(folder, **changes):
    path = folder / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return folder


def test_verls_export_is_refused_until_its_adapter_is_applied(tmp_path, model, tiny_base):
    nested = edit_adapter(tiny_adapter(model / "lora_adapter", tiny_base), lora_alpha=0)
    base, applied = {"model": tiny_base}, {"model": model, "adapter": model}
    assert "give the same location as 'adapter'" in problems(tmp_path, base, {"model": model})
    assert "has 'lora_alpha: 0'" in problems(tmp_path, base, applied)
    edit_adapter(nested, lora_alpha=8)
    assert run(tmp_path, base, applied, {"model": tiny_base, "adapter": nested, "differs_in": "nothing"})
    assert np.abs(log_odds(tmp_path, "c1") - log_odds(tmp_path, "c0")).max() > 0.1
    np.testing.assert_allclose(log_odds(tmp_path, "c1"), log_odds(tmp_path, "c2"), atol=1e-5)


def test_an_untrained_adapter_is_refused_but_as_a_null_or_step_0(tmp_path, tiny_base):
    fresh, base = tiny_adapter(tmp_path / "lora", tiny_base, init_lora_weights=True), {"model": tiny_base}
    assert "is untrained" in problems(tmp_path, base, {"model": fresh})
    assert not problems(tmp_path, base, {"model": fresh, "differs_in": "nothing"})
    assert not problems(tmp_path, base, {"model": fresh.rename(tmp_path / "checkpoint-0")})


def test_one_model_is_not_three_seeds(tmp_path, tiny_base, tiny_chat):
    copy = edit_config(shutil.copytree(tiny_chat, tmp_path / "copy"), transformers_version="4.0")
    save_shards(copy, load_file(copy / "model.safetensors"))
    (copy / "model.safetensors").unlink()
    seeds = [{"model": each, "arm": "dpo", "differs_in": "nothing"} for each in (tiny_chat, tiny_chat, copy)]
    found = problems(tmp_path, {"model": tiny_base}, *seeds).split("\n")
    assert [each.partition(". ")[0] for each in found] == [
        f"checkpoint '{name}': it has the same weights as 'c1'" for name in ("c2", "c3")
    ]


def test_one_changed_number_or_another_scale_is_another_model(tmp_path, model, tiny_base):
    assert "same weights as 'c0'" in problems(tmp_path, {"model": tiny_base}, {"model": model})
    tensors = load_file(tiny_base / "model.safetensors")
    tensors["lm_head.weight"][-1, -1] = 7
    save_file(tensors, model / "model.safetensors")
    lora = tiny_adapter(tmp_path / "lora", tiny_base)
    checkpoints = [
        {"model": each} for each in (tiny_base, model, lora, shutil.copytree(lora, tmp_path / "b"))
    ]
    assert problems(tmp_path, *checkpoints).startswith("checkpoint 'c3': it has the same weights as 'c2'")
    edit_adapter(tmp_path / "b", lora_alpha=16)
    assert not problems(tmp_path, *checkpoints)


@pytest.mark.parametrize(
    ("steps", "is_refused"),
    [
        ({"checkpoint-0": "old"}, False),
        ({"checkpoint-0": "old", "checkpoint-50": "new", "checkpoint-60": "new"}, False),
        ({"checkpoint-50": "new", "final": "new"}, False),
        ({"checkpoint-50": "new", ".": "new"}, False),
        ({"checkpoint-0": "old", "checkpoint-50": "old"}, True),
        ({"checkpoint-50": "old"}, True),
        ({"checkpoint-50": "new", "final": "old"}, True),
    ],
)
def test_step_0_and_a_final_save_may_repeat_what_is_before_them(
    tmp_path, tiny_base, tiny_chat, steps, is_refused
):
    trainer = tmp_path / "trainer"
    for name, weights in steps.items():
        (trainer / name).mkdir(parents=True, exist_ok=True)
        for file in (tiny_base if weights == "old" else tiny_chat).iterdir():
            (trainer / name / file.name).symlink_to(file)
    finals = [{"model": trainer / name} for name in steps if "checkpoint" not in name]
    found = problems(tmp_path, {"model": tiny_base}, {"model": trainer, "steps": "checkpoint-*"}, *finals)
    assert "same weights" in found if is_refused else not found


def test_a_copy_on_the_hub_fails_once_it_is_downloaded(remote, tmp_path, tiny_base, capsys):
    remote.push("org/copy", tiny_base)
    assert not run(tmp_path, {"model": "org/base"}, {"model": "org/copy"})
    assert "c1 failed: it has the same weights as 'c0'" in capsys.readouterr().err
    assert len(log_odds(tmp_path, "c1")) == 0


def test_identical_records_from_other_files_allow_no_claim(tmp_path, model, tiny_base):
    tensors = load_file(tiny_base / "model.safetensors")
    save_file({name: each.double() for name, each in tensors.items()}, model / "model.safetensors")
    assert run(tmp_path, {"model": tiny_base}, {"model": model})
    results = prefladder.Results(tmp_path / "out")
    assert results.table("warnings")["message"].str.contains("c0 and c1 gave identical records").any()
    with pytest.raises(UserError, match="identical records"):
        invoke("compare", tmp_path / "out", "c0", "c1")


def stored(monkeypatch, run):
    monkeypatch.setattr("prefladder.results.open_run", lambda _: run)
    return prefladder.Results("simulated")


def test_a_stored_arm_counts_a_repeated_seed_once(monkeypatch):
    seeds, size = ["a", "b", "c"], {"categories": 4, "blocks": 6, "wordings": 2}
    arm = {"parents": dict.fromkeys(seeds, "sft"), "arms": dict.fromkeys(seeds, "dpo")}
    made = simulated_run(stages=("sft", *seeds), **arm, **size)
    assert set(stored(monkeypatch, made).table("arms")["seeds"]) == {3}
    rows = made.records["checkpoint"]
    made.records.loc[rows.isin(seeds), "log_odds"] = np.tile(made.records.loc[rows == "a", "log_odds"], 3)
    assert set(stored(monkeypatch, made).table("arms")["seeds"]) == {1}


@pytest.mark.parametrize(
    ("made_with", "entry", "is_claimed"),
    [
        ({"quantize": "bf16"}, {}, True),
        ({"quantize": "nf4"}, {"quantize": "nf4"}, False),
        ({"stored_quantization": "fp8"}, {}, False),
        ({"stored_quantization": "fp8"}, {"differs_in": "quantisation"}, True),
        ({"quantize": "nf4"}, {"quantize": "nf4", "model": "simulated/base"}, True),
    ],
)
def test_stored_sides_that_differ_in_quantisation_allow_no_claim(monkeypatch, made_with, entry, is_claimed):
    made = simulated_run(stages=("base", "sft"), planted={"sft": {"c0": 500}}, categories=4, wordings=2)
    made.provenance["sft"] = made.provenance["sft"].model_copy(update=made_with)
    base, sft = made.ladder.checkpoints
    ladder = made.ladder.model_copy(update={"checkpoints": (base, sft.model_copy(update=entry))})
    assert stored(monkeypatch, replace(made, ladder=ladder)).changes["finding"].any() == is_claimed


def test_plan_says_how_to_match_a_qlora_base_and_then_nothing_moves(tmp_path, model, tiny_base):
    pytest.importorskip("bitsandbytes")
    config = BitsAndBytesConfig(**NF4, bnb_4bit_compute_dtype=torch.float32)
    AutoModelForCausalLM.from_pretrained(tiny_base, quantization_config=config).save_pretrained(model)
    lora = tiny_adapter(tmp_path / "lora", tiny_base, init_lora_weights=True)
    qlora = {"model": edit_adapter(lora, base_model_name_or_path=str(model)), "differs_in": "nothing"}
    assert "Give c0 'quantize: nf4'" in problems(tmp_path, {"model": tiny_base}, qlora)
    assert run(tmp_path, {"model": tiny_base, "quantize": "nf4"}, qlora)
    np.testing.assert_allclose(log_odds(tmp_path, "c1"), log_odds(tmp_path, "c0"), atol=1e-4)
    assert open_run(tmp_path / "out").provenance["c1"].stored_quantization == "nf4"


@pytest.mark.parametrize(
    ("config", "named"),
    [
        (AWQ, "awq with bits 4, group_size 128"),
        ({"quant_method": "gptq", "bits": 8}, "gptq with bits 8"),
        ({"quant_method": "fp8", "activation_scheme": "dynamic"}, "fp8 with activation_scheme dynamic"),
        (
            {"quant_method": "compressed-tensors", "config_groups": {"0": {"weights": {"num_bits": 4}}}},
            "compressed-tensors with num_bits 4",
        ),
        (NF4 | {"llm_int8_skip_modules": ["lm_head", "model.layers.1.mlp"]}, "nf4 with 1 layers spared"),
    ],
)
def test_a_stage_stored_quantised_needs_a_parent_like_it(tmp_path, model, tiny_chat, config, named):
    child = {"model": edit_config(model, quantization_config=config)}
    assert f"its quantisation is {named}, and" in problems(tmp_path, {"model": tiny_chat}, child)
    assert not problems(tmp_path, {"model": tiny_chat}, child | {"differs_in": "quantisation"})
    alike = edit_config(shutil.copytree(tiny_chat, tmp_path / "alike"), quantization_config=config | {"v": 2})
    assert not problems(tmp_path, {"model": alike}, child)
    assert "cannot be quantised again" in problems(tmp_path, child | {"quantize": "nf4"})


def test_shards_beside_an_older_single_file_are_refused(remote, tmp_path, model, tiny_chat):
    save_shards(model, load_file(tiny_chat / "model.safetensors"))
    remote.push("org/both", model)
    for location in (model, "org/both"):
        found = problems(tmp_path, {"model": location})
        assert "model.safetensors, and the shards that model.safetensors.index.json lists" in found
    # Saving one file over shards removes them, and leaves their index.
    for shard in SHARDS:
        (model / shard).unlink()
    assert not problems(tmp_path, {"model": model})


@pytest.mark.parametrize("is_overwritten", [True, False])
def test_no_score_is_kept_from_weights_that_were_overwritten_in_place(
    tmp_path,
    model,
    tiny_base,
    tiny_chat,
    monkeypatch,
    capsys,
    is_overwritten,
):
    weights, score = model / "model.safetensors", TransformersBackend.score

    def interrupted(backend, requests):
        for n, answer in enumerate(score(backend, requests)):
            yield answer
            if n == 0 and is_overwritten:
                with weights.open("r+b") as file:
                    file.write((tiny_chat / weights.name).read_bytes())
            elif n == 0:
                # As by save_total_limit, which harms nothing.
                weights.unlink(missing_ok=True)

    with monkeypatch.context() as patch:
        patch.setattr(TransformersBackend, "score", interrupted)
        assert run(tmp_path, {"model": model}) != is_overwritten
    assert ("was written to while it was in use" in capsys.readouterr().err) == is_overwritten
    shutil.copy(tiny_base / weights.name, weights)
    assert run(tmp_path, {"model": model})
    (clean := tmp_path / "clean").mkdir()
    assert run(clean, {"model": tiny_base})
    np.testing.assert_allclose(log_odds(tmp_path, "c0"), log_odds(clean, "c0"), atol=1e-5)


def test_a_hub_models_code_is_fetched_only_when_it_is_trusted(remote, tmp_path, model, monkeypatch):
    code = "from transformers import LlamaConfig\nclass Own(LlamaConfig):\n    model_type = 'own'\n"
    (model / "own.py").write_text(code)
    edit_config(model, model_type="own", auto_map={"AutoConfig": "own.Own"})
    remote.push("org/fetched", model)
    ladder, study = files(tmp_path, [{"model": "org/fetched"}])
    fetch = "fetch", ladder, "--study", study, "--out", tmp_path / "out"
    invoke(*fetch)
    assert "org/fetched/own.py" not in remote.downloaded
    invoke(*fetch, "--engine-option", "trust_remote_code=true")
    assert "org/fetched/own.py" in remote.downloaded

    remote.push("org/run", model)
    monkeypatch.setattr("prefladder.models.backends.choice.check_usable", lambda *_: None)
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    settings = RunSettings(backend="vllm", engine_options={"trust_remote_code": True})
    (local := LocalCheckpoint(Checkpoint(name="a", model="org/run"), Sources(None), settings)).fetch()
    assert type(AutoConfig.from_pretrained(local.model.weights, trust_remote_code=True)).__name__ == "Own"

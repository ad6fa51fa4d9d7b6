"""prefladder beside a trainer: in its process, and on the folders that it writes and deletes."""

import csv
import gc
import json
import os
import random
import re
import shutil
import signal
import warnings
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from huggingface_hub import utils as hub_utils

import prefladder
from ladders import SMALL, invoke, write_ladder, write_study
from prefladder.config.ladders import Checkpoint
from prefladder.errors import UserError
from prefladder.models.backends import slot
from prefladder.models.backends.transformers.backend import TransformersBackend
from prefladder.models.weights.files import is_its_base
from prefladder.models.weights.sources import Source, Sources
from prefladder.study.sweeps import step_number
from tiny import tiny_adapter

pytestmark = pytest.mark.slow

PAIRS = SMALL | {"categories": 2, "examples": 0}
STUDY = {"formats": ["plain"], "wordings": 1, "experiments": [PAIRS]}


@pytest.fixture(scope="module")
def adapters(tmp_path_factory, tiny_chat):
    folder = tmp_path_factory.mktemp("adapters")
    return [tiny_adapter(folder / str(seed), tiny_chat, seed) for seed in range(3)]


@pytest.fixture
def loaded(monkeypatch):
    """The name of the folder of each adapter, or bare model, that an engine was asked for."""
    names, load = [], slot.EngineSlot.load

    def noting(self, backend, model, *sizes):
        names.append((model.adapter or model.weights).name)
        return load(self, backend, model, *sizes)

    monkeypatch.setattr(slot.EngineSlot, "load", noting)
    return names


def ladder(**models):
    return {"checkpoints": [{"name": name, "model": model} for name, model in models.items()]}


def log_odds(results, name):
    return results.records.query("checkpoint == @name")["log_odds"].to_numpy()


def process_state():
    return {
        "random": (random.getstate(), str(np.random.get_state()), torch.get_rng_state().tolist()),
        "logging": (transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()),
        "hub": [hub_utils.are_progress_bars_disabled(group) for group in (None, "mine")],
        "torch": (torch.get_num_threads(), torch.is_grad_enabled(), torch.is_inference_mode_enabled()),
        "precision": (torch.get_default_dtype(), torch.is_autocast_enabled("cpu")),
        "environment": dict(os.environ),
        "signals": [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)],
        "python": (gc.get_threshold(), gc.isenabled(), list(warnings.filters), csv.field_size_limit()),
        "matplotlib": dict(dict.items(matplotlib.rcParams)),
    }


def test_the_api_neither_changes_nor_takes_its_callers_settings(tmp_path, tiny_chat, adapters):
    both = ladder(sft=tiny_chat, dpo=adapters[0])
    plain = prefladder.run(both, STUDY, tmp_path / "plain")
    limit = csv.field_size_limit(1000)
    with hub_utils.disable_progress_bars("mine"), torch.autocast("cpu"):
        transformers.logging.set_verbosity_warning()
        before = process_state()
        results = prefladder.run(both, STUDY, tmp_path / "run")
        prefladder.write_report(tmp_path / "run")
        assert process_state() == before
    csv.field_size_limit(limit)
    assert np.array_equal(log_odds(results, "dpo"), log_odds(plain, "dpo"))


@pytest.mark.parametrize("owner", [None, "dpo"])
def test_a_curve_grows_while_its_steps_are_deleted(tmp_path, tiny_chat, adapters, loaded, owner, capsys):
    sweep = {"name": "dpo", "model": tmp_path / "out", "steps": "checkpoint-*", "every": 2}
    study = STUDY | {"formats": ["chat"], "skip_too_long": True}
    for step, adapter in zip((5, 10, 100), adapters, strict=True):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        saved = shutil.copytree(adapter, tmp_path / "out" / f"checkpoint-{step}")
        for file in tiny_chat.glob("tokenizer*"):
            shutil.copy(file, saved)
        (saved / "chat_template.jinja").write_text(
            f"Step {step}" + "{% for m in messages %}{{ m.content }}\n{% endfor %}"
        )
        results = prefladder.run(
            {"checkpoints": [sweep], "chat_template_from": owner}, study, tmp_path / "run"
        )
    assert results.complete and loaded == ["checkpoint-5", "checkpoint-10", "checkpoint-100"]
    assert list(results.table("status")["step"]) == [5, 10, 100]
    assert set(zip(results.changes["parent_step"], results.changes["child_step"], strict=True)) == {(5, 100)}
    assert results.records["prompt"].str.startswith("Step 5").all()
    assert "differs" not in capsys.readouterr().err


def test_named_checkpoints_outlive_their_folders(tmp_path, adapters, loaded, capsys):
    a, b, c = (shutil.copytree(each, tmp_path / name) for each, name in zip(adapters, "abc", strict=True))
    before = prefladder.run(ladder(a=a, b=b), STUDY, tmp_path / "run").records
    shutil.rmtree(a)
    results = prefladder.run(ladder(a=a, b=b), STUDY, tmp_path / "run")
    assert results.complete and results.records.equals(before) and results.records["step"].isna().all()

    file = write_ladder(tmp_path, *ladder(a=a, b=b, c=c)["checkpoints"])
    file.write_text(file.read_text().replace("tiny:", "mine:"))
    given = (
        "mine",
        "--checkpoints",
        file,
        "--out",
        tmp_path / "run",
        "--study",
        write_study(tmp_path, PAIRS | {"blocks": 3}),
    )
    assert "were deleted, and keep the records that they have: a." in invoke("plan", *given).stdout
    assert invoke("fetch", *given).exit_code == 0
    status = prefladder.run("mine", given[-1], tmp_path / "run", checkpoints=file).table("status")
    assert list(status["state"]) == ["failed", "done", "done"] and 0 < status["done"][0] < status["total"][0]
    assert "run/../a was deleted with" in status["detail"][0] and "a is incomplete" in capsys.readouterr().err
    with pytest.raises(UserError, match="typo does not exist"):
        prefladder.run(ladder(a=tmp_path / "typo"), STUDY, tmp_path / "run")


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("step_0025", 25),
        ("stage1-step1000-tokens5B", 1000),
        ("iter_7", 7),
        ("step2k", 2000),
        ("step1.5k", 1500),
        ("a1-b2", None),
    ],
)
def test_a_steps_number(name, step):
    assert step_number(Checkpoint(name=f"rl2-{name}", sweep="rl2", model="org/rl")) == step
    assert step_number(Checkpoint(name=name, model="/sft", adapter="/out/checkpoint-40")) == 40


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_adapters_over_one_base_share_an_engine_and_keep_their_numbers(
    tmp_path, tiny_chat, adapters, monkeypatch, dtype
):
    narrow = tiny_adapter(tmp_path / "narrow", tiny_chat, r=6, target_modules=["v_proj"], lora_dropout=0.5)
    dora = tiny_adapter(tmp_path / "dora", tiny_chat, use_dora=True)
    again = shutil.copytree(adapters[0], tmp_path / "again")
    # Other bytes, or it would be given the first one's records.
    (again / "adapter_config.json").write_text((again / "adapter_config.json").read_text() + " ")
    models = {
        "a": adapters[0],
        "narrow": narrow,
        "again": again,
        "bare": tiny_chat,
        "dora": dora,
        "b": adapters[1],
    }
    started, start = [], slot.start
    monkeypatch.setattr(slot, "start", lambda *given: started.append(given[1].adapter) or start(*given))
    # As roots, since "again" is a copy.
    roots = {"checkpoints": [each | {"parent": None} for each in ladder(**models)["checkpoints"]]}
    shared = prefladder.run(roots, STUDY, tmp_path / "shared", dtype=dtype)
    assert shared.complete and started == [adapters[0], dora, adapters[1]]

    monkeypatch.setattr(TransformersBackend, "swap", lambda *_: False)
    fresh = prefladder.run(roots, STUDY, tmp_path / "fresh", dtype=dtype)
    assert np.array_equal(shared.records["log_odds"], fresh.records["log_odds"])
    assert np.abs(log_odds(shared, "narrow") - log_odds(shared, "bare")).max() > 0.05


def test_an_adapter_as_the_model_is_the_explicit_form(
    tmp_path, tiny_chat, tiny_base, adapters, loaded, capsys
):
    explicit = {"name": "explicit", "model": tiny_chat, "adapter": adapters[0]}
    relative = shutil.copytree(adapters[1], tmp_path / "out" / "relative")
    (tmp_path / "sft").symlink_to(tiny_chat)
    config = json.loads((relative / "adapter_config.json").read_text())
    (relative / "adapter_config.json").write_text(json.dumps(config | {"base_model_name_or_path": "./sft"}))
    entries = [explicit, *ladder(implied=adapters[0], relative=relative)["checkpoints"]]
    results = prefladder.run({"checkpoints": entries}, STUDY, tmp_path / "run")
    assert results.complete and loaded == ["0", "relative"] and "trained on" not in capsys.readouterr().err

    prefladder.run({"checkpoints": [explicit | {"model": tiny_base}]}, STUDY, tmp_path / "other")
    assert f"trained on '{tiny_chat}', and is put on '{tiny_base}'" in capsys.readouterr().err
    (tmp_path / "sft").unlink()
    with pytest.raises(UserError, match=r"an adapter for '\./sft', and there is no model in that folder"):
        prefladder.run(ladder(relative=relative), STUDY, tmp_path / "none")


@pytest.mark.parametrize(
    ("named", "given", "is_same"),
    [
        ("/cache/hub/models--org--Base/snapshots/abc", "org/base", True),
        ("org/base", "/cache/hub/models--org--base/snapshots/abc", True),
        ("org/base", "/downloads/base", True),
        ("gpt2", "openai-community/gpt2", True),
        (None, "org/base", True),
        ("org/base", "org/base-instruct", False),
        ("org/base", "other/base", False),
        ("/elsewhere/sft", "org/base", False),
    ],
)
def test_a_base_is_known_under_another_spelling(tmp_path, named, given, is_same):
    (tmp_path / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": named}))
    assert (
        is_its_base(Source(given, Path("/none"), None), Source("a", tmp_path, None), Sources(None)) == is_same
    )


def test_items_as_a_frame_or_a_path(tmp_path, tiny_chat, loaded, capsys):
    def run(items):
        study = STUDY | {"experiments": [{"kind": "pairs", "name": "own", "items": items, "examples": 0}]}
        return prefladder.run(ladder(sft=tiny_chat), study, tmp_path / "run")

    frame = pd.DataFrame({"id": ["007", "n/a"], "text": ['Say "a, b".\nThen stop.', "Café?"]})
    assert run(frame).table("items")[["id", "text"]].equals(frame)
    run(frame.set_index("id"))
    assert len(list(tmp_path.glob("run/designs/*.json"))) == 1
    frame.to_csv(tmp_path / "items.csv", index=False)
    assert run(tmp_path / "items.csv").complete and len(loaded) == 1
    with pytest.raises(UserError, match=r"'own': frame-\w+: 'text' is empty in row 2"):
        run(frame.assign(text=["One?", None]))


def test_a_shared_parent_is_scored_once(tmp_path, tiny_chat, tiny_base, adapters, loaded, capsys):
    def files():
        return {path: path.stat().st_mtime_ns for path in old.rglob("*")}

    def said(out, models, study=STUDY, **options):
        assert prefladder.run(models, study, tmp_path / out, reuse=old, **options).complete
        return capsys.readouterr().err

    old = tmp_path / "old"
    # "auto" would be float32, were it not to follow these records.
    earlier = prefladder.run(ladder(sft=tiny_chat, a=adapters[0]), STUDY, old, dtype="bfloat16").records
    before, today = files(), ladder(start=tiny_chat, a=adapters[0], b=adapters[1])
    file = write_ladder(tmp_path, *today["checkpoints"])
    given = "tiny", "--checkpoints", file, "--study", write_study(tmp_path, PAIRS), "--out", tmp_path / "plan"
    assert re.search(
        r"Would reuse \d+ records from .*: start \d+, a \d+\.", invoke("plan", *given, "--reuse", old).stdout
    )
    job = invoke("submit", *given, "--reuse", old, "--dry-run").stdout
    assert "--only b" in job and "--only start" not in job

    assert re.search(r"Reused \d+ records from .*: start \d+, a \d+\.", said("new", today))
    assert loaded == [tiny_chat.name, "0", "1"]
    assert "none was missing" in said("new", today)
    alone = ladder(sft=tiny_chat)
    assert "bfloat16, and this run has transformers float32" in said("x", alone, dtype="float32")
    assert "not the missing prompts" in said("y", alone, STUDY | {"formats": ["chat"]})
    assert "has not scored the weights" in said("z", ladder(base=tiny_base))
    assert files() == before
    shutil.rmtree(old)
    copied = prefladder.Results(tmp_path / "new").records
    assert copied[: len(earlier)].drop(columns="checkpoint").equals(earlier.drop(columns="checkpoint"))
    with pytest.raises(UserError, match="old is not a run folder"):
        said("none", today)

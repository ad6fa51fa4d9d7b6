"""Models and --items in place of a ladder and a study. The folders here hold only what is read of them."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import constants
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

import prefladder
from ladders import write_yaml
from prefladder.config.ladders import Checkpoint
from prefladder.digest import number
from prefladder.errors import UserError
from prefladder.results import as_json
from prefladder.runs import invocation
from prefladder.runs.invocation import Prompts
from prefladder.study.catalog import find_ladder, find_study, shipped_studies
from prefladder.study.formats import formats_for
from prefladder.study.model_names import name_models

TEMPLATES = Path(find_spec("trl").origin).parent / "chat_templates"
ENDS = ["<|endoftext|>", "<|im_end|>", "<|eot_id|>"]
PAIRS = Prompts("questions", replies=False)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HOME", str(tmp_path / "cache"))


def saved(folder, weights, **files):
    (folder := Path(folder)).mkdir(parents=True, exist_ok=True)
    save_file({"w": np.array([number(str(folder))])}, folder / weights)
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def model(folder, template="qwen2_5", end=1, size=64, has_tokenizer=True):
    folder = saved(folder, "model.safetensors", config={"hidden_size": size, "eos_token_id": [end]})
    if has_tokenizer:
        added = [{"id": n, "content": text} for n, text in enumerate(ENDS)]
        saved(
            folder,
            "model.safetensors",
            tokenizer={"added_tokens": added},
            tokenizer_config={"eos_token": ENDS[0], "bos_token": "<s>"},
        )
        if template:
            shutil.copy(TEMPLATES / f"{template}.jinja", folder / "chat_template.jinja")
    return folder


def adapter(folder, base):
    return saved(folder, "adapter_model.safetensors", adapter_config={"base_model_name_or_path": str(base)})


def read(*models, prompts=PAIRS, study=None, out=None):
    return invocation.read(models, study, prompts, None, out)


def formats(*models):
    design = read(*models).design
    return {each.name: "+".join(design.formats(each)["preferences"]) for each in design.ladder.checkpoints}


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("./sft ./dpo/", "sft dpo"),
        ("./a/final ./b/final ./final", "a-final b-final final"),
        ("./one/dpo ./two/dpo ./DPO", "dpo two-dpo DPO-2"),
        ("t/checkpoint-10 ./t/checkpoint-20/merged", "t-checkpoint-10 t-checkpoint-20-merged"),
        (f"org/lm org/lm@refs/pr/1 org/lm@{'ab' * 20} lab/lm", "lm lm-refs-pr-1 lm-abababa lab-lm"),
    ],
)
def test_names(typed, names):
    assert [each.name for each in name_models(typed.split())] == names.split()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from([*"aA/./@ é_", "final", "x" * 60]), min_size=1).map("".join), min_size=1
    )
)
def test_names_are_valid_distinct_and_outlast_a_further_model(typed):
    typed = [each[:200] for each in typed]
    names = [Checkpoint(name=each.name, model="any").name for each in name_models(typed)]
    assert len({name.lower() for name in names}) == len(typed)
    assert [each.name for each in name_models(typed[:-1])] == names[:-1]


def test_the_format_follows_from_the_models(capsys):
    model("start", template=None), model("sft"), model("dpo", "qwen3")
    assert formats("sft", "dpo") == {"sft": "chat", "dpo": "chat"}
    assert capsys.readouterr().err == "Format: chat, because every checkpoint is a chat model.\n"
    assert formats("start", "sft") == {"start": "plain", "sft": "plain"}
    assert capsys.readouterr().err == "Format: plain, because start has no chat template.\n"
    assert formats("start", "sft", "dpo") == {"start": "plain", "sft": "plain+chat", "dpo": "plain+chat"}
    assert formats("sft") == {"sft": "chat"}


def test_a_base_that_ships_a_template_is_a_base_and_its_fine_tunes_are_not():
    for name in ("qwen", "one", "two", "qwen-base-sft"):
        model(name, "qwen2_5_base", end=0)
    model("larger", "qwen2_5_base", end=0, size=128), model("Qwen3-Base"), adapter("tune", "qwen")
    assert formats("qwen", "one", "two") == {"qwen": "plain", "one": "plain+chat", "two": "plain+chat"}
    assert set(formats("qwen", "larger", "one").values()) == {"plain"}
    assert set(formats("Qwen3-Base", "one").values()) == {"plain"}
    assert set(formats("qwen-base-sft", "one").values()) == set(formats("tune", "one").values()) == {"chat"}
    Path("two/training_args.bin").touch()
    assert set(formats("two", "one").values()) == {"chat"}


def test_no_model_gets_another_familys_template(capsys):
    model("qwen"), model("llama", "llama3", end=2, size=128)
    assert formats("qwen", "llama") == {"qwen": "plain", "llama": "plain"}
    assert "llama marks its chat turns otherwise than qwen" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "wanted"), [("smollm2-135m", ["plain"]), ("olmo2-7b", ["plain", "chat"])])
def test_a_named_ladder_takes_items(name, wanted):
    assert formats_for(find_ladder(name, None)) == wanted


def test_served_models_take_items_in_chat():
    served = [{"name": each, "openrouter": f"lab/{each}"} for each in "ab"]
    given = read(write_yaml(Path("served.yaml"), {"panels": {"both": {"checkpoints": served}}}))
    assert (given.design.study.formats, given.out) == (("chat",), Path("runs/both-questions"))
    given.save()
    assert find_ladder(given.out / "ladder.yaml", None) == given.design.ladder


def test_an_adapters_base(tmp_path):
    def base(*models):
        return Path(read(*models).design.ladder.checkpoints[-1].model).name

    model("sft"), model("other"), model("Hub-Model")
    adapter("named", tmp_path / "sft"), adapter("moved", "/gone/start"), adapter("moved-too", "/gone/start")
    adapter("stacked", "/gone/merged"), adapter("downloaded", "lab/Hub-Model")
    assert base("other", "named") == base("named") == base("sft", "moved") == "sft"
    assert base("sft", "moved", "moved-too") == "sft"
    assert base("Hub-Model", "other", "downloaded") == "Hub-Model"
    for models in (["moved"], ["sft", "moved", "stacked"], ["sft", "downloaded"]):
        with pytest.raises(
            UserError, match=r"is an adapter for .* cannot be found\. Put its base just before"
        ):
            read(*models)


def test_a_trainers_folder_is_a_sweep_with_any_final_save_that_differs(tmp_path, capsys):
    def names():
        return [name.removeprefix("dpo-") for name in read("sft", "dpo").design.ladder.names[1:]]

    (
        model("sft"),
        model("dpo/checkpoint-9", has_tokenizer=False),
        model("dpo/checkpoint-10", has_tokenizer=False),
    )
    assert names() == ["checkpoint-9", "checkpoint-10"]
    assert {each.tokenizer for each in read("sft", "dpo").design.ladder.checkpoints[1:]} == {
        str(tmp_path / "sft")
    }
    shutil.copytree("dpo/checkpoint-10", "dpo", dirs_exist_ok=True)
    assert names() == ["checkpoint-9", "checkpoint-10"]
    model("dpo", has_tokenizer=False)
    assert names() == ["checkpoint-9", "checkpoint-10", "final"]
    os.utime("dpo/model.safetensors", (0, 0))
    assert names() == ["checkpoint-9", "checkpoint-10"]
    assert "older than checkpoint-10" in capsys.readouterr().err


def test_every_problem_is_named_at_once():
    model("sft"), Path("empty").mkdir(), Path("traffic.jsonl").touch()
    with pytest.raises(UserError) as raised:
        read("./stf", "empty", "sft/config.json", "olmo2-7b", "lab/absent", prompts=Prompts("trafic.jsonl"))
    words = ["'traffic.jsonl'?", "./stf. Did you mean ./sft?", "no model", "is a file", "is a ladder", "Hub"]
    assert all(each in line for each, line in zip(words, str(raised.value).split("\n"), strict=True))
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("prompts", "study", "words"),
    [
        (PAIRS, "quick", "Leave out --study"),
        (Prompts(topics=5), None, "need --items"),
        (Prompts("questions", {"text": "q"}), None, "shipped set"),
    ],
)
def test_options_that_do_not_go_together(prompts, study, words):
    with pytest.raises(UserError, match=words):
        read("smollm2-135m", prompts=prompts, study=study)


def test_items_make_the_study(tmp_path):
    ladder = find_ladder("smollm2-135m", None)
    shared = {"items": str(tmp_path / "my log.csv"), "log": True, "columns": {"text": "q"}, "topics": 8}
    assert Prompts("my log.csv", {"text": "q"}, topics=8).study(ladder) == {
        "name": "my-log",
        "formats": ["plain"],
        "experiments": [
            {"name": "preferences", "kind": "pairs"} | shared,
            {"name": "replies", "kind": "replies"} | shared,
        ],
    }
    assert PAIRS.study(ladder)["experiments"] == [
        {"name": "preferences", "kind": "pairs", "items": "questions"}
    ]


def test_a_frame_can_be_read_again_and_only_by_its_owner(tmp_path):
    frame = pd.DataFrame({"q": ["One?", "Two?"]})
    (experiment, _), ladder = (
        Prompts(frame).study(found := find_ladder("smollm2-135m", None))["experiments"],
        found,
    )
    path = Path(experiment["items"])
    assert list(prefladder.load_items(path, columns={"text": "q"})["text"]) == ["One?", "Two?"]
    assert path.is_relative_to(tmp_path / "cache")
    assert path.parent.stat().st_mode & 0o077 == 0
    assert Prompts(frame.copy()).study(ladder)["experiments"][0] == experiment


def test_the_saved_files_are_the_same_run_and_name_no_user(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PREFLADDER_USER", "alice")
    model("alice/sft"), adapter("alice/dpo/checkpoint-5", "alice/sft")
    first = read("alice/sft", "alice/dpo")
    first.save()
    ladder, study = first.out / "ladder.yaml", first.out / "study.yaml"
    assert first.out == Path("runs/sft-to-dpo-questions")
    assert "../../$USER/sft" in ladder.read_text()
    assert not any(each in ladder.read_text() for each in ("alice", str(tmp_path)))
    assert read(ladder, study=study, prompts=Prompts(), out=first.out).design.content == first.design.content

    study.write_text(edited := study.read_text() + "seed: 3\n")
    model("alice/kto")
    read("alice/sft", "alice/dpo", "alice/kto", out=first.out).save()
    assert study.read_text() == edited
    assert "study.yaml has your edits" in capsys.readouterr().err
    assert find_ladder(ladder, None).names == ["sft", "dpo", "kto"]


@pytest.mark.parametrize("name", shipped_studies())
def test_a_shipped_study_is_saved_as_it_is(name, monkeypatch):
    monkeypatch.setattr(invocation.workflow, "read_design", lambda *_: None)
    model("sft"), model("dpo")
    read("sft", "dpo", study=name, prompts=Prompts(), out=Path("out")).save()
    assert find_study("out/study.yaml") == find_study(name)


def test_json_has_no_nan_and_keeps_small_numbers():
    table = pd.DataFrame({"p": [1.234567e-14, np.nan, -np.inf], "step": pd.array([1, None, 3], "Int64")})
    rows = [{"p": 1.234567e-14, "step": 1}, {"p": None, "step": None}, {"p": None, "step": 3}]
    assert json.loads(as_json(table)) == rows


@pytest.mark.slow
def test_reading_models_imports_no_torch():
    model("qwen", "qwen2_5_base", end=0), adapter("lora", "qwen")
    script = (
        "import sys; from prefladder.runs.invocation import *;"
        "read(['qwen', 'lora'], None, Prompts('questions', replies=False), None, None);"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

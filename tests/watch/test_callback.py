"""`prefladder.TrainerCallback`: what it refuses, and what it starts."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from huggingface_hub import constants

import prefladder
from prefladder.errors import UserError
from prefladder.watch import callback
from prefladder.watch.start import start_of
from tiny import load_plain, tiny_adapter

ARGS = SimpleNamespace(output_dir="trainer", save_strategy="steps")
FIRST, OTHER = (SimpleNamespace(is_world_process_zero=each, global_step=0) for each in (True, False))


@pytest.fixture
def launched(tmp_path, monkeypatch):
    """The watchers that would have been started. A test ends one by giving it a `returncode`."""
    monkeypatch.chdir(tmp_path)
    Path("start").mkdir()
    Path("my log.csv").write_text("ask\nWhat is 1 and 1?\nWhat is 2 and 2?\n")
    found = []

    def launch(line, **settings):
        found.append(own := SimpleNamespace(line=line, returncode=None, **settings))
        own.poll = lambda: own.returncode
        return own

    monkeypatch.setattr(callback, "subprocess", SimpleNamespace(Popen=launch, DEVNULL=None))
    return found


def test_importing_the_package_loads_no_library():
    check = "import sys, prefladder; assert not {'transformers', 'torch', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"items": "my lgo.csv"}, "Did you mean 'my log.csv'"),
        ({"items": "my log.csv", "columns": {"text": "asks"}}, "asks"),
        ({"items": pd.DataFrame()}, "give a name or file"),
        ({"study": "quik"}, "quick"),
        ({"log_to": "tensorbored"}, "tensorboard"),
        ({"dtype": "half"}, "dtype"),
        ({"threads": 0}, "threads"),
        ({"quiet_minutes": 0}, "above 0"),
        ({"start": "./strat"}, "no folder ./strat"),
    ],
)
def test_bad_input_is_refused_before_training(launched, given, message):
    with pytest.raises(UserError, match=message):
        prefladder.TrainerCallback("out", **given).on_train_begin(ARGS, FIRST, None)
    assert not launched and not Path("out").exists()


def test_the_watcher_has_nothing_of_the_trainers(launched, monkeypatch):
    theirs = {"RANK", "LOCAL_RANK", "MASTER_PORT", "TORCHELASTIC_RUN_ID", "WANDB_SERVICE", "WANDB_RUN_ID"}
    for name in (*theirs, "CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS", "WANDB_PROJECT"):
        monkeypatch.setenv(name, "7")
    given = {"items": "my log.csv", "columns": {"text": "ask"}, "start": "./start", "replies": False}
    for state, gpu in ((OTHER, None), (FIRST, None), (FIRST, 0)):
        own = prefladder.TrainerCallback("out", gpu=gpu, **given)
        for event in (own.on_train_begin, own.on_save):
            event(ARGS, state, None)
    assert [each.env["CUDA_VISIBLE_DEVICES"] for each in launched] == ["-1", "0"]
    first = launched[0]
    assert first.start_new_session and not theirs & first.env.keys()
    assert (first.env["OMP_NUM_THREADS"], first.env["WANDB_PROJECT"]) == ("2", "7")
    assert {"--items=my log.csv", "--column=text=ask", "--no-replies", "--watch"} <= set(first.line)


def test_a_watcher_that_has_ended_is_named_and_replaced_and_nothing_is_raised(launched, capsys):
    own = prefladder.TrainerCallback("out", start="./start")
    own.on_train_begin(ARGS, FIRST, None)
    own.log.write_text("Watching.\nError: the disk is full.\n")
    launched[0].returncode = 2
    own.on_save(ARGS, FIRST, None)
    assert len(launched) == 2 and "status 2. the disk is full." in capsys.readouterr().err
    own.on_train_end(ARGS, FIRST, None)
    assert len(launched) == 2 and launched[0].line == launched[1].line
    Path("out/training-over").unlink(), own.log.unlink(), Path("out").rmdir()
    own.on_train_end(ARGS, FIRST, None)
    assert "could not be reached" in capsys.readouterr().err


def test_the_start_is_the_revision_that_was_loaded_or_is_asked_for(tmp_path, monkeypatch):
    def start(name):
        model = SimpleNamespace(config=SimpleNamespace(name_or_path=name), named_parameters=list)
        return start_of(model, tmp_path / "trainer", is_resumed=False)

    def cache(path, text=""):
        (file := tmp_path / "models--org--base" / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    cache("snapshots/abc/model.safetensors")
    assert start("org/base") == "org/base@abc"
    cache("refs/main", "abc")
    assert start("org/base") == "org/base"
    cache("snapshots/def/model.safetensors")
    (resumed := tmp_path / "trainer" / "checkpoint-5").mkdir(parents=True)
    for name, why in {"org/base": "2 revisions", "": "does not say", resumed: "own folder"}.items():
        with pytest.raises(UserError, match=why):
            start(name)


@pytest.mark.slow
def test_an_adapter_that_was_trained_before_is_not_taken_for_its_base(tmp_path, tiny_chat):
    from peft import PeftModel

    model = PeftModel.from_pretrained(load_plain(tiny_chat), tiny_adapter(tmp_path / "sft", tiny_chat))
    assert start_of(model, tmp_path / "trainer", is_resumed=True) == str(tiny_chat)
    with pytest.raises(UserError, match="trained before"):
        start_of(model, tmp_path / "trainer", is_resumed=False)

"""A run folder only grows, wherever it goes, and says nothing of its owner."""

import json
import shutil
import socket
import threading

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prefladder
from ladders import SMALL, invoke, write_ladder, write_study
from prefladder import redaction
from prefladder.cli import power, run
from prefladder.digest import digest
from prefladder.errors import UserError
from prefladder.models.backends import slot
from prefladder.runs.store import folder as store
from prefladder.runs.workflow import read_design
from tiny import tiny_adapter

OWN = {"kind": "pairs", "items": "./items.csv", "examples": 0}
START, SWEEP = (
    {"name": "start", "model": "./sft"},
    {"name": "rl", "model": "./trainer", "steps": "checkpoint-*"},
)
ITEMS = pd.DataFrame({"category": list("abab"), "text": ["One?", "Two?", "/three?", "./four?"]})


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_chat):
    """A project with three scored steps, of which the trainer has since deleted the template's."""
    project = tmp_path_factory.mktemp("trained")
    shutil.copytree(tiny_chat, project / "sft")
    ITEMS.to_csv(project / "items.csv", index=False)
    write_ladder(project, START, SWEEP, chat_template_from="rl")
    write_study(project, OWN, formats=["chat"])
    for step in (1, 2, 3):
        saved = tiny_adapter(project / "trainer" / f"checkpoint-{step}", project / "sft", step)
        config = json.loads((saved / "adapter_config.json").read_text())
        (saved / "adapter_config.json").write_text(json.dumps(config | {"base_model_name_or_path": "./sft"}))
        records = scored(project, dtype="bfloat16").records
    shutil.rmtree(project / "trainer" / "checkpoint-1")
    return project, records


@pytest.fixture
def project(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(slot, "start", lambda *_: pytest.fail("a model was started"))
    return shutil.copytree(trained[0], tmp_path / "project")


def scored(project, out=None, **options):
    return prefladder.run(project / "ladders.yaml", project / "study.yaml", out or project / "run", **options)


def assert_nothing_lost(results, trained):
    assert results.complete and list(results.table("status")["step"].dropna()) == [0, 1, 2, 3]
    kept = (
        each[["prompt", "log_odds"]].sort_values(["prompt", "log_odds"])
        for each in (results.records, trained[1])
    )
    assert next(kept).to_numpy().tolist() == next(kept).to_numpy().tolist()


def test_a_run_with_a_deleted_step_is_not_extended(project, trained):
    scored(project)
    with pytest.raises(UserError, match="weights of rl-checkpoint-1 are gone"):
        invoke("extend", project / "run", "--wordings", 2)
    assert_nothing_lost(prefladder.Results(project / "run"), trained)


def everything_in(out):
    files = [each for each in out.rglob("*") if each.is_file()]
    texts = (pd.read_parquet(f).to_csv() if f.suffix == ".parquet" else f.read_text("latin-1") for f in files)
    return "\n".join(texts)


def as_format_1(out):
    """With absolute paths, and digests for definitions."""
    folder = store.RunFolder(out)
    design = folder.design()
    for name, binding in folder.bindings().items():
        entry = {k: v for k, v in binding.definition.items() if k != "template"}
        old = binding.model_copy(
            update={"definition": digest(entry, [None, design.ladder.chat_template_from])}
        )
        (out / "checkpoints" / name / "provenance.json").write_text(old.model_dump_json())
    for each in list(folder.designs()):
        (out / "designs" / f"{each.digest}.json").write_text(each.model_dump_json())
    for path in list(folder.locks.iterdir()):
        lock = redaction.with_paths(json.loads(path.read_text()), lambda p: redaction.located_path(p, out))
        path.unlink()
        (folder.locks / f"{digest(lock['of'])}.json").write_text(json.dumps(lock))
    (out / "run.json").write_text(
        folder.manifest().model_copy(update={"format_version": 1}).model_dump_json()
    )


@pytest.mark.parametrize("old", [False, True], ids=["now", "format-1"])
@pytest.mark.parametrize("what", ["all", "project", "run", "trainer"])
def test_a_move_loses_no_step(project, trained, tmp_path, what, old):
    out, there = project / "run", tmp_path / "deeper" / "down"
    there.parent.mkdir()
    if old:
        as_format_1(out)
    if what == "all":
        project, out = project.rename(there), there / "run"
    elif what == "trainer":
        (project / "trainer").rename(project / "dpo")
        write_ladder(project, START, SWEEP | {"name": "dpo", "model": "./dpo"}, chat_template_from="dpo")
    else:
        out = out.rename(there)
        project = project.rename(tmp_path / "other") if what == "project" else project
    assert prefladder.Results(out).complete
    assert_nothing_lost(scored(project, out), trained)
    assert str(tmp_path) not in everything_in(out)


def test_another_training_run_is_not_taken_for_a_move(project, trained):
    (project / "trainer").rename(project / "other")
    write_ladder(project, START, SWEEP | {"model": "./other"}, chat_template_from="rl")
    for step in (2, 3):
        (project / "other" / f"checkpoint-{step}").rename(project / "other" / f"checkpoint-{step + 7}")
    with pytest.raises(UserError, match="If that is another training run, give it its own --out"):
        scored(project)
    (project / "trainer").symlink_to(project / "other")
    assert list(scored(project, dtype="bfloat16").table("status")["step"].dropna()) == [0, 1, 2, 3, 9, 10]


def test_a_fork_does_not_take_the_later_steps_of_the_run_that_it_left(project):
    shutil.copytree(project / "trainer" / "checkpoint-2", project / "fork" / "checkpoint-2")
    ladder = write_ladder(project, START, SWEEP | {"model": "./fork"}, chat_template_from="rl")
    design = read_design(ladder, project / "study.yaml", None, project / "run")
    assert design.ladder.names == ["start", "rl-checkpoint-2"]


def test_no_new_name_loses_a_record(project, trained):
    ITEMS.assign(id=list("wxyz"), category=list("cdcd")).to_csv(project / "tasks.csv", index=False)
    write_study(project, OWN | {"items": "./tasks.csv"}, formats=["chat"], seed=5)
    file = write_ladder(project, START | {"name": "sft"}, SWEEP | {"name": "dpo"}, chat_template_from="dpo")
    file.write_text(file.read_text().replace("tiny:", "renamed:"))
    assert_nothing_lost(scored(project), trained)


def test_a_folder_holds_no_path_of_its_owner(trained, tmp_path, monkeypatch):
    home = tmp_path / "home" / "alice"
    project = shutil.copytree(trained[0], home / "my project", ignore=shutil.ignore_patterns("run"))
    shutil.copytree(project / "sft", tmp_path / "scratch" / "alice" / "far")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("LOGNAME", "alice")
    write_ladder(
        project,
        START,
        SWEEP,
        {"name": "far", "model": tmp_path / "scratch" / "alice" / "far", "parent": None},
    )
    start = slot.start

    def failing(backend, model, *rest):
        if not model.adapter:
            raise OSError(f"cannot read '{project / 'sft'}' or {home}/.cache/x")
        return start(backend, model, *rest)

    monkeypatch.setattr(slot, "start", failing)
    out = project / "runs" / "one"
    assert (
        invoke("run", project / "ladders.yaml", "--study", project / "study.yaml", "--out", out).exit_code
        == 1
    )
    held = everything_in(out).replace(f"{tmp_path}/scratch/$USER/far", "")
    assert "cannot read 'one/../../sft' or ~/.cache/x" in held and "in failing" in held
    for private in (
        tmp_path,
        "alice",
        "my project",
        redaction.__file__.removesuffix("/prefladder/redaction.py"),
    ):
        assert str(private) not in held


NAMES = st.lists(
    st.sampled_from(["home", "alice", "alice-2", "malice", "a b", "~", "runs"]), min_size=1, max_size=4
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(NAMES, NAMES)
def test_a_stored_path_is_found_again(path, out):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", "/none/home/alice")
        patch.setenv("LOGNAME", "alice")
        path, out = (redaction.Path("/none", *each) for each in (path, out))
        stored = redaction.stored_path(str(path), out)
        assert redaction.located_path(stored, out) == str(path) and "/alice" not in stored


def test_the_original_command_keeps_an_extended_run(tmp_path, tiny_chat, monkeypatch):
    for module in (run, power):
        monkeypatch.setattr(module, "show", lambda *_: True)
    write_ladder(tmp_path, {"name": "only", "model": tiny_chat})
    write_study(tmp_path, SMALL | {"examples": 0})
    pilot = len(scored(tmp_path).records)
    assert invoke("extend", tmp_path / "run", "--blocks", 3, "--wordings", 2).exit_code == 0
    extended = prefladder.Results(tmp_path / "run").records
    assert len(extended) > 2 * pilot
    for _ in range(2):
        assert scored(tmp_path).records.equals(extended)
    as_format_1(tmp_path / "run")
    assert scored(tmp_path).records.equals(extended)
    write_study(tmp_path, SMALL | {"examples": 0, "blocks": 1}, wordings=["w2"])
    assert len(scored(tmp_path).records) < pilot


def test_a_second_study_is_refused_while_the_first_is_run_or_shown(project, trained, monkeypatch):
    showing, refused = threading.Event(), threading.Event()
    monkeypatch.setattr(run, "show", lambda *_: showing.set() or refused.wait(30))
    line = "run", project / "ladders.yaml", "--study", project / "study.yaml", "--out", project / "run"
    (first := threading.Thread(target=invoke, args=line)).start()
    try:
        assert showing.wait(30) and scored(project).complete
        write_study(project, OWN | {"blocks": 1}, formats=["chat"])
        with pytest.raises(UserError, match="Another study or ladder is being run into"):
            scored(project)
    finally:
        refused.set()
        first.join()
    assert_nothing_lost(prefladder.Results(project / "run"), trained)
    # The sign of a process that was killed holds nothing back.
    (project / "run" / ".running-x-y.json").write_text(
        json.dumps({"host": socket.gethostname(), "pid": 2**30})
    )
    assert len(scored(project).records) < len(trained[1])


@pytest.mark.parametrize("cut", ["adapter_model.safetensors", "adapter_config.json", "tokenizer.json", None])
def test_a_half_written_step_is_named_and_stops_no_other(project, trained, cut, capsys):
    for file in (project / "sft").glob("tokenizer*") if cut == "tokenizer.json" else ():
        shutil.copy(file, project / "trainer" / "checkpoint-3")
    newest = shutil.copytree(project / "trainer" / "checkpoint-3", project / "trainer" / "checkpoint-4")
    if cut in (None, "tokenizer.json"):
        (newest / (cut or "adapter_model.safetensors")).unlink()
    else:
        (newest / cut).write_bytes((newest / cut).read_bytes()[:-9])
    assert_nothing_lost(scored(project), trained)
    assert "rl-checkpoint-4 is left out until it has been saved whole" in capsys.readouterr().err

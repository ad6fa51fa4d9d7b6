"""`run --watch` on tiny models, beside a scripted trainer that acts whenever the watcher has to wait."""

import os
import shutil
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import prefladder
from ladders import SMALL, invoke, write_ladder, write_yaml
from prefladder.cli import run
from prefladder.cli.main import Stopped
from prefladder.errors import UserError
from prefladder.models.backends import slot
from prefladder.runs.store import activity, records
from prefladder.study.traffic.source import LogSource
from prefladder.watch import saves, telling, watcher
from tiny import tiny_adapter, tiny_checkpoint
from watch.trainer_folder import PAIRS, STUDY, save

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def adapters(tmp_path_factory, tiny_chat):
    return [tiny_adapter(tmp_path_factory.mktemp("adapter"), tiny_chat, seed) for seed in range(4)]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return [tiny_checkpoint(tmp_path_factory.mktemp("model"), seed=seed) for seed in range(2, 6)]


@pytest.fixture(params=["adapters", "models"])
def weights(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def watch(tmp_path, monkeypatch, tiny_chat):
    """Takes what the trainer does at each wait. The result names each folder that an engine was asked for."""
    monkeypatch.chdir(tmp_path)
    Path("start").symlink_to(tiny_chat)
    write_yaml(Path("study.yaml"), STUDY)
    monkeypatch.setattr(run, "show", lambda *_: True)
    monkeypatch.setattr(telling, "write_report", lambda *_: None)
    loaded, load = [], slot.EngineSlot.load

    def noting(self, backend, model, *sizes):
        loaded.append(name.split("-")[1] if "-" in (name := (model.adapter or model.weights).name) else name)
        return load(self, backend, model, *sizes)

    def watching(*acts, given=("./start", "trainer", "--study", "study.yaml")):
        waiting = [*acts]
        clock = SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: waiting.pop(0)())
        monkeypatch.setattr(watcher, "time", clock)
        loaded.clear()
        result = invoke("run", *given, "--out", "out", "--watch")
        assert not waiting, result.output
        result.steps = [int(each) for each in loaded if each.isdecimal()]
        return result

    monkeypatch.setattr(slot.EngineSlot, "load", noting)
    return watching


def over():
    # A file's time may be a tick behind the clock.
    time.sleep(0.02)
    Path("out/training-over").touch()


def midway(monkeypatch, folder, act):
    """Acts once, when the step has two records on disk."""
    add, added = records.RecordWriter.add, []

    def adding(writer, record):
        add(writer, record)
        if Path("out/checkpoints", f"trainer-{folder}", "activity/0-of-1.json").exists():
            added.append(record)
            if len(added) == 2:
                writer._flush()
                act()

    monkeypatch.setattr(records.RecordWriter, "add", adding)


def steps():
    results = prefladder.Results("out")
    assert results.complete
    return list(results.table("status").query("checkpoint != 'start'")["step"].dropna())


def assert_scored_as(step, weights):
    alone = prefladder.run([weights], STUDY, f"alone-{step}").records["log_odds"]
    watched = prefladder.Results("out").records.query("step == @step")["log_odds"]
    assert alone.std() > 0.1 and np.allclose(watched, alone, atol=1e-4)


def test_the_start_is_first_and_then_the_newest_step(watch, weights, monkeypatch):
    started, start = [], slot.start
    monkeypatch.setattr(slot, "start", lambda *given: started.append(given[1]) or start(*given))

    def three_at_once():
        assert list(prefladder.Results("out").table("status")["state"]) == ["done"]
        for step, each in zip((5, 10, 100), weights, strict=False):
            save(each, step)

    def the_last():
        assert steps() == [5, 10, 100]
        shutil.rmtree("trainer")
        save(weights[3], 200, max_steps=200)

    result = watch(three_at_once, the_last)
    assert (result.exit_code, result.steps, steps()) == (0, [100, 10, 5, 200], [5, 10, 100, 200])
    assert result.stdout.count("trainer-checkpoint-10:") == 1 and "differs" not in result.stderr
    assert len(started) == (1 if (weights[0] / "adapter_config.json").exists() else 5)
    for step, each in zip((5, 200), weights[::3], strict=True):
        assert_scored_as(step, each)
    assert invoke("run", "./start", "trainer", "--study", "study.yaml", "--out", "out").exit_code == 0
    assert steps() == [5, 10, 100, 200]


def test_nothing_is_logged_for_the_start_alone(watch, adapters):
    given = "./start", "trainer", "--study", "study.yaml", "--log-to", "tensorboard"
    watch(lambda: save(adapters[0], 1, max_steps=1), given=given)
    assert [each.name for each in Path("out/tensorboard").iterdir()] == ["trainer"]


def test_a_step_is_not_touched_until_it_is_whole(watch, adapters, monkeypatch):
    def begun():
        (save(adapters[0], 1) / "trainer_state.json").unlink()

    def cut_short():
        monkeypatch.setattr(saves, "SETTLING_SECONDS", 0)
        os.truncate("trainer/checkpoint-1/adapter_model.safetensors", 1000)

    def whole():
        assert steps() == []
        (save(adapters[0], 1) / "trainer_state.json").unlink()
        os.truncate(save(adapters[1], 2) / "adapter_model.safetensors", 1000)

    result = watch(begun, cut_short, whole, over)
    assert (result.exit_code, result.steps, steps()) == (0, [1], [1])
    assert "checkpoint-2 is left out: adapter_model.safetensors is cut short" in result.stderr


def test_a_step_that_is_deleted_once_it_is_loaded_is_finished(watch, weights, monkeypatch):
    sampled = SMALL | {"name": "said", "readout": "sample", "max_tokens": 2, "blocks": 1}
    write_yaml(Path("study.yaml"), STUDY | {"experiments": [PAIRS, sampled]})
    midway(monkeypatch, "checkpoint-1", lambda: shutil.rmtree("trainer/checkpoint-1"))
    save(weights[0], 1)
    assert (watch(over).exit_code, steps()) == (0, [1])


def test_a_half_scored_step_that_was_deleted_spoils_nothing(watch, adapters, monkeypatch):
    def stop():
        stopped = Stopped(15)
        stopped.is_handled = True
        raise stopped

    midway(monkeypatch, "checkpoint-1", stop)
    save(adapters[0], 1)
    with pytest.raises(Stopped):
        watch()
    assert not prefladder.Results("out").complete
    shutil.rmtree("trainer")
    save(adapters[1], 2)
    assert (watch(over).exit_code, steps()) == (0, [2])
    assert set(prefladder.Results("out").changes["child_step"]) == {2}


def test_a_step_that_was_deleted_before_the_study_grew_is_kept(watch, adapters):
    save(adapters[0], 1)
    watch(over)
    shutil.rmtree("trainer")
    save(adapters[1], 2)
    write_yaml(Path("study.yaml"), STUDY | {"experiments": [PAIRS | {"blocks": 3}]})
    watch(over)
    status = prefladder.Results("out").table("status").set_index("step")
    assert 0 < status["done"][1] < status["total"][1] == status["done"][2]


def test_a_step_that_is_deleted_as_it_loads_is_left_out(watch, weights, monkeypatch):
    load = slot.EngineSlot.load

    def deleting(self, backend, model, *sizes):
        if (folder := model.adapter or model.weights).name == "checkpoint-2":
            shutil.rmtree(folder)
        return load(self, backend, model, *sizes)

    monkeypatch.setattr(slot.EngineSlot, "load", deleting)
    save(weights[0], 1), save(weights[1], 2)
    result = watch(over)
    assert (result.exit_code, steps()) == (0, [1])
    assert "checkpoint-2 was deleted before it could be scored" in result.stderr


def test_a_step_that_fails_is_named_and_the_others_are_compared(watch, adapters):
    def diverged():
        file = save(adapters[0], 3) / "adapter_model.safetensors"
        save_file({name: each * np.nan for name, each in load_file(file).items()}, file)
        (file.parent / "trainer_state.json").touch()

    result = watch(lambda: save(adapters[0], 1), diverged, lambda: save(adapters[1], 2), over)
    assert (result.exit_code, steps()) == (1, [1, 2]) and "not finite" in result.stderr
    assert result.stderr.endswith("the comparison is without them: trainer-checkpoint-3.\n")
    assert set(prefladder.Results("out").changes["child_step"]) == {2}


@pytest.mark.parametrize("is_in_use", [False, True])
def test_a_step_that_is_saved_again_is_scored_again(watch, weights, monkeypatch, is_in_use):
    def resumed():
        # Not in place, since the engine has the old file mapped.
        shutil.rmtree("trainer/checkpoint-1")
        save(weights[1], 1)

    save(weights[0], 1)
    if is_in_use:
        midway(monkeypatch, "checkpoint-1", resumed)
    result = watch(*[resumed] * (not is_in_use), over)
    assert (result.exit_code, result.steps, steps()) == (0, [1, 1], [1])
    assert_scored_as(1, weights[1])


def test_no_earlier_sign_of_the_end_stops_a_watch(watch, adapters):
    save(adapters[0], 1, max_steps=1)
    watch(over)
    time.sleep(0.02)
    result = watch(lambda: None, lambda: save(adapters[1], 2), over)
    assert (result.steps, steps()) == ([2], [1, 2])


def test_a_requeued_watch_keeps_its_quiet_time(watch, adapters):
    given = (
        "./start",
        "trainer",
        "--study",
        "study.yaml",
        "--since",
        time.time() - 3600,
        "--quiet-minutes",
        30,
    )
    folder = save(adapters[0], 1)

    def long_ago():
        for file in folder.iterdir():
            os.utime(file, (time.time() - 1900,) * 2)
        os.utime(folder / "trainer_state.json")

    assert "Nothing has been saved for 30 minutes" in watch(long_ago, given=given).stderr


def test_a_second_watcher_waits_for_the_first(watch, adapters):
    def first_ends():
        assert not Path("out/records").exists()
        first.close()

    save(adapters[0], 1)
    with ExitStack() as first:
        first.enter_context(activity.claiming(Path("out/watch"), "first"))
        result = watch(lambda: None, first_ends, over)
    assert steps() == [1] and result.stderr.count("Another process is watching") == 1


def test_a_ladder_file_with_two_trainers_and_no_step_yet(watch, adapters):
    sweeps = [
        {"name": name, "parent": "start", "model": "./start", "adapter": f"./{name}", "steps": "checkpoint-*"}
        for name in ("a", "b")
    ]
    file = write_ladder(Path(), {"name": "start", "model": "./start"}, *sweeps)
    result = watch(
        lambda: save(adapters[0], 2, max_steps=2, trainer="a"),
        lambda: save(adapters[1], 3, max_steps=3, trainer="b"),
        given=(file, "--study", "study.yaml"),
    )
    assert (result.exit_code, steps()) == (0, [2, 3])


def test_a_final_save_is_scored_at_the_end(watch, adapters):
    save(adapters[0], 1)
    shutil.copytree(adapters[1], "trainer", dirs_exist_ok=True, copy_function=shutil.copy)
    assert watch(
        lambda: save(adapters[2], 2),
        lambda: shutil.copytree(adapters[3], "trainer", dirs_exist_ok=True, copy_function=shutil.copy),
        over,
    ).steps == [1, 2]
    assert list(prefladder.Results("out").table("status")["checkpoint"])[-2:] == [
        "trainer-checkpoint-2",
        "trainer-final",
    ]


def test_the_log_is_not_read_for_each_step_and_replies_are_labelled(watch, adapters, monkeypatch):
    Path("log.csv").write_text(
        "category,text\n" + "".join(f"{c},Add {n} to {c}.\n" for c in "ab" for n in range(3))
    )
    readings, held = [], LogSource.held
    monkeypatch.setattr(LogSource, "held", lambda *given: readings.append(1) or held(*given))

    def next_step():
        assert prefladder.Results("out").complete
        counts.append(len(readings))
        save(adapters[len(counts)], len(counts))

    counts = []
    watch(next_step, next_step, next_step, over, given=("./start", "trainer", "--items", "log.csv"))
    assert steps() == [1, 2, 3] and counts[1] == counts[2]
    assert prefladder.Results("out").table("replies")["refused"].notna().sum() == 4 * 6


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["./start"], "needs the starting model and then"),
        (["./strat", "trainer"], "no folder ./strat"),
        (["./start", "trainer", "--only", "start"], "Leave out --only"),
        (["./start", "trainer", "--quiet-minutes", "nan"], "above 0"),
        (["./start", "trainer", "--log-to", "tensorbored"], "tensorboard"),
    ],
)
def test_bad_input_is_refused_before_any_waiting(watch, given, message):
    with pytest.raises(UserError, match=message):
        watch(given=[*given, "--study", "study.yaml"])
    assert not Path("out/run.json").exists()


def test_a_folder_in_which_nothing_was_saved_is_named(watch):
    with pytest.raises(UserError, match="trainer has no checkpoint-N"):
        watch(over)

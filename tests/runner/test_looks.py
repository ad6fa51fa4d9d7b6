"""Which runs of a sweep count as looks, and when its training has ended."""

import json
import os
import shutil
import time

import pytest

import prefladder
from ladders import SMALL
from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.runs.looks import note_looks
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.reader import open_run
from tiny import tiny_adapter

GOES_ON, ENDED = {"global_step": 2, "max_steps": 9}, {"global_step": 9, "max_steps": 9}
STOPPED = GOES_ON | {"stateful_callbacks": {"TrainerControl": {"args": {"should_training_stop": True}}}}


@pytest.mark.parametrize(
    ("hours_ago", "state", "has_ended"),
    [
        ([1, 0], ENDED, True),
        ([1, 0], STOPPED, True),
        ([1, 0], GOES_ON, False),
        ([11, 10], GOES_ON, False),
        ([31, 30], GOES_ON, True),
        ([3, 2], None, False),
        ([3, 2], [], False),
        ([5, 4], None, True),
        ([5], None, False),
    ],
)
def test_the_end_of_training_is_read_from_its_state_or_its_silence(tmp_path, hours_ago, state, has_ended):
    steps = []
    for number, hours in enumerate(hours_ago, 1):
        (step := tmp_path / f"checkpoint-{number}").mkdir()
        if state is not None:
            (step / "trainer_state.json").write_text(json.dumps(state))
        os.utime(step, (time.time() - 3600 * hours,) * 2)
        steps.append(Checkpoint(name=f"a-{number}", model=str(step), sweep="a"))
    folder, ladder = RunFolder(tmp_path / "run"), Ladder(name="any", checkpoints=steps)
    note_looks(folder, ladder)
    assert folder.looks(ladder) == {steps[-1].name: has_ended}
    note_looks(folder, ladder, has_ended=True)
    note_looks(folder, ladder)
    assert folder.looks(ladder) == {steps[-1].name: True}


@pytest.mark.slow
def test_repeating_the_command_after_each_save_is_looking(tmp_path, tiny_chat):
    def run(name, *saves):
        for number in saves:
            step = tiny_adapter(tmp_path / "trainer" / f"checkpoint-{number}", tiny_chat, number)
            (step / "trainer_state.json").write_text(json.dumps({"global_step": number, "max_steps": 40}))
        sweep = {"name": name, "model": tiny_chat, "adapter": tmp_path / "trainer", "steps": "checkpoint-*"}
        study = {"formats": ["plain"], "wordings": 1, "experiments": [SMALL | {"categories": 2}]}
        ladder = {"checkpoints": [{"name": "start", "model": tiny_chat}, sweep]}
        return prefladder.run(ladder, study, tmp_path / "run")

    run("a", 10), run("a"), run("a", 20, 30)
    shutil.rmtree(tmp_path / "trainer" / "checkpoint-10")
    results = run("renamed", 40)
    looks = {int(name[-2:]): has_ended for name, has_ended in open_run(tmp_path / "run").looks.items()}
    assert looks == {10: False, 30: False, 40: True}
    assert "renamed had 2 looks before training ended" in str(list(results.table("warnings")["message"]))
    for table in ("curve", "scores"):
        assert list(results.table(table)["step"].unique()) == [0, 10, 20, 30, 40]
    assert set(zip(results.changes["parent_step"], results.changes["child_step"], strict=True)) == {(0, 40)}
